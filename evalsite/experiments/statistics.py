"""The interval of a difference between two variants, from one paired difference for each simulation."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from statistics import NormalDist, fmean
from typing import Self

# One simulation's results in the two variants, trial by trial.
Pairs = Sequence[tuple[float, float]]


@dataclass(frozen=True)
class Measure:
    """How the differences of one figure are judged."""

    # Two made-up simulations are added, which differ by this much, one in each direction. Without them, a few
    # simulations that happen to agree would give an interval of no width.
    padding: float
    # The largest difference that one simulation can show.
    most: float
    # Student's t, or else the normal distribution.
    uses_t: bool


# With one trial, this is Bonett and Price's interval for paired proportions (2012).
PASS_RATE = Measure(padding=100, most=100, uses_t=False)
SCORE = Measure(padding=50, most=100, uses_t=True)
# For cost and time, as (b - a) / (b + a).
RELATIVE = Measure(padding=0.1, most=1, uses_t=True)


@dataclass(frozen=True)
class Difference:
    """The second variant's figure minus the first's."""

    measure: Measure
    # The chance that the interval misses the true difference.
    risk: float
    simulations: int
    mean: float
    # The variance of the simulations' differences.
    variance: float
    # The variance of one trial's difference within a simulation, and the mean number of trials.
    trial_variance: float
    trials: float

    @classmethod
    def of(cls, simulations: Sequence[Pairs], measure: Measure, risk: float) -> Self | None:
        """Each simulation counts once, however many trials it has. None if there is no pair."""
        gaps = [[second - first for first, second in pairs] for pairs in simulations if pairs]
        if not gaps:
            return None
        means = list(map(fmean, gaps))
        variance = _variance(means)
        within = [_variance(it) * len(it) / (len(it) - 1) for it in gaps if len(it) > 1]
        # One trial cannot tell chance from a real difference between simulations, so all is put down to chance.
        trial_variance = fmean(within) if within else variance
        return cls(measure, risk, len(gaps), fmean(means), variance, trial_variance, fmean(map(len, gaps)))

    @cached_property
    def interval(self) -> tuple[float, float]:
        padded, measure = self.simulations + 2, self.measure
        centre = self.mean * self.simulations / padded
        squares = self.simulations * (self.variance + self.mean**2) + 2 * measure.padding**2 - padded * centre**2
        if measure.uses_t:
            spread = _t_quantile(self.risk, padded - 1) * math.sqrt(squares / (padded - 1) / padded)
        else:
            spread = NormalDist().inv_cdf(1 - self.risk / 2) * math.sqrt(squares) / padded
        low, high = min(centre - spread, self.mean), max(centre + spread, self.mean)
        return max(low, -measure.most), min(high, measure.most)

    @property
    def sign(self) -> int:
        """1 if the second is clearly higher, -1 if it is clearly lower, and otherwise 0."""
        low, high = self.interval
        return (low > 0) - (high < 0)

    def is_within(self, margin: float) -> bool:
        return max(map(abs, self.interval)) <= margin

    def with_trials(self, trials: int) -> Self:
        """The difference that this many trials would give, if its mean stayed."""
        lasting = max(self.variance - self.trial_variance / self.trials, 0)
        return replace(self, variance=lasting + self.trial_variance / trials, trials=trials)

    def with_simulations(self, simulations: int) -> Self:
        return replace(self, simulations=simulations)


def _variance(values: Sequence[float]) -> float:
    mean = fmean(values)
    return fmean([(value - mean) ** 2 for value in values])


@cache
def _t_quantile(risk: float, freedom: int) -> float:
    # Imported here because it is slow to load, and most pages do not need it.
    from scipy.special import stdtrit

    return float(stdtrit(freedom, 1 - risk / 2))
