"""What a case and a run come to with people's corrections. The stored results stay the judge's."""

from copy import copy
from dataclasses import dataclass

from evaluations.models import Case, Grade, Run
from evaluations.report import Counts
from evaluations.results import counts_in
from reviews.answers import Reviewed, reviewed_in
from scorecards.scoring import assess, assess_unscored
from simulations.checks import verdict_of
from simulations.endings import Ending


def corrected(case: Case, items: list[Reviewed]) -> Case | None:
    """A copy that is never saved. None where nobody corrected anything."""
    if not any(item.is_corrected for item in items):
        return None
    result, standard = copy(case), case.run.standard
    checks = [item.counted.mark() for item in items if item.grade.kind == Grade.Kind.CHECK]
    result.verdict = verdict_of(Ending(case.ending), checks) or ""
    if standard and (rated := [(item.scale.criterion, item.counted.mark()) for item in items if item.scale.criterion]):
        is_scored = standard.scores_handoffs or case.ending != Ending.HANDOFF
        assessment = assess(rated, standard.pass_mark) if is_scored else assess_unscored(rated)
        result.score, result.quality = assessment.score, assessment.quality or ""
    return result


@dataclass(frozen=True)
class RunReview:
    reviewed: int
    corrections: list[Case]
    # Of the whole run. None where nothing was corrected.
    counts: Counts | None

    @classmethod
    def of(cls, run: Run) -> "RunReview":
        cases = run.cases.defer(*Case.BULKY)
        answered = Grade.objects.filter(case__run=run, rated_by__isnull=False).values("case")
        reviewed = list(cases.filter(pk__in=answered).prefetch_related("grades"))
        changed = {case.pk: result for case in reviewed if (result := corrected(case, reviewed_in(case)))}
        counts = counts_in([changed.get(case.pk, case) for case in cases]) if changed else None
        return cls(len(reviewed), list(changed.values()), counts)
