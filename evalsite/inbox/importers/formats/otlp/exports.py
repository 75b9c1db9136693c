"""Reads the spans in a file of OTLP JSON, and groups spans into conversations."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from evalsite.core.errors import UserError
from evalsite.core.stored_messages import StoredMessage, stored
from evalsite.inbox.importers.fields import Fields
from evalsite.inbox.importers.formats.otlp.conversation import join_traces
from evalsite.inbox.importers.formats.otlp.outline import outline
from evalsite.inbox.importers.formats.otlp.problems import NO_CUSTOMER
from evalsite.inbox.importers.formats.otlp.turns import Trace, read_trace
from evalsite.inbox.importers.json_records import JsonRecord
from evalsite.inbox.importers.omissions import Omission
from evalsite.inbox.importers.roles import FileMeanings
from evalsite.inbox.importers.types import ImportItem, ParsedConversation, SkippedItem
from evalsite.traces.spans import Span

OMISSIONS = (Omission("content", "instructions"), Omission("content", "other_model_calls"))


@dataclass(frozen=True)
class ExportedSpans:
    where: StoredMessage
    spans: list[Span]
    # How many had no valid ids.
    rejected: int


def recognises(record: Fields) -> bool:
    """A record is one resource's spans, since `json_records` opens the export's list of those."""
    return "scopeSpans" in record or "scope_spans" in record


def parse(item: JsonRecord, _meanings: FileMeanings) -> ExportedSpans:
    # protobuf is loaded only for a file of traces.
    from evalsite.traces.reader import otlp

    try:
        read = otlp.read_spans(otlp.from_json(json.dumps({"resourceSpans": [item.record]}, default=float)))
    except otlp.BadRequest as error:
        # The rest of the message quotes the value, which may hold personal details.
        cause = str(error).partition(": ")[0]
        raise UserError(stored("import.bad_otlp", "This is not valid OTLP: %(cause)s.", cause=cause)) from None
    return ExportedSpans(item.where, [outline(span) for span in read.spans], read.rejected)


def with_spans_joined(found: Iterable[ImportItem | ExportedSpans]) -> Iterator[ImportItem]:
    """Passes other items on, and yields the spans' conversations last, since a trace may be anywhere in the file."""
    spans: list[Span] = []
    for item in found:
        if not isinstance(item, ExportedSpans):
            yield item
            continue
        spans += item.spans
        if item.rejected:
            why = stored("import.bad_span_ids", "Spans with no valid id in hex: %(count)s.", count=item.rejected)
            yield SkippedItem(item.where, why)
    yield from conversations_in(spans)


def conversations_in(outlines: Iterable[Span]) -> Iterator[ParsedConversation]:
    """Also yields those with no message, which spans from another file or request may complete."""
    by_trace: defaultdict[str, list[Span]] = defaultdict(list)
    for span in outlines:
        by_trace[span.trace_id].append(span)
    by_conversation: defaultdict[str, list[Trace]] = defaultdict(list)
    for trace in (read_trace(trace_id, spans) for trace_id, spans in by_trace.items()):
        by_conversation[trace.reading.conversation_id].append(trace)
    for name, traces in by_conversation.items():
        joined = join_traces((trace.id, trace.reading) for trace in traces)
        omissions = (*OMISSIONS, *joined.omissions)
        yield ParsedConversation(name, place_of(traces[0].id), joined.recorded, omissions, traces=traces)


def place_of(trace_id: str) -> StoredMessage:
    return stored("place.trace", "trace %(id)s", id=trace_id)


def as_previewed(item: ImportItem) -> ImportItem:
    if isinstance(item, SkippedItem) or not item.traces or any(it.kind == "customer" for it in item.recorded.parts):
        return item
    return SkippedItem(item.where, item.traces[0].problem or NO_CUSTOMER)
