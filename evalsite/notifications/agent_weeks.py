"""The figures of the weekly digest: each agent's week, against the week before."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, Self

from evalsite.flows.models import Flow
from evalsite.insights.figures import Figures
from evalsite.insights.periods import Period
from evalsite.insights.rises import find_rises
from evalsite.insights.rising import HISTORY_DAYS, Rise
from evalsite.insights.table import TopicRow, TopicTable
from evalsite.workspaces.access import SYSTEM_ACTOR

TOPICS_SHOWN = 3


def week_before(moment: datetime) -> Period:
    """The last Monday to Sunday that had ended at this local time."""
    return Period.ending(moment.date() - timedelta(days=moment.isoweekday()), 7)


@dataclass(frozen=True)
class AgentWeek:
    table: TopicTable
    before: TopicTable

    @classmethod
    def of(cls, flow: Flow, week: Period) -> Self:
        earlier = Period.ending(week.first - timedelta(days=1), week.days)
        return cls(TopicTable(SYSTEM_ACTOR, flow, week), TopicTable(SYSTEM_ACTOR, flow, earlier))

    @property
    def figures(self) -> tuple[Figures, Figures]:
        """Those of the week, and of the week before."""
        return self.table.total.figures, self.before.total.figures

    def problems(self) -> list[tuple[TopicRow, Figures]]:
        """The topics with the most failures, each with its figures of the week before."""
        earlier = {row.topic.pk: row.figures for row in self.before.topics}
        return [(row, earlier.get(row.topic.pk, Figures())) for row in self.table.problems[:TOPICS_SHOWN]]

    def rising(self) -> list[tuple[TopicRow, Rise]]:
        """The topics that were rising as the week ended, the clearest first. A topic's status is of today."""
        rises = find_rises(self.table.flow, Period.ending(self.table.period.last, HISTORY_DAYS))
        found = [(row, rises[row.topic.pk]) for row in self.table.topics if row.topic.pk in rises]
        return sorted(found, key=lambda pair: pair[1].p_value)[:TOPICS_SHOWN]


def figures_json(figures: Figures) -> dict[str, Any]:
    names = ("conversations", "resolved", "handed_off", "failed", "estimated_failed", "scored", "rated", "satisfied")
    return {name: getattr(figures, name) for name in names} | {"score": figures.score}
