"""Queries that add up runs' results: counts, pass rates, ratings and tokens."""

import math
import statistics
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, TypeVar
from uuid import UUID

from django.db.models import Count, Q, Sum
from django.utils.translation import gettext as _

from evaluations.models import Case, Grade, Run
from evaluations.models.case_queries import CaseQuerySet, display_status, severity
from evaluations.report import Counts, percent
from evaluations.statistics import PassRate, TrialCounts
from scorecards.criteria import Criterion
from scorecards.score_formula import format_score
from simulations.endings import Ending
from usage.tokens import TokensByRole, sum_by_role

QUALITY_COUNTS = {"passed": "quality_passed", "failed": "quality_failed", "undecided": "undecided"}
ENDING_COUNTS = {"handoff": "handoffs", "error": "ended_in_error"}
# The columns of a case that `Counts` depends on.
COUNTED = ("status", "verdict", "quality", "ending", "unrated", "score")


class CaseLink(NamedTuple):
    """The columns that a link to a case needs. Thousands of these load much faster than model instances."""

    position: int
    simulation_key: UUID
    repeat: int
    title: str
    is_erased: bool
    status: str
    verdict: str
    display_status: str


class RecentCase(NamedTuple):
    """The columns that a simulation's recent result needs."""

    pk: int
    run_id: int
    position: int
    simulation_key: UUID
    scenario_hash: str
    status: str
    verdict: str
    score: float | None
    display_status: str


AnyCase = TypeVar("AnyCase", Case, CaseLink, RecentCase)


def case_summaries(cases: CaseQuerySet) -> list[CaseLink]:
    return list(map(CaseLink._make, cases.values_list(*CaseLink._fields[:-1], display_status())))


def counts_by(field: str, cases: CaseQuerySet) -> defaultdict[Any, Counts]:
    """Count the cases for each value of a field, in one query."""
    totals: defaultdict[Any, Counter[str]] = defaultdict(Counter)
    traits = [name for name in COUNTED if name != "score"]
    groups = cases.order_by().values_list(field, *traits)
    for group, *values, size, scored, points in groups.annotate(Count("pk"), Count("score"), Sum("score")):
        sample = Case(**dict(zip(traits, values, strict=True)))
        totals[group].update(_tally(sample, size, scored) | {"points": points or 0})
    return defaultdict(Counts, {group: Counts(**counted) for group, counted in totals.items()})


def counts_by_run(run_ids: Iterable[int]) -> defaultdict[int, Counts]:
    return counts_by("run", Case.objects.filter(run__in=run_ids))


def counts_of(run: Run) -> Counts:
    return counts_by_run([run.pk])[run.pk]


def counts_in(cases: Sequence[Case]) -> Counts:
    """Count cases in memory, such as ones with people's corrections applied."""
    counted = Counter[str]()
    for case in cases:
        counted.update(_tally(case, size=1, scored=int(case.score is not None)))
    return Counts(**counted, points=math.fsum(case.score or 0 for case in cases))


def _tally(case: Case, size: int, scored: int) -> dict[str, int]:
    """What `size` cases like this one add to the fields of `Counts`, when `scored` of them have a score."""
    names, unscored = [case.outcome], size - scored
    sums = {"scored": scored, "lost_scores": unscored if case.unrated else 0}
    if case.status == Case.Status.DONE:
        names += filter(None, [QUALITY_COUNTS.get(case.quality), ENDING_COUNTS.get(case.ending)])
        sums["unrated"] = size if case.unrated else 0
        sums["unscored_handoffs"] = unscored if case.ending == Ending.HANDOFF and not case.unrated else 0
    return dict.fromkeys(names, size) | sums


def pass_rate_of(run: Run) -> PassRate:
    passed, failed = (Count("pk", filter=Q(verdict=verdict)) for verdict in ("passed", "failed"))
    simulations = run.cases.finished().order_by().values("simulation_key").annotate(passed=passed, failed=failed)
    return PassRate(TrialCounts(row["passed"], row["failed"]) for row in simulations)


def by_simulation(cases: Iterable[AnyCase]) -> dict[UUID, list[AnyCase]]:
    trials: dict[UUID, list[AnyCase]] = {}
    for case in cases:
        trials.setdefault(case.simulation_key, []).append(case)
    return trials


def passes_in(trials: Sequence[AnyCase]) -> str | None:
    """Say how many finished trials passed, if any passed or failed. Checks decide, or quality if there are none."""
    trials = [case for case in trials if case.status == Case.Status.DONE]
    has_checks = any(case.verdict in ("passed", "failed") for case in trials)
    results = [case.verdict if has_checks else case.display_status for case in trials]
    if not {"passed", "failed", "quality_failed"} & set(results):
        return None
    return _("Passed %(passed)s of %(trials)s") % {"passed": results.count("passed"), "trials": len(trials)}


def worst_first(case: Case | RecentCase) -> tuple[int, bool, float]:
    """A sort key for cases in memory. `worst_first_order` gives the same order in SQL."""
    return severity(case.display_status), case.score is None, case.score or 0


class RatingValue(NamedTuple):
    """A criterion's grade without its name and reason."""

    status: str
    value: float | None
    rating: str


def rating_text(rated: RatingValue | Grade, criterion: Criterion) -> str:
    if rated.status != Grade.Status.GRADED:
        return str(Grade.Status(rated.status).label)
    if criterion.type == "boolean":
        return _("Pass") if rated.value else _("Fail")
    return rated.rating or format_score(rated.value)


def rating_counts(cases: CaseQuerySet) -> defaultdict[str, Counter[RatingValue]]:
    """Count the judge's ratings of the finished cases, by criterion key."""
    grades = Grade.objects.filter(case__in=cases.finished(), kind=Grade.Kind.CRITERION).order_by()
    counts: defaultdict[str, Counter[RatingValue]] = defaultdict(Counter)
    for key, *rating, count in grades.values_list("key", *RatingValue._fields).annotate(Count("pk")):
        counts[key][RatingValue(*rating)] = count
    return counts


@dataclass(frozen=True)
class CriterionResult:
    criterion: Criterion
    ratings: Counter[RatingValue]

    @cached_property
    def values(self) -> list[float]:
        return [rated.value for rated in self.ratings.elements() if rated.value is not None]

    @cached_property
    def mean(self) -> float | None:
        """For a pass/fail criterion, this is the share that passed."""
        return statistics.fmean(self.values) if self.values else None

    @property
    def percent_passed(self) -> int | None:
        return percent(sum(map(bool, self.values)), len(self.values))

    @property
    def low(self) -> int:
        return sum(count for rated, count in self.ratings.items() if self.criterion.is_low(rated.value))

    @property
    def not_evaluated(self) -> int:
        return sum(count for rated, count in self.ratings.items() if rated.status == Grade.Status.NOT_EVALUATED)

    @property
    def choices(self) -> list[tuple[str, int]]:
        names = (rated.rating for rated in self.ratings.elements() if rated.status == Grade.Status.GRADED)
        return Counter(sorted(names)).most_common()


def criterion_results(run: Run, cases: CaseQuerySet | None = None) -> list[CriterionResult]:
    """Each criterion's ratings, in all the run's cases or in the given ones."""
    ratings = rating_counts(run.cases.all() if cases is None else cases)
    return [CriterionResult(criterion, ratings[criterion.key]) for criterion in run.criteria]


def tokens_of(run: Run) -> TokensByRole:
    return sum_by_role([run.tokens, *run.cases.order_by().values_list("tokens", flat=True)])
