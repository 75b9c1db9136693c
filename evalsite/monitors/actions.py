"""Create, change, pause and delete monitors, and check one: start a run on its new or continued conversations."""

from datetime import date, timedelta

from django.db import transaction
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils import timezone

from evalsite.core.errors import UserError
from evalsite.core.stored_messages import stored
from evalsite.flows.models import Draft, Flow
from evalsite.inbox.filters import ConversationFilter
from evalsite.inbox.models import Conversation
from evalsite.jobs.deletions import deleting, hide_and_purge
from evalsite.monitors.models import HAS_NEW_MESSAGES, Monitor, MonitorResult, MonitorRule
from evalsite.workspaces.access import SYSTEM_ACTOR, Actor, Level, require_access
from evalsite.workspaces.audit import audit_deletion
from evaluations.actions.copy_conversations import (
    changed_since_copied,
    copy_conversations,
    lock_for_copying,
    production_snapshot,
)
from evaluations.actions.edit_evaluation import check_scorecard
from evaluations.actions.end_run import end_run
from evaluations.actions.start_run import create_run
from evaluations.models import Case, Evaluation, Grade, Run
from evaluations.run_settings import live_settings
from scorecards.criteria import ScorecardSnapshot
from scorecards.models import Scorecard

BATCH_SIZE = 1000
NO_SCORECARD = stored(
    "monitor.no_scorecard", "This monitor's scorecard has been deleted. Choose another in its settings."
)
NO_TEAMMATES = stored(
    "monitor.no_teammates", "Say in the inbox's settings which authors are teammates, so that no bot is graded as one."
)


def lock_monitor(monitor: Monitor) -> Monitor:
    """Lock the monitor and its evaluation until the transaction ends, and return it freshly read."""
    row = Monitor.objects.filter(pk=monitor.pk)
    list(row.select_for_update(no_key=True).values_list("pk"))
    list(Evaluation.with_monitors.filter(pk=monitor.pk).select_for_update(no_key=True).values_list("pk"))
    if current := row.first():
        return current
    raise UserError(stored("monitor.deleted", "This monitor has been deleted."))


@transaction.atomic
def create_monitor(actor: Actor, flow: Flow, name: str, scorecard: Scorecard | None, rule: MonitorRule) -> Monitor:
    require_access(actor, Level.EDIT, flow)
    evaluation = Evaluation(flow=flow, source=Evaluation.Source.MONITOR, scores_handoffs=True)
    _save(actor, evaluation, name, scorecard)
    return Monitor.objects.create(evaluation=evaluation, rule=rule)


@transaction.atomic
def change_monitor(actor: Actor, monitor: Monitor, name: str, scorecard: Scorecard | None, rule: MonitorRule) -> None:
    """Save a monitor's settings. Existing results are not graded again."""
    require_access(actor, Level.EDIT, monitor)
    _save(actor, lock_monitor(monitor).evaluation, name, scorecard)
    Monitor.objects.filter(pk=monitor.pk).update(rule=rule, next_check_at=timezone.now())


@transaction.atomic
def set_paused(actor: Actor, monitor: Monitor, is_paused: bool) -> None:
    """Pause or resume a monitor. Pausing cancels its current run; a later check grades what was left."""
    require_access(actor, Level.EDIT, monitor)
    lock_monitor(monitor)
    Monitor.objects.filter(pk=monitor.pk).update(is_paused=is_paused, next_check_at=timezone.now())
    for run in monitor.evaluation.runs.filter(status=Run.Status.EVALUATING) if is_paused else []:
        end_run(Run.objects.filter(pk=run.pk), run.pk, Run.Status.CANCELLED)


@deleting()
def delete_monitor(actor: Actor, monitor: Monitor) -> None:
    set_paused(actor, monitor, True)
    audit_deletion(actor, monitor.flow.workspace, monitor)
    hide_and_purge(Evaluation.with_monitors.filter(pk=monitor.pk), "flow")


def _save(actor: Actor, evaluation: Evaluation, name: str, scorecard: Scorecard | None) -> None:
    check_scorecard(actor, evaluation, scorecard)
    evaluation.name, evaluation.scorecard = name, scorecard
    evaluation.save()


def conversations_to_grade(flow: Flow, rule: MonitorRule, monitor_id: int | None) -> QuerySet[Conversation]:
    """Return new conversations that match the rule, and graded ones that got more messages and closed again."""
    results = MonitorResult.objects.filter(monitor=monitor_id or 0, conversation=OuterRef("pk"))
    results = results.exclude(case__status=Case.Status.CANCELLED)
    up_to_date = results.filter(~HAS_NEW_MESSAGES, is_replaced=False)
    with timezone.override(flow.workspace.zone):
        condition = rule.condition(flow)
    # A graded conversation skips the filters, or its outdated score would stay in the trend forever.
    closed_again = Q(Exists(results)) & ConversationFilter(state="closed", spoke=rule.subject).condition(flow)
    return flow.conversations.filter(condition | closed_again, ~Exists(up_to_date))


