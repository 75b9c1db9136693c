import json
from argparse import ArgumentParser
from typing import Any

from evalsite.management import base
from records.phrases import phrase as _
from usage.allowance import allowance_of
from usage.editing import report_volume
from workspaces.access import SHELL


class Command(base.Command):
    help = "Prints this month's use of the quota."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--report-volume", type=int, metavar="N", help="report last month's real conversations")
        parser.add_argument("--json", action="store_true", help="print it as JSON")
        base.add_workspace_option(parser)

    def handle(self, *args: Any, **options: Any) -> None:
        workspace = base.find_workspace(options["workspace"])
        if options["report_volume"] is not None:
            report_volume(SHELL, workspace, options["report_volume"])
        now = allowance_of(workspace)
        figures: dict[str, Any] = {"used": now.used, "limit": now.limit, "level": now.level}
        figures |= {"resets_on": str(now.resets_on), "remaining": now.remaining}
        sentence = _(
            "Cases used this month: %(used)s/%(limit)s. Remaining: %(remaining)s. It resets on %(resets_on)s.",
            **figures,
        )
        self.stdout.write(json.dumps(figures) if options["json"] else str(sentence))
