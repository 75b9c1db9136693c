"""Answers an external agent's call to one of its case's tools, and tells the case's player of it.

A call takes effect as it arrives, under the case's row lock. Any waiting comes after that, with no lock held.
"""

import asyncio
import time
from contextlib import aclosing
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from django.conf import settings
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from evalsite.core.errors import ConfigurationError
from evalsite.core.json_values import as_text
from evalsite.core.stored_messages import stored
from evalsite.core.text import name_key, one_line, storable
from evalsite.core.web_threads import MOST_WAITING, TooManyWaiting, web_threads
from evalsite.flows.config import FlowConfig
from evalsite.flows.connectors import Connector
from evalsite.flows.credentials import connector_keys
from evalsite.flows.models import Draft, Snapshot
from evalsite.flows.open_cases.actions import add_item, case_or_refuse, find_case, open_cases
from evalsite.flows.open_cases.link import Kind
from evalsite.flows.open_cases.models import LateCall, OpenCase
from evalsite.flows.open_cases.routes import Refused
from evalsite.flows.records.store import RecordStore
from evalsite.flows.tools.dispatch import ConnectorTools
from evalsite.flows.tools.served_calls import CallReport
from evalsite.flows.transcript import NO_ANSWER, ConnectorCall, InvalidCall, Transcript, timing_since
from evalsite.flows.turns import ErrorOrigin, InvalidToolCall, TurnFailed

MAX_CALLS = 400
# An answer that a check wants awaited is held this long, so that a call which was sent with it arrives before it ends.
HOLD_SECONDS = 0.3
TOO_MANY_CALLS = stored("served.too_many_calls", "The agent called its tools over %(limit)s times.", limit=MAX_CALLS)
TOO_MANY_SLOW = stored(
    "served.too_many_slow_calls",
    "Over %(limit)s slow tool calls were waiting at once. Lower “Most conversations at once”.",
    limit=MOST_WAITING,
)
UNREAD = stored("served.unread_call", "A tool call was refused, because it was too large or too many came at once.")
CUT_OFF = stored("served.case_lapsed", "A tool call was refused, because the case's worker had stalled.")


def config_of(case: OpenCase) -> FlowConfig:
    if case.snapshot_id is None:
        draft: FlowConfig = Draft.objects.get(flow_id=case.flow_id).config
        return draft
    fingerprint = Snapshot.objects.values_list("fingerprint", flat=True).get(pk=case.snapshot_id)
    return _snapshot_config(case.snapshot_id, fingerprint)


@lru_cache(8)
def _snapshot_config(pk: int, _fingerprint: str) -> FlowConfig:
    """A snapshot never changes, and its records take long to parse. SQLite may reuse a deleted one's id."""
    config: FlowConfig = Snapshot.objects.get(pk=pk).config
    return config


def serve_call(case: OpenCase, name: str, arguments: Any) -> ConnectorCall:
    """Makes the call, and returns its event. Raises Refused if it could not be made."""
    began, config = time.monotonic(), config_of(case)
    connector = config.connector_named(name) if config.is_served(name) else None
    with transaction.atomic():
        locked = find_case(case.case_id, lock=True)
        outcome = _refusal(locked, connector, name, arguments)
        started = _start(locked, config, connector, arguments, began) if connector and not outcome else None
    # Raised out here, so that the record of the attempt is committed.
    if outcome:
        raise outcome
    assert started
    return _finish(case, config, started, began) if started.is_slow else started.call


def report_unnamed_call(flow_id: int, name: str) -> None:
    """Makes an Error of each case that is being played with this tool, since any of them may have made the call."""
    problem = stored(
        "served.unnamed_call",
        "The agent called %(name)s at the fixed address without naming its case. Have it pass X-Evalsite-Case on.",
        name=one_line(storable(name), 100),
    )
    playing = open_cases().filter(flow_id=flow_id, is_idle=False, call_count__lt=MAX_CALLS)
    suspects = [case.pk for case in playing.only("flow", "snapshot") if config_of(case).is_served(name)]
    with transaction.atomic():
        for case in playing.select_for_update().filter(pk__in=suspects).order_by("pk"):
            _count_call(case)
            _report(case, CallReport(problem=problem, origin=ErrorOrigin.CONNECTION))


@transaction.atomic
def report_unread_call(callers: QuerySet[OpenCase]) -> None:
    """Makes an Error of each case that may have made a call which a limit refused, since it could be any call."""
    for case in callers.filter(call_count__lt=MAX_CALLS).select_for_update().order_by("pk"):
        _count_call(case)
        _report(case, CallReport(problem=UNREAD, origin=ErrorOrigin.AGENT))


@dataclass(frozen=True)
class StartedCall:
    connector: Connector
    call: ConnectorCall
    wait_seconds: float

    @property
    def is_slow(self) -> bool:
        return bool(self.wait_seconds or self.call.is_real)


