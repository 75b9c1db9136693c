"""Agreeing and disagreeing with a grade. The judge's row stays. Of people's answers, the latest counts."""

from dataclasses import dataclass

from django.db import transaction

from evaluations.models import Case, Grade
from records.phrases import Phrase, Refusal
from records.phrases import phrase as _
from records.problems import RefusalAt
from reviews.cases import is_monitored, is_reviewable, lock_for_review
from reviews.scales import Scale, choice_of
from workspaces.models import User


@dataclass(frozen=True)
class Reviewed:
    """A grade of the judge or of code, with people's answers to it, oldest first."""

    grade: Grade
    scale: Scale
    answers: list[Grade]

    @property
    def counted(self) -> Grade:
        return self.answers[-1] if self.answers else self.grade

    @property
    def is_corrected(self) -> bool:
        return choice_of(self.counted) != choice_of(self.grade)

    @property
    def options(self) -> list[tuple[str, Phrase]]:
        """A template would take an option called "items" for the method."""
        return list(self.scale.choices.items())

    @property
    def said(self) -> list[tuple[Grade, Phrase, bool]]:
        """Each answer, in words, and whether it agrees."""
        choices = ((answer, choice_of(answer)) for answer in self.answers)
        return [(answer, self.scale.label(choice), choice == choice_of(self.grade)) for answer, choice in choices]


def reviewed_in(case: Case) -> list[Reviewed]:
    rows = sorted(case.grades.all(), key=lambda grade: grade.pk)
    return [
        Reviewed(
            grade,
            Scale.of(grade, case.run),
            [row for row in rows if row.rated_by_id and row.definition_hash == grade.definition_hash],
        )
        for grade in sorted(rows, key=lambda grade: grade.position)
        if grade.rated_by_id is None
    ]


@transaction.atomic
def answer_grade(reviewer: User, grade: Grade, choice: str, note: str = "") -> None:
    """The grade's own choice agrees with it. The answer replaces this reviewer's earlier one."""
    case = _lock(reviewer, grade.case)
    scale = Scale.of(grade, case.run)
    if not choice or choice not in (*scale.choices, choice_of(grade)):
        raise RefusalAt(["choice"], _("Choose the right answer."))
    case.grades.filter(rated_by=reviewer, definition_hash=grade.definition_hash).delete()
    Grade.of(scale.mark(grade, choice, note), case.pk, grade.position, reviewer).save()


@transaction.atomic
def withdraw_answer(reviewer: User, grade: Grade) -> None:
    _lock(reviewer, grade.case).grades.filter(rated_by=reviewer, definition_hash=grade.definition_hash).delete()


@transaction.atomic
def agree_with_the_rest(reviewer: User, case: Case) -> list[Grade]:
    """With those that nobody has answered, which it returns. It never undoes a colleague's correction."""
    rest = [item.grade for item in reviewed_in(_lock(reviewer, case)) if choice_of(item.grade) and not item.answers]
    for grade in rest:
        answer_grade(reviewer, grade, choice_of(grade))
    return rest


def _lock(reviewer: User, case: Case) -> Case:
    case = lock_for_review(reviewer, case)
    if is_monitored(case):
        raise Refusal(_("A monitor's conversations are rated in its review queue."))
    if not is_reviewable(case):
        raise Refusal(_("This conversation was not completed, so there is nothing to rate."))
    return case
