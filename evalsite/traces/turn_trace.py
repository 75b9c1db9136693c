"""Reads one turn's spans: whether all have arrived, what the agent did, and the tokens that it used."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from evalsite.core.text import label_key, name_key
from evalsite.flows.trace_context import parent_span_id
from evalsite.flows.trace_gaps import GapCause
from evalsite.flows.transcript import ConnectorCall, Retrieval, RetrievedPassage, Timing
from evalsite.traces.spans import Part, Span, SpanKind, Tokens, ancestors

# The OpenAI Agents SDK offers each sub-agent as a tool with this prefix.
TRANSFER_PREFIX = "transfer_to_"
# Pydantic AI takes a structured answer as a call to this tool, which does not run.
ANSWER_TOOL = "final_result"


class Request(NamedTuple):
    """A tool call that a model asked for."""

    call: Part
    model_span: Span


class TracedEvent(NamedTuple):
    entry: ConnectorCall | Retrieval
    # False if the span lacks the call's arguments, or the retrieval's documents.
    has_content: bool


@dataclass(frozen=True)
class TurnTrace:
    trace_id: str
    spans: Sequence[Span]
    is_still_arriving: bool = False

    @property
    def gap(self) -> GapCause | None:
        """Why more spans are to be expected. A parent ends after its children, so it is sent after them."""
        if not self.spans:
            return "no_spans"
        known = {parent_span_id(self.trace_id), *self._by_id}
        if self.is_still_arriving or any(span.parent_id not in known for span in self.spans):
            return "incomplete"
        # The service that only passes the request on may be the first to send.
        return "no_agent_spans" if all(span.kind == "other" for span in self.spans) else None

    @cached_property
    def events(self) -> list[TracedEvent]:
        """The tool calls and retrievals, in the order in which they began."""
        events, previous = [], None
        for span in sorted([*self._tool_spans, *self._without_repeats(self._of_kind("retrieval"))], key=_order):
            if span.kind == "retrieval":
                events.append(_retrieval(span))
            else:
                events.append(self._call(span, previous))
                previous = span
        return events

    @property
    def transfers(self) -> set[str]:
        """The `label_key` of each name that the turn's transfers between sub-agents go by."""
        names = set()
        for span in self._of_kind("transfer"):
            if span.error:
                continue
            names |= {span.agent_name, TRANSFER_PREFIX + span.agent_name} if span.agent_name else set()
            names |= {request.call.name} if (request := self._request_of.get(span.span_id)) else set()
        return {label_key(name) for name in names}

    @property
    def unanswered(self) -> list[str]:
        """The name of each call that a model asked for, and that has no span."""
        answered = {id(request) for request in self._request_of.values()}
        names = (request.call.name for request in self._requests if id(request) not in answered)
        return [name for name in names if not name.startswith(ANSWER_TOOL)]

    @property
    def tokens(self) -> list[Tokens]:
        """One for each model call. An agent's span repeats the sum of those inside it, so only the innermost count."""
        alike = defaultdict(list)
        for span in self.spans:
            if span.tokens and span.span_id not in self._around_counts:
                alike[span.tokens.input, span.tokens.output].append(span)
        return [span.tokens for spans in alike.values() for span in self._without_repeats(spans) if span.tokens]

    @property
    def lacks_tokens(self) -> bool:
        """Whether a model answered without token counts, as one does that streams and was not asked for them."""
        outer = self._around_counts
        innermost = {span.span_id: span for span in self.spans if span.tokens and span.span_id not in outer}

        def is_counted(span: Span) -> bool:
            if span.span_id in outer or any(it.span_id in innermost for it in [span, *ancestors(span, self._by_id)]):
                return True
            # Another instrumentation may have recorded the same call beside it.
            others = (it for it in innermost.values() if it.scope != span.scope)
            return any(it.started_at < span.ended_at and span.started_at < it.ended_at for it in others)

        return not all(span.error or is_counted(span) for span in self._of_kind("model"))

    @cached_property
    def _around_counts(self) -> set[str]:
        """The ids of the spans that have one with token counts inside them."""
        return {parent.span_id for span in self.spans if span.tokens for parent in ancestors(span, self._by_id)}

    @cached_property
    def _by_id(self) -> dict[str, Span]:
        return {span.span_id: span for span in self.spans}

    def _of_kind(self, kind: SpanKind) -> list[Span]:
        return sorted((span for span in self.spans if span.kind == kind), key=_order)

    def _without_repeats(self, alike: list[Span]) -> list[Span]:
        """Leaves out each span that lies inside another. Two instrumentations then recorded the same work."""
        ids = {span.span_id for span in alike}
        kept: list[Span] = []
        for span in sorted(alike, key=_order):
            is_nested = any(parent.span_id in ids for parent in ancestors(span, self._by_id))
            if not is_nested and not any(_is_recorded_within(span, other) for other in kept):
                kept.append(span)
        return kept

    @cached_property
    def _tool_spans(self) -> list[Span]:
        by_name = defaultdict(list)
        for span in self._of_kind("tool"):
            by_name[name_key(span.tool.name if span.tool else "")].append(span)
        return sorted((span for spans in by_name.values() for span in self._without_repeats(spans)), key=_order)

    @cached_property
    def _requests(self) -> list[Request]:
        alike = defaultdict(list)
        for span in self._of_kind("model"):
            alike[tuple((call.name, call.call_id) for call in _calls_asked_in(span))].append(span)
        models = sorted((span for spans in alike.values() for span in self._without_repeats(spans)), key=_order)
        return [Request(call, span) for span in models for call in _calls_asked_in(span)]

    @cached_property
    def _request_of(self) -> dict[str, Request]:
        """The request that each tool's or transfer's span carried out, by the span's id."""
        left, found = list(self._requests), {}
        for fits in (_has_its_id, _has_its_arguments, _has_its_name, _is_its_transfer):
            for span in (*self._tool_spans, *self._of_kind("transfer")):
                if span.span_id not in found and (at := next((n for n, it in enumerate(left, 1) if fits(span, it)), 0)):
                    found[span.span_id] = left.pop(at - 1)
        return found

    def _call(self, span: Span, previous: Span | None) -> TracedEvent:
        assert span.tool
        request, arguments = self._request_of.get(span.span_id), span.tool.arguments
        asked = request.call.arguments if request and _has_its_id(span, request) else None
        # OpenInference records a LangChain tool's only argument without its name.
        if asked is not None and (arguments is None or list(asked.values()) == [arguments]):
            arguments = asked
        earlier = self._request_of.get(previous.span_id) if previous else None
        were_asked_together = bool(request and earlier and request.model_span is earlier.model_span)
        call = ConnectorCall(
            name=span.tool.name,
            arguments=arguments or {},
            result=None if span.error else span.tool.result,
            error=span.error or None,
            is_real=True,
            is_parallel=were_asked_together or bool(previous and span.started_at < previous.ended_at),
            **_timing(span),
        )
        return TracedEvent(call, has_content=arguments is not None)


