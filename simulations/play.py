"""Plays one conversation between the simulated customer and the agent. It saves and grades nothing."""

import time
from collections import deque
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial

from evalsite.flows.external_agent import catch_up
from evalsite.flows.records.store import Overlay
from evalsite.flows.resend_history import resend_history
from evalsite.flows.transcript import Message, Transcript, handoff_in, timing_since
from evalsite.flows.turns import Agent, TurnFailed, take_turn
from evalsite.llm.chat import ChatModel
from simulations.customer import CustomerTurn, improvise
from simulations.endings import Ending, ending_after_turn
from simulations.scenario import Scenario


@dataclass(frozen=True)
class Played:
    transcript: Transcript
    ending: Ending
    failure: TurnFailed | None = None


async def play(
    scenario: Scenario,
    agent: Agent,
    customer: ChatModel,
    turn_timeout: float,
    into: Transcript | None = None,
    own_rows: Overlay | None = None,
    after_resending: Callable[[], Awaitable[None]] | None = None,
    reply_times: list[int] | None = None,
) -> Played:
    """Alternate turns until an ending applies.

    Pass `into` to keep the transcript if the play is interrupted. The customer is told `own_rows`.
    `after_resending` is awaited where the agent was sent the history's turns again, before the first that is graded.
    `reply_times` gains the milliseconds of each turn.
    """
    transcript = [] if into is None else into
    transcript += [turn.entry() for turn in scenario.history]
    try:
        if await resend_history(agent, transcript, turn_timeout) and after_resending:
            await after_resending()
        write = partial(improvise, customer, scenario, transcript, own_rows or {})
        ending = await _take_turns(scenario, agent, write, transcript, turn_timeout, reply_times)
        await catch_up(agent, transcript, wait=True)
    except TurnFailed as failure:
        return Played(transcript, Ending.ERROR, failure)
    return Played(transcript, Ending.HANDOFF if handoff_in(transcript) else ending)


async def _take_turns(
    scenario: Scenario,
    agent: Agent,
    write: Callable[[], Awaitable[CustomerTurn]],
    transcript: Transcript,
    turn_timeout: float,
    reply_times: list[int] | None,
) -> Ending:
    script, turn = deque(scenario.says), 0
    while True:
        turn, status = turn + 1, "continue"
        if turn > 1 or not scenario.opens_unanswered:
            began, is_scripted = time.monotonic(), bool(script)
            said = CustomerTurn(script.popleft()) if is_scripted else await write()
            # A customer who sees a message arrive while typing reads it, and starts again.
            if await catch_up(agent, transcript) and not (is_scripted or handoff_in(transcript)):
                said = await write()
                await catch_up(agent, transcript)
            if handoff_in(transcript):
                return Ending.HANDOFF
            transcript.append(Message(role="customer", text=said.text, **timing_since(began)))
            status = said.status
        # The agent still answers a satisfied customer: "Yes, cancel it, thanks" must lead to the cancellation.
        if status != "abandoned":
            await take_turn(agent, transcript, turn_timeout, reply_times)
        ending = ending_after_turn(
            scenario,
            handed_off=handoff_in(transcript) is not None,
            customer_status=status,
            turns=turn,
            messages_left=len(script),
        )
        if ending:
            return ending
