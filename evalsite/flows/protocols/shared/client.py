"""The HTTP client for an external agent, the request that a protocol is given, and the response that it returns."""

import re
import time
import uuid
from asyncio import Event
from base64 import b64encode
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Iterator, Mapping
from contextlib import aclosing, asynccontextmanager, contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from functools import lru_cache
from itertools import count
from typing import Any
from urllib.parse import quote

from pydantic import BaseModel, Field
from yarl import URL

from evalsite.core.errors import CallFailed, ConfigurationError
from evalsite.core.frozen_models import fingerprint
from evalsite.core.http.addresses import origin_of
from evalsite.core.stored_messages import StoredMessage, stored
from evalsite.flows.protocols.shared.answer_body import AnswerBody, StreamedText
from evalsite.flows.protocols.shared.failures import ErrorAnswer, failure_for
from evalsite.flows.protocols.shared.rate_limits import RateLimitWaits
from evalsite.flows.transcript import Message, Transcript
from evalsite.flows.turns import CASE_ATTRIBUTE, CASE_HEADER, EMPTY, ErrorOrigin, TurnFailed
from evalsite.llm.calls.tokens import ReportedCall
from evalsite.llm.chat import Json
from evalsite.llm.provider_errors import HIDDEN, read_error


class AgentSession(BaseModel):
    """What is kept between the turns of one conversation with an external agent. A “Try it” chat stores it."""

    own_id: str = Field(default_factory=lambda: f"evalsite-{uuid.uuid4().hex}")
    # The id that the agent chose, if it chooses one. None until its first answer.
    given_id: str | int | None = None
    # The address at which the session was opened.
    url: str = ""
    # Whatever else the protocol keeps, as JSON.
    state: Json = {}
    # By each turn's id, in order: the number that its customer message has in the transcript.
    turns: dict[str, int] = {}
    # The last turn ended because the agent went quiet, so more of its answer may come.
    may_say_more: bool = False
    seen: set[str] = set()
    # The model calls that its answers have reported.
    calls: list[ReportedCall] = []

    def is_new(self, message: Any) -> bool:
        """True only the first time that it is given this JSON value, such as a message's id."""
        key = fingerprint(message)[:24]
        is_new = key not in self.seen
        self.seen.add(key)
        return is_new


@dataclass(frozen=True)
class AgentRequest:
    # The last one is what the agent is to answer.
    messages: list[Message]
    attributes: Mapping[str, Any]
    session: AgentSession
    case_id: str = ""
    # Each is empty unless the flow uses it.
    tools_url: str = ""
    reply_url: str = ""
    # Random, and new for each turn.
    turn_id: str = ""
    traceparent: str = ""

    @property
    def case_attributes(self) -> dict[str, str]:
        """What the headers say of the case, for an agent that is not shown them."""
        values = {
            CASE_ATTRIBUTE: self.case_id,
            "evalsite_tools_url": self.tools_url,
            "evalsite_traceparent": self.traceparent,
        }
        return {name: value for name, value in values.items() if value}

    @property
    def text(self) -> str:
        return self.messages[-1].text

    @property
    def as_chat(self) -> list[Json]:
        return [{"role": "user" if it.role == "customer" else "assistant", "content": it.text} for it in self.messages]


@dataclass
class AgentResponse:
    """A parsed answer. With a `problem`, it still holds the entries read before it."""

    entries: Transcript = field(default_factory=list)
    session_id: str | int | None = None
    problem: StoredMessage | None = None
    # The error to report if the agent neither replied nor handed off.
    if_silent: StoredMessage = EMPTY
    # The connection's settings by which the answer reported something.
    proven: set[str] = field(default_factory=set)
    calls: list[ReportedCall] = field(default_factory=list)
    # The rest is for an agent that answers later. Whether it says that its turn is over:
    is_done: bool = False
    # The id of the turn that this answers, if the agent says so.
    turn_id: str = ""
    # When it arrived, if that was before it was read.
    at: datetime | None = None

    def add_reply(
        self, text: str | StreamedText, attachments: list[str] | None = None, first_word_ms: int | None = None
    ) -> None:
        if isinstance(text, StreamedText):
            first_word_ms, text = text.first_word_ms, text.text
        if text.strip() or attachments:
            self.entries.append(
                Message(role="agent", text=text.strip(), attachments=attachments or [], first_word_ms=first_word_ms)
            )


# A shorter key could be an ordinary word of a reply, which checks must see unchanged.
SHORTEST_HIDDEN_IN_REPLIES = 8


def hide_key(text: str, key: str) -> str:
    """Hides the key in the text, however JSON, an address or Basic Auth may have encoded it."""
    for spelling in _spellings(key):
        text = spelling.sub(HIDDEN, text)
    return text


@lru_cache(32)
def _spellings(key: str) -> list[re.Pattern[str]]:
    # A key may start with its scheme, as in "Token 123", and be echoed without it.
    token = last if len(last := key.rpartition(" ")[2]) >= SHORTEST_HIDDEN_IN_REPLIES else ""
    return [
        re.compile("".join(rf"(?:\\?{re.escape(letter)}|\\u(?i:{ord(letter):04x}))" for letter in secret))
        for secret in dict.fromkeys([key, b64encode(key.encode()).decode(), quote(key, safe=""), token])
        if secret
    ]


MOST_LATER_SHOWN = 10
BAD_KEY = stored("agent.bad_key", "The key holds a line break or a hidden character. Enter it again.")
# Recognises the errors that should stop the run.
SetupProblem = Callable[[ErrorAnswer], StoredMessage | None]


