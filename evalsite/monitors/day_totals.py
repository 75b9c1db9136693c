"""Adds up a monitor's results by day. A worker stores each day's totals, so that a page need not count a whole year.

Stored totals are used only while their fingerprint matches the day's results. Any other day is counted when it is read.
"""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import date
from typing import Any, NamedTuple

from django.db.models import Aggregate, Avg, Count, Exists, F, OuterRef, Q, QuerySet, Sum

from evalsite.inbox.grouping import with_group
from evalsite.monitors.models import (
    IS_DOUBTFUL,
    IS_GRADED,
    IS_UNREVIEWED,
    DayTotals,
    Monitor,
    MonitorResult,
    current,
    graded,
)
from evalsite.reviews.answers import answer_precedence
from evalsite.reviews.models import Answer
from evaluations.models import Case, Grade, Run
from scorecards.grader import result_for_choice
from scorecards.score_formula import Quality

# After a change to what is counted, delete the stored totals in a migration.
AGGREGATES: dict[str, Aggregate] = {
    "unfinished": Count("pk", filter=Q(case__status__in=Case.UNFINISHED)),
    "left_out": Count("pk", filter=Q(case__is_left_out=True)),
    "unrated": Count("pk", filter=Q(case__unrated__gt=0)),
    "graded": Count("pk", filter=IS_GRADED),
    "answered": Count("pk", filter=IS_GRADED & Q(has_answers=True)),
    "reviewed": Count("pk", filter=IS_GRADED & Q(is_reviewed=True)),
    "unreviewed": Count("pk", filter=IS_GRADED & IS_UNREVIEWED),
    "doubtful": Count("pk", filter=IS_GRADED & IS_UNREVIEWED & IS_DOUBTFUL),
    "failed": Count("pk", filter=IS_GRADED & Q(quality=Quality.FAILED)),
    "scored": Count("score", filter=IS_GRADED),
    "mean_score": Avg("score", filter=IS_GRADED),
}


class RatingGroup(NamedTuple):
    """The count of identical ratings of one criterion. A reviewer's answer replaces the judge's rating."""

    key: str
    definition: str
    status: str
    rating: str
    value: float | None
    size: int


class CustomerRatingGroup(NamedTuple):
    """The count of conversations with the same band of customer's rating, and the same result from the judge."""

    band: str
    score: float
    quality: str
    size: int


def ratings_in(totals: DayTotals) -> Iterator[RatingGroup]:
    return map(RatingGroup._make, json.loads(totals.ratings))


def customer_ratings_in(totals: DayTotals) -> Iterator[CustomerRatingGroup]:
    return map(CustomerRatingGroup._make, json.loads(totals.customer_ratings))


def queue_length(monitor: Monitor, days: Iterable[DayTotals]) -> int:
    """How many of these days' results are in `monitor.queue()`."""
    return sum(day.doubtful if monitor.rule.auto_review else day.unreviewed for day in days)


def daily_totals(monitor: Monitor) -> list[DayTotals]:
    """The totals of every day that has a result, the earliest first."""
    fingerprints = _fingerprints(monitor)
    stored = [it for it in DayTotals.objects.filter(monitor=monitor) if it.fingerprint == fingerprints.get(it.day)]
    counted = count_by_day(monitor.results.filter(day__in=fingerprints.keys() - {it.day for it in stored}))
    return sorted(stored + counted, key=lambda totals: totals.day)


def store_daily_totals(monitor: Monitor) -> None:
    """Stores the totals of the days that have changed, unless the judge is still grading some of their results."""
    # Read first: a change during the count then leaves a fingerprint that no longer matches.
    fingerprints = _fingerprints(monitor)
    stored = dict(DayTotals.objects.filter(monitor=monitor).values_list("day", "fingerprint"))
    changed = [day for day, fingerprint in fingerprints.items() if stored.get(day) != fingerprint]
    finished = [totals for totals in count_by_day(monitor.results.filter(day__in=changed)) if not totals.unfinished]
    for totals in finished:
        totals.monitor, totals.fingerprint = monitor, fingerprints[totals.day]
    columns = ["fingerprint", "ratings", "customer_ratings", *AGGREGATES]
    DayTotals.objects.bulk_create(
        finished, update_conflicts=True, unique_fields=["monitor", "day"], update_fields=columns
    )