def _refusal(case: OpenCase, connector: Connector | None, name: str, arguments: Any) -> Refused | None:
    """Why the call cannot be made. It also records the attempt, since no check may pass for want of it."""
    name, is_full = one_line(storable(name), 100), case.call_count > MAX_CALLS
    if is_full:
        return Refused(429, "too_many", f"A case takes {MAX_CALLS} calls.")
    _count_call(case)
    if not case.is_open:
        if not case.is_ended:
            _report(case, CallReport(problem=CUT_OFF))
        elif case.run_id:
            seconds = (timezone.now() - case.expires_at).total_seconds() + case.setup.linger_seconds
            LateCall.objects.create(
                flow_id=case.flow_id, run_id=case.run_id, case_id=case.case_id, name=name, seconds=seconds
            )
        return Refused(410, "case_ended", "This case has ended.")
    if case.call_count > MAX_CALLS:
        _report(case, CallReport(problem=TOO_MANY_CALLS, origin=ErrorOrigin.AGENT))
        return Refused(429, "too_many", f"A case takes {MAX_CALLS} calls.")
    if connector and isinstance(arguments, dict):
        return None
    _report(case, CallReport(entry=_invalid(name, arguments)))
    if connector:
        return Refused(400, "bad_arguments", "The arguments must be one JSON object.")
    return Refused(404, "unknown_tool", "There is no such tool.")


def _start(
    case: OpenCase, config: FlowConfig, connector: Connector, arguments: dict[str, Any], began: float
) -> StartedCall:
    setup, state = case.setup, case.tool_state
    store = RecordStore.resumed(config.records, setup.overlay, setup.earlier, state.changes)
    tools = ConnectorTools(store, setup.overrides, uses=dict(state.uses))
    may_be_real = connector.name in config.real_endpoints and not setup.canned_only
    response, delay = tools.take_response(connector, arguments, has_endpoint=may_be_real)
    if may_be_real and not response:
        fields: dict[str, Any] = {"is_real": True, "error": NO_ANSWER}
    else:
        fields = tools.local_answer(connector, arguments, response)
    wait = max(delay, HOLD_SECONDS if name_key(connector.name) in map(name_key, setup.awaited) else 0)
    order = [case.received_count + 1] * (1 if wait or "is_real" in fields else 2)
    call = ConnectorCall(
        name=connector.name, arguments=arguments, is_served=True, served_order=order, **fields, **timing_since(began)
    )
    case.tool_state = tools.state
    case.save(update_fields=["tool_state"])
    _report(case, CallReport(entry=call))
    return StartedCall(connector, call, wait)


def _finish(case: OpenCase, config: FlowConfig, started: StartedCall, began: float) -> ConnectorCall:
    """Waits out the delay, calls the real endpoint if there is one, and reports how the call ended."""
    call, report = started.call, CallReport()
    try:
        with web_threads.waiting():
            time.sleep(started.wait_seconds)
            if call.is_real:
                with web_threads.brief_connection():
                    # Nothing real is called for a case that ended during the delay.
                    case_or_refuse(case.case_id)
                    keys = connector_keys(case.flow_id, config)
                answered = asyncio.run(_call_endpoint(case.case_id, keys, started))
                call = call.model_copy(update={"result": answered.result, "error": answered.error})
    except InvalidToolCall as problem:
        call = call.model_copy(update={"error": str(problem)})
    except TooManyWaiting:
        report = CallReport(problem=TOO_MANY_SLOW)
    except TurnFailed as failure:
        report = CallReport(problem=failure.reason, origin=failure.origin)
    except ConfigurationError as fault:
        report = CallReport(problem=fault.reason, stops_the_run=True)
    with web_threads.brief_connection(), transaction.atomic():
        if locked := open_cases().select_for_update().filter(pk=case.pk).first():
            order = [*call.served_order, locked.received_count + 1]
            call = call.model_copy(update={"served_order": order, "latency_ms": timing_since(began)["latency_ms"]})
            _report(locked, report.model_copy(update={"entry": call}))
    if report.problem:
        raise Refused(502, "tool_failed", "The tool could not be called.")
    return call


async def _call_endpoint(case_id: str, keys: dict[str, str], started: StartedCall) -> ConnectorCall:
    # aiohttp and the MCP SDK are slow to import, and most web processes never need them.
    from evalsite.flows.tools.http import HttpTools
    from evalsite.flows.tools.mcp import McpTools, load_sdk

    connector, arguments, access = started.connector, started.call.arguments, (keys, settings.PRIVATE_HOSTS, case_id)
    unused: Transcript = []
    if connector.http:
        return await HttpTools(*access).call(connector.name, connector.http, arguments, unused)
    assert connector.mcp
    await load_sdk()
    async with aclosing(McpTools(*access)) as tools:
        return await tools.call(connector.name, connector.mcp, arguments, unused)


def _count_call(locked: OpenCase) -> None:
    locked.call_count += 1
    locked.save(update_fields=["call_count"])


def _invalid(name: str, arguments: Any) -> InvalidCall:
    return InvalidCall(name=name, text=one_line(storable(as_text(arguments)), 2000), at=timezone.now())


def _report(locked: OpenCase, report: CallReport) -> None:
    add_item(locked, Kind.CALL, report.model_dump_json())
