"""Home's row for each agent: its traffic, its worst topics, the reviews that wait and the state of its release."""

from dataclasses import dataclass
from datetime import datetime

from django.core.cache import cache
from django.db.models import Count, Max, Q, QuerySet
from django.utils import timezone

from evalsite.flows.models import Flow
from evalsite.insights.periods import Period
from evalsite.insights.table import Row, TopicRow, TopicTable
from evalsite.monitors.models import Monitor
from evalsite.releases.check_result import CheckState
from evalsite.releases.models import ReleaseCheck
from evalsite.releases.release_checks import result_of
from evalsite.workspaces.models import User
from evaluations.models import Evaluation

# Counting a longer queue would slow the page, and tell nobody more.
MOST_REVIEWS_COUNTED = 1000


# Counting this many conversations takes about 30 ms, so Home keeps the figures of a larger flow for a short time.
LARGE_FLOW, KEPT_SECONDS = 20_000, 120
PROBLEMS_SHOWN = 3


@dataclass(frozen=True)
class Traffic:
    """A flow's last month of conversations."""

    period: Period
    total: Row
    # The topics with the most failures. Rising ones come first, and those that have stopped failing last.
    problems: list[TopicRow]
    has_topics: bool
    # Set if the figures are kept, so that the page can say how old they are.
    counted_at: datetime | None

    @classmethod
    def of(cls, user: User, flow: Flow) -> "Traffic":
        key = f"traffic:{flow.pk}"
        kept: Traffic | None = cache.get(key)
        if kept:
            return kept
        table = TopicTable(user, flow, Period.latest(flow))
        counted_at = timezone.now() if table.total.figures.conversations >= LARGE_FLOW else None
        problems = sorted(table.problems, key=_urgency)[:PROBLEMS_SHOWN]
        traffic = cls(table.period, table.total, problems, bool(table.topics), counted_at)
        if counted_at:
            cache.set(key, traffic, KEPT_SECONDS)
        return traffic


def _urgency(row: TopicRow) -> tuple[bool, bool]:
    return bool(row.trend and row.trend.has_stopped_failing), not row.rise


@dataclass(frozen=True)
class AgentRow:
    # Annotated with `evaluation_count`, `published_number` and `edited_at`.
    flow: Flow
    traffic: Traffic
    # Each monitor that has reviews waiting, with their number.
    queues: list[tuple[Monitor, int]]
    check: ReleaseCheck | None

    @property
    def reviews(self) -> int:
        return sum(count for _monitor, count in self.queues)

    @property
    def has_more_reviews(self) -> bool:
        return any(count == MOST_REVIEWS_COUNTED for _monitor, count in self.queues)

    @property
    def check_state(self) -> str:
        """What the latest release check said. The Release page works out whether that still holds."""
        if not self.check:
            return CheckState.NOT_CHECKED
        return result_of(self.check).label


def agent_rows(user: User, flows: QuerySet[Flow]) -> list[AgentRow]:
    """By name, with the agents that have real conversations first."""
    listed = flows.order_by("name").annotate(
        evaluation_count=Count("evaluations", filter=~Q(evaluations__source=Evaluation.Source.MONITOR)),
        published_number=Max("published__number"),
        edited_at=Max("draft__updated_at"),
    )
    monitors = Monitor.objects.filter(evaluation__flow__in=flows).select_related("evaluation")
    queues = [(monitor, monitor.queue().order_by()[:MOST_REVIEWS_COUNTED].count()) for monitor in monitors]
    of_drafts = ReleaseCheck.objects.filter(flow__in=flows, is_candidate=False)
    latest = of_drafts.order_by().values("flow").annotate(last=Max("pk"))
    checks = {check.flow_id: check for check in ReleaseCheck.objects.filter(pk__in=latest.values("last"))}
    rows = [
        AgentRow(
            flow,
            Traffic.of(user, flow),
            [(monitor, count) for monitor, count in queues if count and monitor.evaluation.flow_id == flow.pk],
            checks.get(flow.pk),
        )
        for flow in listed
    ]
    return sorted(rows, key=lambda row: not row.traffic.total.figures.conversations)
