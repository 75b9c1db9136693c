"""Reads one trace: the conversation that it belongs to, and what was said and done in each of its turns."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import pairwise

from evalsite.core.frozen_models import FrozenModel
from evalsite.core.stored_messages import StoredMessage
from evalsite.flows.simulated_ids import names_a_case
from evalsite.flows.trace_context import is_simulated
from evalsite.flows.transcript import ConnectorCall
from evalsite.inbox.importers import fields
from evalsite.inbox.importers.formats.otlp import problems
from evalsite.inbox.importers.formats.otlp.model_calls import ModelCall, calls_by_turn, outermost_id, replying_call
from evalsite.inbox.importers.formats.otlp.outline import RESOURCE_LABELS
from evalsite.inbox.recorded import MAX_CHARACTERS, Part
from evalsite.traces.spans import Span, SpanMessage, ancestors
from evalsite.traces.turn_trace import ANSWER_TOOL, TRANSFER_PREFIX, TurnTrace

# How one instrumentation writes an earlier reply.
PYTHON_REPLY = re.compile(r"\{'annotations': .*?'text': (['\"])(.*)\1, 'type': 'output_text'.*\}", re.DOTALL)
# The id that Pydantic AI makes up for a run that is given none, such as a guardrail's.
UUID7 = re.compile(r"[0-9a-f]{8}-[0-9a-f]{4}-7[0-9a-f-]{21}")


class Turn(FrozenModel):
    started_at: datetime
    # The messages that the model was given before the customer's new one.
    history: list[Part] = []
    parts: list[Part] = []
    # What the agent itself told its model in the user's role, such as why a draft was refused.
    feedback: list[str] = []
    # Every call that the agent made has a span, with its arguments.
    has_events: bool = False


class TraceReading(FrozenModel):
    # The trace's own id, if it names no conversation.
    conversation_id: str
    user_id: str = ""
    turns: list[Turn] = []
    metadata: dict[str, str] = {}


@dataclass(frozen=True)
class Trace:
    id: str
    # As `outline` leaves them.
    spans: list[Span]
    reading: TraceReading
    problem: StoredMessage | None = None


def read_trace(trace_id: str, spans: Iterable[Span]) -> Trace:
    """Of two spans with the same id, the later one in `spans` counts."""
    ordered = sorted({span.span_id: span for span in spans}.values(), key=lambda span: (span.started_at, span.span_id))
    nothing = TraceReading(conversation_id=trace_id)
    if is_simulated(trace_id) or any(names_a_case(f"{span.conversation_id} {span.user_id}") for span in ordered):
        return Trace(trace_id, [], nothing, problems.SIMULATED)
    if len(ordered) > problems.MAX_SPANS or sum(it.kind == "model" for it in ordered) > problems.MAX_MODEL_CALLS:
        return Trace(trace_id, [], nothing, problems.TOO_MANY_SPANS)
    by_id = {span.span_id: span for span in ordered}
    calls = calls_by_turn(by_id)
    around = [span for turn in calls for call in turn for span in (*reversed(call.ancestors), call.span)]
    naming = around + sorted(ordered, key=lambda span: len(list(ancestors(span, by_id))))
    named = next((span.conversation_id for span in naming if span.conversation_id), "")
    own = [span for span in ordered if outermost_id(span, ancestors(span, by_id)) in ("", named)]
    problem = _missing_content(calls)
    turns = [] if problem else _turns(calls, TurnTrace(trace_id, own))
    if any(len(part.text) > MAX_CHARACTERS for turn in turns for part in (*turn.history, *turn.parts)):
        turns, problem = [], fields.TOO_LONG
    elif any(span.ended_at > datetime.now(UTC) + timedelta(days=1) for span in ordered):
        # Its conversation would never close, nor grow old enough to be erased.
        turns, problem = [], problems.IN_THE_FUTURE
    elif not problem and not calls and not (turns and named):
        problem = _why_no_calls(ordered)
    elif any(_is_of_another(span, named, by_id) for span in ordered):
        problem = problem or problems.SEVERAL_IDS
    user_id = next((span.user_id for span in naming if span.user_id), "")
    reading = TraceReading(conversation_id=named or trace_id, user_id=user_id, turns=turns, metadata=_metadata(naming))
    return Trace(trace_id, ordered, reading, problem or (None if named else problems.NO_ID))


def _metadata(spans: list[Span]) -> dict[str, str]:
    """The first span to give a value decides. A span's own attribute comes before any resource's."""
    of_resources = ((RESOURCE_LABELS.get(key), value) for span in spans for key, value in span.resource.items())
    found: dict[str, str] = {}
    for name, value in (*(item for span in spans for item in span.metadata.items()), *of_resources):
        if name:
            found.setdefault(name, value)
    return found


def _is_of_another(span: Span, named: str, by_id: dict[str, Span]) -> bool:
    other = outermost_id(span, ancestors(span, by_id)) if span.kind == "model" else ""
    return other not in ("", named) and not (span.scope == "pydantic-ai" and UUID7.fullmatch(other))


def _why_no_calls(spans: list[Span]) -> StoredMessage:
    if all(span.kind == "other" for span in spans):
        return problems.NO_AGENT
    # An agent's span ends after those inside it, so no model call is still to come.
    agent = next((span for span in spans if span.kind == "agent" and not span.name.startswith("create_agent")), None)
    has_content = any(span.inputs or span.outputs for span in spans)
    return problems.no_content(agent.scope) if agent and not has_content else problems.NO_CUSTOMER


def _missing_content(turns: list[list[ModelCall]]) -> StoredMessage | None:
    """Half a dialogue would be graded wrongly, so a trace with only inputs or only outputs counts as having neither."""
    calls = [call for turn in turns for call in turn]
    if not calls:
        return None
    has_outputs = any(call.reply or call.span.error for call in calls) or all(call.requests for call in calls)
    return None if has_outputs and any(call.span.inputs for call in calls) else problems.no_content(calls[0].span.scope)


def _turns(by_turn: list[list[ModelCall]], trace: TurnTrace) -> list[Turn]:
    spans, every_call = trace.spans, [call for turn in by_turn for call in turn]
    is_instrumented = any(span.kind not in ("model", "other") for span in spans)
    events = _events(trace, every_call) if is_instrumented else list(_requested_calls(every_call))
    has_events = is_instrumented and not trace.unanswered and all(event.has_content for event in trace.events)
    if not by_turn:
        return [Turn(started_at=spans[0].started_at, parts=events, has_events=has_events)] if events else []
    # A later turn begins when the one before it has its reply.
    ends = [replying_call(calls).span.ended_at for calls in by_turn[:-1]]
    turns = []
    for number, calls in enumerate(by_turn):
        own = [event for event in events if event.at and bisect_right(ends, event.at) == number]
        starts = [calls[0].span.started_at, *(event.at for event in own if event.at)]
        began = min(starts) if number else spans[0].started_at
        history, question = _opening(calls, is_whole_trace=len(by_turn) == 1)
        opening = [question.model_copy(update={"at": began})] if question else []
        ending = _ending(calls, spans, is_whole_trace=len(by_turn) == 1)
        rest = sorted([*own, *ending], key=lambda part: part.at or began)
        content = {"history": history, "parts": opening + rest, "feedback": _feedback(calls)}
        turns.append(Turn(started_at=began, has_events=has_events, **content))
    return turns


def _opening(calls: list[ModelCall], *, is_whole_trace: bool) -> tuple[list[Part], Part | None]:
    """The turn's history and the customer's new message. A turn that resumes after a tool has none."""
    first = next((call for call in calls if call.follows_customer), calls[0])
    alike = [call for call in calls if call.follows_customer and call.questions[-1:] == first.questions[-1:]]
    same_turn = [call for call in alike if not first.reply or all(it.text != first.reply for it in call.dialogue[-2:])]
    messages = [_message(it) for it in max([first, *same_turn], key=lambda call: len(call.dialogue)).dialogue]
    history, question = (messages[:-1], messages[-1]) if first.follows_customer else (messages, None)
    given = _wrapper_message(calls, "user") if is_whole_trace else None
    return history, _message(given) if given else question


def _feedback(calls: list[ModelCall]) -> list[str]:
    asked = [fields.body(call.questions[-1]) for call in calls if call.follows_customer]
    return list(dict.fromkeys(text for text in asked if text != asked[0]))


def _ending(calls: list[ModelCall], spans: Sequence[Span], *, is_whole_trace: bool) -> list[Part]:
    """The reply or, if the agent's run failed or a guardrail stopped it, the error in its place."""
    last = replying_call(calls)
    at = last.span.ended_at
    if is_whole_trace and (sent := _wrapper_message(calls, "assistant")):
        return [Part(kind="agent", text=fields.body(sent.text), at=max(call.span.ended_at for call in calls))]
    failed = [span for span in (last.span, last.agent, last.run if is_whole_trace else None) if span and span.error]
    stopped = [
        span for span in spans if span.is_triggered and (is_whole_trace or span.parent_id == last.span.parent_id)
    ]
    if cause := next(iter(failed + stopped), None):
        return [Part(kind="activity", text=cause.error or cause.name, at=at)]
    return [Part(kind="agent", text=fields.body(last.reply), at=at)] if last.reply else []


