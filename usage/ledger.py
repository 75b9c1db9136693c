"""The quota ledger: reserves a run's cases when it starts, and gives back the unused ones when it ends."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any

from django.db import transaction
from django.db.models import F, Sum
from django.dispatch import Signal
from django.urls import reverse
from django.utils import timezone

from evalsite.core.errors import LimitReached
from evalsite.core.stored_messages import StoredMessage, calendar_day, stored
from evalsite.inbox.models import Conversation
from evalsite.workspaces.models import Workspace
from usage.models import LedgerEntry, Month, Segment
from usage.months import month_after, month_before, month_of, start_of
from usage.quota_table import WARNING_PERCENT, QuotaBasis, QuotaLevel, level_of
from usage.report import Labels, ModelUsage

# Sent inside the transaction, with the `month`, its settled `allowance` and the `text` that its admins get.
level_reached = Signal()


@dataclass(frozen=True)
class Allowance:
    month: date
    # Includes the cases that runs in progress have reserved.
    used: int
    limit: int
    reserved: int = 0

    @classmethod
    def of(cls, month: Month) -> "Allowance":
        reserved = month.open_reservations().aggregate(cases=Sum("cases"))["cases"] if month.pk else 0
        return cls(month.first_day, month.used, month.limit, reserved or 0)

    @property
    def settled(self) -> "Allowance":
        """The same allowance without reserved cases, which runs in progress may still give back."""
        return Allowance(self.month, self.used - self.reserved, self.limit)

    @property
    def remaining(self) -> int:
        return max(self.limit - self.used, 0)

    @property
    def level(self) -> QuotaLevel:
        return level_of(self.used, self.limit)

    @property
    def resets_on(self) -> date:
        return month_after(self.month)

    def as_json(self) -> dict[str, Any]:
        figures = {"used": self.used, "limit": self.limit, "level": self.level}
        return figures | {"resets_on": str(self.resets_on), "remaining": self.remaining}


def allowance_of(workspace: Workspace) -> Allowance:
    return Allowance.of(month_as_of_now(workspace, current_month(workspace)))


def current_month(workspace: Workspace) -> date:
    """The first day of the workspace's current month. It is never a closed month, even after a change of time zone."""
    by_the_clock = month_of(timezone.now(), workspace.zone)
    closed = workspace.months.filter(first_day__gte=by_the_clock).exclude(closed_at=None)
    latest = closed.values_list("first_day", flat=True).first()
    return month_after(latest) if latest else by_the_clock


def month_as_of_now(workspace: Workspace, first_day: date) -> Month:
    """The month with its basis recalculated. The row is unsaved if the month has had no activity."""
    month = workspace.months.filter(first_day=first_day).first() or Month(workspace=workspace, first_day=first_day)
    month.basis = basis_for(workspace, first_day)
    return month


def basis_for(workspace: Workspace, first_day: date) -> QuotaBasis:
    start, end = (start_of(month, workspace.zone) for month in (month_before(first_day), first_day))
    # Erased conversations count too. Naming both values of `agent_spoke` lets the count use the sampling index alone.
    held = Conversation.objects.filter(flow__in=workspace.flows.all(), agent_spoke__in=[True, False])
    tiers = dict(Segment.objects.values_list("least", "cases"))
    return QuotaBasis.of(held.filter(last_at__gte=start, last_at__lt=end).count(), workspace.reported_volume, tiers)


def months_of(workspace: Workspace) -> list[date]:
    """The workspace's months, the latest first. Next month is included if it has a grant."""
    known = [month_of(workspace.created_at, workspace.zone), *workspace.months.values_list("first_day", flat=True)]
    first, months = min(known), [max(current_month(workspace), *known)]
    while months[-1] > first:
        months.append(month_before(months[-1]))
    return months


def open_month(workspace: Workspace, first_day: date | None = None) -> Month:
    """Returns the current or a later month, with its basis updated. It stays locked until the transaction ends."""
    day = first_day or current_month(workspace)
    basis = basis_for(workspace, day)
    month, _is_new = workspace.months.get_or_create(first_day=day, defaults={"basis": basis})
    if Month.objects.filter(pk=month.pk, closed_at=None).update(basis=basis):
        month.refresh_from_db()
        return month
    # Another process has just closed it.
    return open_month(workspace)


@transaction.atomic
def reserve(workspace: Workspace, run_id: int, cases: int, labels: Labels) -> None:
    """Reserves the cases, or raises UserError. A free run reserves 0, so that it belongs to a month."""
    month = open_month(workspace)
    # The limit follows the inbox, so it may have changed since the last run ended.
    notify_admins(month)
    with_room = Month.objects.filter(pk=month.pk, used__lte=month.limit - cases)
    if cases and not with_room.update(used=F("used") + cases):
        raise quota_refusal(workspace, cases, Allowance.of(month))
    today = timezone.localdate(timezone=workspace.zone)
    day = today if today.replace(day=1) == month.first_day else month.first_day
    month.entries.create(run_id=run_id, kind=LedgerEntry.Kind.RESERVED, cases=cases, day=day, labels=labels)


@transaction.atomic
def settle(run_id: int, counted: int, spent: Sequence[ModelUsage]) -> Month:
    """Gives back a run's unused cases, in the month in which it started. Returns that month."""
    reserved = LedgerEntry.objects.get(run_id=run_id, kind=LedgerEntry.Kind.RESERVED)
    unused = max(reserved.cases - counted, 0)
    Month.objects.filter(pk=reserved.month_id).update(used=F("used") - unused)
    month = Month.objects.get(pk=reserved.month_id)
    month.entries.create(run_id=run_id, kind=LedgerEntry.Kind.SETTLED, cases=-unused, day=reserved.day, spent=spent)
    if month.first_day == current_month(month.workspace):
        notify_admins(month)
    return month


def quota_refusal(workspace: Workspace, cases: int, allowance: Allowance) -> LimitReached:
    page = reverse("usage", args=[workspace.pk], fragment="volume")
    return LimitReached(quota_exceeded_message(cases, allowance), page)


def quota_exceeded_message(cases: int, allowance: Allowance) -> StoredMessage:
    return stored(
        "quota.too_low",
        "The monthly quota is too low for this run. Cases needed: %(cases)s. Remaining: %(remaining)s of %(limit)s. "
        "It resets on %(day)s. To raise it, an admin reports last month's volume under Settings → Usage, "
        "or a superuser grants extra cases.",
        cases=cases,
        remaining=allowance.remaining,
        limit=allowance.limit,
        day=calendar_day(allowance.resets_on),
    )


@transaction.atomic
def notify_admins(month: Month) -> None:
    """Alerts when ended runs reach a level of the quota. A higher limit lets a level be reached again.

    The caller has locked the month.
    """
    allowance = Allowance.of(month).settled
    percent = {"ok": 0, "warning": WARNING_PERCENT, "reached": 100}[allowance.level]
    Month.objects.filter(pk=month.pk).update(notified_percent=percent)
    if percent <= month.notified_percent:
        return
    text = stored(
        "quota.notify",
        "“%(workspace)s” has reached %(percent)s%% of its monthly quota: %(used)s/%(limit)s cases. "
        "It resets on %(day)s.",
        workspace=month.workspace.name,
        percent=percent,
        used=allowance.used,
        limit=allowance.limit,
        day=calendar_day(allowance.resets_on),
    )
    month.workspace.notify_admins(text, month.get_absolute_url())
    level_reached.send(Month, month=month, allowance=allowance, text=text)
