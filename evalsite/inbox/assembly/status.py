"""What has become of a flow's real traces, for its Traces tab."""

from collections import Counter
from dataclasses import dataclass
from datetime import timedelta

from django.db.models import Sum
from django.utils import timezone

from evalsite.core.stored_messages import StoredMessage
from evalsite.flows.models import Flow
from evalsite.inbox.assembly.models import Assembly
from evalsite.inbox.filters import ConversationFilter
from evalsite.inbox.importers.formats.otlp.problems import NO_AGENT

RECENT = timedelta(days=7)
LATEST_PROBLEMS = 1000


@dataclass(frozen=True)
class TrafficStatus:
    conversations: int
    waiting_spans: int
    # Each reason with the number of recent traces that it holds for, the most frequent first.
    problems: list[tuple[StoredMessage, int]]
    # Whether there are older ones than those counted.
    has_more_problems: bool
    spans_given_up: int


def traffic_status(flow: Flow) -> TrafficStatus:
    since = timezone.now() - RECENT
    recent = flow.stored_traces.filter(problem__isnull=False, updated_at__gte=since).order_by("-updated_at")
    problems = recent.values_list("problem", flat=True)
    # Counted apart, since health checks may outnumber all the others.
    latest = [
        rows[:LATEST_PROBLEMS] for rows in (problems.exclude(problem=NO_AGENT), problems.filter(problem=NO_AGENT))
    ]
    reasons = [reason for rows in latest for reason in rows if reason]
    by_text = {str(reason): reason for reason in reasons}
    failed = Assembly.objects.filter(flow=flow, given_up_at__gte=since).first()
    return TrafficStatus(
        conversations=flow.conversations.filter(ConversationFilter(source="traces").condition(flow)).count(),
        waiting_spans=flow.span_batches.aggregate(spans=Sum("size"))["spans"] or 0,
        problems=[(by_text[text], count) for text, count in Counter(map(str, reasons)).most_common()],
        has_more_problems=any(len(rows) == LATEST_PROBLEMS for rows in latest),
        spans_given_up=failed.spans_given_up if failed else 0,
    )
