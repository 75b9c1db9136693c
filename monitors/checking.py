"""A monitor's check: it takes the conversations that it has not graded, and starts a run on them."""

from contextlib import suppress
from datetime import timedelta

from django.db import transaction
from django.db.models import Exists, OuterRef, QuerySet
from django.http import Http404
from django.utils import timezone

from evaluations.freezing import live_settings
from evaluations.models import Case, Grade, Run
from evaluations.real_cases import copy_conversations, lock_for_copying, version_in_production
from evaluations.start import create_run
from flows.models import Flow
from inbox.models import Conversation
from monitors.alerts import report_fault, update_alert
from monitors.editing import lock
from monitors.models import Monitor, Pick
from monitors.rule import Rule
from records.phrases import Refusal
from records.phrases import phrase as _
from scorecards.criteria import Standard
from workspaces.access import SHELL, Actor, Level, require

MOST_AT_A_TIME = 1000


def check_monitors() -> None:
    """A scheduled task."""
    busy = Run.objects.filter(evaluation=OuterRef("pk"), status=Run.Status.EVALUATING)
    for monitor in Monitor.objects.filter(~Exists(busy), is_paused=False):
        # One that was deleted meanwhile must not stop the others.
        with suppress(Refusal, Http404):
            update_alert(monitor)
            report_fault(monitor)
            if _is_due(monitor):
                _check_or_note_why_not(monitor)


def _is_due(monitor: Monitor) -> bool:
    # After a fault such as a bad key, a backlog too waits for the next interval.
    latest = monitor.evaluation.runs.first()
    if latest and latest.status == Run.Status.ERROR:
        return latest.started_at + timedelta(minutes=monitor.rule.every_minutes) <= timezone.now()
    return monitor.next_check_at <= timezone.now()


def _check_or_note_why_not(monitor: Monitor) -> None:
    try:
        check_now(SHELL, monitor)
    except Refusal as refusal:
        # It stays due. If someone else has just checked it, there is nothing wrong.
        Monitor.objects.filter(pk=monitor.pk, next_check_at=monitor.next_check_at).update(problem=refusal.reason)


def unpicked(flow: Flow, rule: Rule, monitor_id: int | None) -> QuerySet[Conversation]:
    picked = Pick.objects.filter(monitor=monitor_id or 0, conversation=OuterRef("pk"))
    with timezone.override(flow.workspace.zone):
        condition = rule.condition()
    return flow.conversations.filter(condition, ~Exists(picked.exclude(case__status=Case.Status.CANCELLED)))


def retryable(monitor: Monitor) -> QuerySet[Case]:
    """Grading again replaces a case, so one that a person has taken in hand is left to them."""
    untouched = {"pick__reviewed_at": None, "notes": None, "assignment": None}
    return Case.objects.filter(pick__monitor=monitor, unrated__gt=0, is_erased=False, **untouched)


@transaction.atomic
def check_now(actor: Actor, monitor: Monitor, *, retrying: bool = False) -> Run | None:
    """None where there is nothing to grade. `retrying` takes those that the judge failed to rate, and no new ones."""
    require(actor, Level.EDIT, monitor)
    monitor = lock(monitor)
    standard = monitor.standard()
    if standard is None:
        raise Refusal(_("This monitor's scorecard has been deleted. Choose another in its settings."))
    if monitor.evaluation.runs.filter(status=Run.Status.EVALUATING).exists():
        raise Refusal(_("It is grading already."))
    flow = monitor.flow
    if standard.subject == "teammate" and flow.authors.filter(is_ai=None).exists():
        raise Refusal(_("Say in the inbox's settings which authors are teammates, so that no bot is graded as one."))
    if retrying:
        wanted = flow.conversations.filter(pk__in=retryable(monitor).values("conversation"))
    else:
        wanted = unpicked(flow, monitor.rule, monitor.pk)
    run = _start(actor, monitor, standard, wanted) if wanted.exists() else None
    # A backlog goes on as soon as this run ends.
    has_more = run is not None and run.cases.count() == MOST_AT_A_TIME
    wait = timedelta(minutes=0 if has_more else monitor.rule.every_minutes)
    now = timezone.now()
    Monitor.objects.filter(pk=monitor.pk).update(checked_at=now, next_check_at=now + wait, problem=None)
    return run


def _start(actor: Actor, monitor: Monitor, standard: Standard, wanted: QuerySet[Conversation]) -> Run:
    snapshot = version_in_production(actor, monitor.flow)
    inbox = lock_for_copying(monitor.flow)
    times = dict(wanted.order_by("-last_at").values_list("pk", "last_at")[:MOST_AT_A_TIME])
    # Nobody is its starter, who would be notified of every run.
    frozen = {"snapshot": snapshot, "settings": live_settings(snapshot, standard), "standard": standard}
    run = create_run(SHELL, monitor.evaluation, cases_to_play=0, purpose=Run.Purpose.MONITOR, **frozen)
    # A try that was stopped, or that the judge failed at, gives way to this one.
    earlier = Case.objects.filter(pick__monitor=monitor, conversation__in=times)
    rated = list(earlier.filter(status=Case.Status.DONE).select_related("run").prefetch_related("grades"))
    earlier.delete()
    copy_conversations(run, inbox, list(times))
    _keep_ratings(run, rated)
    zone = monitor.flow.workspace.zone
    Pick.objects.bulk_create(
        Pick(monitor=monitor, case_id=case, conversation_id=pk, at=times[pk], day=timezone.localdate(times[pk], zone))
        for case, pk in run.cases.values_list("pk", "conversation")
    )
    return run


def _keep_ratings(run: Run, earlier: list[Case]) -> None:
    """What the judge did rate stands, so that a retry cannot turn a failure into a pass."""
    fresh = {case.conversation_id: case for case in run.cases.all()} if earlier else {}
    Grade.objects.bulk_create(
        Grade.of(grade.mark(), fresh[old.conversation_id].pk, grade.position)
        for old in earlier
        if old.run.standard == run.standard and old.transcript == fresh[old.conversation_id].transcript
        for grade in old.finished_grades(Grade.Kind.CRITERION)
        if grade.status != Grade.Status.NOT_EVALUATED
    )
