"""Puts a comparison of two variants into words."""

import math
from collections.abc import Callable
from functools import reduce

from evalsite.core.stored_messages import StoredMessage, numeral, stored, with_detail
from evalsite.experiments.comparison import LEAST_MILLISECONDS, MARGIN, Comparison, Quality, Ratio
from evalsite.experiments.statistics import Difference

# From this ratio on, a change is given as a multiple and not in percent.
MULTIPLE_FROM = 1.5
# From this ratio on, a change in cost or reply time is mentioned even if the simulations are too few to prove it.
UNPROVEN_FROM = 3


def answer(name: str, comparison: Comparison) -> StoredMessage:
    """Says how the variant differs from the baseline. Cost and speed are claimed only where they clearly differ."""
    sentences = [*filter(None, [_cost_and_speed(name, comparison, lambda ratio: ratio.is_clear)])]
    pass_rate, score = comparison.pass_rate, comparison.score
    if pass_rate:
        gap = _range(pass_rate)
        sentences.append(
            stored("experiment.its_pass_rate", "Its pass rate is %(range)s.", range=gap)
            if sentences
            else stored("experiment.pass_rate", "%(name)s's pass rate is %(range)s.", name=name, range=gap)
        )
    # The score is named where it decides the verdict, or is all that stands in the way of a tie.
    if score and (score.sign or not pass_rate or (pass_rate.is_within(MARGIN) and not score.is_within(MARGIN))):
        gap = _range(score)
        sentences.append(
            stored("experiment.its_score", "Its score is %(range)s.", range=gap)
            if sentences
            else stored("experiment.score", "%(name)s's score is %(range)s.", name=name, range=gap)
        )
    sentences += filter(None, [_unproven_cost_and_speed(name, comparison)])
    if not sentences:
        return stored("experiment.nothing_compared", "%(name)s could not be compared.", name=name)
    return reduce(with_detail, sentences)


def verdict(name: str, baseline: str, comparison: Comparison) -> StoredMessage:
    """Says which is better, or what it would take to know."""
    match comparison.quality:
        case Quality.BETTER | Quality.WORSE as quality:
            better, worse = (name, baseline) if quality == Quality.BETTER else (baseline, name)
            return stored("experiment.better", "%(better)s does better than %(worse)s.", better=better, worse=worse)
        case Quality.EQUAL:
            return stored("experiment.equal", "They do equally well, to within %(points)s points.", points=MARGIN)
        case Quality.MIXED:
            return stored("experiment.mixed", "Neither wins: one passes more often, and the other scores higher.")
        case Quality.IN_DOUBT:
            return stored(
                "experiment.in_doubt",
                "Quality cannot be called: cases with an error or without a score may hide failures. Read those first.",
            )
        case Quality.UNKNOWN:
            return stored(
                "experiment.unknown", "Quality is unknown, since no simulation has a verdict or a score in both."
            )
    return with_detail(stored("experiment.too_close", "Quality is too close to call."), _what_would_settle(comparison))


def _what_would_settle(comparison: Comparison) -> StoredMessage:
    if trials := comparison.trials_to_settle:
        return stored(
            "experiment.more_trials", "If the gap stays, about %(count)s trials each would settle it.", count=trials
        )
    if simulations := comparison.simulations_to_settle:
        return stored(
            "experiment.more_simulations",
            "More trials would not settle it. If the gap stays, about %(count)s simulations would.",
            count=numeral(simulations),
        )
    return stored("experiment.many_simulations", "More trials would not settle it. It takes more simulations.")


def _unproven_cost_and_speed(name: str, comparison: Comparison) -> StoredMessage | None:
    def is_large(ratio: Ratio) -> bool:
        low, high = sorted([ratio.before, ratio.after])
        is_negligible = ratio is comparison.reply_time and high - low < LEAST_MILLISECONDS
        return high > UNPROVEN_FROM * low and not is_negligible

    if not (seen := _cost_and_speed(name, comparison, lambda ratio: is_large(ratio) and not ratio.is_clear)):
        return None
    return stored("experiment.unproven", "Seen here, but not certain: %(seen)s", seen=seen)


def _cost_and_speed(name: str, comparison: Comparison, is_named: Callable[[Ratio], bool]) -> StoredMessage | None:
    changes = ((comparison.cost, _cost), (comparison.reply_time, _speed))
    match [word(ratio) for ratio, word in changes if ratio and is_named(ratio)]:
        case [cost, speed]:
            return stored("experiment.both", "%(name)s %(cost)s and %(speed)s.", name=name, cost=cost, speed=speed)
        case [change]:
            return stored("experiment.one", "%(name)s %(change)s.", name=name, change=change)
    return None


def _cost(cost: Ratio) -> StoredMessage:
    if not cost.after:
        return stored("experiment.free", "costs nothing")
    if not cost.before:
        return stored("experiment.not_free", "is not free")
    ratio = cost.after / cost.before
    if ratio < 1:
        return stored("experiment.cheaper", "costs %(percent)s%% less", percent=min(round(100 - 100 * ratio), 99))
    if ratio < 2:
        return stored("experiment.dearer", "costs %(percent)s%% more", percent=round(100 * ratio - 100))
    return stored("experiment.times_dearer", "costs %(times)s times as much", times=numeral(_rounded(ratio)))


def _speed(time: Ratio) -> StoredMessage:
    ratio = time.after / time.before
    if ratio >= MULTIPLE_FROM:
        if (times := _rounded(ratio)) == 2:
            return stored("experiment.twice_slower", "takes twice as long to reply")
        return stored("experiment.times_slower", "takes %(times)s times as long to reply", times=numeral(times))
    if ratio > 1:
        return stored("experiment.slower", "takes %(percent)s%% longer to reply", percent=round(100 * ratio - 100))
    if ratio > 1 / MULTIPLE_FROM:
        return stored("experiment.faster", "replies in %(percent)s%% less time", percent=round(100 - 100 * ratio))
    if (times := _rounded(1 / ratio)) == 2:
        return stored("experiment.twice_faster", "is twice as fast")
    return stored("experiment.times_faster", "is %(times)s times as fast", times=numeral(times))


def _rounded(multiple: float) -> float:
    return round(multiple, 1 if multiple < 10 else 0)


def _range(difference: Difference) -> StoredMessage:
    """The interval in whole points, rounded outwards."""
    low, high = math.floor(difference.interval[0]), math.ceil(difference.interval[1])
    if low >= 0:
        return stored("experiment.higher", "between %(least)s and %(most)s higher", least=low, most=_points(high))
    if high <= 0:
        return stored("experiment.lower", "between %(least)s and %(most)s lower", least=-high, most=_points(-low))
    return stored(
        "experiment.either", "between %(lower)s lower and %(higher)s higher", lower=_points(-low), higher=high
    )


def _points(count: int) -> StoredMessage:
    if count == 1:
        return stored("experiment.point", "1 point")
    return stored("experiment.points", "%(count)s points", count=count)
