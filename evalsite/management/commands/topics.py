import json
from argparse import ArgumentParser
from typing import Any

from django.utils.translation import gettext as _

from evalsite.core.text import printable
from evalsite.insights.actions.topics import update_topics
from evalsite.insights.display import failures_sentence, worst_sentence
from evalsite.insights.models import TopicSet
from evalsite.insights.periods import Period
from evalsite.insights.reports import topics_json
from evalsite.insights.table import TopicTable
from evalsite.management import base
from evalsite.operations.lookup import Finder
from evalsite.workspaces.access import SYSTEM_ACTOR


class Command(base.Command):
    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("flow", help="its name")
        parser.add_argument("--json", action="store_true", help="print the result as JSON")
        base.add_workspace_option(parser)

    def handle(self, *args: Any, **options: Any) -> None:
        flow = Finder(SYSTEM_ACTOR, options["workspace"]).flow(options["flow"])
        update_topics(SYSTEM_ACTOR, flow)
        if notice := TopicSet.of(flow).notice:
            self.stderr.write(printable(str(notice)))
        table = TopicTable(SYSTEM_ACTOR, flow, Period.whole(flow))
        if options["json"]:
            self.stdout.write(json.dumps(topics_json(table), indent=1))
            return
        self.stdout.write(printable(f"{failures_sentence(table.total.figures)} {worst_sentence(table)}".strip()))
        for row in table.topics:
            line = _("%(group)s / %(name)s: %(failed)s of %(total)s failed. Tests: %(tests)s.") % {
                "group": row.topic.group,
                "name": row.name,
                "failed": row.figures.failed,
                "total": row.figures.conversations,
                "tests": row.simulations,
            }
            self.stdout.write(printable(f"  {line} {_('Rising')}." if row.rise else f"  {line}"))