def _order(span: Span) -> tuple[object, ...]:
    """By start, and of two that start together the longer first."""
    return span.started_at, span.started_at - span.ended_at, span.span_id


def _calls_asked_in(span: Span) -> list[Part]:
    return [part for message in span.outputs for part in message.parts if part.type == "tool_call" and part.name]


def _is_recorded_within(span: Span, other: Span) -> bool:
    if span.scope == other.scope or span.ended_at > other.ended_at:
        return False
    arguments = [it.tool.arguments for it in (span, other) if it.tool and it.tool.arguments is not None]
    return all(it == arguments[0] for it in arguments)


def _has_its_name(span: Span, request: Request) -> bool:
    return span.tool is not None and name_key(span.tool.name) == name_key(request.call.name)


def _has_its_id(span: Span, request: Request) -> bool:
    return span.tool is not None and "" != span.tool.call_id == request.call.call_id and _has_its_name(span, request)


def _has_its_arguments(span: Span, request: Request) -> bool:
    return span.tool is not None and span.tool.arguments == request.call.arguments and _has_its_name(span, request)


def _is_its_transfer(span: Span, request: Request) -> bool:
    return span.kind == "transfer" and request.model_span.parent_id == span.parent_id


def _retrieval(span: Span) -> TracedEvent:
    found = [
        RetrievedPassage(title=it.title, passage=0, text=it.text, references=it.references)
        for it in span.documents or []
    ]
    has_content = span.documents is not None or bool(span.error)
    return TracedEvent(Retrieval(query=span.query, articles=found, **_timing(span)), has_content)


def _timing(span: Span) -> Timing:
    return {"at": span.ended_at, "latency_ms": round((span.ended_at - span.started_at).total_seconds() * 1000)}
