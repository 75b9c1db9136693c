from argparse import ArgumentParser
from importlib import import_module
from pathlib import Path
from typing import Any

from django.utils.translation import gettext as _

from evalsite.core.errors import UserError
from evalsite.core.files.documents import MEGABYTES_WITH_ARTICLES
from evalsite.core.text import storable
from evalsite.management import base, reporting
from evalsite.operations import schemas
from evalsite.operations.schemas import RunRequest

# Pairs of options that cannot be combined, besides those of a RunRequest.
EXCLUSIVE_OPTIONS = [("junit", "no_wait"), ("markdown", "no_wait"), ("confirm", "no_confirm")]


class Command(base.Command):
    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("flow", help="its name")
        parser.add_argument("evaluation", nargs="?", help="its name")
        parser.add_argument("--all", action="store_true", help="run every stored evaluation, on one snapshot")
        parser.add_argument("--suite", type=Path, metavar="FILE", help="test this file, and leave the draft alone")
        parser.add_argument(
            "--against", choices=["published"], help="compare with the baseline; exit as `compare` does"
        )
        parser.add_argument("--confirm", action="store_true", help="with --against, confirm what newly fails (default)")
        parser.add_argument("--no-confirm", action="store_true", help="with --against, do not play anything again")
        parser.add_argument("--repeats", type=int, default=1, metavar="N", help="trials of each simulation")
        parser.add_argument("--endpoint", default="", metavar="NAME", help="of an external flow, if not its main one")
        parser.add_argument("--new-scenarios", action="store_true", help="write fresh ones, in a generated evaluation")
        parser.add_argument("--no-wait", action="store_true", help="leave the run to a worker")
        reporting.add_report_options(parser)
        base.add_backend_options(parser)

    def execute(self, *args: Any, **options: Any) -> Any:
        # A suite file brings all that it needs, so it may start from an empty database, as `load` does.
        self.migrates = options["suite"] is not None
        return super().execute(*args, **options)

    def handle(self, *args: Any, **options: Any) -> None:
        _check_options(options)
        given = {name: options[name] for name in RunRequest.model_fields} | {"confirm": not options["no_confirm"]}
        run_request = RunRequest(**{name: storable(it) if isinstance(it, str) else it for name, it in given.items()})
        # Empty the report files first: a bad path then costs no quota, and an error leaves no stale report.
        reporting.write_files(options, None)
        backend, formats, waits = self.backend(options), reporting.requested_formats(options), not options["no_wait"]
        if waits and not options["server"]:
            # Import the engine first: during that second, a worker with other model settings could claim the run.
            import_module("evaluations.runner.scheduler")
        suite = options["suite"] and base.read_file(options["suite"], MEGABYTES_WITH_ARTICLES * 2**20)
        started = backend.start(run_request, suite)
        for note in started.notes:
            self.stderr.write(note)
        for run in started.runs:
            if run.is_evaluating:
                self.stderr.write(_("Started run id %(id)s.") % {"id": run.id})
        if waits:
            reporting.announce_indexing(self, max((run.articles_to_index for run in started.runs), default=0))
            reporting.wait_for(backend, started.runs, options)
        if check := started.check:
            if waits:
                reporting.wait_for_rounds(backend, lambda: backend.check_state(check), options)
            report = backend.report_check(check, formats)
        elif run_request.all:
            report = backend.report_runs([run.id for run in started.runs], formats)
        else:
            report = backend.report_run(str(started.runs[0].id), formats)
        reporting.print_report(self, report, options, exits=waits)


def _check_options(options: dict[str, Any]) -> None:
    for pair in schemas.EXCLUSIVE_OPTIONS + EXCLUSIVE_OPTIONS:
        if all(options[name] for name in pair):
            first, second = ("EVALUATION" if it == "evaluation" else f"--{it.replace('_', '-')}" for it in pair)
            raise UserError(_("%(first)s cannot be given with %(second)s.") % {"first": first, "second": second})
    if options["evaluation"] is None and not options["all"]:
        raise UserError(_("Name an evaluation, or give --all."))
    if options["confirm"] and not options["against"]:
        raise UserError(_("--confirm needs --against published."))
    if options["no_confirm"] and not options["against"]:
        raise UserError(_("--no-confirm needs --against published."))
