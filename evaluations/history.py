"""An evaluation's results over time: the chart of its runs, and each simulation's recent results."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import pairwise
from typing import Any
from uuid import UUID

from django.db.models import Count, Max, OuterRef, QuerySet, Subquery
from django.db.models.functions import Coalesce
from django.urls import reverse

from evalsite.core.batches import in_batches
from evaluations.latest_cases import latest_case_ages
from evaluations.models import Case, Evaluation, Run
from evaluations.models.case_queries import display_status, label_rank
from evaluations.results import RecentCase, counts_by_run, passes_in, worst_first
from evaluations.statistics import wilson_interval

RUNS_CHARTED = 30
STRIP_LENGTH = 10


@dataclass(frozen=True)
class SimulationResult:
    """A simulation's trials in one run."""

    trials: list[RecentCase]
    run_url: str

    @property
    def url(self) -> str:
        """That of the worst trial. A page has a thousand of these, and `reverse` is slow."""
        return f"{self.run_url}cases/{self.worst.position}/"

    @cached_property
    def worst(self) -> RecentCase:
        return min(self.trials, key=worst_first)

    @cached_property
    def passes(self) -> str | None:
        return passes_in(self.trials) if len(self.trials) > 1 else None

    @cached_property
    def display_status(self) -> str:
        statuses = {case.display_status for case in self.trials}
        is_flaky = "passed" in statuses and statuses & {"failed", "quality_failed"}
        return "flaky" if is_flaky else self.worst.display_status


def recent_results(evaluation: Evaluation) -> defaultdict[UUID, list[SimulationResult]]:
    """Each simulation's last results, oldest first. A retry or regrade replaces its parent's result."""
    evaluation_of = dict(evaluation.simulations.values_list("key", "evaluation"))
    ages = latest_case_ages(evaluation.runs.exclude(purpose__in=Run.COMPARISON_ONLY), evaluation_of, STRIP_LENGTH)
    cases = Case.objects.order_by("pk").values_list(*RecentCase._fields[:-1], display_status())
    by_age: dict[tuple[int, UUID], list[RecentCase]] = {}
    for case in (RecentCase._make(row) for ids in in_batches(sorted(ages)) for row in cases.filter(pk__in=ids)):
        trials = by_age.setdefault((ages[case.pk], case.simulation_key), [])
        trials[:] = [*(trial for trial in trials if trial.run_id == case.run_id), case]
    results, run_url = defaultdict(list), cache(lambda pk: reverse("run", args=[pk]))
    for (_age, key), trials in sorted(by_age.items(), reverse=True):
        results[key].append(SimulationResult(trials, run_url(trials[0].run_id)))
    return results


@dataclass(frozen=True)
class ChartPoint:
    run: Run
    x: str
    pass_rate: int | None
    interval: tuple[float, float] | None
    score: float | None

    @cached_property
    def ys(self) -> dict[str, str]:
        low, high = (100 * end for end in self.interval) if self.interval else (None, None)
        figures = {"pass_rate": self.pass_rate, "score": self.score, "low": low, "high": high}
        return {name: f"{100 - figure:.2f}%" for name, figure in figures.items() if figure is not None}

    @cached_property
    def weights(self) -> dict[str, float]:
        return {it.fingerprint(): it.counted_weight for it in self.run.criteria if it.counted_weight}


@dataclass(frozen=True)
class HistoryChart:
    points: list[ChartPoint]

    @property
    def series(self) -> dict[str, list[tuple[ChartPoint, ChartPoint]]]:
        lines = {name: pairs for name in ("score", "pass_rate") if (pairs := self._neighbours(name))}
        if "score" in lines:
            lines["score"] = [(start, end) for start, end in lines["score"] if start.weights == end.weights]
        return lines

    @property
    def has_gaps(self) -> bool:
        """Whether the score's line is broken where the criteria changed."""
        return any(start.weights != end.weights for start, end in self._neighbours("score"))

    def _neighbours(self, name: str) -> list[tuple[ChartPoint, ChartPoint]]:
        return list(pairwise(point for point in self.points if name in point.ys))


def history_of(evaluation: Evaluation) -> HistoryChart:
    full = evaluation.runs.filter(purpose=Run.Purpose.FULL, status=Run.Status.COMPLETED)
    latest_of_each = full.order_by().values("root_number").annotate(latest=Max("pk")).values("latest")
    runs = list(Run.objects.filter(pk__in=latest_of_each).order_by("-root_number")[:RUNS_CHARTED])[::-1]
    # Chart only the latest run's endpoint, so that staging and production are not joined in one line.
    runs = [run for run in runs if run.settings.other_endpoint == runs[-1].settings.other_endpoint]
    counts = counts_by_run([run.pk for run in runs])
    decided = Case.objects.filter(run__in=runs, verdict__in=["passed", "failed"]).order_by()
    samples = dict(decided.values_list("run").annotate(Count("simulation_key", distinct=True)))
    points = []
    for place, run in enumerate(runs):
        counted = counts[run.pk]
        interval = wilson_interval(counted.passed / counted.decided, samples[run.pk]) if counted.decided else None
        x = f"{100 * (place + 0.5) / len(runs):.2f}%"
        points.append(ChartPoint(run, x, counted.pass_rate, interval, counted.score))
    return HistoryChart(points)


def by_latest_run(evaluations: QuerySet[Evaluation], folders: Sequence[str]) -> QuerySet[Any]:
    """Annotate each with its latest full run's `run_id` and `date`, and order by folder, then newest first."""
    latest = Run.objects.filter(evaluation=OuterRef("pk"), purpose=Run.Purpose.FULL).order_by("-number")[:1]
    date = Coalesce(Subquery(latest.values("started_at")), "created_at")
    # With no folders the rank would be a constant, which PostgreSQL refuses in ORDER BY.
    by_folder = [label_rank("folder", {name: name for name in folders}).asc(nulls_first=True)] if folders else []
    return evaluations.annotate(run_id=Subquery(latest.values("pk")), date=date).order_by(*by_folder, "-date", "-pk")
