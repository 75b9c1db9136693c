"""What a fix's verification shows: the simulations that it fixes and breaks, in each evaluation."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from django.urls import reverse
from django.utils.translation import gettext as _

from evalsite.assistant.contents import Fix
from evalsite.assistant.models import Thread
from evalsite.releases.broke_or_fixed import ChangeClass, SimulationDiff
from evalsite.releases.comparison import Comparison, ComparisonRow, compare_runs, effective_run
from evaluations.models import Run


@dataclass(frozen=True)
class RunPair:
    """One evaluation's runs, without the fix and with it."""

    before: Run
    after: Run

    @property
    def is_running(self) -> bool:
        return self.before.is_evaluating or self.after.is_evaluating or self.comparison.is_confirming

    @cached_property
    def comparison(self) -> Comparison:
        return compare_runs(self.before, self.after)

    @property
    def fixed(self) -> list[ComparisonRow]:
        """The simulations whose checks or quality failed before the fix, and pass with it."""
        unchanged = self.comparison.of(ChangeClass.UNCHANGED) + self.comparison.of(ChangeClass.FLAKY)
        better = [
            row for row in unchanged if SimulationDiff(row.diff.after, row.diff.before).change == ChangeClass.WORSE
        ]
        return self.comparison.of(ChangeClass.FIXED) + [row for row in better if not _fails(row)]

    @property
    def has_unconfirmed_fix(self) -> bool:
        return any(row.change != ChangeClass.FIXED or row.is_unconfirmed for row in self.fixed)

    @property
    def broken(self) -> list[ComparisonRow]:
        undecided = {row.key for row in self.comparison.undecided}
        return [row for row in self.comparison.regressions if row.key not in undecided]

    @property
    def still_failing(self) -> list[ComparisonRow]:
        changed = {row.key for row in self.fixed + self.broken + self.unknown + self.flaky + self.comparison.undecided}
        return [row for row in self.comparison.rows if _fails(row) and row.key not in changed]

    @property
    def unknown(self) -> list[ComparisonRow]:
        undecided = {row.key for row in self.comparison.undecided}
        rows = (row for row in self.comparison.rows if row.key not in undecided)
        return [row for row in rows if row.change == ChangeClass.ERROR or row.diff.may_have_broken]

    @property
    def flaky(self) -> list[ComparisonRow]:
        """The simulations that newly failed with the fix, but were cleared by their confirmation."""
        rows = (row for row in self.comparison.rows if row.diff.initial and row.diff.initial.is_suspect)
        return [row for row in rows if not (row.diff.is_suspect or row.diff.is_regression)]

    @property
    def is_conclusive(self) -> bool:
        """Whether it has ended with no error, cancellation or unfinished confirmation that could hide a break."""
        is_in_doubt = self.comparison.is_incomplete or any(row.diff.may_have_broken for row in self.unknown)
        return not (self.is_running or is_in_doubt or self.comparison.undecided)


class VerifiedSimulation(NamedTuple):
    title: str
    evaluation: str
    url: str


@dataclass(frozen=True)
class FixVerification:
    # The first is of the evaluation whose failures the fix is for.
    pairs: list[RunPair]

    @property
    def after(self) -> Run:
        return self.pairs[0].after

    @cached_property
    def is_running(self) -> bool:
        return any(pair.is_running for pair in self.pairs)

    @cached_property
    def is_conclusive(self) -> bool:
        return all(pair.is_conclusive for pair in self.pairs)

    @property
    def has_unconfirmed_fix(self) -> bool:
        return any(pair.has_unconfirmed_fix for pair in self.pairs)

    @property
    def simulation_count(self) -> int:
        return sum(len(pair.comparison.rows) for pair in self.pairs)

    @property
    def problems(self) -> list[str]:
        found = (
            it.after.message if it.after.status == Run.Status.ERROR else it.comparison.problem for it in self.pairs
        )
        return list(dict.fromkeys(str(problem) for problem in found if problem))

    def _listed(self, rows_of: Callable[[RunPair], list[ComparisonRow]]) -> list[VerifiedSimulation]:
        return [
            VerifiedSimulation(
                row.title,
                pair.after.evaluation.name,
                reverse("compared_simulation", args=[pair.after.pk, pair.before.pk, row.key]),
            )
            for pair in self.pairs
            for row in rows_of(pair)
        ]

    @cached_property
    def fixed(self) -> list[VerifiedSimulation]:
        return self._listed(lambda pair: pair.fixed)

    @cached_property
    def broken(self) -> list[VerifiedSimulation]:
        return self._listed(lambda pair: pair.broken)

    @cached_property
    def undecided(self) -> list[VerifiedSimulation]:
        return self._listed(lambda pair: pair.comparison.undecided)

    @cached_property
    def still_failing(self) -> list[VerifiedSimulation]:
        """Only in the evaluation that the fix is for. The others' failures are no news about it."""
        return self._listed(lambda pair: pair.still_failing if pair is self.pairs[0] else [])

    @property
    def still_failing_elsewhere(self) -> int:
        return sum(len(pair.still_failing) for pair in self.pairs[1:])

    @cached_property
    def flaky(self) -> list[VerifiedSimulation]:
        return self._listed(lambda pair: pair.flaky)

    @cached_property
    def unknown(self) -> list[VerifiedSimulation]:
        return self._listed(lambda pair: pair.unknown)

    @property
    def headline(self) -> str:
        if self.is_running:
            return _("The verification is running.")
        if not self.is_conclusive:
            return _("The verification did not finish cleanly, so it proves nothing.")
        return _("Fixes %(fixed)s, breaks %(broken)s.") % {"fixed": len(self.fixed), "broken": len(self.broken)}


def _fails(row: ComparisonRow) -> bool:
    return bool(row.diff.after and row.diff.after.has_failed)


def verification_of(thread: Thread, fix: Fix) -> FixVerification | None:
    def pair(before_id: int | None, after_id: int | None) -> RunPair | None:
        before, after = thread.run_with(before_id), thread.run_with(after_id)
        return RunPair(effective_run(before), effective_run(after)) if before and after else None

    first = pair(fix.before_id, fix.trial_id)
    return FixVerification([first, *filter(None, (pair(*ids) for ids in fix.other_runs))]) if first else None
