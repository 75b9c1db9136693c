"""Read reviewers' answers, decide which one counts, and recompute results with them. Stored results never change."""

from collections import defaultdict
from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass
from typing import NamedTuple

from django.db.models import QuerySet

from evalsite.core.stored_messages import DisplayText, stored
from evalsite.reviews.cases import cases_having, copies_of, is_monitored, on_runs_related_to
from evalsite.reviews.models import Answer
from evalsite.reviews.scales import RatingScale, choice_of, is_judged
from evalsite.workspaces.models import User
from evaluations.models import Case, Grade, Run
from evaluations.report import Counts
from evaluations.results import COUNTED, counts_in
from scorecards.grade_result import GradeResult
from scorecards.score_formula import assess
from simulations.checks.verdict import verdict_of
from simulations.endings import Ending


class AnswerRow(NamedTuple):
    """The columns of an answer that accuracy needs. Thousands of these load much faster than model instances."""

    pk: int
    case_id: int
    definition_hash: str
    choice: str
    shown_choice: str
    is_blind: bool


def answer_precedence(answer: Answer | AnswerRow) -> tuple[bool, int]:
    """Sort key that puts the answer that counts last: the latest non-blind answer, or else the first blind one."""
    return not answer.is_blind, -answer.pk if answer.is_blind else answer.pk


@dataclass(frozen=True)
class ReviewedGrade:
    """A grade with the reviewers' answers to it, oldest first."""

    grade: Grade
    scale: RatingScale
    answers: list[Answer]
    # Answers from another run, in which the criterion was worded differently. They are shown but do not count.
    answers_to_other_wording: list[Answer]

    @property
    def counted(self) -> Answer | None:
        return max(self.answers, key=answer_precedence, default=None)

    @property
    def choice(self) -> str:
        """The choice that counts: a person's, or else the judge's."""
        return self.counted.choice if self.counted else choice_of(self.grade)

    @property
    def result(self) -> GradeResult:
        return self.scale.result(self.grade, self.choice) if self.counted else self.grade.as_result()

    @property
    def is_corrected(self) -> bool:
        return self.choice != choice_of(self.grade)

    @property
    def options(self) -> list[tuple[str, DisplayText]]:
        """The choices as a list. In a template, `choices.items` would find an option that is named "items"."""
        return list(self.scale.choices.items())

    @property
    def labelled_answers(self) -> list[tuple[Answer, DisplayText, bool]]:
        """Each answer with its label, and whether it agrees with the judge."""
        judged = choice_of(self.grade)
        return [(answer, self.scale.label(answer.choice), answer.choice == judged) for answer in self.answers]

    @property
    def labelled_answers_to_other_wording(self) -> list[tuple[Answer, DisplayText]]:
        return [(answer, self.scale.label(answer.choice)) for answer in self.answers_to_other_wording]

    def editable_by(self, user: User) -> Answer | None:
        """Return the user's own answer, unless it was blind."""
        return next((it for it in reversed(self.answers) if it.author_id == user.pk and not it.is_blind), None)


def answers_to(case: Case) -> QuerySet[Answer]:
    """Return the answers on this case and on its copies in regrades and retries."""
    return Answer.objects.filter(case__in=copies_of(case))


def answers_by_transcript(answers: QuerySet[Answer]) -> defaultdict[int, list[Answer]]:
    """Group answers by `Case.transcript_id`, in one query."""
    originals = dict(answers.values_list("case", "case__original"))
    groups: defaultdict[int, list[Answer]] = defaultdict(list)
    for answer in answers:
        groups[originals.get(answer.case_id) or answer.case_id].append(answer)
    return groups


def reviewed_grades(case: Case, answers: Sequence[Answer] | None = None) -> list[ReviewedGrade]:
    """Pair each of the case's grades with its answers. Pass `answers` if they are already loaded."""
    answers = list(answers_to(case).select_related("author")) if answers is None else answers
    grades = _grades_of(case)
    asked = {grade.definition_hash for grade in grades}
    others = [answer for answer in answers if answer.definition_hash not in asked]
    return [
        ReviewedGrade(
            grade,
            RatingScale.of(grade, case.run),
            [answer for answer in answers if answer.definition_hash == grade.definition_hash],
            [answer for answer in others if answer.key == grade.key and grade.kind == Grade.Kind.CRITERION],
        )
        for grade in grades
    ]


def _grades_of(case: Case) -> list[Grade]:
    """Return the case's grades. For a monitor, add an unsaved one for each ungraded criterion, for a person to rate."""
    grades = list(case.grades.all())
    graded = {grade.definition_hash for grade in grades}
    criteria = case.run.criteria if is_monitored(case) else []
    reason = stored("grade.not_evaluated", "Not evaluated")
    missing = (
        GradeResult("criterion", item.key, item.fingerprint(), item.label, "not_evaluated", reason)
        for item in criteria
        if item.fingerprint() not in graded
    )
    return grades + [Grade.of(result, case.pk, position) for position, result in enumerate(missing, len(grades) + 1)]


def judged_grades(case: Case) -> list[ReviewedGrade]:
    """Return the grades that the judge decides, in order and without duplicates. A blind review asks these."""
    return list({item.grade.definition_hash: item for item in reviewed_grades(case) if is_judged(item.grade)}.values())


def corrected_case(case: Case, items: list[ReviewedGrade]) -> Case | None:
    """Return an unsaved copy of the case with the corrections applied, or None if there are none."""
    if not any(item.is_corrected for item in items):
        return None
    result, scorecard = copy(case), case.run.scorecard_snapshot
    checks = [item.result for item in items if item.grade.kind == Grade.Kind.CHECK]
    result.verdict = verdict_of(Ending(case.ending), checks) or ""
    if scorecard and (rated := [(item.scale.criterion, item.result) for item in items if item.scale.criterion]):
        is_scored = scorecard.scores_handoffs or case.ending != Ending.HANDOFF
        assessment = assess(rated, scorecard.pass_mark, is_scored=is_scored)
        result.score, result.quality = assessment.score, assessment.quality or ""
    return result


@dataclass(frozen=True)
class RunReview:
    reviewed: int
    # The number of cases whose answers are all to criteria that this run lacks or words differently.
    reviewed_on_other_criteria: int
    corrections: list[Case]
    # The whole run's counts with the corrections. None if nothing was corrected.
    counts: Counts | None

    @classmethod
    def of(cls, run: Run) -> "RunReview":
        answers = Answer.objects.filter(on_runs_related_to(run))
        if not answers.exists():
            return cls(0, 0, [], None)
        cases = run.cases.defer(*Case.BULKY)
        found = list(cases.filter(cases_having(answers), status=Case.Status.DONE).prefetch_related("grades"))
        grouped = answers_by_transcript(answers) if found else {}
        items = {case: reviewed_grades(case, grouped.get(case.transcript_id, [])) for case in found}
        reviewed = sum(any(item.answers for item in items[case]) for case in found)
        changed = {case.pk: result for case in found if (result := corrected_case(case, items[case]))}
        counts = (
            counts_in([changed.get(case.pk, case) for case in run.cases.only("run", *COUNTED)]) if changed else None
        )
        return cls(reviewed, len(found) - reviewed, list(changed.values()), counts)
