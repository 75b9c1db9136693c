from argparse import ArgumentParser
from typing import Any

from evalsite.management import base
from evalsite.suites import dump_suite
from workspaces.access import SHELL


class Command(base.Command):
    help = "Prints a flow and its evaluations as a suite file."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("flow", help="its name")
        base.add_workspace_option(parser)

    def handle(self, *args: Any, **options: Any) -> None:
        self.stdout.write(dump_suite(SHELL, base.find_flow(options)))
