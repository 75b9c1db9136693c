"""Compares each variant with the first on quality, cost and speed. It needs no Django."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property
from itertools import chain
from operator import methodcaller
from statistics import fmean, median
from typing import NamedTuple

from evalsite.experiments.statistics import PASS_RATE, RELATIVE, SCORE, Difference, Pairs

# The chances of a false claim in a whole experiment, each divided among its comparisons. The intervals are
# approximate, so these add up to less than the 5% that is promised.
QUALITY_RISK, COST_RISK, SPEED_RISK = 0.035, 0.0025, 0.0025
# The score's part of the first, where there is a pass rate too.
SCORE_RISK = 0.01
# Variants whose quality is surely this close, in points, count as equally good.
MARGIN = 5
# A smaller change in cost or reply time is not worth a claim.
LEAST_CHANGE, LEAST_MILLISECONDS = 0.05, 20
MOST_TRIALS = 20
SIMULATION_COUNTS = (10, 15, 20, 30, 40, 50, 75, 100, 150, 200, 300, 400, 500, 750, 1000, 1500, 2000, 3000, 5000)


class Trial(NamedTuple):
    """What one finished case measured. A figure that it lacks is None."""

    passed: bool | None = None
    score: float | None = None
    is_error: bool = False


@dataclass(frozen=True)
class Measured:
    """One variant's results, by simulation."""

    # By simulation and the trial's number.
    trials: Mapping[tuple[Hashable, int], Trial]
    # The mean cost of a conversation. It is empty unless every cost is known.
    costs: Mapping[Hashable, float] = field(default_factory=dict)
    # Empty if it is free.
    currency: str = ""
    reply_times: Mapping[Hashable, Sequence[int]] = field(default_factory=dict)


Reader = Callable[[Trial], float | None]


class Quality(StrEnum):
    BETTER = "better"
    WORSE = "worse"
    EQUAL = "equal"
    TOO_CLOSE = "too_close"
    # The pass rate and the score clearly differ, in opposite directions.
    MIXED = "mixed"
    # Errors, or conversations without a score, may hide failures that would change the answer.
    IN_DOUBT = "in_doubt"
    UNKNOWN = "unknown"


class Ratio(NamedTuple):
    """A figure of the baseline and of the variant, and whether they clearly differ."""

    before: float
    after: float
    is_clear: bool


