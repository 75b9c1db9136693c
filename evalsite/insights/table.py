"""The table of a flow's topics, ranked by failed conversations. Pages, commands and exports all read it."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from functools import cached_property
from math import sqrt
from typing import Any, TypeVar

from django.db.models import QuerySet

from evalsite.flows.models import Flow
from evalsite.inbox.filters import ConversationFilter
from evalsite.inbox.grouping import MOST_GROUPS, group_conversations
from evalsite.inbox.models import Conversation
from evalsite.insights.coverage import Coverage, simulation_counts
from evalsite.insights.figures import Figures, aggregates_for
from evalsite.insights.models import Topic, TopicGroup, TopicStatus
from evalsite.insights.periods import Period, position_among
from evalsite.insights.rising import Rise
from evalsite.workspaces.access import Actor, Level, require_access

# A change of share is shown from this size, and from this many standard deviations of a count.
LEAST_CHANGE, LEAST_DEVIATIONS = 0.25, 3
# Failures count as stopped if there are none where the earlier rate would have given this many.
LEAST_MISSING_FAILURES = 3
# The first of some days, with their figures.
Span = tuple[date, Figures]


@dataclass(frozen=True)
class Trend:
    """How a row's figures changed within the period. Only the rows that are shown work it out."""

    period: Period
    spans: list[Span]
    # All the table's conversations of the recent days, and of the earlier ones.
    volumes: tuple[int, int]

    @cached_property
    def parts(self) -> list[Figures]:
        """The figures of each of the period's parts, the earliest first."""
        return [self._within(part) for part in reversed(self.period.parts())]

    @cached_property
    def recent(self) -> Figures:
        return self._within(self.period.recent)

    @cached_property
    def earlier(self) -> Figures:
        return self._within(Period(self.period.first, self.period.recent.first - timedelta(days=1)))

    @property
    def expected(self) -> float | None:
        """The recent conversations that it would have had with its earlier share. None with no earlier traffic."""
        all_recent, all_earlier = self.volumes
        return self.earlier.conversations * all_recent / all_earlier if all_earlier else None

    def _within(self, days: Period) -> Figures:
        return Figures.total(figures for first, figures in self.spans if days.first <= first <= days.last)

    @property
    def is_new(self) -> bool:
        return self.expected == 0 and self.recent.conversations > 0

    @property
    def has_stopped_failing(self) -> bool:
        """None of the recent conversations failed, and neither chance nor less grading or rating explains that."""
        recent, earlier = self.recent, self.earlier
        if recent.failed or not earlier.failed:
            return False
        scale = recent.conversations / earlier.conversations
        signs = [
            (recent.scored, earlier.scored),
            (recent.rated, earlier.rated),
            (recent.resolved + recent.handed_off, earlier.resolved + earlier.handed_off),
        ]
        is_measured_alike = all(now >= before * scale / 2 for now, before in signs)
        return is_measured_alike and not recent.is_failed_unknown and earlier.failed * scale >= LEAST_MISSING_FAILURES

    @property
    def change(self) -> int | None:
        """How its share of conversations changed, in percent. None if that is small, or may be chance."""
        count, expected = self.recent.conversations, self.expected
        if not expected:
            return None
        least = max(LEAST_CHANGE * expected, LEAST_DEVIATIONS * sqrt((count + expected) / 2))
        return round(100 * (count / expected - 1)) if abs(count - expected) >= least else None


@dataclass(frozen=True, kw_only=True)
class Row:
    name: str
    figures: Figures
    # It finds exactly this row's conversations.
    filter: ConversationFilter
    trend: Trend | None = None


@dataclass(frozen=True, kw_only=True)
class TopicRow(Row):
    topic: Topic
    simulations: int
    rise: Rise | None
    # The name of the closest article. Empty if none is close, and None until the articles are searched.
    article: str | None


@dataclass(frozen=True, kw_only=True)
class GroupRow(Row):
    group: TopicGroup
    topics: list[TopicRow]

    @property
    def simulations(self) -> int:
        return sum(row.simulations for row in self.topics)

    @property
    def answered(self) -> int:
        return sum(bool(row.article) for row in self.topics)

    @property
    def rise(self) -> bool:
        return any(row.rise for row in self.topics)


AnyRow = TypeVar("AnyRow", bound=Row)


def ranked(rows: Iterable[AnyRow]) -> list[AnyRow]:
    return sorted(rows, key=lambda row: (-row.figures.estimated_failed, -row.figures.conversations, row.name))


