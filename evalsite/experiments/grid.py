"""The grid of simulations by variants, and one simulation's transcripts side by side."""

from collections import defaultdict
from dataclasses import dataclass
from statistics import fmean
from typing import Any
from uuid import UUID

from evalsite.experiments.models import Variant
from evalsite.experiments.results import ExperimentResults, FinishedCase, VariantResult
from evalsite.flows.transcript import with_turn_numbers
from evaluations.models import Case, Grade
from evaluations.models.case_queries import severity
from evaluations.results import case_summaries
from evaluations.statistics import TrialCounts


@dataclass(frozen=True)
class Cell:
    """One variant's trials of a simulation."""

    counts: TrialCounts
    score: float | None
    errors: int

    @property
    def state(self) -> str:
        if self.counts.trials:
            return "flaky" if self.counts.is_mixed else "passed" if self.counts.passed else "failed"
        return "error" if self.errors else "unchecked"

    @property
    def quality(self) -> float | None:
        return 100 * self.counts.passed / self.counts.trials if self.counts.trials else self.score


@dataclass(frozen=True)
class Row:
    key: UUID
    title: str
    cells: list[Cell]

    @property
    def spread(self) -> float:
        known = [cell.quality for cell in self.cells if cell.quality is not None]
        return max(known) - min(known) if known else 0

    @property
    def has_problem(self) -> bool:
        is_partly_graded = len({cell.quality is None for cell in self.cells}) > 1
        return is_partly_graded or any(cell.counts.failed or cell.errors for cell in self.cells)


def grid_of(results: ExperimentResults) -> list[Row]:
    """The simulations on which the variants differ most come first, then those that fail or lack a result."""
    cases = Case.objects.filter(run__in=[it.variant.run_id for it in results.variants], repeat=1)
    titles = dict(cases.order_by("run", "position").values_list("simulation_key", "title"))
    columns = list(map(_cells, results.variants))
    rows = [Row(key, title, [column[key] for column in columns]) for key, title in titles.items()]
    return sorted(rows, key=lambda row: (-row.spread, not row.has_problem))


def _cells(result: VariantResult) -> defaultdict[UUID, Cell]:
    by_simulation = defaultdict[UUID, list[FinishedCase]](list)
    for case in result.cases:
        by_simulation[case.simulation_key].append(case)
    cells = defaultdict[UUID, Cell](lambda: Cell(TrialCounts(), None, 0))
    for key, cases in by_simulation.items():
        scores = [case.score for case in cases if case.score is not None]
        errors = sum(result.trials[key, case.repeat].is_error for case in cases)
        cells[key] = Cell(result.counts[key], fmean(scores) if scores else None, errors)
    return cells


def side_of(variant: Variant, key: UUID, trial: int) -> dict[str, Any]:
    """What the page shows of one variant: the trial with this number, or else its worst."""
    cases = variant.run.cases.filter(simulation_key=key)
    trials = case_summaries(cases)
    chosen = min(trials, key=lambda it: (it.repeat != trial, severity(it.display_status)), default=None)
    case = chosen and cases.prefetch_related("grades").get(position=chosen.position)
    checks = sorted(case.finished_grades(Grade.Kind.CHECK), key=lambda grade: severity(grade.outcome)) if case else []
    return {
        "variant": variant,
        "trials": trials,
        "case": case,
        "checks": checks,
        "cited": {turn for grade in checks if grade.outcome == "failed" for turn in grade.turns},
        "entries": list(with_turn_numbers(case.transcript or [])) if case else [],
    }
