"""The scheduled tasks that check monitors and total their results."""

import logging
from contextlib import suppress
from datetime import timedelta

from django.db import IntegrityError
from django.db.models import Exists, OuterRef
from django.http import Http404
from django.utils import timezone

from evalsite.core.errors import UserError
from evalsite.core.stored_messages import require_stored
from evalsite.monitors.actions import check_now
from evalsite.monitors.alerts import report_fault, update_alert
from evalsite.monitors.day_totals import store_daily_totals
from evalsite.monitors.models import Monitor
from evalsite.workspaces.access import SYSTEM_ACTOR
from evaluations.models import Run

logger = logging.getLogger(__name__)


def check_monitors() -> None:
    """Update each active monitor's alerts, and start a check if one is due."""
    busy = Run.objects.filter(evaluation=OuterRef("pk"), status=Run.Status.EVALUATING)
    for monitor in Monitor.objects.filter(~Exists(busy), is_paused=False):
        try:
            update_alert(monitor)
            report_fault(monitor)
            if _is_due(monitor):
                _check_or_save_problem(monitor)
        except (UserError, Http404):
            # It was deleted meanwhile.
            continue
        except Exception:
            logger.exception("Monitor %s failed unexpectedly", monitor.pk)


def store_totals() -> None:
    for monitor in Monitor.objects.all():
        # It may be deleted meanwhile.
        with suppress(IntegrityError):
            store_daily_totals(monitor)


def _is_due(monitor: Monitor) -> bool:
    # After a fault such as a bad key, wait for the next interval even if there is a backlog.
    latest = monitor.evaluation.runs.first()
    if latest and latest.status == Run.Status.ERROR:
        return latest.started_at + timedelta(minutes=monitor.rule.every_minutes) <= timezone.now()
    return monitor.next_check_at <= timezone.now()


def _check_or_save_problem(monitor: Monitor) -> None:
    try:
        check_now(SYSTEM_ACTOR, monitor)
    except UserError as refusal:
        # Ignore the error if someone else has just checked the monitor.
        still_due = Monitor.objects.filter(pk=monitor.pk, next_check_at=monitor.next_check_at)
        still_due.update(problem=require_stored(refusal.reason))
