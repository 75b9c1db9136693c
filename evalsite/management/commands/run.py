import json
import sys
from argparse import ArgumentParser
from importlib import import_module
from typing import Any

from evalsite.management import base, reporting
from evaluations.models import Evaluation, Run
from evaluations.result_json import RESULT_FORMAT, result_json
from evaluations.start import start_run
from flows.models import Flow
from records.phrases import Refusal
from records.phrases import phrase as _
from records.text import printable, storable
from releases.checking import check_release, run_all
from releases.confirming import confirm_check
from releases.findings import Findings
from releases.junit import findings_junit
from releases.reports import findings_json, findings_markdown
from workspaces.access import SHELL

# Pairs of options of which the first would be ignored.
CLASHES = [
    ("evaluation", "all"),
    ("new_scenarios", "all"),
    ("new_scenarios", "against"),
    ("endpoint", "against"),
    ("junit", "no_wait"),
    ("markdown", "no_wait"),
    ("confirm", "no_wait"),
]


class Command(base.Command):
    help = "Runs an evaluation against the draft and waits. Exits 0 if it passed, 1 if a case failed, otherwise 2."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("flow", help="its name")
        parser.add_argument("evaluation", nargs="?", help="its name")
        parser.add_argument("--all", action="store_true", help="run every stored evaluation, on one snapshot")
        parser.add_argument("--against", choices=["published"], help="compare, and exit as `compare` does")
        parser.add_argument("--confirm", action="store_true", help="with --against, play unconfirmed changes again")
        parser.add_argument("--repeats", type=int, default=1, metavar="N", help="trials of each simulation")
        parser.add_argument("--endpoint", default="", metavar="NAME", help="of an external flow, if not its main one")
        parser.add_argument("--new-scenarios", action="store_true", help="write fresh ones, in a generated evaluation")
        parser.add_argument("--no-wait", action="store_true", help="leave the run to a worker")
        reporting.add_report_options(parser)
        base.add_workspace_option(parser)

    def handle(self, *args: Any, **options: Any) -> None:
        _check_options(options)
        flow, evaluation = base.find_flow(options), None
        if not options["all"]:
            missing = _("The flow has no evaluation “%(name)s”.", name=storable(options["evaluation"]))
            evaluation = base.find_named(flow.evaluations.all(), options["evaluation"], missing)
        # Emptied first: a path that cannot be written costs no quota, and no old report outlives a refusal.
        for path in filter(None, [options["junit"], options["markdown"]]):
            reporting.write_report(path, b"")
        if not options["no_wait"]:
            # The engine takes a second to import, in which a worker with other model settings would take the run.
            import_module("evaluations.engine.shift")
        (self._compare if options["against"] else self._run)(flow, evaluation, options)

    def _run(self, flow: Flow, evaluation: Evaluation | None, options: dict[str, Any]) -> None:
        chosen = {"repeats": options["repeats"], "endpoint": storable(options["endpoint"])}
        if evaluation:
            runs = [start_run(SHELL, evaluation, new_scenarios=options["new_scenarios"], **chosen)]
        else:
            runs = run_all(SHELL, flow, **chosen)
        self._follow(runs, options)
        if options["json"] and not evaluation:
            self.stdout.write(json.dumps({"format": RESULT_FORMAT, "runs": list(map(result_json, runs))}, indent=1))
        else:
            for run in runs:
                reporting.print_result(run, self.stdout, self.stderr, as_json=options["json"])
        reporting.write_reports(options, runs)
        if not options["no_wait"]:
            reporting.exit_with_result(*runs)

    def _compare(self, flow: Flow, evaluation: Evaluation | None, options: dict[str, Any]) -> None:
        if flow.published is None:
            raise Refusal(_("This flow has no published version to compare with. `evalsite publish` makes one."))
        check = check_release(SHELL, flow, options["repeats"], only=evaluation)
        self._follow(Findings.of(check).runs, options)
        if options["confirm"]:
            self._confirm(Findings.of(check), options)
        findings = Findings.of(check)
        for run in findings.runs:
            if run.message:
                self.stderr.write(printable(str(run.message)))
        if options["json"]:
            self.stdout.write(json.dumps(findings_json(findings), indent=1))
        else:
            for finding in findings.evaluations:
                self.stdout.write(printable(finding.run.evaluation.name))
                reporting.print_changes(finding.rows, self.stdout)
                self.stdout.write()
            self.stdout.write(str(findings.headline))
        if options["junit"]:
            reporting.write_report(options["junit"], findings_junit(findings))
        if options["markdown"]:
            reporting.write_report(options["markdown"], findings_markdown(findings).encode())
        if findings.exit_status and not options["no_wait"]:
            sys.exit(findings.exit_status)

    def _confirm(self, findings: Findings, options: dict[str, Any]) -> None:
        """Where that is refused, the changes stand as they were seen."""
        if any(comparison.unconfirmed for comparison in findings.comparisons):
            try:
                confirm_check(SHELL, findings.check)
            except Refusal as refusal:
                self.stderr.write(str(refusal))
            self._follow(Findings.of(findings.check).runs, options)

    def _follow(self, runs: list[Run], options: dict[str, Any]) -> None:
        started = [run for run in runs if run.is_evaluating]
        for run in started:
            self.stderr.write(str(_("Started run id %(id)s.", id=run.pk)))
        for run in [] if options["no_wait"] else started:
            reporting.wait_with_progress(run)


def _check_options(options: dict[str, Any]) -> None:
    for pair in CLASHES:
        if all(options[name] for name in pair):
            first, second = ("EVALUATION" if it == "evaluation" else f"--{it.replace('_', '-')}" for it in pair)
            raise Refusal(_("%(first)s cannot be given with %(second)s.", first=first, second=second))
    if options["evaluation"] is None and not options["all"]:
        raise Refusal(_("Name an evaluation, or give --all."))
    if options["confirm"] and not options["against"]:
        raise Refusal(_("--confirm needs --against published."))
