"""Decides whether noisy reply times and costs are over a budget, within it, or too close to call."""

import math
from collections.abc import Sequence
from statistics import fmean, stdev

from evalsite.releases.budgets import BudgetStatus

# The highest chance of calling a budget exceeded when it is just met, and met when it is just exceeded.
FALSE_ALARM_RATE, FALSE_PASS_RATE = 0.02, 0.05
# A smaller rise in reply time is one that no customer notices, and that a busy server can cause.
SMALLEST_RISE_MS = 250

# One trial's figure with the published snapshot, and with the new one.
Pairs = Sequence[tuple[float, float]]


def share_status(times: Sequence[float], limit: float, allowed_share: float) -> BudgetStatus:
    """Whether more than `allowed_share` of replies take longer than the limit, by an exact binomial test."""
    from scipy.special import bdtr, bdtrc

    slow = sum(time > limit for time in times)
    if slow and bdtrc(slow - 1, len(times), allowed_share) <= FALSE_ALARM_RATE:
        return "over_budget"
    return "within_budget" if times and bdtr(slow, len(times), allowed_share) <= FALSE_PASS_RATE else "inconclusive"


def replies_needed(allowed_share: float) -> int:
    """The fewest replies that can show a budget to be met."""
    return math.ceil(math.log(FALSE_PASS_RATE) / math.log(1 - allowed_share))


def time_ratio(pairs: Pairs) -> float:
    """The geometric mean of the trials' ratios, which one very slow reply moves little."""
    return math.exp(fmean(math.log(max(new, 1) / max(old, 1)) for old, new in pairs))


def time_rise_status(pairs: Pairs, percent: float) -> BudgetStatus:
    allowed = [(max(old * (1 + percent / 100), old + SMALLEST_RISE_MS), new) for old, new in pairs]
    excess = [math.log(max(new, 1) / most) for most, new in allowed]
    if _p_value(excess) <= FALSE_ALARM_RATE:
        return "over_budget"
    return "within_budget" if _p_value([-it for it in excess]) <= FALSE_PASS_RATE else "inconclusive"


def has_cost_risen(pairs: Pairs, percent: float) -> bool:
    """Whether a total that is above the allowed rise is more than chance in the conversations' lengths."""
    allowed = [(old * (1 + percent / 100), new) for old, new in pairs]
    # Differences show a rise in a few long conversations, and ratios one in all, whatever their sizes.
    differences = [new - most for most, new in allowed]
    ratios = [math.log(new / most) for most, new in allowed if most and new]
    return min(_p_value(differences), _p_value(ratios)) <= FALSE_ALARM_RATE


def _p_value(values: Sequence[float]) -> float:
    """Of a one-sided t-test that their mean is above 0."""
    from scipy.special import stdtr

    if len(values) < 2:
        return 1
    mean, error = fmean(values), stdev(values) / math.sqrt(len(values))
    return float(stdtr(len(values) - 1, -mean / error)) if error else float(mean <= 0)
