"""A monitor's daily mean scores, overall and for each criterion, and their layout as SVG charts."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple
from urllib.parse import urlencode

from django.http import QueryDict
from django.utils.formats import date_format
from django.utils.translation import gettext as _

from evalsite.monitors.day_totals import RatingGroup, ratings_in
from evalsite.monitors.models import DayTotals, Monitor
from evaluations.models import Grade
from scorecards.criteria import Criterion
from scorecards.score_formula import localized_score

# A day with fewer conversations than this is drawn hollow.
FEW_CONVERSATIONS = 3
PERIODS, DEFAULT_PERIOD = (7, 30, 90, 365), 30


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


def overall(days: Sequence[DayTotals]) -> Trend:
    return Trend([DailyMean(it.day, it.mean_score, it.scored) for it in days if it.mean_score is not None])


def by_criterion(days: Sequence[DayTotals], criteria: list[Criterion]) -> list[CriterionTrend]:
    """Return each criterion's trend, worst first."""
    groups: defaultdict[str, list[tuple[date, RatingGroup]]] = defaultdict(list)
    for totals in days:
        for group in ratings_in(totals):
            groups[group.key].append((totals.day, group))
    trends = [_trend(criterion, groups[criterion.key]) for criterion in criteria]
    return sorted(trends, key=lambda trend: (trend.mean is None, trend.mean or 0))


def _trend(criterion: Criterion, groups: list[tuple[date, RatingGroup]]) -> CriterionTrend:
    points: defaultdict[date, float] = defaultdict(float)
    counts, choices = Counter[date](), Counter[str]()
    for day, group in groups:
        if group.status == Grade.Status.GRADED:
            choices[group.rating] += group.size
            if criterion.scored and group.value is not None:
                points[day] += group.value * group.size
                counts[day] += group.size
    return CriterionTrend(
        days=[DailyMean(day, points[day] / counts[day], counts[day]) for day in sorted(counts)],
        criterion=criterion,
        choices=choices.most_common(),
        not_evaluated=sum(group.size for _day, group in groups if group.status == Grade.Status.NOT_EVALUATED),
        was_edited=bool({group.definition for _day, group in groups} - {criterion.fingerprint()}),
    )


class DayLink(NamedTuple):
    """A link to one day's results. All the charts share it, since dates and addresses are slow to format."""

    href: str
    short_name: str
    name: str

    @classmethod
    def of(cls, day: date, query: QueryDict) -> "DayLink":
        kept = {name: values for name, values in query.lists() if name not in ("page", "show")}
        return cls(
            f"?{urlencode(kept | {'day': [day]}, doseq=True)}#cases", date_format(day, "j M"), date_format(day, "D j M")
        )


@dataclass(frozen=True)
class TrendPoint:
    """Coordinates are percentages, so that a chart fits any width."""

    x: str
    y: str
    day: DailyMean
    is_low: bool
    is_few: bool
    link: DayLink
    score: str

    @property
    def title(self) -> str:
        values = {"day": self.link.short_name, "score": self.score, "count": self.day.count}
        return _("%(day)s: %(score)s (%(count)s rated)") % values


@dataclass(frozen=True)
class TrendChart:
    trend: Trend
    first: date
    last: date
    links: Mapping[date, DayLink]
    mark: float | None = None

    @property
    def mark_y(self) -> str | None:
        return None if self.mark is None else _percent(100 - self.mark)

    @property
    def middle(self) -> date | None:
        return self.first + (self.last - self.first) / 2 if (self.last - self.first).days > 5 else None

    @cached_property
    def points(self) -> list[TrendPoint]:
        span = (self.last - self.first).days
        return [
            TrendPoint(
                _percent(100 * (day.day - self.first).days / span if span else 50),
                _percent(100 - day.mean),
                day,
                is_low=round(day.mean, 9) < (self.mark or 0),
                is_few=day.count < FEW_CONVERSATIONS,
                link=self.links[day.day],
                score=str(localized_score(day.mean, self.mark or None)),
            )
            for day in self.trend.days
        ]

    def lines(self) -> list[tuple[TrendPoint, TrendPoint, bool]]:
        """Return each line's two ends, and whether it crosses days that have no score."""
        return [(start, end, (end.day.day - start.day.day).days > 1) for start, end in pairwise(self.points)]


def period_of(asked: int) -> int:
    return asked if asked in PERIODS else DEFAULT_PERIOD


def charted_days(days: Sequence[DayTotals], period: int) -> tuple[date, date] | None:
    """The first and last. They end at the latest graded day, so that an old export has charts too."""
    if not (graded := [it.day for it in days if it.graded]):
        return None
    return graded[-1] - timedelta(days=min(period - 1, (graded[-1] - graded[0]).days)), graded[-1]


def trend_charts(
    monitor: Monitor, criteria: list[Criterion], days: Sequence[DayTotals], first: date, last: date, query: QueryDict
) -> dict[str, Any]:
    links = {it.day: DayLink.of(it.day, query) for it in days}
    return {
        "totals": {"graded": sum(it.graded for it in days), "reviewed": sum(it.answered for it in days)},
        "overall": TrendChart(overall(days), first, last, links, monitor.rule.alert_below),
        "charts": [TrendChart(trend, first, last, links) for trend in by_criterion(days, criteria)],
    }


def _percent(number: float) -> str:
    return f"{number:.2f}%"
