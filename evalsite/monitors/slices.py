"""Narrows a monitor's page to the conversations that match a filter, and groups them by a field."""

from typing import Any

from django.db.models import Avg, Count, Q, QuerySet

from evalsite.inbox.failures import SATISFIED_FROM
from evalsite.inbox.filters import ConversationFilter
from evalsite.inbox.grouping import MOST_GROUPS, Group, group_conversations
from evalsite.monitors.models import Monitor
from scorecards.score_formula import Quality

FIGURES = {
    "failed": Count("pk", filter=Q(quality=Quality.FAILED)),
    "scored": Count("score"),
    "mean_score": Avg("score"),
    "rated": Count("conversation__rating"),
    "satisfied": Count("pk", filter=Q(conversation__rating__gte=SATISFIED_FROM)),
}


def matching(monitor: Monitor, wanted: ConversationFilter) -> Q:
    """A condition on the monitor's results. With no filter, those of erased conversations count too."""
    if not wanted.brief():
        return Q()
    return Q(conversation__in=monitor.flow.conversations.filter(wanted.condition(monitor.flow)))


def result_groups(results: QuerySet[Any], key: str) -> list[Group]:
    kept = results.filter(conversation__erased_at=None)
    return group_conversations(kept, key, FIGURES, MOST_GROUPS + 1, "conversation__")
