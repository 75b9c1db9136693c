"""Measures how well the judge's score tracks the customers' ratings."""

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain
from typing import Any

from evalsite.inbox.grouping import RATING_LABELS
from evalsite.monitors.day_totals import customer_ratings_in
from evalsite.monitors.models import DayTotals
from scorecards.score_formula import Quality

Z_95 = 1.959964
# With fewer on either side, no figure is given.
LEAST_ON_EACH_SIDE = 5


@dataclass(frozen=True)
class Ranking:
    """How often the judge scored a satisfied customer's conversation above an unsatisfied one's, in percent.

    It is the area under the ROC curve: a tie counts as half, and chance gives 50.
    """

    percent: float
    low: float
    high: float

    @classmethod
    def of(cls, satisfied: Counter[float], unsatisfied: Counter[float]) -> "Ranking | None":
        """Each side is the number of its conversations with each score."""
        sizes = satisfied.total(), unsatisfied.total()
        if min(sizes) < LEAST_ON_EACH_SIDE:
            return None
        wins, below = 0.0, 0
        for score in sorted(satisfied.keys() | unsatisfied.keys()):
            wins += satisfied[score] * (below + unsatisfied[score] / 2)
            below += unsatisfied[score]
        share = wins / math.prod(sizes)
        # Newcombe's 95% interval, which keeps a width when every pair agrees.
        steps = (step / 1000 for step in range(1001))
        likely = [share, *(it for it in steps if abs(it - share) <= Z_95 * math.sqrt(_variance(it, *sizes)))]
        return cls(100 * share, 100 * min(likely), 100 * max(likely))


def _variance(area: float, one: int, other: int) -> float:
    spread = (1 - area) / (2 - area) + area / (1 + area)
    return area * (1 - area) * (1 + ((one + other) / 2 - 1) * spread) / (one * other)


@dataclass(frozen=True)
class RatingBand:
    key: str
    label: Any
    count: int
    mean_score: float
    failed: int


@dataclass(frozen=True)
class RatingAgreement:
    # The conversations that the judge scored, and how many of them a customer rated.
    scored: int
    rated: int
    bands: list[RatingBand]
    ranking: Ranking | None

    @classmethod
    def of(cls, days: Iterable[DayTotals]) -> "RatingAgreement | None":
        """It uses the judge's own scores, since a reviewer may have seen the rating. None if nothing is rated."""
        scores: dict[str, Counter[float]] = {key: Counter() for key in RATING_LABELS}
        failed = Counter[str]()
        for key, score, quality, count in chain.from_iterable(map(customer_ratings_in, days)):
            scores[key][round(score, 6)] += count
            failed[key] += count * (quality == Quality.FAILED)
        bands = [
            RatingBand(key, RATING_LABELS[key], found.total(), _mean(found), failed[key])
            for key, found in scores.items()
            if found
        ]
        scored = sum(band.count for band in bands)
        if not (rated := scored - scores["unrated"].total()):
            return None
        return cls(scored, rated, bands, Ranking.of(scores["satisfied"], scores["unsatisfied"]))


def _mean(counts: Counter[float]) -> float:
    return sum(score * count for score, count in counts.items()) / counts.total()
