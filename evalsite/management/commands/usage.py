import json
from argparse import ArgumentParser
from typing import Any

from django.utils.translation import gettext as _

from evalsite.core.stored_messages import calendar_day
from evalsite.core.text import printable
from evalsite.management import base
from evalsite.operations.lookup import Finder
from evalsite.workspaces.access import SYSTEM_ACTOR
from usage.actions import report_volume
from usage.ledger import allowance_of
from usage.spending import spent_in
from usage.spending_cap import capped_spending, usage_json


class Command(base.Command):
    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--report-volume", type=int, metavar="N", help="report last month's real conversations")
        parser.add_argument("--json", action="store_true", help="print it as JSON")
        base.add_workspace_option(parser)

    def handle(self, *args: Any, **options: Any) -> None:
        workspace = Finder(SYSTEM_ACTOR, options["workspace"]).workspace()
        if options["report_volume"] is not None:
            report_volume(SYSTEM_ACTOR, workspace, options["report_volume"])
        allowance, figures = allowance_of(workspace), usage_json(workspace)
        sentence = _("Cases used this month: %(used)s/%(limit)s. Remaining: %(remaining)s. It resets on %(resets_on)s.")
        if options["json"]:
            self.stdout.write(json.dumps(figures))
            return
        cost, capped = spent_in(workspace.pk, allowance.month), capped_spending(workspace)
        self.stdout.write(sentence % (figures | {"resets_on": calendar_day(allowance.resets_on)}))
        self.stdout.write(printable(f"{_('Spent on models: %(cost)s') % {'cost': cost}}. {cost.note}".strip()))
        if capped:
            self.stdout.write(f"{_('Spending cap')}: {_('%(spent)s of %(cap)s used') % capped.figures}.")
