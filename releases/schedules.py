"""Evaluations that run by the clock, and speak up only when something broke."""

import logging
from datetime import datetime, time, timedelta

from django.db import transaction
from django.dispatch import Signal
from django.urls import reverse
from django.utils import timezone

from evaluations.models import Evaluation, Run
from evaluations.start import check_repeats, start_run
from records.phrases import Phrase, Refusal
from records.phrases import phrase as _
from releases.comparison import compare_runs, previous_full_run
from releases.models import Schedule
from workspaces.access import SHELL, Actor, Level, require
from workspaces.sharing import editors_of

logger = logging.getLogger(__name__)
# Both are sent inside the transaction: one with the `comparison`, the other with the `evaluation` and a `link`.
schedule_regressed, schedule_failed = Signal(), Signal()


@transaction.atomic
def set_schedule(actor: Actor, evaluation: Evaluation, *, days: str, at: time, target: str, repeats: int) -> Schedule:
    require(actor, Level.EDIT, evaluation)
    check_repeats(repeats)
    if evaluation.sampling:
        raise Refusal(_("A live evaluation has no schedule. A monitor grades real conversations as they arrive."))
    schedule = Schedule.objects.select_for_update().filter(evaluation=evaluation).first() or Schedule(
        evaluation=evaluation
    )
    if schedule.target != target:
        schedule.baseline = schedule.pending = None
    schedule.days, schedule.time, schedule.target, schedule.repeats = days, at, target, repeats
    schedule.next_at, schedule.has_reported_fault = next_time(schedule, timezone.now()), False
    schedule.save()
    return schedule


def remove_schedule(actor: Actor, evaluation: Evaluation) -> None:
    require(actor, Level.EDIT, evaluation)
    Schedule.objects.filter(evaluation=evaluation).delete()


def next_time(schedule: Schedule, after: datetime) -> datetime:
    zone = schedule.evaluation.workspace.zone
    days = (after.astimezone(zone).date() + timedelta(days=ahead) for ahead in range(8))
    moments = (datetime.combine(day, schedule.time, zone) for day in days if str(day.weekday()) in schedule.days)
    return next(moment for moment in moments if moment.timestamp() > after.timestamp())


def keep_schedules() -> None:
    """A scheduled task. Times that were missed while no worker ran make one run, not several."""
    ended = Schedule.objects.filter(pending__isnull=False).exclude(pending__status=Run.Status.EVALUATING)
    due = Schedule.objects.filter(next_at__lte=timezone.now(), pending=None)
    for waiting, step in ((ended, _report), (due, _start)):
        for pk in list(waiting.values_list("pk", flat=True)):
            try:
                with transaction.atomic():
                    if schedule := waiting.select_for_update(of=["self"]).filter(pk=pk).first():
                        step(schedule)
                        schedule.save()
            except Exception:
                logger.exception("Schedule %s failed unexpectedly", pk)


def _start(schedule: Schedule) -> None:
    evaluation = schedule.evaluation
    schedule.next_at = next_time(schedule, timezone.now())
    snapshot = evaluation.flow.published if schedule.target == Schedule.Target.PUBLISHED else None
    try:
        if schedule.target == Schedule.Target.PUBLISHED and snapshot is None:
            raise Refusal(_("The flow has no published version."))
        schedule.pending = start_run(SHELL, evaluation, snapshot=snapshot, repeats=schedule.repeats)
    except Refusal as refusal:
        _report_fault(schedule, refusal.reason, evaluation.get_absolute_url())


def _report(schedule: Schedule) -> None:
    run, schedule.pending = schedule.pending, None
    if run is None or run.status == Run.Status.CANCELLED:
        return
    # The first time, only an earlier run of the same version is a fair measure.
    old = schedule.baseline or previous_full_run(run, of_same_version=True)
    comparison = compare_runs(old or run, run)
    link = reverse("comparison", args=[run.pk, old.pk]) if old else run.get_absolute_url()
    if comparison.regressions:
        _tell_editors(schedule, comparison.headline, link)
        schedule_regressed.send(Schedule, comparison=comparison)
    elif comparison.is_incomplete:
        # The baseline stays, so that a break which these errors hide is seen next time.
        schedule.baseline = old
        _report_fault(
            schedule, run.message if run.status == Run.Status.ERROR and run.message else comparison.headline, link
        )
        return
    schedule.has_reported_fault = False
    schedule.baseline = run if run.status == Run.Status.COMPLETED else old


def _report_fault(schedule: Schedule, cause: Phrase, link: str) -> None:
    """Once, until it has worked again. Otherwise silence would pass for good news."""
    if not schedule.has_reported_fault:
        schedule.has_reported_fault = True
        _tell_editors(schedule, _("It could not be tested. %(cause)s", cause=cause), link)
        schedule_failed.send(Schedule, evaluation=schedule.evaluation, link=link)


def _tell_editors(schedule: Schedule, news: Phrase, link: str) -> None:
    text = _("Scheduled run of “%(name)s”: %(news)s", name=schedule.evaluation.name, news=news)
    for editor in editors_of(schedule.evaluation.flow):
        editor.notifications.create(text=text, link=link)
