"""Places the variants in a plot of quality against cost."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal

from evalsite.experiments.results import VariantResult
from usage.costs import money

# The part of the width, in percent, that the scale of costs takes. The rest leaves room for the last mark.
WIDTH = 94
# Marks that are closer than this, in percent of each axis, would hide each other's letter.
CROWDED_X, CROWDED_Y = 5, 9


@dataclass(frozen=True)
class Point:
    result: VariantResult
    x: float
    y: float
    # The ends of the pass rate's interval.
    ends: tuple[float, float] | None
    # The letters to show at it. A point that another covers has none, and the other has both.
    letters: str


@dataclass(frozen=True)
class Plot:
    """All places are in percent, from the top left."""

    points: list[Point]
    shows_score: bool
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, int]]
    # The letters of the variants without a known cost or quality.
    left_out: list[str]


def plot_of(results: Sequence[VariantResult]) -> Plot | None:
    """None unless two variants have a quality and a known cost in the same currency, and not all are free."""
    shows_score = not any(it.pass_rate.trials for it in results)
    known = [
        (it, quality, cost)
        for it in results
        if (quality := it.score if shows_score else it.pass_rate.percent) is not None
        and (cost := it.agent.cost_per_conversation.amount) is not None
        and not it.has_stopped
    ]
    # What is free has no currency.
    currencies = {it.agent.cost.currency for it, _quality, _cost in known} - {""}
    if len(known) < 2 or len(currencies) != 1:
        return None
    most, currency = _round_up(max(cost for _it, _quality, cost in known)), currencies.pop()
    intervals = [None if shows_score else it.pass_rate.percent_interval for it, _quality, _cost in known]
    lowest = min(ends[0] if ends else quality - 5 for ends, (_it, quality, _cost) in zip(intervals, known, strict=True))
    floor = max(20 * math.floor(lowest / 20), 0)

    def y(figure: float) -> float:
        return 100 * (100 - figure) / (100 - floor)

    places = [(WIDTH * float(cost / most), y(quality)) for _it, quality, cost in known]
    letters = [""] * len(known)
    for (left, top), (result, _quality, _cost) in zip(places, known, strict=True):
        first = next(n for n, at in enumerate(places) if abs(at[0] - left) < CROWDED_X and abs(at[1] - top) < CROWDED_Y)
        letters[first] = f"{letters[first]} {result.variant.letter}".strip()
    points = [
        Point(result, *place, ends and (y(ends[0]), y(ends[1])), shown)
        for (result, _quality, _cost), place, ends, shown in zip(known, places, intervals, letters, strict=True)
    ]
    return Plot(
        points,
        shows_score,
        x_ticks=[(0, "0"), (WIDTH / 2, money(most / 2, currency)), (WIDTH, money(most, currency))],
        y_ticks=[(y(figure), figure) for figure in (floor, (floor + 100) // 2, 100)],
        left_out=[it.variant.letter for it in results if all(it is not point.result for point in points)],
    )


def _round_up(amount: Decimal) -> Decimal:
    """To 1, 2, 4, 6 or 8 times a power of ten."""
    power = Decimal(1).scaleb(amount.adjusted() if amount else 0)
    return next(step * power for step in (1, 2, 4, 6, 8, 10) if step * power >= amount)
