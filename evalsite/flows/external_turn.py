"""One turn with an external agent: its answer to the request, and the messages that it sends later."""

import math
import time
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from evalsite.core.stored_messages import StoredMessage, stored
from evalsite.core.text import name_key, one_line
from evalsite.flows.open_cases.link import LOST_REPLY, CaseLink, Kind, Received
from evalsite.flows.protocols.shared.base import AgentProtocol
from evalsite.flows.protocols.shared.client import AgentHttp, AgentRequest, AgentResponse
from evalsite.flows.protocols.shared.later import collect, collect_until_quiet, look
from evalsite.flows.resent_turns import HANDED_OFF_EARLY
from evalsite.flows.tools.served_calls import ServedCalls
from evalsite.flows.transcript import (
    ConnectorCall,
    Handoff,
    Message,
    Transcript,
    handoff_in,
    separate_thinking,
    visible_messages,
)
from evalsite.flows.turns import EMPTY, ErrorOrigin, TurnFailed
from evalsite.llm.calls.tokens import ReportedCall
from evalsite.llm.chat import OnWait, agent_timer_paused

WAITS_IF_LATE, SLOWEST_MARGIN = 3, 1.5
NO_SESSION = stored("agent.no_session", "The answer has no session id, so the agent would forget each message.")
REPLY_REFUSED = stored(
    "agent.reply_refused",
    "A reply that the agent posted was refused. The agent was told why, such as a limit on size or rate.",
)


def unreadable_callback(body: str) -> StoredMessage:
    found = one_line(body, 200)
    return stored(
        "agent.unreadable_callback", "The agent posted a reply that could not be read: %(found)s", found=found
    )