def _keep_grades_that_still_hold(monitor: Monitor) -> None:
    """Mark results as up to date if their conversations gained only internal notes, which the judge never reads."""
    results = monitor.results.filter(HAS_NEW_MESSAGES, is_replaced=False, case__status=Case.Status.DONE)
    closed = results.filter(conversation__closes_at__lte=timezone.now())
    # The columns are read before the texts, so that a message arriving in between is still found next time.
    rows = list(closed.values_list("case", "conversation__last_at", "conversation__message_count"))
    changed = changed_since_copied([case for case, _last_at, _count in rows])
    for case, last_at, message_count in rows:
        if case not in changed:
            MonitorResult.objects.filter(case=case).update(seen_last_at=last_at, seen_message_count=message_count)


def retryable_cases(monitor: Monitor, days: list[date] | None = None) -> QuerySet[Case]:
    """Return the cases with missing ratings, of any day or these, except those with an answer, note or assignee."""
    results = monitor.results.filter(Q() if days is None else Q(day__in=days), is_replaced=False, has_answers=False)
    return Case.objects.filter(
        pk__in=results.values("case"), unrated__gt=0, is_erased=False, notes=None, assignment=None
    )


@transaction.atomic
def check_now(actor: Actor, monitor: Monitor, *, retrying: bool = False) -> Run | None:
    """Start a run on the conversations that are due, if any. With `retrying`, only on those with missing ratings."""
    require_access(actor, Level.EDIT, monitor)
    # A flow with no baseline is judged against its draft, which is locked before any monitor.
    unpublished = Flow.objects.filter(evaluations=monitor.pk, published=None)
    list(Draft.objects.filter(flow__in=unpublished).select_for_update().values_list("pk"))
    monitor = lock_monitor(monitor)
    scorecard = monitor.scorecard_snapshot()
    if scorecard is None:
        raise UserError(NO_SCORECARD)
    if monitor.evaluation.runs.filter(status=Run.Status.EVALUATING).exists():
        raise UserError(stored("monitor.busy", "It is grading already."))
    flow = monitor.flow
    if scorecard.subject == "teammate" and flow.authors.filter(is_ai=None).exists():
        raise UserError(NO_TEAMMATES)
    if retrying:
        wanted = flow.conversations.filter(pk__in=retryable_cases(monitor).values("conversation"))
    else:
        _keep_grades_that_still_hold(monitor)
        wanted = conversations_to_grade(flow, monitor.rule, monitor.pk)
    run = _start(actor, monitor, scorecard, wanted) if wanted.exists() else None
    # If more are waiting, the next check is due as soon as this run ends.
    has_more = run is not None and run.cases.count() == BATCH_SIZE
    wait = timedelta(minutes=0 if has_more else monitor.rule.every_minutes)
    now = timezone.now()
    Monitor.objects.filter(pk=monitor.pk).update(checked_at=now, next_check_at=now + wait, problem=None)
    return run


def _start(actor: Actor, monitor: Monitor, scorecard: ScorecardSnapshot, wanted: QuerySet[Conversation]) -> Run:
    snapshot = production_snapshot(actor, monitor.flow)
    inbox = lock_for_copying(monitor.flow)
    conversations = {row.pk: row for row in wanted.order_by("-last_at").only("last_at", "message_count")[:BATCH_SIZE]}
    frozen = {"snapshot": snapshot, "settings": live_settings(snapshot, scorecard), "scorecard_snapshot": scorecard}
    # The system starts the run, so that no user is notified of every check.
    run = create_run(SYSTEM_ACTOR, monitor.evaluation, cases_to_play=0, purpose=Run.Purpose.MONITOR, **frozen)
    earlier = Case.objects.filter(monitor_result__monitor=monitor, conversation__in=conversations)
    earlier.exclude(status=Case.Status.DONE).delete()
    # Finished cases are kept with their answers, since someone may be reviewing one now.
    monitor.results.filter(conversation__in=conversations).update(is_replaced=True)
    latest = dict(earlier.order_by("pk").values_list("conversation", "pk"))
    rated = list(Case.objects.filter(pk__in=latest.values()).select_related("run").prefetch_related("grades"))
    copy_conversations(run, inbox, list(conversations))
    _keep_ratings(run, rated)
    zone = monitor.flow.workspace.zone
    MonitorResult.objects.bulk_create(
        MonitorResult(
            monitor=monitor,
            case_id=case,
            conversation_id=pk,
            at=conversations[pk].last_at,
            day=timezone.localdate(conversations[pk].last_at, zone),
            seen_last_at=conversations[pk].last_at,
            seen_message_count=conversations[pk].message_count,
        )
        for case, pk in run.cases.values_list("pk", "conversation")
    )
    return run


def _keep_ratings(run: Run, earlier: list[Case]) -> None:
    """Copy the existing ratings to the new cases, so that a retry cannot turn a failure into a pass."""
    fresh = {case.conversation_id: case for case in run.cases.all()} if earlier else {}
    Grade.objects.bulk_create(
        Grade.of(grade.as_result(), fresh[old.conversation_id].pk, grade.position)
        for old in earlier
        if old.run.scorecard_snapshot == run.scorecard_snapshot
        and old.transcript == fresh[old.conversation_id].transcript
        for grade in old.finished_grades(Grade.Kind.CRITERION)
        if grade.status != Grade.Status.NOT_EVALUATED
    )
