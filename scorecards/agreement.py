"""Statistics of agreement between two raters: Cohen's kappa, Wilson's interval and McNemar's test."""

import math
import random
from collections import Counter
from collections.abc import Hashable, Sequence
from functools import lru_cache
from statistics import NormalDist

Pairs = Sequence[tuple[Hashable, Hashable]]
DRAWS = 2000
Z = NormalDist().inv_cdf(0.975)


def agreement(pairs: Pairs) -> float | None:
    return sum(first == second for first, second in pairs) / len(pairs) if pairs else None


def kappa(pairs: Pairs) -> float | None:
    """Return Cohen's kappa, or None if it is undefined because both raters always gave the same single label."""
    table = _confusion_table(pairs)
    return _kappa_of(table) if len(table) > 1 else None


def kappa_interval(pairs: Pairs) -> tuple[float, float] | None:
    """Return kappa's 95% interval, from seeded Dirichlet draws of the confusion table.

    A prior of two pairs is spread over the cells. Without it, 20 agreements in a row would give exactly 1 to 1.
    """
    if (observed := kappa(pairs)) is None:
        return None
    low, high = _drawn_interval(tuple(map(tuple, _confusion_table(pairs))))
    return min(low, observed), max(high, observed)


@lru_cache(1000)
def _drawn_interval(table: tuple[tuple[float, ...], ...]) -> tuple[float, float]:
    weights = [[count + 2 / len(row) ** 2 for count in row] for row in table]
    gamma = random.Random(0).gammavariate
    values = sorted(_kappa_of([[gamma(weight, 1) for weight in row] for row in weights]) for _ in range(DRAWS))
    return values[DRAWS // 40], values[-1 - DRAWS // 40]


def _confusion_table(pairs: Pairs) -> list[list[float]]:
    counts = Counter(pairs)
    labels = sorted({label for pair in counts for label in pair}, key=repr)
    return [[counts[first, second] for second in labels] for first in labels]


def _kappa_of(table: list[list[float]]) -> float:
    total, agreed = sum(map(sum, table)), sum(row[place] for place, row in enumerate(table))
    by_chance = sum(sum(row) * sum(column) for row, column in zip(table, zip(*table, strict=True), strict=True))
    return (agreed * total - by_chance) / (total**2 - by_chance)


def wilson_interval(part: int, whole: int) -> tuple[float, float]:
    """Return the 95% interval of the proportion `part / whole`."""
    middle, spread = part + Z**2 / 2, Z * math.sqrt(part * (whole - part) / whole + Z**2 / 4)
    return max((middle - spread) / (whole + Z**2), 0), min((middle + spread) / (whole + Z**2), 1)


def could_be_chance(gained: int, lost: int) -> bool:
    """Whether a change in agreement is not significant at 5%, by McNemar's exact two-sided test."""
    tail = sum(math.comb(gained + lost, count) for count in range(min(gained, lost) + 1))
    return 40 * tail > 1 << (gained + lost)
