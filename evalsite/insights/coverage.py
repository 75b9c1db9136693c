"""Which topics a flow's simulations cover, and so what share of its real conversations.

A simulation covers the topic that it was made from, or else the one that its opening is nearest to.
"""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self

from django.db.models import BigIntegerField, Case, Count, Exists, F, OuterRef, Q, QuerySet, When
from django.db.models.functions import Coalesce

from evalsite.flows.models import Flow
from evalsite.insights.models import SimulationTopic, Topic, TopicSet
from evalsite.insights.scheduling import mark_due
from evaluations.models import Simulation

MADE_FROM_A_TOPIC = Q(conversation__placement__topic__isnull=False) | Q(
    topic_match__is_pinned=True, topic_match__topic__isnull=False
)
# It was added or edited after the latest update.
UNMATCHED = ~MADE_FROM_A_TOPIC & (Q(topic_match=None) | Q(topic_match__seen_updated_at__lt=F("updated_at")))


@dataclass(frozen=True)
class Coverage:
    covered: int
    total: int
    unplaced: int
    # The topics that no simulation covers, each with its conversations. The largest is first.
    gaps: list[tuple[Topic, int]]

    @classmethod
    def of(cls, demand: list[tuple[Topic, int, int]], unplaced: int) -> Self:
        """`demand` has each topic with its number of conversations and of simulations."""
        covered = sum(count for _topic, count, tests in demand if tests)
        gaps = [(topic, count) for topic, count, tests in demand if count and not tests]
        total = covered + sum(count for _topic, count in gaps) + unplaced
        return cls(covered, total, unplaced, sorted(gaps, key=lambda gap: (-gap[1], gap[0].name)))


def with_topics(flow: Flow) -> QuerySet[Any]:
    """The flow's simulations, each annotated with the id of the topic that it covers, as `covered`."""
    pinned = Case(When(topic_match__is_pinned=True, then="topic_match__topic"))
    covered = Coalesce(pinned, "conversation__placement__topic", "topic_match__topic", output_field=BigIntegerField())
    return Simulation.objects.filter(evaluation__flow=flow).annotate(covered=covered)


def simulation_counts(flow: Flow) -> Counter[int]:
    return Counter(dict(with_topics(flow).order_by().values_list("covered").annotate(Count("pk"))))


def simulations_covering(topic: Topic) -> QuerySet[Simulation]:
    return with_topics(topic.flow).filter(covered=topic.pk)


def unmatched_count(flow: Flow) -> int:
    return Simulation.objects.filter(UNMATCHED, evaluation__flow=flow).count()


def update_after_edits() -> None:
    """A scheduled task. It asks for an update where simulations or the draft's articles may have changed."""
    unmatched = Simulation.objects.filter(UNMATCHED, evaluation__flow=OuterRef("flow"))
    has_changed = Q(Exists(unmatched)) | Q(flow__draft__updated_at__gt=F("updated_at"))
    has_topics = Exists(Topic.objects.filter(flow=OuterRef("flow")))
    idle = TopicSet.objects.filter(has_topics, has_changed, due_at=None, stage="", error=None)
    for flow_id in idle.values_list("flow", flat=True):
        mark_due(flow_id, can_wait=True)


def pin_simulations(topic: Topic, simulations: Iterable[Simulation]) -> None:
    """Record that these simulations were made from the topic, so that they cover it whatever they say."""
    rows = [
        SimulationTopic(simulation=item, topic=topic, is_pinned=True, seen_updated_at=item.updated_at)
        for item in simulations
    ]
    SimulationTopic.objects.bulk_create(
        rows, update_conflicts=True, unique_fields=["simulation"], update_fields=["topic", "is_pinned"]
    )


def demand_coverage(flow: Flow, condition: Q) -> Coverage:
    """The coverage of the conversations that meet the condition. It counts less than a whole table does."""
    conversations = flow.conversations.filter(condition)
    counts, tests = dict(conversations.values_list("placement__topic").annotate(Count("pk"))), simulation_counts(flow)
    demand = [(topic, counts.get(topic.pk, 0), tests[topic.pk]) for topic in flow.topics.defer("examples")]
    return Coverage.of(demand, counts.get(None, 0))
