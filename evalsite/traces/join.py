"""Adds what each turn's spans show to a transcript, in place of the events that awaited them."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

from evalsite.core.json_values import as_text
from evalsite.core.text import label_key, name_key
from evalsite.flows.config import FlowConfig
from evalsite.flows.protocols.shared.base import HANDOFF_TOOL, TRACED_RETRIEVALS, TRACES
from evalsite.flows.tools.merge import merge_calls
from evalsite.flows.tools.outcomes import CallOutcome, outcome_of
from evalsite.flows.transcript import (
    ConnectorCall,
    Handoff,
    Retrieval,
    TraceGap,
    Transcript,
    TurnsLeftOut,
    awaited_traces,
    handoff_in,
)
from evalsite.traces.spans import Tokens
from evalsite.traces.turn_trace import TurnTrace


@dataclass
class Joined:
    transcript: Transcript = field(default_factory=list)
    # One for each model call, also in turns that are left out.
    tokens: list[Tokens] = field(default_factory=list)
    # Whether some other calls gave no counts.
    lacks_tokens: bool = False
    # The connection's settings that the spans have proven.
    proven: set[str] = field(default_factory=set)
    # Whether only the spans showed that the agent handed off.
    has_late_handoff: bool = False


def join_spans(transcript: Transcript, traces: Mapping[str, TurnTrace], config: FlowConfig) -> Joined:
    """A handoff ends a conversation, so the turns that were played before it became known are left out."""
    joined = Joined()
    # For each turn that is left out, whether the agent may have changed something in it.
    later: list[bool] = []
    for turn in _turns(transcript):
        is_over, markers = joined.has_late_handoff, awaited_traces(turn)
        for awaited in markers:
            trace = traces[awaited.trace_id]
            turn = _with_events(_frozen([entry for entry in turn if entry is not awaited], False), trace)
            joined.tokens += trace.tokens
            joined.lacks_tokens |= trace.lacks_tokens
            joined.proven |= _proven_by(trace, config)
            if not handoff_in(turn) and (handoff := _handoff(trace, config)):
                turn.append(handoff.changed(at=awaited.at))
                joined.has_late_handoff = True
            # A replay's earlier turns may have been sent again.
            turn = _frozen(turn, awaited.frozen)
        if is_over:
            later.append(not markers or _may_have_acted(turn, config))
        else:
            joined.transcript += turn
    if later:
        joined.transcript.append(TurnsLeftOut(count=len(later), may_have_acted=any(later)))
    return joined


def _turns(transcript: Transcript) -> list[Transcript]:
    """Splits a transcript before each customer message, and after a replay's history."""
    turns: list[Transcript] = []
    for entry in transcript:
        if not turns or entry.role == "customer" or entry.frozen != turns[-1][-1].frozen:
            turns.append([])
        turns[-1].append(entry)
    return turns


def _frozen(turn: Transcript, frozen: bool) -> Transcript:
    return [entry.model_copy(update={"frozen": frozen}) for entry in turn]


def _with_events(turn: Transcript, trace: TurnTrace) -> Transcript:
    """The turn with its trace's calls and retrievals, and then a gap for each thing that the trace does not show."""
    opening = turn[:1] if turn and turn[0].role == "customer" else []
    merged = merge_calls(turn[len(opening) :], [event.entry for event in trace.events])
    added = {id(entry) for entry in merged}
    gaps = [TraceGap(cause=trace.gap)] if trace.gap else []
    for entry in (event.entry for event in trace.events if not event.has_content and id(event.entry) in added):
        if isinstance(entry, ConnectorCall):
            gaps.append(TraceGap(cause="no_arguments", name=entry.name))
        else:
            gaps.append(TraceGap(cause="no_documents"))
    # A call that has no span may still have been served, or reported in the answer.
    known = _count_calls(merged) - _count_calls([event.entry for event in trace.events])
    for name in trace.unanswered:
        known[name_key(name)] -= 1
        if known[name_key(name)] < 0:
            gaps.append(TraceGap(cause="no_tool_span", name=name))
    return [*opening, *merged, *(gap.changed(trace_id=trace.trace_id) for gap in dict.fromkeys(gaps))]


def _count_calls(entries: Transcript) -> Counter[str]:
    return Counter(name_key(entry.name) for entry in entries if isinstance(entry, ConnectorCall))


def _handoff_calls(trace: TurnTrace, config: FlowConfig) -> list[ConnectorCall]:
    """The calls to the flow's handoff tool. A transfer to a sub-agent is one only if the flow names it as that tool."""
    if not (config.external and (tool := config.external.handoff_tool)):
        return []
    calls = [entry for entry, _has_content in trace.events if isinstance(entry, ConnectorCall)]
    transfers = [ConnectorCall(name=tool)] if label_key(tool) in trace.transfers else []
    return [call for call in calls if name_key(call.name) == name_key(tool)] + transfers


def _handoff(trace: TurnTrace, config: FlowConfig) -> Handoff | None:
    # The site knows how a call that it served ended, and the span may not.
    if config.external and config.is_served(config.external.handoff_tool):
        return None
    call = next((call for call in _handoff_calls(trace, config) if not call.error), None)
    return Handoff(to="team", text=as_text(call.arguments) if call.arguments else "") if call else None


def _proven_by(trace: TurnTrace, config: FlowConfig) -> set[str]:
    seen = {
        TRACES: any(isinstance(event.entry, ConnectorCall) for event in trace.events),
        TRACED_RETRIEVALS: any(isinstance(event.entry, Retrieval) for event in trace.events),
        HANDOFF_TOOL: bool(_handoff_calls(trace, config)),
    }
    return {setting for setting, is_seen in seen.items() if is_seen}


def _may_have_acted(turn: Transcript, config: FlowConfig) -> bool:
    """Only a connector that the flow lists, and does not mark as an action, is known to change nothing."""
    calls = [entry for entry in turn if isinstance(entry, ConnectorCall) and outcome_of(entry) != CallOutcome.FAILED]
    is_unknown = any(isinstance(entry, TraceGap) for entry in turn)
    return is_unknown or any(config.is_action(it.name) or not config.connector_named(it.name) for it in calls)