@dataclass
class Exchange:
    """A request and its answer as they went over the wire, with the key hidden."""

    method: str
    url: str
    headers: dict[str, str]
    sent: Any
    status: int | None = None
    received: str = ""
    content_type: str = ""
    # The first few bodies that came after it, by callback or by polling.
    later: list[str] = field(default_factory=list)

    def add_later(self, body: str) -> None:
        if body.strip() and body not in self.later and len(self.later) < MOST_LATER_SHOWN:
            self.later.append(body)


@dataclass
class AgentHttp:
    """One conversation's HTTP client. The agent's actions are real, so only a request refused by a 429 is repeated."""

    protocol_label: StoredMessage
    # The key is sent only to this address's origin.
    url: str
    key: str = field(repr=False)
    key_headers: Mapping[str, str] = field(repr=False)
    private_hosts: Collection[str]
    # Set once any conversation of the run has had a reply.
    reached: Event
    case_id: str
    waits: RateLimitWaits
    # The last request other than a GET, or the last GET until there is one.
    last_exchange: Exchange | None = None
    # The trace context and the site's addresses, for the turn that is being sent.
    turn_headers: dict[str, str] = field(default_factory=dict)

    async def ask(
        self,
        method: str,
        url: str,
        body: Any,
        read: Callable[[AnswerBody], Awaitable[AgentResponse]],
        *,
        headers: Mapping[str, str] | None = None,
        setup_problem: SetupProblem | None = None,
    ) -> AgentResponse:
        """Sends a request, and parses a successful answer with `read`, which raises ValueError for another format."""
        async with self.open(method, url, body, headers=headers, setup_problem=setup_problem) as answer:
            try:
                response = await read(answer) if await answer.start() else AgentResponse()
            except ValueError:
                response = AgentResponse(problem=self.wrong_format(answer.status, answer.so_far))
            # What was read before the connection broke is kept.
            response.problem, answer.failure = answer.failure or response.problem, None
        return response

    @asynccontextmanager
    async def open(
        self,
        method: str,
        url: str,
        body: Any = None,
        *,
        headers: Mapping[str, str] | None = None,
        setup_problem: SetupProblem | None = None,
        may_act: bool = True,
        is_public: bool = False,
    ) -> AsyncIterator[AnswerBody]:
        """Sends a request, and gives its successful answer to read. A body that is not bytes goes as JSON.

        Raises TurnFailed or ConfigurationError for any other status, or after the block if the connection broke.
        An answer that `is_public`, such as a description of the agent, does not show that the key and address work.
        """
        may_act &= method != "GET"
        for refusals in count():
            async with self.waits.slot(may_act), self._send(method, url, body, headers or {}) as answer:
                if 200 <= answer.status < 300:
                    if not is_public:
                        self.reached.set()
                    yield answer
                    if answer.failure:
                        raise TurnFailed(ErrorOrigin.AGENT, answer.failure)
                    return
                code, message = read_error((await answer.text()).encode(), self.key)
                error = ErrorAnswer(answer.status, code, message, self.reached.is_set())
                if answer.status != 429:
                    raise failure_for(error, setup_problem(error) if setup_problem else None)
                self.waits.note_refusal(answer.headers, message, refusals)
            await self.waits.wait_out(may_act, message)

    @contextmanager
    def preparing(self) -> Iterator[None]:
        """Keeps what a protocol does before it can send the message out of the agent's reply time."""
        began, waited = time.monotonic(), self.waits.waited_seconds
        yield
        self.waits.waited_seconds = waited + time.monotonic() - began

    def wrong_format(self, status: int, text: str) -> StoredMessage:
        return stored(
            "agent.wrong_format",
            "The external agent answered %(status)s, with no reply in the format “%(protocol)s”. %(message)s",
            status=status,
            protocol=self.protocol_label,
            message=read_error(text.encode(), self.key)[1],
        )

    def without_key(self, text: str) -> str:
        return hide_key(text, self.key)

    def as_graded(self, text: str) -> str:
        """The agent's text, with the key hidden unless it could be an ordinary word."""
        return self.without_key(text) if len(self.key) >= SHORTEST_HIDDEN_IN_REPLIES else text

    @asynccontextmanager
    async def _send(self, method: str, url: str, body: Any, own: Mapping[str, str]) -> AsyncIterator[AnswerBody]:
        # aiohttp is slow to import, and every page imports the protocols to validate a connection.
        from evalsite.core.http.outbound import MAX_ANSWER_MEGABYTES, stream

        if not self.key.isprintable():
            raise ConfigurationError(BAD_KEY)
        key_headers = self.key_headers if self.key and origin_of(url) == origin_of(self.url) else {}
        headers = {CASE_HEADER: self.case_id, **self.turn_headers, **own}
        shown = headers | {name: self.without_key(value) for name, value in key_headers.items()}
        exchange, sent_at = Exchange(method, self.without_key(url), shown, body), time.monotonic()
        if method != "GET" or not self.last_exchange or self.last_exchange.method == "GET":
            self.last_exchange = exchange
        sending = stream(method, URL(url), body, headers | dict(key_headers), self.private_hosts, MAX_ANSWER_MEGABYTES)
        async with aclosing(sending) as parts:
            try:
                answer = AnswerBody(await anext(parts), parts, self.as_graded, sent_at)
            except CallFailed as failure:
                raise TurnFailed(ErrorOrigin.AGENT, failure.reason) from None
            try:
                yield answer
            finally:
                exchange.status, exchange.received = answer.status, self.without_key(answer.so_far)
                exchange.content_type = answer.content_type
                if self.last_exchange is not exchange:
                    self.last_exchange.add_later(exchange.received)
