"""The rule that says whether the tests caught one broken variant, or which trials are needed to tell.

A failure is a catch only once it has passed the statistical test that a release check uses.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from uuid import UUID

from evalsite.releases.broke_or_fixed import Trial
from evalsite.releases.significance import Decision, PassRateSample, decide
from evaluations.statistics import TrialCounts

# The likeliest simulations are played first, since one catch is enough.
FIRST_BATCH = 3
TRIALS_PER_ROUND = 4
# A simulation that passes less often on the unbroken agent is too flaky for its failure to count.
STEADY_PASS_RATE = 0.8
# A simulation is given up after this many errors: before its first result, and while its failure is confirmed.
TRIES, MOST_ERRORS = 2, TRIALS_PER_ROUND

# Each simulation's trials on one agent, in the order played.
Trials = Mapping[UUID, Sequence[Trial]]


class Outcome(StrEnum):
    CAUGHT = "caught"
    MISSED = "missed"
    # Misses too: no simulation uses the part, or the only failures were chance.
    UNUSED = "unused"
    FLAKY = "flaky"
    # Neither caught nor missed.
    ALREADY_FAILING = "already_failing"
    ERROR = "error"


MISSES = (Outcome.MISSED, Outcome.FLAKY, Outcome.UNUSED)


@dataclass(frozen=True)
class Finding:
    outcome: Outcome
    # The simulation that shows it.
    simulation: UUID | None = None


@dataclass(frozen=True)
class TrialsNeeded:
    """How many more trials each simulation needs, on the broken agent and on the unbroken one."""

    broken: dict[UUID, int]
    unbroken: dict[UUID, int] = field(default_factory=dict)


def results_in(trials: Sequence[Trial]) -> list[str]:
    """“passed” or “failed” for each trial that has a result. Failing on quality is failing."""
    known = (it for it in trials if it.is_failure or (it.has_result and it.quality != "undecided"))
    return ["failed" if it.is_failure else "passed" for it in known]


def needs_first_result(trials: Sequence[Trial]) -> bool:
    return not results_in(trials) and len(trials) < TRIES


def judge_variant(simulations: Sequence[UUID], unbroken: Trials, broken: Trials) -> Finding | TrialsNeeded:
    """`simulations` are those that use the broken part, likeliest first. Each has been played on the unbroken agent."""
    if not simulations:
        return Finding(Outcome.UNUSED)
    passing = [key for key in simulations if results_in(unbroken[key])[:1] == ["passed"]]
    suspects = [key for key in passing if results_in(broken.get(key, []))[:1] == ["failed"]]
    decisions = {key: _decide(unbroken[key], broken[key], len(simulations)) for key in suspects}
    if caught_by := next((key for key in suspects if decisions[key] == Decision.FELL), None):
        return Finding(Outcome.CAUGHT, caught_by)
    undecided = [key for key in suspects if decisions[key] == Decision.UNDECIDED]
    for key in undecided:
        if max(_errors_in(unbroken[key]), _errors_in(broken[key])) < MOST_ERRORS:
            # The variants share the unbroken agent's trials, so it may have enough already.
            lacking = len(results_in(broken[key])) + TRIALS_PER_ROUND - len(results_in(unbroken[key]))
            return TrialsNeeded({key: TRIALS_PER_ROUND}, {key: TRIALS_PER_ROUND} if lacking > 0 else {})
    if waiting := [key for key in passing if needs_first_result(broken.get(key, []))]:
        return TrialsNeeded(dict.fromkeys(waiting if broken else waiting[:FIRST_BATCH], 1))
    errors = undecided + [key for key in passing if not results_in(broken[key])]
    if errors := errors + [key for key in simulations if not results_in(unbroken[key])]:
        return Finding(Outcome.ERROR, errors[0])
    if not passing:
        return Finding(Outcome.ALREADY_FAILING, simulations[0])
    return Finding(Outcome.FLAKY, suspects[0]) if suspects else Finding(Outcome.MISSED, passing[0])


def _decide(unbroken: Sequence[Trial], broken: Sequence[Trial], tested: int) -> Decision:
    before, after = _sample(unbroken), _sample(broken)
    if not (before.fresh.trials and after.fresh.trials):
        return Decision.UNDECIDED
    decision = decide(before, after, tested)
    is_steady = before.total.passed >= STEADY_PASS_RATE * before.total.trials
    return Decision.DID_NOT_FALL if decision == Decision.FELL and not is_steady else decision


def _sample(trials: Sequence[Trial]) -> PassRateSample:
    results = results_in(trials)
    return PassRateSample(TrialCounts.of(results), TrialCounts.of(results[1:]), _errors_in(trials))


def _errors_in(trials: Sequence[Trial]) -> int:
    return len(trials) - len(results_in(trials))
