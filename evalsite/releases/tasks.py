"""Background steps: continue confirmations and release checks when a run ends, and start scheduled runs."""

import logging
from typing import Any

from django.db import Error as DatabaseError
from django.db import connection, transaction
from django.db.migrations.executor import MigrationExecutor
from django.db.models import Q
from django.utils import timezone

from evalsite.jobs.deleted_rows import not_deleted
from evalsite.releases.actions.confirm import CRASHED, advance_confirmation, confirm_again_after, finish_confirmation
from evalsite.releases.actions.schedule import report_scheduled_run, skip_failed_schedule, start_scheduled_run
from evalsite.releases.models import Confirmation, ReleaseCheck, Schedule
from evalsite.releases.release_checks import checks_with, save_result
from evaluations.models import Run

logger = logging.getLogger(__name__)


def on_run_ended(run: Run, **_signal: Any) -> None:
    if run.settings.is_live or run.is_regrade:
        return
    if run.parent_id:
        confirm_again_after(run)
    # After the commit, or two runs that end at once would each see the other as still running.
    transaction.on_commit(lambda: continue_after(run), robust=True)


def continue_after(run: Run) -> None:
    """Advance the confirmations and checks that were waiting for this run to end. Calling it twice does no harm."""
    of_evaluation = Q(old__evaluation=run.evaluation_id) | Q(new__evaluation=run.evaluation_id)
    for confirmation in Confirmation.objects.active().filter(of_evaluation).select_related("new__evaluation"):
        advance_confirmation(confirmation)
    for check in checks_with(run):
        save_result(check)


def resume_confirmations() -> None:
    """Scheduled task: do the work of `continue_after` for any worker that died just after it had ended a run."""
    for confirmation in Confirmation.objects.active().select_related("new__evaluation"):
        try:
            advance_confirmation(confirmation)
            for check in checks_with(confirmation.new):
                save_result(check)
        except DatabaseError:
            raise
        except Exception:
            logger.exception("Confirmation %s failed unexpectedly", confirmation.pk)
            finish_confirmation(confirmation, CRASHED)
    _save_missing_results(announce=True)


def after_migrating(plan: object = None, **_signal: Any) -> None:
    """Save the missing results of old checks. A migration cannot, because this needs the current models."""
    executor = MigrationExecutor(connection) if plan else None
    if executor and not executor.migration_plan(executor.loader.graph.leaf_nodes()):
        _save_missing_results(announce=False)


def _save_missing_results(*, announce: bool) -> None:
    for check in ReleaseCheck.objects.filter(not_deleted(ReleaseCheck), result=None):
        try:
            save_result(check, announce=announce)
        except Exception:
            logger.exception("The result of release check %s could not be saved", check.pk)


def advance_schedules() -> None:
    """Scheduled task: report ended runs and start due ones. Several missed times start only one run."""
    schedules = Schedule.objects.filter(not_deleted(Schedule))
    ended = schedules.filter(pending__isnull=False).exclude(pending__status=Run.Status.EVALUATING)
    due = schedules.filter(next_at__lte=timezone.now(), pending=None)
    for waiting, step in ((ended, report_scheduled_run), (due, start_scheduled_run)):
        for pk in list(waiting.values_list("pk", flat=True)):
            try:
                with transaction.atomic():
                    if schedule := waiting.select_for_update(of=["self"]).filter(pk=pk).first():
                        step(schedule)
                        schedule.save()
            except Exception:
                logger.exception("Schedule %s failed unexpectedly", pk)
                skip_failed_schedule(pk)
