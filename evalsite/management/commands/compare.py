import json
import sys
from argparse import ArgumentParser
from typing import Any

from evalsite.management import base, reporting
from records.phrases import Refusal
from records.phrases import phrase as _
from releases.comparison import compare_runs
from releases.confirming import confirm
from releases.reports import comparison_json, comparison_markdown
from workspaces.access import SHELL


class Command(base.Command):
    help = "Compares two runs. Exits 1 if a simulation broke or got worse, and 2 if errors hide the answer."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("old", help="a run's id")
        parser.add_argument("new", help="a run's id, or `last`")
        parser.add_argument("--confirm", action="store_true", help="first play unconfirmed changes again")
        reporting.add_report_options(parser, junit=False)
        base.add_workspace_option(parser)

    def handle(self, *args: Any, **options: Any) -> None:
        old, new = base.find_run(options, "old"), base.find_run(options, "new")
        for run in (old, new):
            if run.is_evaluating:
                raise Refusal(_("Run id %(id)s has not ended. `evalsite show %(id)s --wait` waits for it.", id=run.pk))
        comparison = compare_runs(old, new)
        if options["confirm"] and comparison.unconfirmed:
            if not comparison.is_confirming:
                confirm(SHELL, old, new)
            for run in compare_runs(old, new).replays:
                reporting.wait_with_progress(run)
            comparison = compare_runs(old, new)
        if options["json"]:
            self.stdout.write(json.dumps(comparison_json(comparison), indent=1))
        else:
            reporting.print_changes(comparison.rows, self.stdout)
            self.stdout.write(f"\n{comparison.headline}")
        if options["markdown"]:
            reporting.write_report(options["markdown"], comparison_markdown(comparison).encode())
        if comparison.exit_status:
            sys.exit(comparison.exit_status)
