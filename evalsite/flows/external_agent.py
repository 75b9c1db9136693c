"""An agent that runs elsewhere. This turns what its protocol reads into transcript entries."""

import secrets
from asyncio import Event, to_thread
from collections.abc import Collection, Mapping
from datetime import UTC, datetime
from functools import partial
from typing import Any, ClassVar

from evalsite.core.json_values import as_text
from evalsite.core.matching.text import contains
from evalsite.core.text import name_key
from evalsite.flows.connection import ExternalConnection
from evalsite.flows.connection_evidence import SERVED_TOOLS
from evalsite.flows.external_turn import NO_SESSION, ExternalTurn
from evalsite.flows.open_cases.link import REPLY_HEADER, TOOLS_HEADER, CaseLink
from evalsite.flows.protocols.shared.base import HANDOFF_TEXT, HANDOFF_TOOL
from evalsite.flows.protocols.shared.client import AgentHttp, AgentRequest, AgentSession
from evalsite.flows.protocols.shared.headers import filled_headers
from evalsite.flows.protocols.shared.rate_limits import PAGE_PATIENCE_SECONDS, RateLimitWaits, Throttle
from evalsite.flows.resent_turns import freeze_resent_turns
from evalsite.flows.tools.served_calls import ServedCalls
from evalsite.flows.trace_context import SPAN_DELAY_MARGIN, new_trace_id, traceparent
from evalsite.flows.transcript import ConnectorCall, Handoff, TraceGap, Transcript, handoff_in, visible_messages
from evalsite.flows.turns import Agent, ErrorOrigin, TurnFailed
from evalsite.llm.chat import OnWait


