"""The choices that a check or criterion offers a reviewer, and when two choices count as agreeing."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

from django.db.models import Q
from django.utils.translation import gettext_lazy as _

from evalsite.core.stored_messages import DisplayText, numeral, verbatim
from evaluations.models import Grade, Run
from scorecards.criteria import HIGH_FROM, NOT_APPLICABLE, Criterion
from scorecards.grade_result import GradeResult
from scorecards.grader import result_for_choice

PASS_OR_FAIL: dict[str, DisplayText] = {"pass": _("Pass"), "fail": _("Fail")}
NUMERIC_CHOICES = ("100", "75", "50", "25", "0")
NOT_APPLICABLE_CHOICE: dict[str, DisplayText] = {NOT_APPLICABLE: _("Not applicable")}
JUDGED_GRADES = Q(kind=Grade.Kind.CRITERION) | Q(key="reply")


def choice_of(grade: Grade | GradeResult) -> str:
    """Return the grade's option name or number as text. Empty if it was not evaluated."""
    return choice_from(grade.rating, grade.value)


def choice_from(rating: str, value: float | None) -> str:
    return rating or ("" if value is None else f"{value:g}")


def is_judged(grade: Grade) -> bool:
    """Whether the judge decides this grade, as opposed to code."""
    return grade.kind == Grade.Kind.CRITERION or grade.key == "reply"


class Agreement(NamedTuple):
    """How the judge's choice compares with a reviewer's."""

    # The reviewer's, then the judge's.
    classes: tuple[str, str]
    agrees: bool
    is_missed_failure: bool


@dataclass(frozen=True)
class RatingScale:
    # None for a check.
    criterion: Criterion | None
    _compared: dict[tuple[str, str, str], Agreement] = field(default_factory=dict, compare=False, repr=False)

    @classmethod
    def of(cls, grade: Grade, run: Run) -> "RatingScale":
        """Return the grade's scale as it was in that run, ignoring later edits."""
        criteria = run.criteria if grade.kind == Grade.Kind.CRITERION else []
        return cls(next((criterion for criterion in criteria if criterion.key == grade.key), None))

    @property
    def is_numeric(self) -> bool:
        return self.criterion is not None and self.criterion.type == "numeric"

    @property
    def choices(self) -> dict[str, DisplayText]:
        if self.criterion is None:
            return PASS_OR_FAIL
        if self.criterion.type == "boolean":
            return PASS_OR_FAIL | NOT_APPLICABLE_CHOICE
        names = NUMERIC_CHOICES if self.is_numeric else [option.name for option in self.criterion.options]
        return {**{name: name for name in names}, **NOT_APPLICABLE_CHOICE}

    def label(self, choice: str) -> DisplayText:
        return self.choices.get(choice) or choice or _("Not evaluated")

    @property
    def classes(self) -> dict[str, DisplayText]:
        """The categories in which ratings are compared. Numbers go in three bands, since exact matches are rare."""
        if not (self.criterion and self.is_numeric):
            return self.choices
        low = numeral(self.criterion.fail_mark)
        return {
            "high": _("%(high)s or more") % {"high": HIGH_FROM},
            "middle": _("%(low)s to %(high)s") % {"low": low, "high": HIGH_FROM - 1},
            "low": _("Under %(low)s") % {"low": low},
            **NOT_APPLICABLE_CHOICE,
        }

    def class_of(self, choice: str) -> str:
        if not self.is_numeric or choice == NOT_APPLICABLE:
            return choice
        return "low" if self.fails(choice) else "high" if int(choice) >= HIGH_FROM else "middle"

    def fails(self, choice: str) -> bool:
        if self.criterion is None:
            return choice == "fail"
        if self.is_numeric and choice != NOT_APPLICABLE:
            return self.criterion.is_low(int(choice))
        return any(option.name == choice and self.criterion.is_low(option.value) for option in self.criterion.options)

    def agrees(self, judge: str, person: str, shown: str) -> bool:
        """Whether the judge's choice agrees with a reviewer's. `shown` is the rating that the reviewer saw.

        If the reviewer corrected a number within its band, the judge must be nearer to the correction than to `shown`.
        """
        if self.class_of(judge) != self.class_of(person):
            return False
        if judge == person or shown in ("", person) or self.class_of(shown) != self.class_of(person):
            return True
        return abs(int(judge) - int(person)) < abs(int(judge) - int(shown))

    def compare(self, judge: str, person: str, shown: str) -> Agreement:
        """It remembers its answers, since thousands of reviews hold only a few combinations."""
        if (choices := (judge, person, shown)) not in self._compared:
            classes, is_missed = (
                (self.class_of(person), self.class_of(judge)),
                self.fails(person) and not self.fails(judge),
            )
            self._compared[choices] = Agreement(classes, self.agrees(*choices), is_missed)
        return self._compared[choices]

    def result(self, grade: Grade, choice: str) -> GradeResult:
        """Return the grade's result with `choice` in place of the judge's rating."""
        if self.criterion:
            is_number = self.is_numeric and choice != NOT_APPLICABLE
            return result_for_choice(self.criterion, int(choice) if is_number else choice)
        value = 100 * (choice == "pass")
        return replace(grade.as_result(), status="graded", value=value, rating=choice, reason=verbatim(""), turns=[])
