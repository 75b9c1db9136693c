"""Adds new spans to the stored traces, and builds each conversation that they change again from all its traces."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from django.utils import timezone

from evalsite.core.frozen_models import fingerprint
from evalsite.core.stored_messages import StoredMessage, stored
from evalsite.flows.models import Flow
from evalsite.flows.trace_context import is_simulated
from evalsite.inbox.assembly.models import StoredTrace
from evalsite.inbox.assembly.simulated import recent_traces, simulated_conversations
from evalsite.inbox.importers.fields import TOO_MANY_PARTS
from evalsite.inbox.importers.formats.otlp import problems
from evalsite.inbox.importers.formats.otlp.conversation import join_traces
from evalsite.inbox.importers.formats.otlp.exports import OMISSIONS, place_of
from evalsite.inbox.importers.formats.otlp.turns import Trace, TraceReading, read_trace
from evalsite.inbox.importers.types import ImportItem, ParsedConversation, SkippedItem
from evalsite.inbox.models import Conversation
from evalsite.traces.retention import erase_spans

ERASED = stored("import.erased", "This conversation was erased, so it is not imported again.")
FOR_GOOD = (ERASED, problems.SIMULATED, problems.TOO_MANY_SPANS, TOO_MANY_PARTS)
BATCH = 500


def add_traces(flow: Flow, traces: Sequence[Trace]) -> list[ImportItem]:
    """Returns the whole conversations to store, and the traces that are skipped. The inbox must be locked."""
    items: list[ImportItem] = [SkippedItem(place_of(it.id), problems.SIMULATED) for it in traces if is_simulated(it.id)]
    real = [trace for trace in traces if not is_simulated(trace.id)]
    changed: dict[str, None] = {}
    for start in range(0, len(real), BATCH):
        rows, left = _save(flow, real[start : start + BATCH])
        changed |= dict.fromkeys([*left, *(row.conversation_hash for row in rows if row.reading)])
        skipped = (row for row in rows if row.problem != problems.NO_ID)
        items += [SkippedItem(place_of(row.trace_id), row.problem) for row in skipped if row.problem]
    return [*_rebuilt(flow, list(changed)), *items]


def _save(flow: Flow, traces: Sequence[Trace]) -> tuple[list[StoredTrace], list[str]]:
    """Returns the traces' rows, and the hashes of the conversations that have lost a trace."""
    old = {row.trace_id: row for row in flow.stored_traces.filter(trace_id__in=[trace.id for trace in traces])}
    rows = [_merged(flow, trace, old.get(trace.id)) for trace in traces]
    hashes = {row.conversation_hash for row in rows}
    erased = set(
        flow.conversations.filter(id_hash__in=hashes).exclude(erased_at=None).values_list("id_hash", flat=True)
    )
    # Each new trace would have all the others joined again, only to be refused.
    too_long = flow.stored_traces.filter(conversation_hash__in=hashes, problem=TOO_MANY_PARTS)
    full = set(too_long.values_list("conversation_hash", flat=True).distinct())
    simulated = simulated_conversations(flow, rows) - full
    recent_traces(flow, simulated).exclude(reading=None).update(problem=problems.SIMULATED, reading=None, spans=[])
    refused = dict.fromkeys(simulated, problems.SIMULATED) | dict.fromkeys(full, TOO_MANY_PARTS)
    refused |= dict.fromkeys(erased, ERASED)
    for row in rows:
        row.problem = refused.get(row.conversation_hash, row.problem)
        if row.problem in FOR_GOOD:
            row.reading, row.spans = None, []
    if late := [(row.conversation_hash, row.trace_id) for row in rows if row.problem == ERASED]:
        erase_spans(flow, late)
    columns = ["conversation_hash", "updated_at", "problem", "reading", "spans"]
    StoredTrace.objects.bulk_create(
        rows, update_conflicts=True, update_fields=columns, unique_fields=["flow", "trace_id"]
    )
    left = [row.conversation_hash for row in old.values() if row.reading and row.conversation_hash not in full]
    return rows, [*left, *simulated]


def _merged(flow: Flow, trace: Trace, old: StoredTrace | None) -> StoredTrace:
    row = StoredTrace(flow=flow, trace_id=trace.id, updated_at=timezone.now(), spans=[])
    if old and not old.reading:
        row.conversation_hash, row.problem = old.conversation_hash, old.problem
        # The rest of its conversation is simulated too, and the span that names it may come last.
        if old.problem == problems.SIMULATED and trace.reading.conversation_id != trace.id:
            row.conversation_hash = fingerprint(trace.reading.conversation_id)
        return row
    if old and trace.problem not in FOR_GOOD:
        trace = read_trace(trace.id, [*trace.spans, *old.spans])
    row.conversation_hash = fingerprint(trace.reading.conversation_id)
    row.problem, row.reading, row.spans = trace.problem, trace.reading, trace.spans
    return row


def _rebuilt(flow: Flow, hashes: list[str]) -> Iterator[ImportItem]:
    readings: defaultdict[str, list[tuple[str, TraceReading]]] = defaultdict(list)
    rows = flow.stored_traces.filter(conversation_hash__in=hashes).order_by("trace_id")
    for id_hash, trace_id, reading in rows.values_list("conversation_hash", "trace_id", "reading"):
        if reading:
            readings[id_hash].append((trace_id, reading))
    emptied = []
    for id_hash in hashes:
        if others := (joined := join_traces(readings[id_hash])).of_other_users:
            flow.stored_traces.filter(trace_id__in=others).update(problem=problems.ANOTHER_USER)
            yield from (SkippedItem(place_of(trace_id), problems.ANOTHER_USER) for trace_id in others)
        if joined.has_messages:
            trace_id, reading = readings[id_hash][0]
            found = ParsedConversation(reading.conversation_id, place_of(trace_id), joined.recorded, OMISSIONS)
            yield replace(found, has_events=joined.has_events, omissions=(*OMISSIONS, *joined.omissions))
        else:
            emptied.append(id_hash)
    _delete_emptied(flow, emptied)


def _delete_emptied(flow: Flow, hashes: list[str]) -> None:
    """Deletes the conversations whose only trace has turned out to belong to another, or to be simulated.

    One that was graded stays, since erasing it is the only way to erase its copies in results.
    """
    rows = flow.conversations.filter(id_hash__in=hashes, erased_at=None, cases=None).defer("search_words")
    if pks := [row.pk for row in rows if row.recorded and row.recorded.source == "otlp"]:
        Conversation.objects.filter(pk__in=pks).delete()


def note_refusal(flow: Flow, id_hash: str, reason: StoredMessage) -> None:
    flow.stored_traces.filter(conversation_hash=id_hash).exclude(reading=None).update(problem=reason)


def copies_of_traces(conversation: Conversation) -> list[int]:
    """The conversations that its traces were by themselves, and that were graded before their id came."""
    flow = conversation.flow
    trace_ids = flow.stored_traces.filter(conversation_hash=conversation.id_hash).values_list("trace_id", flat=True)
    copies = flow.conversations.filter(id_hash__in=[fingerprint(it) for it in trace_ids.exclude(reading=None)])
    return list(copies.exclude(pk=conversation.pk).values_list("pk", flat=True))


def erase_traces(flow: Flow, hashes: Collection[str]) -> None:
    """Empties the traces of these conversations, and deletes any spans that are left of them."""
    rows = flow.stored_traces.filter(conversation_hash__in=hashes)
    flow.spans.filter(trace_id__in=rows.values("trace_id")).delete()
    rows.update(problem=ERASED, reading=None, spans=[])
