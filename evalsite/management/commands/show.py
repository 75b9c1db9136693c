from argparse import ArgumentParser
from typing import Any

from evalsite.management import base
from evalsite.management.reporting import (
    add_report_options,
    exit_with_result,
    print_result,
    wait_with_progress,
    write_reports,
)


class Command(base.Command):
    help = "Prints a run's result."

    def add_arguments(self, parser: ArgumentParser) -> None:
        base.add_run_argument(parser)
        parser.add_argument("--wait", action="store_true", help="wait, work and exit as `run` does")
        add_report_options(parser)

    def handle(self, *args: Any, **options: Any) -> None:
        run = base.find_run(options)
        if options["wait"] and run.is_evaluating:
            wait_with_progress(run)
        print_result(run, self.stdout, self.stderr, as_json=options["json"])
        write_reports(options, [run])
        if options["wait"]:
            exit_with_result(run)
