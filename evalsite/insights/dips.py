"""Finds a dip in a monitor's latest scores, and the topics and agent versions behind it."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import reduce
from math import sqrt
from statistics import fmean, pstdev
from typing import Any, NamedTuple

from evalsite.core.stored_messages import StoredMessage, stored, with_detail
from evalsite.insights.models import Topic
from evalsite.monitors.models import Monitor
from scorecards.score_formula import localized_score

MOST_RESULTS, LEAST_RESULTS, MOST_CAUSES = 2000, 10, 3
DIP_DAYS = (1, 4, 7)
# A drop is a dip from this many points, and from this many standard errors.
LEAST_DROP, LEAST_ERRORS = 3, 3
# Equal scores have no spread, which would make any drop look certain.
LEAST_SPREAD = 5
# A cause explains at least this share of the drop.
LEAST_SHARE = 0.2


class Result(NamedTuple):
    score: float
    at: datetime
    topic: int | None
    version: str


@dataclass(frozen=True)
class Cause:
    # A Topic, or the name of an agent version.
    subject: Any
    count: int
    score: float
    # The points by which its conversations lower the mean of all the latest ones.
    points: float
    # The mean of the other latest conversations, if there are any.
    others_score: float | None


@dataclass(frozen=True)
class Dip:
    count: int
    score: float
    # The mean before the dip, or the alert mark if too little was graded then or that was no higher.
    reference: float
    is_against_mark: bool
    topics: list[Cause]
    versions: list[Cause]

    @property
    def message(self) -> StoredMessage | None:
        """A sentence for each cause, for an alert."""
        sentences = [
            *(
                stored("dip.topic", "The topic “%(name)s” scores %(score)s in %(count)s of them.", **_values(cause))
                for cause in self.topics
            ),
            *(
                stored("dip.version", "Agent version %(name)s scores %(score)s in %(count)s of them.", **_values(cause))
                for cause in self.versions
            ),
        ]
        return reduce(with_detail, sentences) if sentences else None


def _values(cause: Cause) -> dict[str, Any]:
    return {"name": str(cause.subject), "score": localized_score(cause.score, None), "count": cause.count}


def latest_dip(monitor: Monitor) -> Dip | None:
    """The clearest drop in the last day, four days or week, or else the one that is below the alert mark."""
    results = _latest_results(monitor)
    sizes = {sum(results[0].at - it.at < timedelta(days=days) for it in results) for days in DIP_DAYS}
    drops = [(_standard_errors(results, size), size) for size in {min(size, MOST_RESULTS // 2) for size in sizes}]
    errors, size = max(drops)
    return _dip(results, size, None) if errors >= LEAST_ERRORS else _below_mark(monitor, results)


def alerted_dip(monitor: Monitor) -> Dip | None:
    """The dip in the conversations that the alert counts, if they are below its mark."""
    return _below_mark(monitor, _latest_results(monitor))


def _latest_results(monitor: Monitor) -> list[Result]:
    columns = ("score", "at", "conversation__placement__topic", "conversation__agent_version")
    return [Result(*row) for row in monitor.graded().filter(score__isnull=False).values_list(*columns)[:MOST_RESULTS]]


def _below_mark(monitor: Monitor, results: Sequence[Result]) -> Dip | None:
    size, mark = monitor.rule.alert_window, monitor.rule.alert_below
    return _dip(results, size, mark) if results and mark and round(_mean(results[:size]), 9) < mark else None


def _standard_errors(results: Sequence[Result], size: int) -> float:
    latest, before = results[:size], results[size:]
    if min(len(latest), len(before)) < LEAST_RESULTS or (drop := _mean(before) - _mean(latest)) < LEAST_DROP:
        return 0
    return drop / (_spread(results) * sqrt(1 / len(latest) + 1 / len(before)))


def _dip(results: Sequence[Result], size: int, mark: float | None) -> Dip:
    latest, before = results[:size], results[size:]
    earlier = _mean(before) if len(before) >= LEAST_RESULTS else 0
    reference = max(earlier, mark or 0)
    topics = _causes(latest, before, reference, lambda result: result.topic)
    stored_topics = Topic.objects.in_bulk([cause.subject for cause in topics])
    return Dip(
        count=len(latest),
        score=_mean(latest),
        reference=reference,
        is_against_mark=reference != earlier,
        topics=[replace(it, subject=stored_topics[it.subject]) for it in topics if it.subject in stored_topics],
        versions=_causes(latest, before, reference, lambda result: result.version),
    )


def _causes(
    latest: Sequence[Result], before: Sequence[Result], reference: float, key: Callable[[Result], Hashable]
) -> list[Cause]:
    """The values that lose the most points. One that only shares in a general drop is not a cause."""
    groups: defaultdict[Hashable, list[Result]] = defaultdict(list)
    for result in latest:
        groups[key(result)].append(result)
    drop, spread, causes = reference - _mean(latest), _spread(latest), []
    for value, group in groups.items():
        points = (reference - _mean(group)) * len(group) / len(latest)
        if not value or len(group) < 2 or points < LEAST_SHARE * drop:
            continue
        others = [result for result in latest if key(result) != value]
        is_worse = others and _mean(others) - _mean(group) > 2 * spread * sqrt(1 / len(group) + 1 / len(others))
        # A version that has replaced all others has none to be worse than.
        known = [key(result) for result in before if key(result)]
        is_new = len(known) >= LEAST_RESULTS and len(group) / len(latest) > known.count(value) / len(known) + 0.3
        have_others_fallen = others and reference - _mean(others) > (reference - _mean(group)) / 2
        if is_worse or (is_new and not have_others_fallen):
            causes.append(Cause(value, len(group), _mean(group), points, _mean(others) if others else None))
    return sorted(causes, key=lambda cause: -cause.points)[:MOST_CAUSES]


def _mean(results: Sequence[Result]) -> float:
    return fmean(result.score for result in results)


def _spread(results: Sequence[Result]) -> float:
    return max(pstdev(result.score for result in results), LEAST_SPREAD)
