"""What a release check found."""

from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property

from evaluations.models import Run
from records.phrases import Phrase
from records.phrases import phrase as _
from releases.changes import Shift
from releases.comparison import Comparison, Row, as_retried, compare_runs, headline_of
from releases.models import ReleaseCheck
from releases.trials import Yardstick, results_of


class State(StrEnum):
    NOT_CHECKED = "not_checked"
    RUNNING = "running"
    BROKE = "broke"
    INCONCLUSIVE = "inconclusive"
    # The simulations or criteria are no longer those that were checked.
    OUTDATED = "outdated"
    CLEAR = "clear"


@dataclass(frozen=True)
class Finding:
    """One evaluation's. It has no comparison where there is no run of the published version."""

    run: Run
    comparison: Comparison | None
    # Failures then count as old ones: nothing is published, or the published version is what was played.
    is_its_own_baseline: bool

    @cached_property
    def rows(self) -> list[Row]:
        if self.comparison:
            return self.comparison.rows
        results = results_of(self.run, Yardstick.between(self.run, self.run))
        return [Row(key, title, Shift(None, it), Shift(None, it)) for key, (title, it) in results.items()]

    @property
    def runs(self) -> list[Run]:
        return [self.comparison.old, self.run, *self.comparison.replays] if self.comparison else [self.run]

    @property
    def unknown(self) -> list[Row]:
        if self.is_its_own_baseline:
            return [row for row in self.rows if (now := row.shift.after) and not (now.counted or now.cannot_apply)]
        return [row for row in self.rows if row.shift.may_have_broken]

    @property
    def old_failures(self) -> list[Row]:
        blocking = {row.key for row in self.unknown}
        failing = (row for row in self.rows if (now := row.shift.after) and (now.has_failed or now.cannot_apply))
        return [row for row in failing if not row.shift.is_regression and row.key not in blocking]

    @property
    def is_incomplete(self) -> bool:
        if self.comparison:
            return self.comparison.is_incomplete or bool(self.unknown)
        is_graded = any(row.shift.after and row.shift.after.counted for row in self.rows)
        return self.run.status != Run.Status.COMPLETED or bool(self.unknown) or not is_graded


@dataclass(frozen=True)
class Findings:
    check: ReleaseCheck
    evaluations: list[Finding]

    @classmethod
    def of(cls, check: ReleaseCheck) -> "Findings":
        found = []
        for pair in check.pairs.select_related("old__evaluation", "new__evaluation"):
            new = as_retried(pair.new)
            # Retrying an external agent's old run calls the agent as it is today.
            old = pair.old and (pair.old if pair.old.settings.is_external else as_retried(pair.old))
            comparison = compare_runs(old, new) if old else None
            found.append(Finding(new, comparison, not comparison and check.against_id in (None, check.snapshot_id)))
        return cls(check, found)

    @property
    def rows(self) -> list[Row]:
        return [row for finding in self.evaluations for row in finding.rows]

    @property
    def comparisons(self) -> list[Comparison]:
        return [finding.comparison for finding in self.evaluations if finding.comparison]

    @property
    def runs(self) -> list[Run]:
        return [run for finding in self.evaluations for run in finding.runs]

    @property
    def is_incomplete(self) -> bool:
        return not self.evaluations or any(finding.is_incomplete for finding in self.evaluations)

    @cached_property
    def state(self) -> State:
        if any(run.is_evaluating for run in self.runs):
            return State.RUNNING
        if any(row.shift.is_regression for row in self.rows):
            return State.BROKE
        return State.INCONCLUSIVE if self.is_incomplete else State.CLEAR

    @property
    def exit_status(self) -> int:
        return {State.CLEAR: 0, State.BROKE: 1}.get(self.state, 2)

    @property
    def headline(self) -> Phrase:
        if self.state == State.RUNNING:
            return _("The check is running.")
        if self.state == State.CLEAR and self.check.against_id is None:
            return _("Nothing is published yet, so nothing can break.")
        if self.state == State.CLEAR and not self.comparisons:
            is_live = self.check.against_id == self.check.snapshot_id
            return _("This is the published version.") if is_live else _("Nothing broke.")
        return headline_of(self.rows, is_incomplete=self.is_incomplete)