class ExternalAgent:
    times_its_messages: ClassVar[bool] = True

    def __init__(
        self,
        connection: ExternalConnection,
        key: str,
        private_hosts: Collection[str],
        attributes: Mapping[str, Any],
        reached: Event,
        case_id: str,
        session: AgentSession | None = None,
        link: CaseLink | None = None,
        serves_tools: bool = False,
        throttle: Throttle | None = None,
    ) -> None:
        self.link = link or CaseLink(case_id)
        self.served = ServedCalls(self.link) if serves_tools else None
        # Each turn is a trace of its own.
        self.trace_id = ""
        self.connection, self.protocol = connection, connection.adapter
        self.attributes, self.session = attributes, session or AgentSession()
        self.throttle = throttle or Throttle(PAGE_PATIENCE_SECONDS)
        key_headers, waits = self.protocol.key_headers(key), RateLimitWaits(self.throttle)
        self.http = AgentHttp(
            self.protocol.label, connection.url, key, key_headers, private_hosts, reached, case_id, waits
        )
        # The connection's settings by which the agent has reported something in this conversation.
        self.proven: set[str] = set()

    async def answer(self, transcript: Transcript, on_wait: OnWait) -> None:
        if self.served:
            await self.served.add_late(transcript)
        request = self._request(transcript)
        await self.link.record_sent(request.text)
        turn = ExternalTurn(self.protocol, self.http, self.link, request, transcript, self.proven, self.served)
        span_delay = self.connection.trace_delay * SPAN_DELAY_MARGIN if self.connection.traces else 0
        self.http.waits = RateLimitWaits(self.throttle, on_wait, partial(self._has_acted, turn), span_delay)
        try:
            await turn.play(on_wait)
            if self.served:
                await self.served.add_to_turn(transcript)
        finally:
            await self.add_handoff(transcript, turn.start)
        if self.connection.traces:
            transcript.append(TraceGap(trace_id=self.trace_id, at=datetime.now(UTC)))
        if handoff_in(transcript):
            return
        if not turn.has_reply:
            raise TurnFailed(ErrorOrigin.AGENT, turn.if_silent)
        if self.session.given_id is None and self.protocol.expects_session_id:
            raise TurnFailed(ErrorOrigin.AGENT, NO_SESSION)

    async def catch_up(self, transcript: Transcript, *, wait: bool = False) -> bool:
        """Adds what has come since the last turn ended, and returns whether the customer would see any of it.

        With `wait`, it goes on until the agent has been quiet once more.
        """
        seen, turn = len(visible_messages(transcript)), self._last_turn(transcript)
        if turn is None:
            return False
        if self.protocol.answers_later:
            await turn.read_late(turn.last_wait if wait else 0)
        if self.served:
            await self.served.add_late(transcript)
        turn.read_leftovers()
        await self.add_handoff(transcript, turn.start)
        return len(visible_messages(transcript)) > seen

    async def finish(self, transcript: Transcript) -> None:
        """Completes the transcript after the last turn, while the case is still open. A chat calls it every turn."""
        if self.served:
            try:
                await self.served.finish(transcript)
            finally:
                self.proven |= {SERVED_TOOLS} if self.served.was_called else set()
        elif self.protocol.answers_by_callback:
            await self.link.end()
            await self.link.refresh(0)
        if turn := self._last_turn(transcript):
            turn.read_leftovers()
            await self.add_handoff(transcript, turn.start)
        freeze_resent_turns(transcript)

    def _last_turn(self, transcript: Transcript) -> ExternalTurn | None:
        """The turn that has ended, to read more of. A chat's was played by an earlier web request."""
        if not (self.session.turns and self.protocol.can_look(self.session)):
            return None
        turn_id, number = next(reversed(self.session.turns.items()))
        messages = visible_messages(transcript)[:number]
        request = AgentRequest(messages, self.attributes, self.session, self.http.case_id, turn_id=turn_id)
        self.http.waits = RateLimitWaits(self.throttle)
        self.http.turn_headers |= self._own_headers()
        return ExternalTurn(self.protocol, self.http, self.link, request, transcript, self.proven, is_over=True)

    async def _has_acted(self, turn: ExternalTurn) -> bool:
        return await turn.has_acted() or await self.link.has_tool_span(self.trace_id)

    def _request(self, transcript: Transcript) -> AgentRequest:
        """The request for the newest customer message. It also sets the headers that go with it."""
        messages = visible_messages(transcript)
        tools_url = self.link.tools_url if self.served else ""
        turn_id = secrets.token_hex(4)
        self.session.turns[turn_id] = len(messages)
        reply_url = f"{self.link.reply_url}?turn={turn_id}" if self.protocol.answers_by_callback else ""
        self.trace_id = new_trace_id(self.link.case_id)
        headers = {
            "traceparent": traceparent(self.trace_id),
            TOOLS_HEADER: tools_url,
            REPLY_HEADER: reply_url,
        }
        self.http.turn_headers = self._own_headers() | {name: value for name, value in headers.items() if value}
        case = (self.http.case_id, tools_url, reply_url, turn_id, headers["traceparent"])
        return AgentRequest(messages, self.attributes, self.session, *case)

    def _own_headers(self) -> dict[str, str]:
        session_id = self.session.given_id if self.protocol.expects_session_id else self.session.own_id
        ids = {"session": session_id, "user": self.session.own_id, "case": self.http.case_id}
        return filled_headers(self.connection.headers, ids)

    async def add_handoff(self, transcript: Transcript, start: int) -> None:
        """Adds the handoff that a call, or a reply from `start` on, signals, and records that setting as proven."""
        entries = transcript[start:]
        tool, wording = name_key(self.connection.handoff_tool), self.connection.handoff_text
        # A served call may have been added, or have ended, since its own turn.
        calls = [
            it for it in transcript if isinstance(it, ConnectorCall) and name_key(it.name) == tool and not it.frozen
        ]
        handoffs = [Handoff(to="team", text=as_text(call.arguments)) for call in calls if not call.error]
        self.proven |= {HANDOFF_TOOL} if calls else set()
        replies = [message.text for message in visible_messages(entries)]
        # Searching a very long reply must not hold up the loop, which also renews leases.
        if wording and any([await to_thread(contains, reply, wording) for reply in replies]):
            handoffs.append(Handoff(to="team", text=wording))
            self.proven.add(HANDOFF_TEXT)
        if handoffs and not handoff_in(transcript):
            transcript.append(handoffs[0].changed(at=transcript[-1].at, latency_ms=transcript[-1].latency_ms))


async def catch_up(agent: Agent, transcript: Transcript, *, wait: bool = False) -> bool:
    return isinstance(agent, ExternalAgent) and await agent.catch_up(transcript, wait=wait)


async def finish_transcript(agent: Agent, transcript: Transcript) -> None:
    if isinstance(agent, ExternalAgent):
        await agent.finish(transcript)


def proven_by(agent: Agent) -> set[str]:
    """The connection's settings that the agent's answers have proven. The built-in agent has no connection."""
    return agent.proven if isinstance(agent, ExternalAgent) else set()
