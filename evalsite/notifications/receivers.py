"""Signal receivers that turn the events of runs, schedules, monitors, topics and the quota into notifications."""

import logging
from collections.abc import Callable, Sequence
from typing import Any

from django.db import transaction
from django.dispatch import Signal
from django.urls import reverse

from evalsite.core.stored_messages import StoredMessage, stored
from evalsite.flows.actions import flow_deleting
from evalsite.flows.models import Flow
from evalsite.insights import models as insights
from evalsite.insights.rises import topic_rose
from evalsite.insights.rising import Rise
from evalsite.monitors.alerts import RecentScores, monitor_failed, score_fell
from evalsite.monitors.models import Monitor
from evalsite.notifications.actions import detach_destinations
from evalsite.notifications.deliveries import queue_deliveries, subscribed_destinations
from evalsite.notifications.models import NotificationPayload, Topic
from evalsite.releases.actions.schedule import schedule_failed, schedule_regressed
from evalsite.releases.broke_or_fixed import ChangeClass
from evalsite.releases.check_result import CheckState, ReleaseCheckResult, RowResult
from evalsite.releases.comparison import Comparison, ComparisonRow, compare_runs, previous_full_run
from evalsite.releases.models import ReleaseCheck, Schedule
from evalsite.releases.release_checks import check_finished, checks_with
from evalsite.workspaces.models import Workspace
from evaluations.actions.end_run import result_notice, run_ended
from evaluations.models import Evaluation, Run
from evaluations.results import counts_of
from usage.ledger import Allowance, level_reached
from usage.models import Month
from usage.spending_cap import CappedSpending, cap_level_reached

logger = logging.getLogger(__name__)

Listener = Callable[..., None]
Data = dict[str, Any]

# Not connected with `on`, which swallows errors: if this fails, the flow's deletion must roll back.
flow_deleting.connect(detach_destinations)


def on(event: Signal) -> Callable[[Listener], Listener]:
    """Connects a receiver in a savepoint and logs its errors, so that a failure cannot roll back the event."""

    def connect(listener: Listener) -> Listener:
        def guarded(sender: object, signal: Signal, **details: Any) -> None:
            try:
                with transaction.atomic():
                    listener(**details)
            except Exception:
                logger.exception("An event could not be announced")

        event.connect(guarded, weak=False)
        return listener

    return connect


@on(run_ended)
def announce_run(run: Run) -> None:
    if run.purpose not in (Run.Purpose.FULL, Run.Purpose.REGRADE) or run.status == Run.Status.CANCELLED:
        return
    evaluation, flow = run.evaluation, run.evaluation.flow
    if not subscribed_destinations(flow.workspace, Topic.RUN, flow):
        return
    counts = counts_of(run)
    figures = {name: getattr(counts, name) for name in ("total", "passed", "failed", "scored")}
    results = {"status": run.status, "score": counts.score, "counts": figures | {"errors": counts.error}}
    data = {"evaluation": evaluation.name, "run": run.pk, **results}
    _announce(flow, Topic.RUN, "run.finished", result_notice(run, counts), run.get_absolute_url(), data)


@on(run_ended)
def look_for_regressions(run: Run) -> None:
    flow = run.evaluation.flow
    if run.purpose != Run.Purpose.FULL or run.status == Run.Status.CANCELLED:
        return
    if not subscribed_destinations(flow.workspace, Topic.REGRESSION, flow):
        return
    # A check and a schedule have baselines of their own, and report when they have confirmed.
    scheduled = Schedule.objects.filter(evaluation=run.evaluation_id, pending__root_number=run.root_number)
    if checks_with(run).exists() or scheduled.exists():
        return
    if (old := previous_full_run(run)) and (comparison := compare_runs(old, run)).regressions:
        announce_comparison(comparison)


@on(schedule_regressed)
def announce_comparison(comparison: Comparison) -> None:
    old, new, name, news = comparison.old, comparison.new, comparison.new.evaluation.name, comparison.headline
    text = stored(
        "notify.regression", "“%(name)s”, since run %(number)s: %(news)s", name=name, number=old.number, news=news
    )
    data = {"evaluation": name, "run": new.pk, "compared_with": old.pk}
    # The key stays the same when a retry or a confirmation finds this regression again.
    key = f"run:{new.evaluation_id}:{new.root_number}"
    _announce_regression(new.evaluation.flow, comparison.rows, text, comparison.url, data, key)


