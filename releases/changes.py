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
    # The two runs were rated on criteria of which none is the same in both.
    shares_no_criterion: bool = False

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
    def checks_at_worst(self) -> Split:
        """As if each trial without a result had failed."""
        return Split(self.checks.passed, self.checks.failed + len(self.trials) - len(self.counted))

    @property
    def is_quality_undecided(self) -> bool:
        return not self.quality.trials and any(trial.quality == "undecided" for trial in self.counted)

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
        if self.has_no_common_measure:
            return Change.NOT_COMPARED
        if _fell(before.checks, after.checks):
            return Change.BROKE
        if _fell(after.checks, before.checks):
            return Change.FIXED
        if before.quality.mostly_passed and after.quality.mostly_failed:
            return Change.WORSE
        return Change.FLAKY if before.deciding.is_mixed or after.deciding.is_mixed else Change.UNCHANGED

    @property
    def has_no_common_measure(self) -> bool:
        return all(side and side.shares_no_criterion and not side.checks.trials for side in (self.before, self.after))

    @property
    def is_regression(self) -> bool:
        return self.change in (Change.BROKE, Change.WORSE)

    @property
    def is_unconfirmed(self) -> bool:
        """One side of the change is a single trial."""
        if not (self.before and self.after and (self.is_regression or self.change == Change.FIXED)):
            return self._failed_its_only_trial
        sides = (self.before, self.after)
        return any((side.quality if self.change == Change.WORSE else side.checks).trials == 1 for side in sides)

    @property
    def _failed_its_only_trial(self) -> bool:
        """After 4 of 5, one failure is classed as flaky, whether it is chance or a break."""
        if not (self.before and self.after and self.change == Change.FLAKY):
            return False
        return self.before.checks.mostly_passed and self.after.checks == Split(failed=1)

    @property
    def has_lost_its_result(self) -> bool:
        """It passed before, and errors now hide whether it still does."""
        before, after = self.before, self.after
        if not (before and after) or self.change == Change.NOT_COMPARED or self.is_regression:
            return False
        if not after.counted:
            return before.deciding.passed > 0
        is_undecided = after.is_quality_undecided and before.quality.mostly_passed
        return is_undecided or _fell(before.checks, after.checks_at_worst)

    @property
    def may_have_broken(self) -> bool:
        """It is not seen to pass now, and nothing shows that it failed before."""
        before, after = self.before, self.after
        if after is None or self.is_regression:
            return False
        if self.has_lost_its_result or self._failed_its_only_trial:
            return True
        if before is None or self.change == Change.NOT_COMPARED:
            return after.has_failed or not after.counted
        if self.change == Change.ERROR:
            return not (before.cannot_apply or before.has_failed) and (after.has_failed or not after.counted)
        is_no_longer_graded = before.deciding.mostly_passed and not after.deciding.trials
        return is_no_longer_graded or (before.is_quality_undecided and after.quality.mostly_failed)

    def confirmed_by(self, fresh: "Shift") -> "Shift":
        """Fresh trials decide alone, but a confirmation that ended in errors erases nothing."""
        is_sound = all(side and side.deciding.trials > 1 for side in (fresh.before, fresh.after))
        is_sound &= not fresh.has_lost_its_result
        if self.change == Change.WORSE:
            is_sound &= all(side and side.quality.trials > 1 for side in (fresh.before, fresh.after))
        return replace(fresh, is_replayed=True) if self.is_unconfirmed and is_sound else self


def _fell(before: Split, after: Split) -> bool:
    if not (before.passed and after.failed):
        return False
    return not (before.failed or after.passed) or chance_of_such_a_fall(before, after) <= SIGNIFICANCE
