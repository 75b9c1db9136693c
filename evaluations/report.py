"""A run's figures, its headline and its exit status."""

import math
from dataclasses import dataclass

from records.phrases import Phrase
from records.phrases import phrase as _


@dataclass(frozen=True)
class Counts:
    """A run's cases by outcome."""

    passed: int = 0
    failed: int = 0
    error: int = 0
    unchecked: int = 0
    waiting: int = 0
    running: int = 0
    cancelled: int = 0

    @property
    def done(self) -> int:
        return self.passed + self.failed + self.error + self.unchecked

    @property
    def total(self) -> int:
        return self.done + self.waiting + self.running + self.cancelled

    @property
    def checked(self) -> int:
        """Finished cases that were meant to get a verdict."""
        return self.done - self.unchecked

    @property
    def decided(self) -> int:
        return self.passed + self.failed

    @property
    def pass_rate(self) -> int | None:
        return percent(self.passed, self.decided)

    @property
    def error_rate(self) -> int | None:
        return percent(self.error, self.done)


def percent(part: int, whole: int) -> int | None:
    """Rounded half up, except that only all is 100 and only none is 0."""
    if not whole:
        return None
    rounded = math.floor(100 * part / whole + 0.5)
    return rounded if part in (0, whole) else min(max(rounded, 1), 99)


def headline(status: str, counts: Counts) -> Phrase:
    progress = {"done": counts.done, "total": counts.total}
    if status == "evaluating":
        return _("Evaluating: %(done)s of %(total)s done.", **progress)
    if status == "cancelled":
        return _("Cancelled after %(done)s of %(total)s.", **progress)
    if status == "error":
        return _("Stopped by an error after %(done)s of %(total)s.", **progress)
    if not counts.checked:
        return _("Finished, but nothing was checked.")
    return _("%(passed)s of %(checked)s passed.", passed=counts.passed, checked=counts.checked)


def exit_status(status: str, counts: Counts) -> int:
    if counts.failed:
        return 1
    return 0 if status == "completed" and counts.passed and not counts.error else 2