@dataclass(frozen=True)
class Comparison:
    baseline: Measured
    variant: Measured
    # How many variants are compared with this baseline.
    comparisons: int = 1

    @cached_property
    def simulations(self) -> list[list[tuple[Trial, Trial]]]:
        """Each simulation's trials that both variants finished."""
        paired = defaultdict(list)
        for key, trial in self.baseline.trials.items():
            if key in self.variant.trials:
                paired[key[0]].append((trial, self.variant.trials[key]))
        return list(paired.values())

    @cached_property
    def pass_rate(self) -> Difference | None:
        has_scores = any(self._pairs(_score))
        risk = QUALITY_RISK - (SCORE_RISK if has_scores else 0)
        return Difference.of(self._pairs(_passed), PASS_RATE, risk / self.comparisons)

    @cached_property
    def score(self) -> Difference | None:
        risk = SCORE_RISK if self.pass_rate else QUALITY_RISK
        return Difference.of(self._pairs(_score), SCORE, risk / self.comparisons)

    @property
    def main(self) -> Difference | None:
        return self.pass_rate or self.score

    @cached_property
    def quality(self) -> Quality:
        if self.main is None:
            return Quality.UNKNOWN
        clear = [(difference, read) for difference, read in self._differences if difference.sign]
        if len(signs := {difference.sign for difference, _read in clear}) == 2:
            return Quality.MIXED
        if not signs:
            if any(it.sign and not it.is_within(MARGIN) for it in self._worst_cases):
                return Quality.IN_DOUBT
            return Quality.EQUAL if self._is_settled_by(lambda difference: difference) else Quality.TOO_CLOSE
        if not any(self._holds_in_the_worst_case(*each) for each in clear):
            return Quality.IN_DOUBT
        return Quality.BETTER if signs == {1} else Quality.WORSE

    @cached_property
    def cost(self) -> Ratio | None:
        """The mean cost of a conversation. None if a price is unknown, or if the currencies differ."""
        first, second = self.baseline, self.variant
        pairs = [(cost, second.costs[key]) for key, cost in first.costs.items() if key in second.costs]
        if not pairs or len({first.currency, second.currency} - {""}) > 1:
            return None
        before, after = map(fmean, zip(*pairs, strict=True))
        return self._ratio(before, after, pairs, COST_RISK)

    @cached_property
    def reply_time(self) -> Ratio | None:
        """The median time of a reply."""
        first, second = self.baseline.reply_times, self.variant.reply_times
        if not (timed := [(times, second[key]) for key, times in first.items() if times and second.get(key)]):
            return None
        before, after = (median(chain(*side)) for side in zip(*timed, strict=True))
        if abs(after - before) < LEAST_MILLISECONDS:
            return Ratio(before, after, is_clear=False)
        # Times are in whole milliseconds, and a ratio needs more than none.
        return self._ratio(max(before, 1), max(after, 1), [(median(a), median(b)) for a, b in timed], SPEED_RISK)

    @property
    def trials_to_settle(self) -> int | None:
        """The fewest trials that would decide it, if the difference stayed as it is. None if no number would."""
        more = range(max(map(len, self.simulations)) + 1, MOST_TRIALS + 1)
        return next((count for count in more if self._is_settled_by(methodcaller("with_trials", count))), None)

    @property
    def simulations_to_settle(self) -> int | None:
        assert self.main
        more = (count for count in SIMULATION_COUNTS if count > self.main.simulations)
        return next((count for count in more if self._is_settled_by(methodcaller("with_simulations", count))), None)

    @property
    def _differences(self) -> list[tuple[Difference, Reader]]:
        measured: list[tuple[Difference | None, Reader]] = [(self.pass_rate, _passed), (self.score, _score)]
        return [(difference, read) for difference, read in measured if difference]

    @cached_property
    def _worst_cases(self) -> list[Difference]:
        return [self._worst_case(*each, of_variant=side) for each in self._differences for side in (True, False)]

    def _is_settled_by(self, change: Callable[[Difference], Difference]) -> bool:
        """Whether, after this change, one figure would clearly differ or all would surely be within the margin."""
        measured = [change(difference) for difference, _read in self._differences]
        is_tie = all(it.is_within(MARGIN) for it in [*measured, *map(change, self._worst_cases)])
        return is_tie or any(it.sign for it in measured)

    def _pairs(self, read: Reader, read_variant: Reader | None = None) -> list[Pairs]:
        """A trial that lacks the figure on one side is left out on both."""
        read_variant = read_variant or read
        values = ([(read(first), read_variant(second)) for first, second in trials] for trials in self.simulations)
        return [[(a, b) for a, b in pairs if a is not None and b is not None] for pairs in values]

    def _worst_case(self, difference: Difference, read: Reader, *, of_variant: bool) -> Difference:
        """The difference if each of one side's trials that lacks the figure had failed, with a score of 0."""

        def failing(trial: Trial) -> float:
            return read(trial) or 0

        pairs = self._pairs(read, failing) if of_variant else self._pairs(failing, read)
        return Difference.of(pairs, difference.measure, difference.risk) or difference

    def _holds_in_the_worst_case(self, difference: Difference, read: Reader) -> bool:
        """A variant must not win by timing out on, or handing off, the simulations that it would have failed."""
        return self._worst_case(difference, read, of_variant=difference.sign > 0).sign == difference.sign

    def _ratio(self, before: float, after: float, simulations: Pairs, risk: float) -> Ratio:
        shares = [[(a / (a + b), b / (a + b)) if a + b else (0, 0)] for a, b in simulations]
        difference = Difference.of(shares, RELATIVE, risk / self.comparisons)
        agrees = difference is not None and difference.sign * (after - before) > 0
        return Ratio(before, after, agrees and abs(after - before) >= LEAST_CHANGE * before)


def _passed(trial: Trial) -> float | None:
    return None if trial.passed is None else 100 * trial.passed


def _score(trial: Trial) -> float | None:
    return trial.score


def compare(variants: Sequence[Measured]) -> list[Comparison]:
    """Compares each of the others with the first."""
    baseline, *others = variants
    return [Comparison(baseline, other, len(others)) for other in others]


def appeal(comparison: Comparison) -> tuple[int, float, float, float]:
    """A sort key that puts first the variant to read about first: a better one, or else a cheaper or faster one."""
    quality, gain = comparison.quality, comparison.main.mean if comparison.main else 0
    rank = {Quality.BETTER: 0, Quality.IN_DOUBT: 2, Quality.WORSE: 3, Quality.UNKNOWN: 4}.get(quality, 1)
    cost, time = (
        ratio.after / ratio.before if ratio and ratio.is_clear and ratio.before else 1
        for ratio in (comparison.cost, comparison.reply_time)
    )
    return (rank, cost, time, -gain) if rank == 1 else (rank, -gain, cost, time)
