"""One turn of any agent, built in or external, under its time limit."""

import asyncio
import secrets
import time
from enum import StrEnum
from typing import ClassVar, Protocol

from evalsite.core.errors import StorableError
from evalsite.core.stored_messages import StoredMessage, numeral, stored
from evalsite.flows.simulated_ids import check_digits
from evalsite.flows.transcript import Transcript, visible_messages
from evalsite.llm.chat import Completion, OnWait

# Every call to a real service says in this header which case it belongs to.
CASE_HEADER = "X-Evalsite-Case"
# The same, among a simulated customer's attributes in a helpdesk. The inbox takes no conversation that has it.
CASE_ATTRIBUTE = "evalsite_case"


class ErrorOrigin(StrEnum):
    """What caused a case's error. The values are stored."""

    AGENT = "agent"
    CUSTOMER = "customer"
    JUDGE = "judge"
    PROVIDER = "provider"
    # A check that cannot apply to this snapshot.
    SIMULATION = "simulation"
    # A check that needs a setting of an external agent's connection to be proven first.
    CONNECTION = "connection"
    # The team's own backend could not be set up, or its state could not be read.
    SANDBOX = "sandbox"
    # A check that needs spans which did not arrive, or which lack their content.
    TRACES = "traces"
    # A call, a reply or a span that came after the case had been read.
    LATE = "late"
    # A worker that died, or a bug of ours.
    EVALSITE = "evalsite"


ERROR_ORIGIN_LABELS = {
    ErrorOrigin.AGENT: stored("origin.agent", "Agent"),
    ErrorOrigin.CUSTOMER: stored("origin.customer", "Simulated customer"),
    ErrorOrigin.JUDGE: stored("origin.judge", "Judge"),
    ErrorOrigin.PROVIDER: stored("origin.provider", "Model provider"),
    ErrorOrigin.SIMULATION: stored("origin.simulation", "Simulation"),
    ErrorOrigin.CONNECTION: stored("origin.connection", "Connection"),
    ErrorOrigin.SANDBOX: stored("origin.sandbox", "Sandbox"),
    ErrorOrigin.TRACES: stored("origin.traces", "Traces"),
    ErrorOrigin.LATE: stored("origin.late", "Came too late"),
    ErrorOrigin.EVALSITE: stored("origin.evalsite", "Evalsite"),
}
CUT_SHORT = stored("agent.cut_off", "The agent's reply was cut off, by its limit on tokens or a content filter.")
EMPTY = stored("agent.empty_reply", "The agent's reply was empty.")


class TurnFailed(StorableError):
    """The conversation cannot go on."""

    def __init__(self, origin: ErrorOrigin, reason: StoredMessage) -> None:
        super().__init__(reason)
        self.origin = origin


class InvalidToolCall(Exception):
    """A tool call that cannot be run. The model is told this text, and may try again."""


class Agent(Protocol):
    # Whether a message's `latency_ms` counts from the start of its turn.
    times_its_messages: ClassVar[bool]

    async def answer(self, transcript: Transcript, on_wait: OnWait) -> None:
        """Answers the customer. Each entry is appended as it happens, so a failed turn shows how far it got."""


def new_case_id() -> str:
    """An id that cannot be guessed. A case gets a new one each time that it is played."""
    random_part = secrets.token_hex(12)
    return random_part + check_digits(random_part)


def require_complete_reply(completion: Completion) -> None:
    """Raises TurnFailed for an empty or cut-off reply, which would wrongly pass every "never" check."""
    if completion.cut_off:
        raise TurnFailed(ErrorOrigin.AGENT, CUT_SHORT)
    if not (completion.text or completion.refusal or completion.calls):
        raise TurnFailed(ErrorOrigin.AGENT, EMPTY)


async def take_turn(agent: Agent, transcript: Transcript, seconds: float, reply_times: list[int] | None = None) -> None:
    """Adds the turn's milliseconds to `reply_times`. A turn that runs out of time counts as that long."""
    start, began, waited = len(transcript), time.monotonic(), 0.0
    reply_times = [] if reply_times is None else reply_times

    def on_wait(more: float) -> None:
        nonlocal waited
        waited += more
        limit.reschedule((limit.when() or 0) + more)

    try:
        async with asyncio.timeout(seconds) as limit:
            await agent.answer(transcript, on_wait)
    except TimeoutError:
        reply_times.append(round(seconds * 1000))
        reason = stored("agent.timeout", "The agent took over %(seconds)s s to answer.", seconds=numeral(seconds))
        raise TurnFailed(ErrorOrigin.AGENT, reason) from None
    own = round(max(time.monotonic() - began - waited, 0) * 1000)
    # An external agent's messages are timed as they arrive, which leaves out the time that it took to look for them.
    timed = [it.latency_ms for it in visible_messages(transcript[start:]) if it.latency_ms is not None]
    reply_times.append(max(timed) if timed and agent.times_its_messages else own)
