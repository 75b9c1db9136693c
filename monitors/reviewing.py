"""A person's ratings of a monitored conversation. They stand beside the judge's, and are the ones that count."""

from collections.abc import Mapping

from django.db import transaction
from django.utils import timezone

from evaluations.models import Case, Grade
from monitors.models import Pick
from records.phrases import Refusal
from records.phrases import phrase as _
from records.problems import RefusalAt
from scorecards.criteria import NOT_APPLICABLE, Criterion
from scorecards.rating import persons_mark
from scorecards.scoring import assess
from workspaces.access import Level, require
from workspaces.models import User


def choices_of(criterion: Criterion) -> list[str]:
    return [*(option.name for option in criterion.options), NOT_APPLICABLE]


@transaction.atomic
def save_review(reviewer: User, pick: Pick, ratings: Mapping[str, str], note: str = "") -> None:
    """`ratings` are options' names by criterion key, on the scorecard as it was when the conversation was graded."""
    require(reviewer, Level.REVIEW, pick)
    # Locked, so that no note is added to a case while it is being erased.
    case = Case.objects.select_for_update().filter(pk=pick.case_id, status=Case.Status.DONE, is_erased=False).first()
    if case is None or case.is_left_out:
        raise Refusal(_("This conversation is no longer there to review."))
    standard = case.run.standard
    assert standard
    for criterion in standard.criteria:
        if ratings.get(criterion.key) not in choices_of(criterion):
            raise RefusalAt([criterion.key], _("Choose a rating."))
    marks = [persons_mark(criterion, ratings[criterion.key], note) for criterion in standard.criteria]
    case.grades.filter(rated_by=reviewer).delete()
    Grade.objects.bulk_create(Grade.of(mark, case.pk, place, reviewer) for place, mark in enumerate(marks, 1))
    result = assess(zip(standard.criteria, marks, strict=True), standard.pass_mark)
    Pick.objects.filter(pk=pick.pk).update(
        reviewed_by=reviewer,
        reviewed_at=timezone.now(),
        reviewed_score=result.score,
        reviewed_quality=result.quality or "",
    )