class TopicTable:
    """The figures of each topic in a period, counted in one query. `only` narrows the conversations further."""

    def __init__(self, actor: Actor, flow: Flow, period: Period, only: ConversationFilter | None = None) -> None:
        require_access(actor, Level.READ, flow)
        self.flow, self.period, self.filter = flow, period, period.narrow(only)
        self._aggregates = aggregates_for(flow)
        firsts = sorted({period.recent.first, *(part.first for part in period.parts())}, reverse=True)
        counted = self.conversations.annotate(span=position_among(firsts)).values_list("placement__topic", "span")
        self._spans: defaultdict[int | None, list[Span]] = defaultdict(list)
        for topic, span, *figures in counted.annotate(**self._aggregates).order_by():
            self._spans[topic].append((firsts[span], Figures(*figures)))

    @property
    def conversations(self) -> QuerySet[Conversation]:
        return Conversation.objects.filter(self.filter.condition(self.flow), flow=self.flow)

    @cached_property
    def total(self) -> Row:
        return Row(name="", **self._counted(list(self._spans)))

    @cached_property
    def unplaced(self) -> Row:
        """The conversations that have no topic, or that no update has read yet."""
        return Row(name="", **self._counted([None], topic="none"))

    @cached_property
    def topics(self) -> list[TopicRow]:
        """Every topic, including those with no conversation in the period."""
        topics = self.flow.topics.select_related("group", "status").defer("examples")
        if self.filter.topic_group:
            topics = topics.filter(group=self.filter.topic_group)
        tests = simulation_counts(self.flow)
        return ranked(self._topic_row(topic, tests[topic.pk]) for topic in topics)

    @cached_property
    def groups(self) -> list[GroupRow]:
        members: defaultdict[TopicGroup, list[TopicRow]] = defaultdict(list)
        for row in self.topics:
            members[row.topic.group].append(row)
        return ranked(
            GroupRow(
                name=group.name,
                group=group,
                topics=rows,
                **self._counted([row.topic.pk for row in rows], topic_group=group.pk),
            )
            for group, rows in members.items()
        )

    def by_field(self, key: str, topic: Topic | None = None, most: int = MOST_GROUPS) -> list[Row]:
        """A row for each of the commonest values of a field, in all topics or in one."""
        wider = self.filter.model_copy(update={"topic": topic.pk}) if topic else self.filter
        conversations = Conversation.objects.filter(wider.condition(self.flow), flow=self.flow)
        return ranked(
            Row(name=str(group.label), figures=Figures(**group.figures), filter=group.narrowing(wider))
            for group in group_conversations(conversations, key, self._aggregates, most)
        )

    @property
    def problems(self) -> list[TopicRow]:
        return [row for row in self.topics if row.figures.failed]

    @property
    def rising(self) -> list[TopicRow]:
        return [row for row in self.topics if row.rise and row.figures.conversations]

    @cached_property
    def coverage(self) -> Coverage:
        demand = [(row.topic, row.figures.conversations, row.simulations) for row in self.topics]
        return Coverage.of(demand, self.unplaced.figures.conversations)

    def _topic_row(self, topic: Topic, simulations: int) -> TopicRow:
        status: TopicStatus = getattr(topic, "status", None) or TopicStatus()
        is_in_period = status.rising_on and self.period.first <= status.rising_on <= self.period.last
        return TopicRow(
            name=topic.name,
            topic=topic,
            simulations=simulations,
            rise=status.rise if is_in_period else None,
            article=topic.article if topic.article_key else None,
            **self._counted([topic.pk], topic=topic.pk),
        )

    def _counted(self, topics: Sequence[int | None], **narrowing: Any) -> dict[str, Any]:
        """The figures, trend and filter of a row that joins these topics."""
        spans = [span for topic in topics for span in self._spans.get(topic, [])]
        return {
            "figures": Figures.total(figures for _first, figures in spans),
            "trend": Trend(self.period, spans, self._volumes),
            "filter": self.filter.model_copy(update=narrowing),
        }

    @cached_property
    def _volumes(self) -> tuple[int, int]:
        """All the conversations of the recent days, and of the earlier ones."""
        spans = [(first, it.conversations) for spans in self._spans.values() for first, it in spans]
        recent_from = self.period.recent.first
        recent = sum(count for first, count in spans if first >= recent_from)
        return recent, sum(count for _first, count in spans) - recent
