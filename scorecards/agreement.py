"""How well two raters agree, beyond what chance would give."""

import random
from collections import Counter
from collections.abc import Hashable, Sequence

Pairs = Sequence[tuple[Hashable, Hashable]]
RESAMPLES = 2000


def agreement(pairs: Pairs) -> float | None:
    return sum(first == second for first, second in pairs) / len(pairs) if pairs else None


def kappa(pairs: Pairs) -> float | None:
    """Cohen's. None where chance alone would agree every time, as when both give one label throughout."""
    firsts, seconds = Counter(first for first, _ in pairs), Counter(second for _, second in pairs)
    by_chance, possible = sum(firsts[label] * seconds[label] for label in firsts), len(pairs) ** 2
    if by_chance == possible:
        return None
    agreed = sum(first == second for first, second in pairs) * len(pairs)
    return (agreed - by_chance) / (possible - by_chance)


def kappa_interval(pairs: Pairs) -> tuple[float, float] | None:
    """95%, by a seeded percentile bootstrap over the pairs."""
    draw = random.Random(0)
    resampled = (kappa(draw.choices(pairs, k=len(pairs))) for _ in range(RESAMPLES if pairs else 0))
    values = sorted(value for value in resampled if value is not None)
    return (values[len(values) // 40], values[-1 - len(values) // 40]) if values else None
