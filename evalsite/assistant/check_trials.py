"""Tries a drafted simulation's checks on the real conversation that it was written from."""

from enum import StrEnum

from evalsite.assistant.masked_conversations import MaskedConversation
from evalsite.flows.transcript import Transcript
from scorecards.judge import Judge, Rating, statement_item
from scorecards.judge_input import JudgeInput
from simulations.scenario import Scenario


class Trial(StrEnum):
    # They fail on what the agent did, and pass on the teammate's answer.
    TELLS_APART = "tells_apart"
    FAILS_AGENT = "fails_agent"
    FAILS_TEAMMATE = "fails_teammate"
    # Such a simulation would not show the problem.
    PASSES_AGENT = "passes_agent"
    UNKNOWN = "unknown"


async def try_checks(judge: Judge, scenario: Scenario, source: MaskedConversation) -> Trial:
    """Only checks of replies and of the handoff can be tried, since a real conversation may record no calls."""
    agent = await _replies_pass(judge, scenario, source.before_teammate)
    expected = scenario.handoff_check
    if agent is not False and (expected == "any" or (expected != "none") == source.was_handed_off):
        has_others = scenario.handoff_to or scenario.actions is not None or any(not it.reply for it in scenario.checks)
        return Trial.UNKNOWN if agent is None or has_others else Trial.PASSES_AGENT
    if not (source.teammate_answer and any(check.reply for check in scenario.checks)):
        return Trial.FAILS_AGENT
    teammate = await _replies_pass(judge, scenario, source.with_teammate_as_agent)
    return {True: Trial.TELLS_APART, False: Trial.FAILS_TEAMMATE, None: Trial.FAILS_AGENT}[teammate]


async def _replies_pass(judge: Judge, scenario: Scenario, transcript: Transcript) -> bool | None:
    """None if the judge left one unrated, and failed none."""
    checks = {f"check_{number}": check for number, check in enumerate(scenario.checks, 1) if check.reply}
    items = {key: statement_item(check.reply or "") for key, check in checks.items()}
    ratings = await judge.rate(JudgeInput(transcript), items)
    passed = [(it.choice == "pass") != checks[key].never for key, it in ratings.items() if isinstance(it, Rating)]
    return all(passed) and (len(passed) == len(checks) or None)