def _wrapper_message(calls: list[ModelCall], role: str) -> SpanMessage | None:
    """The input or output of the outermost span around all the calls that has a reply as its output.

    It is closer to what the customer wrote and was sent than what a model was given and gave.
    """
    for span in reversed(calls[0].ancestors):
        has_reply = len(span.outputs) == 1 and span.outputs[0].text.strip() and not span.error
        if has_reply and all(any(span is it for it in call.ancestors) for call in calls):
            # Of a whole history, the last message may be the agent's own feedback to its model.
            given = span.inputs if len(span.inputs) == 1 else []
            return next((it for it in (*given, *span.outputs) if it.role == role), None)
    return None


def _message(message: SpanMessage) -> Part:
    found = PYTHON_REPLY.fullmatch(message.text) if message.role == "assistant" else None
    return Part(
        kind="customer" if message.role == "user" else "agent",
        text=fields.body(found[2].replace("\\n", "\n") if found else message.text),
        attachments=[part.text for part in message.parts if part.type == "attachment"],
    )


def _events(trace: TurnTrace, calls: list[ModelCall]) -> list[Part]:
    """The tool calls, retrievals and transfers between sub-agents."""
    events = []
    for entry, _has_content in trace.events:
        if isinstance(entry, ConnectorCall):
            call = {"tool": entry.name, "arguments": entry.arguments, "result": entry.result, "error": entry.error}
            events.append(Part(kind="call", at=entry.at, **call))
        else:
            found = [{"title": passage.title, "text": passage.text} for passage in entry.articles]
            events.append(Part(kind="retrieval", text=entry.query, result=found, at=entry.at))
    return events + [_transfer(span, calls) for span in trace.spans if span.kind == "transfer"]


def _transfer(span: Span, calls: list[ModelCall]) -> Part:
    """A call to the transfer's tool, which the inbox's settings may name as a handoff."""
    asked = [it.name for call in calls if call.span.started_at <= span.started_at for it in call.requests]
    tools = [name for name in asked if name.startswith(TRANSFER_PREFIX)]
    named = TRANSFER_PREFIX + re.sub(r"\W", "_", span.agent_name).lower()
    tool = tools[-1] if tools and not span.agent_name else named.removesuffix("_to_")
    return Part(kind="call", tool=tool, error=span.error or None, at=span.ended_at)


def _requested_calls(calls: list[ModelCall]) -> Iterator[Part]:
    """Where only the model's client is instrumented: the calls whose results the model was then given."""
    for call, following in pairwise(calls):
        results = following.results
        for request in call.requests:
            answer = next((result for result in results if result.call_id == request.call_id), None)
            if answer and not request.name.startswith(ANSWER_TOOL):
                results.remove(answer)
                arguments, at = request.arguments or {}, call.span.ended_at
                yield Part(kind="call", tool=request.name, arguments=arguments, result=answer.result, at=at)