@on(check_finished)
def announce_check(check: ReleaseCheck, result: ReleaseCheckResult) -> None:
    if result.state in (CheckState.BROKE, CheckState.OVER_BUDGET) and not check.is_candidate:
        text = stored(
            "notify.release_regression", "Release check, against the baseline: %(news)s", news=result.headline
        )
        data = {"release_check": check.pk}
        _announce_regression(check.flow, result.rows, text, check.get_absolute_url(), data, f"check:{check.pk}")


@on(schedule_failed)
def announce_schedule_fault(evaluation: Evaluation, link: str) -> None:
    name = evaluation.name
    text = stored(
        "notify.schedule_failed", "The scheduled run of “%(name)s” could not show whether anything broke.", name=name
    )
    _announce(evaluation.flow, Topic.REGRESSION, "schedule.failed", text, link, {"evaluation": name})


@on(score_fell)
def announce_low_score(monitor: Monitor, recent: RecentScores) -> None:
    text = stored("monitor.notify", "Monitor “%(name)s”: %(alert)s", name=str(monitor), alert=recent.alert)
    data = {"monitor": str(monitor), "score": recent.score, "mark": recent.mark, "conversations": len(recent.scores)}
    _announce(monitor.flow, Topic.MONITOR, "monitor.below_mark", text, monitor.get_absolute_url(), data)


@on(monitor_failed)
def announce_monitor_fault(monitor: Monitor) -> None:
    text = stored("notify.monitor_failed", "Monitor “%(name)s” cannot grade. Its page says why.", name=str(monitor))
    data = {"monitor": str(monitor)}
    _announce(monitor.flow, Topic.MONITOR, "monitor.failed", text, monitor.get_absolute_url(), data)


@on(topic_rose)
def announce_rising_topic(topic: insights.Topic, rise: Rise, text: StoredMessage) -> None:
    data = {"topic": topic.name, "days": rise.days, "conversations": rise.count, "expected": round(rise.expected, 1)}
    _announce(topic.flow, Topic.RISING, "topic.rising", text, topic.get_absolute_url(), data)


@on(level_reached)
def announce_quota(month: Month, allowance: Allowance, text: StoredMessage) -> None:
    workspace = month.workspace
    figures = {"used": allowance.used, "limit": allowance.limit, "resets_on": str(allowance.resets_on)}
    data, path = {"workspace": workspace.name, **figures}, reverse("usage", args=[workspace.pk])
    payload = NotificationPayload(type=f"quota.{allowance.level}", text=text, path=path, data=data)
    queue_deliveries(subscribed_destinations(workspace, Topic.QUOTA), payload)


@on(cap_level_reached)
def announce_spending(workspace: Workspace, spending: CappedSpending, text: StoredMessage) -> None:
    figures = {"spent": float(spending.spent), "cap": float(spending.cap), "currency": spending.currency}
    data, path = {"workspace": workspace.name, **figures}, reverse("spending_cap", args=[workspace.pk])
    kind = "spending.reached" if spending.is_reached else "spending.warning"
    payload = NotificationPayload(type=kind, text=text, path=path, data=data)
    queue_deliveries(subscribed_destinations(workspace, Topic.QUOTA), payload)


def _announce_regression(
    flow: Flow, rows: Sequence[ComparisonRow | RowResult], text: StoredMessage, path: str, data: Data, key: str
) -> None:
    counts = {change.value: sum(row.change == change for row in rows) for change in ChangeClass}
    if unconfirmed := sum(row.change in (ChangeClass.BROKE, ChangeClass.WORSE) and row.is_unconfirmed for row in rows):
        text = stored(
            "notify.unconfirmed", "%(news)s What newly fails may be chance, until it is confirmed.", news=text
        )
    data = data | {"counts": counts, "unconfirmed": unconfirmed}
    _announce(flow, Topic.REGRESSION, "regression.found", text, path, data, key)


def _announce(flow: Flow, topic: Topic, type: str, text: StoredMessage, path: str, data: Data, key: str = "") -> None:
    text = stored("notify.in_flow", "%(flow)s · %(news)s", flow=flow.name, news=text)
    data = {"workspace": flow.workspace.name, "flow": flow.name} | data
    payload = NotificationPayload(type=type, text=text, path=path, data=data)
    queue_deliveries(subscribed_destinations(flow.workspace, topic, flow), payload, key)
