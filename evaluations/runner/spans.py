"""Waits for a played case's spans, and adds them to it."""

import asyncio
import time
from datetime import timedelta
from functools import partial

from django.utils import timezone

from evalsite.core.stored_messages import StoredMessage
from evalsite.flows.config import FlowConfig
from evalsite.flows.open_cases.web_hosts import WebHosts
from evalsite.flows.resent_turns import HANDED_OFF_EARLY
from evalsite.flows.trace_gaps import HIDES_ANYTHING
from evalsite.flows.transcript import Transcript, TurnsLeftOut, handoff_in, trace_gaps, visible_messages
from evalsite.flows.turns import ErrorOrigin
from evalsite.llm.calls.tokens import CallTokens, ReportedCall
from evalsite.traces.join import join_spans
from evalsite.traces.spans import Tokens
from evalsite.traces.waiting import GIVE_UP_AFTER, settled_traces
from evaluations.models import Case
from evaluations.runner.web_hosts import loss_between
from evaluations.runner.writer import RunWriter
from simulations.endings import Ending

LOOKS_PER_DELAY = 5


async def add_spans(
    case: Case, flow_id: int, config: FlowConfig, writer: RunWriter
) -> tuple[set[str], list[ReportedCall]]:
    """Changes the case without saving it. Returns the connection's settings that its spans prove, and their calls."""
    external, transcript, began = config.external, case.transcript, time.monotonic()
    assert external
    assert transcript
    look = partial(settled_traces, flow_id, transcript, external)
    while not (traces := await writer.read(partial(look, waited=time.monotonic() - began))):  # noqa: ASYNC110
        await asyncio.sleep(external.trace_delay / LOOKS_PER_DELAY)
    # A very long trace must not hold up the loop, which also renews leases.
    joined = await asyncio.to_thread(join_spans, transcript, traces, config)
    case.transcript = joined.transcript
    if not (joined.has_late_handoff or any(trace.gap for trace in traces.values())):
        case.tool_span_count = sum(span.kind == "tool" for trace in traces.values() for span in trace.spans)
    calls = list(map(_call_of, joined.tokens))
    # The spans that never came may have held more.
    if calls and (joined.lacks_tokens or any(gap.cause in HIDES_ANYTHING for gap in trace_gaps(joined.transcript))):
        calls.append(ReportedCall())
    if joined.has_late_handoff and not handoff_in(joined.transcript):
        case.ending, case.error, case.error_origin = Ending.ERROR, HANDED_OFF_EARLY, ErrorOrigin.SIMULATION
    elif joined.has_late_handoff and _ends_at_handoff(case.error_origin, joined.transcript):
        case.ending, case.error, case.error_origin = Ending.HANDOFF, None, ""
    if not case.error and (problem := await _loss(transcript, external.trace_delay, writer)):
        case.ending, case.error, case.error_origin = Ending.ERROR, problem, ErrorOrigin.EVALSITE
    return joined.proven, calls


def _call_of(used: Tokens) -> ReportedCall:
    # A span names OpenAI for any server with OpenAI's API, so only the host shows whose prices apply.
    tokens = CallTokens.of(used.input, used.output, used.cached, used.cache_written, used.reasoning)
    return ReportedCall(tokens=tokens, model=used.model, address=f"https://{used.host}" if used.host else "")


async def _loss(transcript: Transcript, delay: float, writer: RunWriter) -> StoredMessage | None:
    """Why some spans may have been lost. A lost batch of innermost spans leaves no gap in its trace."""
    times = [entry.at for entry in transcript if entry.at]
    hosts = await writer.read(partial(WebHosts.behind, ""))
    if not (times and hosts.was_up_at(min(times))):
        return None
    end = min(timezone.now(), max(times) + timedelta(seconds=GIVE_UP_AFTER * delay))
    return await loss_between(min(times), end, "", writer)


def _ends_at_handoff(error_origin: str, transcript: Transcript) -> bool:
    """Whether the case would have had no error, had its handoff been known at once."""
    if error_origin == ErrorOrigin.AGENT:
        # It failed in a later turn, or handed off without a word.
        return isinstance(transcript[-1], TurnsLeftOut) or visible_messages(transcript)[-1].role == "customer"
    return error_origin in ("", ErrorOrigin.CUSTOMER, ErrorOrigin.PROVIDER)
