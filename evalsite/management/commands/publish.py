from argparse import ArgumentParser
from typing import Any

from evalsite.management import base
from evalsite.operations.finding import Finder
from records.phrases import phrase as _
from releases.publishing import publish_release
from workspaces.access import SHELL


class Command(base.Command):
    help = "Publishes a flow's draft."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("flow", help="its name")
        parser.add_argument("--reason", default="", help="needed where the flow requires a check that is not clear")
        base.add_workspace_option(parser)

    def handle(self, *args: Any, **options: Any) -> None:
        published = publish_release(
            SHELL, Finder(SHELL, options["workspace"]).flow(options["flow"]), reason=options["reason"]
        )
        self.stdout.write(str(_("Version %(number)s is published.", number=published.snapshot.number)))
