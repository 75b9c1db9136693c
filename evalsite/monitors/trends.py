"""A monitor's daily mean scores, overall and for each criterion, and their layout as SVG charts."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, timedelta
from itertools import pairwise
from typing import Any, NamedTuple

from django.db.models import Avg, Count, Exists, F, Max, Min, OuterRef, Q, QuerySet

from evalsite.monitors.models import Monitor
from evalsite.reviews.answers import answer_precedence
from evalsite.reviews.models import Answer
from evaluations.models import Grade, Run
from scorecards.criteria import Criterion
from scorecards.grader import result_for_choice

# A day with fewer conversations than this is drawn hollow.
FEW_CONVERSATIONS = 3
PERIODS, DEFAULT_PERIOD = (7, 30, 90, 365), 30
EVERY_RESULT = Q()


@dataclass(frozen=True)
class DailyMean:
    day: date
    mean: float
    count: int


@dataclass(frozen=True)
class Trend:
    days: list[DailyMean]

    @property
    def count(self) -> int:
        return sum(day.count for day in self.days)

    @property
    def mean(self) -> float | None:
        return sum(day.mean * day.count for day in self.days) / self.count if self.days else None


@dataclass(frozen=True)
class CriterionTrend(Trend):
    criterion: Criterion
    # For a criterion that is not scored: how often each option was chosen.
    choices: list[tuple[str, int]]
    not_evaluated: int
    # Some of its ratings were given under an earlier wording or other options.
    was_edited: bool


class RatingGroup(NamedTuple):
    """The count of identical ratings of one criterion on one day."""

    day: date
    definition: str
    status: str
    rating: str
    value: float | None
    size: int


def overall(monitor: Monitor, first: date, matching: Q = EVERY_RESULT) -> Trend:
    scored = monitor.graded().filter(matching, day__gte=first, score__isnull=False)
    days = scored.order_by("day").values_list("day").annotate(Avg("score"), Count("pk"))
    return Trend([DailyMean(*row) for row in days])


def by_criterion(
    monitor: Monitor, criteria: list[Criterion], first: date, matching: Q = EVERY_RESULT
) -> list[CriterionTrend]:
    """Return each criterion's trend, worst first. A reviewer's answer replaces the judge's rating."""
    results = monitor.graded().filter(matching, day__gte=first)
    answered = Answer.objects.filter(case=OuterRef("case"), definition_hash=OuterRef("definition_hash"))
    grades = Grade.objects.filter(~Exists(answered), case__in=results.values("case")).order_by()
    groups: defaultdict[str, list[RatingGroup]] = defaultdict(list)
    traits = ("case__monitor_result__day", "definition_hash", "status", "rating", "value")
    for key, *group in [*grades.values_list("key", *traits).annotate(Count("pk")), *_answer_groups(results)]:
        groups[key].append(RatingGroup(*group))
    trends = [_trend(criterion, groups[criterion.key]) for criterion in criteria]
    return sorted(trends, key=lambda trend: (trend.mean is None, trend.mean or 0))


def _answer_groups(results: QuerySet[Any]) -> Iterator[tuple[Any, ...]]:
    """Group the reviewers' answers that count. Each row is a criterion's key, then the fields of a RatingGroup."""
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
            yield result.key, day, definition, result.status, result.rating, result.value, size


def _trend(criterion: Criterion, groups: list[RatingGroup]) -> CriterionTrend:
    points: defaultdict[date, float] = defaultdict(float)
    counts, choices = Counter[date](), Counter[str]()
    for group in (group for group in groups if group.status == Grade.Status.GRADED):
        choices[group.rating] += group.size
        if criterion.scored and group.value is not None:
            points[group.day] += group.value * group.size
            counts[group.day] += group.size
    return CriterionTrend(
        days=[DailyMean(day, points[day] / counts[day], counts[day]) for day in sorted(counts)],
        criterion=criterion,
        choices=choices.most_common(),
        not_evaluated=sum(group.size for group in groups if group.status == Grade.Status.NOT_EVALUATED),
        was_edited=bool({group.definition for group in groups} - {criterion.fingerprint()}),
    )


@dataclass(frozen=True)
class TrendPoint:
    """Coordinates are percentages, so that a chart fits any width."""

    x: str
    y: str
    day: DailyMean
    is_low: bool
    is_few: bool


@dataclass(frozen=True)
class TrendChart:
    trend: Trend
    first: date
    last: date
    mark: float | None = None

    @property
    def mark_y(self) -> str | None:
        return None if self.mark is None else _percent(100 - self.mark)

    @property
    def middle(self) -> date | None:
        return self.first + (self.last - self.first) / 2 if (self.last - self.first).days > 5 else None

    def points(self) -> list[TrendPoint]:
        span = (self.last - self.first).days
        return [
            TrendPoint(
                _percent(100 * (day.day - self.first).days / span if span else 50),
                _percent(100 - day.mean),
                day,
                is_low=round(day.mean, 9) < (self.mark or 0),
                is_few=day.count < FEW_CONVERSATIONS,
            )
            for day in self.trend.days
        ]

    def lines(self) -> list[tuple[TrendPoint, TrendPoint, bool]]:
        """Return each line's two ends, and whether it crosses days that have no score."""
        return [(start, end, (end.day.day - start.day.day).days > 1) for start, end in pairwise(self.points())]


def charted_days(monitor: Monitor, days: int) -> tuple[date, date] | None:
    """The first and last of the `days` up to the latest graded day, so that an old export has charts too."""
    span = monitor.graded().aggregate(first=Min("day"), last=Max("day"))
    if (last := span["last"]) is None:
        return None
    return last - timedelta(days=min(_period(days) - 1, (last - span["first"]).days)), last


def _period(days: int) -> int:
    return days if days in PERIODS else DEFAULT_PERIOD


def trend_charts(monitor: Monitor, criteria: list[Criterion], days: int, matching: Q = EVERY_RESULT) -> dict[str, Any]:
    """Chart the latest `days`. Empty if nothing is graded."""
    if not (span := charted_days(monitor, days)):
        return {}
    first, last = span
    in_period = monitor.graded().filter(matching, day__gte=first)
    return {
        "period": _period(days),
        "periods": PERIODS,
        "totals": in_period.aggregate(graded=Count("pk"), reviewed=Count("pk", filter=Q(has_answers=True))),
        "overall": TrendChart(overall(monitor, first, matching), first, last, monitor.rule.alert_below),
        "charts": [TrendChart(trend, first, last) for trend in by_criterion(monitor, criteria, first, matching)],
    }


def _percent(number: float) -> str:
    return f"{number:.2f}%"
