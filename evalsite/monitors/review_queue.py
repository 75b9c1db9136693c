"""A monitor's review queue: reserve a different conversation for each reviewer, and store the reviewed score."""

from datetime import timedelta

from django.db.models import F, Q
from django.utils import timezone

from evalsite.monitors.models import Monitor, MonitorResult
from evalsite.monitors.scores import update_scores_on_commit
from evalsite.reviews.answers import corrected_case, reviewed_grades
from evalsite.reviews.models import Answer
from evalsite.workspaces.access import Level, require_access
from evalsite.workspaces.models import User
from evaluations.models import Case

RESERVED_FOR = timedelta(minutes=30)


def free_for(user: User) -> Q:
    """Match the results that no other reviewer has reserved."""
    return Q(reserved_until=None) | Q(reserved_until__lte=timezone.now()) | Q(reserved_by=user)


def older_than(result: MonitorResult) -> Q:
    return Q(at__lt=result.at) | Q(at=result.at, pk__lt=result.pk)


def next_in_queue(user: User, monitor: Monitor, after: MonitorResult | None = None) -> MonitorResult | None:
    """Return the next free result after `after`, wrapping around. Without `after`, prefer the user's reservation."""
    free = monitor.queue().filter(free_for(user))
    if after:
        free = free.exclude(pk=after.pk)
    preferred = free.filter(older_than(after) if after else Q(reserved_by=user))
    return preferred.first() or free.first()


def previous_in_queue(user: User, result: MonitorResult) -> MonitorResult | None:
    """Return the result before this one. The user's own reviews are included, so that a slip can be corrected."""
    own = result.monitor.graded().filter(case__in=Answer.objects.filter(author=user).values("case"))
    return (result.monitor.queue() | own).exclude(older_than(result)).exclude(pk=result.pk).last()


def reserve_next(reviewer: User, monitor: Monitor, after: MonitorResult | None = None) -> MonitorResult | None:
    """Reserve and return the next free result, or None if there is none."""
    while result := next_in_queue(reviewer, monitor, after):
        if reserve(reviewer, result):
            return result
    return None


def reserve(reviewer: User, result: MonitorResult) -> bool:
    """Reserve a result for the reviewer, and release their previous one. Return False if it is taken."""
    require_access(reviewer, Level.REVIEW, result)
    others = MonitorResult.objects.filter(monitor=result.monitor_id, reserved_by=reviewer).exclude(pk=result.pk)
    others.update(reserved_by=None, reserved_until=None)
    # One conditional UPDATE, so that of two reviewers at the same moment only one gets it.
    free = MonitorResult.objects.filter(free_for(reviewer), pk=result.pk, is_reviewed=False)
    return bool(free.update(reserved_by=reviewer, reserved_until=timezone.now() + RESERVED_FOR))


def update_reviewed_score(case: Case, **_signal: object) -> None:
    """Store the score after review on a case's MonitorResult, so that trends can be computed in SQL."""
    results = MonitorResult.objects.filter(case=case)
    if not results.exists():
        return
    items = reviewed_grades(case)
    scored = corrected_case(case, items) or case
    answered = [bool(item.answers) for item in items if item.scale.criterion]
    results.update(
        revision=F("revision") + 1,
        has_answers=any(answered),
        is_reviewed=all(answered),
        reviewed_score=scored.score if any(answered) else None,
        reviewed_quality=scored.quality if any(answered) else "",
    )
    update_scores_on_commit(case.run.evaluation.flow, results)
