"""Actions that change a workspace's quota, prices and spending cap."""

from collections.abc import Sequence
from datetime import date
from decimal import Decimal

from django.core.exceptions import PermissionDenied
from django.db import transaction
from django.db.models import F
from django.utils.translation import gettext as _

from evalsite.core.errors import UserError
from evalsite.core.stored_messages import calendar_month, numeral, stored
from evalsite.workspaces.access import Actor, Level, require_access, user_of
from evalsite.workspaces.audit import Kind, audit
from evalsite.workspaces.models import Workspace
from usage.costs import currency_code, stored_money
from usage.ledger import current_month, notify_admins, open_month
from usage.models import MOST_CASES, Month, Price, SpendingCap
from usage.monthly_reports import close_past_months
from usage.spending_cap import notify_of_spending

LARGEST_VOLUME = 2_000_000_000


@transaction.atomic
def report_volume(actor: Actor, workspace: Workspace, conversations: int) -> None:
    """Saves last month's number of conversations, which sets the quota until another is reported."""
    require_access(actor, Level.EDIT, workspace)
    if not 0 <= conversations <= LARGEST_VOLUME:
        raise UserError(_("The volume is a whole number from 0 to %(most)s.") % {"most": numeral(LARGEST_VOLUME)})
    workspace.reported_volume = conversations
    workspace.save(update_fields=["reported_volume"])
    notify_admins(open_month(workspace))
    text = stored("audit.volume_reported", "Reported last month's conversations: %(count)s.", count=conversations)
    audit(actor, workspace, Kind.QUOTA, text)


@transaction.atomic
def grant_cases(actor: Actor, workspace: Workspace, first_day: date, cases: int, reason: str) -> None:
    require_access(actor, Level.EDIT, workspace)
    if (who := user_of(actor)) and not who.is_superuser:
        raise PermissionDenied
    if first_day < current_month(workspace):
        raise UserError(_("That month is over."))
    month = open_month(workspace, first_day)
    if not 0 < cases <= MOST_CASES - month.extra or not reason.strip():
        raise UserError(_("Give a reason, and from 1 to %(most)s cases.") % {"most": numeral(MOST_CASES - month.extra)})
    month.grants.create(cases=cases, reason=reason, granted_by=who.display_name if who else "")
    Month.objects.filter(pk=month.pk).update(extra=F("extra") + cases)
    month.extra += cases
    notify_admins(month)
    text = stored(
        "audit.cases_granted",
        "Granted extra cases for %(month)s: %(cases)s. %(reason)s",
        month=calendar_month(month.first_day),
        cases=str(cases),
        reason=reason,
    )
    audit(actor, workspace, Kind.QUOTA, text)


@transaction.atomic
def set_prices(actor: Actor, workspace: Workspace, prices: Sequence[Price]) -> None:
    """Replaces the workspace's prices. They apply to the whole of every open month."""
    require_access(actor, Level.EDIT, workspace)
    close_past_months(workspace)
    workspace.prices.all().delete()
    workspace.prices.add(*prices, bulk=False)
    audit(actor, workspace, Kind.SETTINGS, stored("audit.prices_saved", "Saved the prices of models."))


@transaction.atomic
def set_spending_cap(actor: Actor, workspace: Workspace, amount: Decimal | None, currency: str) -> None:
    """Caps each month's spending on models. An `amount` of None removes the cap."""
    require_access(actor, Level.EDIT, workspace)
    if amount is None:
        if SpendingCap.objects.filter(workspace=workspace).delete()[0]:
            audit(actor, workspace, Kind.QUOTA, stored("audit.cap_removed", "Removed the monthly spending cap."))
        return
    fields = {"amount": amount, "currency": currency_code(currency)}
    cap = SpendingCap.objects.update_or_create(workspace=workspace, defaults=fields)[0]
    notify_of_spending(workspace)
    text = stored("audit.cap_set", "Capped monthly spending at %(cap)s.", cap=stored_money(amount, cap.currency))
    audit(actor, workspace, Kind.QUOTA, text)
