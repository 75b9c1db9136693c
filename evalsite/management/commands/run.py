from argparse import ArgumentParser
from importlib import import_module
from typing import Any

from evalsite.management import base
from evalsite.management.reporting import exit_with_result, print_result, wait_with_progress
from evaluations.start import start_run
from records.phrases import phrase as _
from records.text import storable
from workspaces.access import SHELL


class Command(base.Command):
    help = "Runs an evaluation against the draft and waits. Exits 0 if it passed, 1 if a case failed, otherwise 2."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("flow", help="its name")
        parser.add_argument("evaluation", help="its name")
        parser.add_argument("--new-scenarios", action="store_true", help="write fresh ones, in a generated evaluation")
        parser.add_argument("--no-wait", action="store_true", help="leave the run to a worker")
        parser.add_argument("--json", action="store_true", help="print the result as JSON")
        base.add_workspace_option(parser)

    def handle(self, *args: Any, **options: Any) -> None:
        missing = _("The flow has no evaluation “%(name)s”.", name=storable(options["evaluation"]))
        evaluation = base.find_named(base.find_flow(options).evaluations.all(), options["evaluation"], missing)
        waits = not options["no_wait"]
        if waits:
            # The engine takes a second to import, in which a worker with other model settings would take the run.
            import_module("evaluations.engine.shift")
        run = start_run(SHELL, evaluation, new_scenarios=options["new_scenarios"])
        self.stderr.write(str(_("Started run id %(id)s.", id=run.pk)))
        if waits:
            wait_with_progress(run)
        print_result(run, self.stdout, self.stderr, as_json=options["json"])
        if waits:
            exit_with_result(run)
