"""What became of one simulation between two runs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cached_property

from evaluations.statistics import Split, chance_of_such_a_fall
from flows.turns import Origin

SIGNIFICANCE = 0.05
CONFIRMING_TRIALS = 5


class Change(StrEnum):
    """In the order in which they are listed."""

    BROKE = "broke"
    WORSE = "worse"
    ERROR = "error"
    FLAKY = "flaky"
    FIXED = "fixed"
    NOT_COMPARED = "not_compared"
    UNCHANGED = "unchanged"


@dataclass(frozen=True)
class Trial:
    # As in `Case.outcome`.
    outcome: str
    quality: str = ""
    score: float | None = None
    error_origin: str = ""
    run_id: int = 0
    position: int = 0

    @property
    def counts(self) -> bool:
        return self.outcome in ("passed", "failed", "unchecked")

    @property
    def is_failure(self) -> bool:
        return self.counts and "failed" in (self.outcome, self.quality)


@dataclass(frozen=True)
class Results:
    """One simulation's trials in one run."""

    trials: Sequence[Trial]
    scenario_hash: str = ""

    @cached_property
    def counted(self) -> list[Trial]:
        return [trial for trial in self.trials if trial.counts]

    @cached_property
    def checks(self) -> Split:
        return Split.of([trial.outcome for trial in self.counted])

    @cached_property
    def quality(self) -> Split:
        return Split.of([trial.quality for trial in self.counted])

    @property
    def deciding(self) -> Split:
        """Without checks, quality is all that passes or fails."""
        return self.checks if self.checks.trials else self.quality

    @property
    def has_failed(self) -> bool:
        return any(trial.is_failure for trial in self.trials)

    @property
    def cannot_apply(self) -> bool:
        """It checks something that this version lacks, which no retry would mend."""
        return all(trial.outcome == "error" and trial.error_origin == Origin.SIMULATION for trial in self.trials)


@dataclass(frozen=True)
class Shift:
    """A side is None where that run lacks the simulation."""

    before: Results | None
    after: Results | None
    # These are fresh trials, played to confirm a change.
    is_replayed: bool = False

    @cached_property
    def change(self) -> Change:
        before, after = self.before, self.after
        if not (before and after) or before.scenario_hash != after.scenario_hash:
            return Change.NOT_COMPARED
        if not (before.counted and after.counted):
            return Change.ERROR
        if _fell(before.checks, after.checks):
            return Change.BROKE
        if _fell(after.checks, before.checks):
            return Change.FIXED
        if before.quality.passed > before.quality.failed and after.quality.failed > after.quality.passed:
            return Change.WORSE
        return Change.FLAKY if before.deciding.is_mixed or after.deciding.is_mixed else Change.UNCHANGED

    @property
    def is_regression(self) -> bool:
        return self.change in (Change.BROKE, Change.WORSE)

    @property
    def is_unconfirmed(self) -> bool:
        """One side of the change is a single trial."""
        if not (self.before and self.after and (self.is_regression or self.change == Change.FIXED)):
            return False
        sides = (self.before, self.after)
        return any((side.quality if self.change == Change.WORSE else side.checks).trials == 1 for side in sides)

    @property
    def has_lost_its_result(self) -> bool:
        """It passed before, and an error now hides whether it still does."""
        if not (self.before and self.after) or self.change == Change.NOT_COMPARED:
            return False
        if not self.after.counted:
            return self.before.deciding.passed > 0
        is_undecided = not self.after.quality.trials and any(it.quality == "undecided" for it in self.after.counted)
        return is_undecided and self.before.quality.passed > self.before.quality.failed

    @property
    def may_have_broken(self) -> bool:
        """It does not pass now, and nothing shows that it failed before."""
        if self.after is None or self.change not in (Change.ERROR, Change.NOT_COMPARED):
            return self.has_lost_its_result
        before = self.before if self.change == Change.ERROR else None
        is_old_news = before is not None and (before.cannot_apply or bool(before.counted and before.has_failed))
        return self.has_lost_its_result or (not is_old_news and (self.after.has_failed or not self.after.counted))

    def confirmed_by(self, fresh: "Shift") -> "Shift":
        """Fresh trials decide alone, but a confirmation that ended in errors erases nothing."""
        is_sound = all(side and side.deciding.trials > 1 for side in (fresh.before, fresh.after))
        if self.change == Change.WORSE:
            is_sound &= all(side and side.quality.trials > 1 for side in (fresh.before, fresh.after))
        return replace(fresh, is_replayed=True) if self.is_unconfirmed and is_sound else self


def _fell(before: Split, after: Split) -> bool:
    if not (before.passed and after.failed):
        return False
    return not (before.failed or after.passed) or chance_of_such_a_fall(before, after) <= SIGNIFICANCE
