"""Deletes spans. They hold customers' words unmasked, and are needed only until a case or conversation has them."""

from collections.abc import Sequence
from datetime import timedelta

from django.utils import timezone

from evalsite.flows.models import Flow
from evalsite.jobs.cascade import delete_in_batches
from evalsite.traces.models import ReceivedSpan

SIMULATED_DAYS, REAL_DAYS = 1, 7


def delete_old_spans() -> None:
    """A workspace that keeps conversations for less than `REAL_DAYS` keeps their spans no longer."""
    for flow_id, retention_days in Flow.objects.values_list("pk", "workspace__retention_days"):
        for is_simulated, days in ((True, SIMULATED_DAYS), (False, min(REAL_DAYS, retention_days or REAL_DAYS))):
            cutoff = timezone.now() - timedelta(days=days)
            delete_in_batches(
                ReceivedSpan.objects.filter(flow_id=flow_id, is_simulated=is_simulated, received_at__lt=cutoff)
            )


def erase_spans(flow: Flow, conversations: Sequence[tuple[str, str]]) -> None:
    """Deletes the whole traces of these conversations, each given as its id's hash and its id."""
    naming = flow.spans.filter(conversation_hash__in=[id_hash for id_hash, _id in conversations])
    flow.spans.filter(trace_id__in=naming.values("trace_id")).delete()
    # A trace that names no conversation is one by itself.
    flow.spans.filter(trace_id__in=[source_id for _hash, source_id in conversations]).delete()