def revise_results(ids: Sequence[int], **_signal: object) -> None:
    """Outdates the totals that count these conversations, which were changed or erased."""
    MonitorResult.objects.filter(conversation__in=ids).update(revision=F("revision") + 1)


def _fingerprints(monitor: Monitor) -> dict[date, str]:
    """Ids and revisions only grow, so adding, replacing, deleting or revising a result changes its day's."""
    days = monitor.results.filter(is_replaced=False).order_by().values_list("day")
    return {day: " ".join(map(str, sums)) for day, *sums in days.annotate(Count("pk"), Sum("pk"), Sum("revision"))}


def count_by_day(results: QuerySet[MonitorResult]) -> list[DayTotals]:
    """Unsaved totals of these results, the earliest day first."""
    if not (days := list(current(results).order_by("day").values("day").annotate(**AGGREGATES))):
        return []
    counted = graded(results).order_by()
    ratings = _by_day([*_judges_ratings(counted), *_reviewers_ratings(counted)])
    customers = _by_day(_customer_ratings(counted))
    return [
        DayTotals(**row, ratings=json.dumps(ratings[row["day"]]), customer_ratings=json.dumps(customers[row["day"]]))
        for row in days
    ]


def _by_day(rows: Iterable[tuple[Any, ...]]) -> defaultdict[date, list[list[Any]]]:
    groups = defaultdict(list)
    for day, *group in rows:
        groups[day].append(group)
    return groups


def _judges_ratings(results: QuerySet[Any]) -> Iterable[tuple[Any, ...]]:
    """Those that no reviewer has answered. Each row is a day, then the fields of a RatingGroup."""
    answered = Answer.objects.filter(case=OuterRef("case"), definition_hash=OuterRef("definition_hash"))
    grades = Grade.objects.filter(~Exists(answered), case__in=results.values("case")).order_by()
    traits = ("case__monitor_result__day", "key", "definition_hash", "status", "rating", "value")
    return grades.values_list(*traits).annotate(Count("pk"))


def _reviewers_ratings(results: QuerySet[Any]) -> Iterator[tuple[Any, ...]]:
    """The answers that count, in rows like the judge's."""
    cases = results.filter(has_answers=True).values("case")
    answers = Answer.objects.filter(case__in=cases).only("case", "definition_hash", "choice", "is_blind")
    in_order = sorted(answers.annotate(day=F("case__monitor_result__day")), key=answer_precedence)
    counted = {(answer.case_id, answer.definition_hash): answer for answer in in_order}
    scorecards = Run.objects.filter(cases__in=cases).order_by().values_list("scorecard_snapshot", flat=True).distinct()
    criteria = {item.fingerprint(): item for scorecard in scorecards if scorecard for item in scorecard.criteria}
    sizes = Counter((answer.day, answer.definition_hash, answer.choice) for answer in counted.values())
    for (day, definition, choice), size in sizes.items():
        if definition in criteria:
            result = result_for_choice(criteria[definition], choice)
            yield day, result.key, definition, result.status, result.rating, result.value, size


def _customer_ratings(results: QuerySet[Any]) -> Iterable[tuple[Any, ...]]:
    """Each row is a day, then the fields of a CustomerRatingGroup. Erasure removes a conversation's rating."""
    kept = with_group(
        results.filter(case__score__isnull=False, conversation__erased_at=None), "rating", "conversation__"
    )
    return list(kept.values_list("day", "group", "case__score", "case__quality").annotate(Count("pk")))