@dataclass
class ExternalTurn:
    """Appends what arrives to the transcript, in the order of arrival. What answers another turn is marked late."""

    protocol: AgentProtocol
    http: AgentHttp
    link: CaseLink
    request: AgentRequest
    transcript: Transcript
    # Gains the connection's settings by which the agent reports something.
    proven: set[str]
    served: ServedCalls | None = None
    has_served_handoff: bool = False
    if_silent: StoredMessage = EMPTY
    is_done: bool = False
    is_over: bool = False
    began: float = field(default_factory=time.monotonic)

    def __post_init__(self) -> None:
        self.start, self.session = len(self.transcript), self.request.session
        self.received_before = self.link.last_position

    @property
    def has_reply(self) -> bool:
        return any(not message.is_late for message in visible_messages(self.transcript[self.start :]))

    @property
    def last_wait(self) -> float:
        """The seconds of quiet that end a conversation. They are more where another message is likely."""
        replies = [message for message in visible_messages(self.transcript) if message.role == "agent"]
        is_unfinished = self.protocol.says_when_done and self.session.may_say_more
        times = WAITS_IF_LATE if is_unfinished or any(message.is_late for message in replies) else 1
        waits = [times * self.protocol.connection.quiet_seconds, self.link.linger_seconds]
        # What ended this turn may have been the rest of the one before, with its own answer still to come.
        if replies and replies[-1].may_be_late:
            slowest = max(message.latency_ms or 0 for message in replies)
            waits.append((SLOWEST_MARGIN * slowest - (replies[-1].latency_ms or 0)) / 1000)
        return max(waits)

    async def play(self, on_wait: OnWait) -> None:
        """Sends the message, and reads until the turn ends. Only the wait for the first message is timed."""
        calls_before = len(self.session.calls)
        try:
            response = await self.protocol.send(self.request, self.http)
            response.turn_id = self.request.turn_id
            if self.protocol.answers_later and not response.problem:
                await self._collect(response, on_wait)
            else:
                self._add(response)
        finally:
            self.transcript[self.start :] = separate_thinking(self.transcript[self.start :])
        if len(self.session.calls) == calls_before:
            # Without this, the turns that do report tokens would pass for the whole cost.
            self.session.calls.append(ReportedCall())
        self.is_over = True
        self.session.may_say_more = self.protocol.answers_later and not self.is_done

    async def read_late(self, seconds: float) -> None:
        """Reads what has come since the turn ended, until there have been `seconds` of quiet."""

        def add(response: AgentResponse) -> bool:
            self._add(response)
            return False

        try:
            await collect_until_quiet(self._read_later, add, seconds, self.protocol.look_seconds)
        finally:
            self.transcript[self.start :] = separate_thinking(self.transcript[self.start :])

    def read_leftovers(self) -> None:
        """Reads the callbacks that were fetched together with something else, and would otherwise be lost."""
        for item in self.link.take_fetched(Kind.REPLY):
            for response in self._read_callback(item):
                self._add(response)
        self.transcript[self.start :] = separate_thinking(self.transcript[self.start :])

    async def has_acted(self) -> bool:
        """Whether anything has come from the agent since the turn began."""
        if self.protocol.answers_later and self.protocol.can_look(self.session):
            for response in await look(self._read_later, self.protocol.look_seconds):
                self._add(response)
        await self.link.refresh(0)
        return len(self.transcript) > self.start or self.link.last_position > self.received_before

    async def _collect(self, own: AgentResponse, on_wait: OnWait) -> None:
        pause, own.at = self.protocol.look_seconds, datetime.now(UTC)
        self._keep_session(own)
        if not self.protocol.can_look(self.session):
            self._add(own)
            raise TurnFailed(ErrorOrigin.AGENT, NO_SESSION)
        # A callback may have come before the request's own answer.
        early = await look(self._read_later, pause) if self.protocol.answers_by_callback else []
        for response in sorted([own, *early], key=lambda it: it.at or datetime.now(UTC)):
            self._add(response)

        def has_begun(response: AgentResponse) -> bool:
            self._add(response)
            return self._has_answered or self.is_done

        def has_ended(response: AgentResponse) -> bool:
            self._add(response)
            # The word that it is done may overtake the message.
            return self._has_answered and self.is_done

        if not (self._has_answered or self.is_done):
            await collect(self._read_later_or_handoff, has_begun, math.inf, pause)
        if not (self._has_answered and self.is_done):
            with agent_timer_paused(on_wait):
                await collect_until_quiet(self._read_later, has_ended, self.protocol.connection.quiet_seconds, pause)

    @property
    def _has_answered(self) -> bool:
        entries, tool = self.transcript[self.start :], name_key(self.protocol.connection.handoff_tool)
        called = {name_key(entry.name) for entry in entries if isinstance(entry, ConnectorCall) and not entry.error}
        return self.has_reply or bool(handoff_in(entries)) or tool in called or self.has_served_handoff

    async def _read_later_or_handoff(self) -> list[AgentResponse]:
        """An agent may hand off without a word, by a served tool. An empty response stands for that call."""
        if self.served and (tool := self.protocol.connection.handoff_tool):
            self.has_served_handoff = await self.served.has_succeeded(tool)
        stand_in = [AgentResponse(if_silent=self.if_silent)] if self.has_served_handoff else []
        return await self._read_later() or stand_in

    async def _read_later(self) -> list[AgentResponse]:
        if not self.protocol.answers_by_callback:
            return await self.protocol.read_later(self.request, self.http)
        return [response for item in await self.link.take(Kind.REPLY) for response in self._read_callback(item)]

    def _read_callback(self, item: Received) -> list[AgentResponse]:
        if item.body == LOST_REPLY:
            return [AgentResponse(problem=REPLY_REFUSED)]
        turn_id, _newline, body = self.http.as_graded(item.body).partition("\n")
        if self.http.last_exchange:
            self.http.last_exchange.add_later(self.http.without_key(body))
        try:
            responses = self.protocol.read_callback(body, turn_id or self.request.turn_id, self.request)
        except ValueError:
            responses = [AgentResponse(problem=unreadable_callback(body))]
        for response in responses:
            response.turn_id, response.at = turn_id, item.at
        return responses

    def _add(self, response: AgentResponse) -> None:
        """Appends the response's entries. Raises TurnFailed if it has a problem."""
        turn_id = response.turn_id or self.request.turn_id
        is_late, now = self.is_over or turn_id != self.request.turn_id, datetime.now(UTC)
        # The database's clock, which dates a callback, may differ from this one.
        elapsed = time.monotonic() - self.began - self.http.waits.waited_seconds
        age = min(max((now - (response.at or now)).total_seconds(), 0), elapsed)
        common: dict[str, Any] = {
            "at": response.at or now,
            "latency_ms": None if is_late else round((elapsed - age) * 1000),
        }
        marks: dict[str, Any] = {"may_be_late": self.session.may_say_more and not response.turn_id}
        if is_late:
            marks = {"is_late": True, "answers_turn": (number := self.session.turns.get(turn_id))}
            asked = visible_messages(self.transcript)[number - 1 : number] if number else []
            # An answer to a replay's earlier turn is not graded.
            common["frozen"] = any(message.is_resent for message in asked)
        else:
            self.is_done |= response.is_done
            self.if_silent = response.if_silent
        for entry in response.entries:
            if not (isinstance(entry, Handoff) and handoff_in(self.transcript)):
                self.transcript.append(entry.model_copy(update=common | (marks if isinstance(entry, Message) else {})))
        self.proven |= response.proven
        self.session.calls += response.calls
        self._keep_session(response)
        if common.get("frozen") and handoff_in(response.entries):
            raise TurnFailed(ErrorOrigin.SIMULATION, HANDED_OFF_EARLY)
        if response.problem:
            raise TurnFailed(ErrorOrigin.AGENT, response.problem)

    def _keep_session(self, response: AgentResponse) -> None:
        if response.session_id is not None:
            self.session.given_id = response.session_id
