"""django-q2 tasks: assembling a flow's new spans, and deleting the traces that never became a conversation."""

import time
from datetime import timedelta
from itertools import accumulate, takewhile

from django.db import transaction
from django.db.models import Count, Exists, F, OuterRef, QuerySet
from django.utils import timezone

from evalsite.flows.models import Flow
from evalsite.inbox.assembly.models import Assembly, SpanBatch
from evalsite.inbox.importers.formats.otlp.exports import conversations_in
from evalsite.inbox.importers.formats.otlp.outline import outline
from evalsite.inbox.ingest import ingest
from evalsite.jobs.cascade import delete_in_batches
from evalsite.jobs.leases import MAX_ATTEMPTS, Lease, run_with_lease
from evalsite.traces.models import ReceivedSpan
from evalsite.workspaces.access import SYSTEM_ACTOR

SPANS_AT_ONCE = 500
# Then uploads and other flows get their turn in the queue.
SECONDS_AT_ONCE = 20
# A conversation stays open this long after a span changed it, however old the span, so that no monitor grades a part.
STILL_ARRIVING = timedelta(minutes=15)
UNUSED_DAYS = 30
# SQLite has one writer at a time, so the others get a turn between two writes.
PAUSE_SECONDS = 0.02


def assemble(assembly_id: int) -> None:
    run_with_lease(Assembly, assembly_id, _assemble)


def _assemble(assembly: Assembly, lease: Lease[Assembly]) -> None:
    flow, until = assembly.flow, time.monotonic() + SECONDS_AT_ONCE
    if assembly.lease_attempts > MAX_ATTEMPTS:
        _split_or_give_up_oldest(flow, lease)
    # After a failure the first batch goes alone, so that only one at fault is given up.
    most = SPANS_AT_ONCE if assembly.lease_attempts == 1 else 0
    while time.monotonic() < until and (batches := _oldest_batches(flow, most)):
        found = conversations_in(map(outline, _spans_of(flow, batches).values_list("span", flat=True)))
        ingest(SYSTEM_ACTOR, flow, found, before_write=lease.save, open_for=STILL_ARRIVING)
        with transaction.atomic():
            lease.save(lease_attempts=1)
            flow.span_batches.filter(pk__in=[batch.pk for batch in batches]).delete()
        most = SPANS_AT_ONCE
        time.sleep(PAUSE_SECONDS)


def _oldest_batches(flow: Flow, most_spans: int) -> list[SpanBatch]:
    batches = list(flow.span_batches.order_by("pk")[:SPANS_AT_ONCE])
    whole = takewhile(lambda batch: not batch.trace_id, batches)
    return batches[: max(1, sum(total <= most_spans for total in accumulate(batch.size for batch in whole)))]


def _spans_of(flow: Flow, batches: list[SpanBatch]) -> QuerySet[ReceivedSpan]:
    """The batch of one trace always comes alone."""
    rows = flow.spans.filter(is_simulated__in=[False], received_at__in=[batch.received_at for batch in batches])
    return rows.filter(trace_id=batches[0].trace_id) if batches[0].trace_id else rows


@transaction.atomic
def _split_or_give_up_oldest(flow: Flow, lease: Lease[Assembly]) -> None:
    """A request's traces are tried one by one, after the other batches, so that only a trace at fault is lost."""
    for batch in _oldest_batches(flow, 0):
        sizes = list(_spans_of(flow, [batch]).order_by().values_list("trace_id").annotate(size=Count("*")))
        if len(sizes) > 1:
            lease.save(lease_attempts=1)
            SpanBatch.objects.bulk_create(
                SpanBatch(flow=flow, received_at=batch.received_at, trace_id=trace_id, size=size)
                for trace_id, size in sizes
            )
        else:
            lease.save(spans_given_up=F("spans_given_up") + batch.size, given_up_at=timezone.now(), lease_attempts=1)
        batch.delete()


def delete_unused_traces() -> None:
    """The traces of a conversation are emptied when it is erased. These have none, so they go by their age."""
    for flow in Flow.objects.select_related("workspace"):
        cutoff = timezone.now() - timedelta(days=min(UNUSED_DAYS, flow.workspace.retention_days or UNUSED_DAYS))
        is_used = Exists(flow.conversations.filter(id_hash=OuterRef("conversation_hash")))
        delete_in_batches(flow.stored_traces.filter(~is_used, updated_at__lt=cutoff))
