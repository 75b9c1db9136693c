"""The scheduled tasks of the quota and the spending cap."""

from django.db import transaction

from evalsite.jobs.deleted_rows import not_deleted
from evalsite.workspaces.models import Workspace
from usage.ledger import notify_admins, open_month
from usage.models import SpendingCap
from usage.monthly_reports import close_past_months
from usage.spending_cap import notify_of_spending


def close_months() -> None:
    """Closes past months and sends quota alerts. A month also closes when its report is first read."""
    for workspace in Workspace.objects.all():
        with transaction.atomic():
            close_past_months(workspace)
            notify_admins(open_month(workspace))


def check_spending_caps() -> None:
    for cap in SpendingCap.objects.filter(not_deleted(SpendingCap)).select_related("workspace"):
        notify_of_spending(cap.workspace)
