"""The statistical test that says which topics are rising. `benchmarks/rising_topics.py` measures it.

A topic rises when its share of the latest days' conversations is too far above its share of the four weeks before
to be chance. Comparing shares allows for overall volume.
"""

import math
import statistics
from collections.abc import Hashable, Mapping, Sequence
from typing import TypeVar

from evalsite.core.frozen_models import FrozenModel

Key = TypeVar("Key", bound=Hashable)

# The longer windows find a rise that began before the shortest one, and so is already in its baseline.
WINDOWS = (4, 7, 14)
BASELINE_DAYS = 28
HISTORY_DAYS = max(WINDOWS) + BASELINE_DAYS
LEAST_BASELINE_DAYS = 7
# The chance that a week of steady traffic flags anything. It is shared among topics, windows and the week's days.
FALSE_ALARMS_A_WEEK = 0.05
LEAST_CONVERSATIONS = 8
LEAST_SHARE_RATIO, LEAST_COUNT_RATIO = 1.5, 1.2
# A rise must still show at this level without the busiest quarter of its days, or else be overwhelming.
WITHOUT_BUSIEST_DAYS, OVERWHELMING = 0.001, 1e-20


class Rise(FrozenModel):
    """A topic's conversations in the latest `days`, and how many its earlier share would have given."""

    days: int
    count: int
    total: int
    expected: float
    p_value: float


def rising_topics(counts: Mapping[Key, Sequence[int]], totals: Sequence[int]) -> dict[Key, Rise]:
    """Find the rising topics. Each sequence has one count a day, the latest day first."""
    level = FALSE_ALARMS_A_WEEK / (max(len(counts), 1) * len(WINDOWS) * 7)
    found: dict[Key, Rise] = {}
    for window in WINDOWS:
        recent = range(min(window, len(totals)))
        before = [day for day in range(window, min(window + BASELINE_DAYS, len(totals))) if totals[day]]
        if len(before) < LEAST_BASELINE_DAYS or not _sum(totals, recent):
            continue
        residuals = {key: _residuals(daily, totals, before) for key, daily in counts.items() if _sum(daily, before)}
        wobble = _wobble(
            [(_sum(counts[key], before) / len(before), statistics.fmean(it)) for key, it in residuals.items()]
        )
        for key, daily in counts.items():
            # Its own worst day is left out, since that may be the first day of the rise.
            own = statistics.fmean(sorted(residuals[key])[:-1]) if key in residuals else 1
            usual = 1 + wobble * _sum(daily, recent) / len(recent)
            rise = _rise(daily, totals, recent, before, dispersion=max(usual, own))
            if rise and rise.p_value < level:
                found.setdefault(key, rise)
    return found


def _rise(
    daily: Sequence[int], totals: Sequence[int], recent: Sequence[int], before: Sequence[int], dispersion: float
) -> Rise | None:
    count, total = _sum(daily, recent), _sum(totals, recent)
    if count < LEAST_CONVERSATIONS:
        return None
    # A topic may be commoner at weekends, so it must also exceed the same weekdays of earlier weeks.
    same_weekdays = [day for day in before if day % 7 < len(recent)] or before
    share = max(_sum(daily, days) / _sum(totals, days) for days in (before, same_weekdays))
    latest = recent[: min(WINDOWS)]
    is_up = count >= LEAST_SHARE_RATIO * share * total
    is_still_up = _sum(daily, latest) > LEAST_SHARE_RATIO * share * _sum(totals, latest)
    # When a large topic goes away, the shares of the others grow although nobody asks more.
    is_asked_more = count / len(recent) >= LEAST_COUNT_RATIO * _sum(daily, same_weekdays) / len(same_weekdays)
    if not (is_up and is_still_up and is_asked_more):
        return None

    def p_value(days: Sequence[int]) -> float:
        return max(_p_value(daily, totals, days, baseline, dispersion) for baseline in (before, same_weekdays))

    by_excess = sorted(recent, key=lambda day: daily[day] - share * totals[day])
    is_lasting = p_value(by_excess[: len(recent) * 3 // 4]) < WITHOUT_BUSIEST_DAYS
    chance = p_value(recent)
    if not is_lasting and chance >= OVERWHELMING:
        return None
    return Rise(days=len(recent), count=count, total=total, expected=share * total, p_value=chance)


def _p_value(
    daily: Sequence[int], totals: Sequence[int], recent: Sequence[int], before: Sequence[int], dispersion: float
) -> float:
    """A one-sided G-test of how the topic's conversations divide between the two spans, with Yates's correction."""
    now, then = _sum(daily, recent) - 0.5, _sum(daily, before) + 0.5
    expected = (now + then) * _sum(totals, recent) / _sum(totals, [*recent, *before])
    if now <= expected:
        return 1
    deviance = 2 * (now * math.log(now / expected) + then * math.log(then / (now + then - expected)))
    return math.erfc(math.sqrt(max(deviance, 0) / dispersion / 2)) / 2


def _residuals(daily: Sequence[int], totals: Sequence[int], days: Sequence[int]) -> list[float]:
    """Each day's squared Pearson residual. Their mean is about 1, and more if conversations come in bursts."""
    share = _sum(daily, days) / _sum(totals, days)
    return [(daily[day] - share * totals[day]) ** 2 / (share * totals[day]) for day in days]


def _wobble(topics: list[tuple[float, float]]) -> float:
    """How much a typical topic's rate changes from day to day, as a squared coefficient of variation.

    Each topic is its daily mean and its dispersion. Only the larger half have enough conversations to show it.
    """
    larger = sorted(topics)[len(topics) // 2 :]
    return max(statistics.median((dispersion - 1) / mean for mean, dispersion in larger), 0) if larger else 0


def _sum(daily: Sequence[int], days: Sequence[int]) -> int:
    return sum(daily[day] for day in days)
