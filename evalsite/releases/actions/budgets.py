"""Set a flow's budgets for cost and reply time."""

from django.db import transaction

from evalsite.core.stored_messages import stored
from evalsite.flows.models import Flow
from evalsite.releases.budgets import Budgets
from evalsite.releases.models import FlowBudgets
from evalsite.workspaces.access import Actor, Level, require_access
from evalsite.workspaces.audit import Kind, audit


@transaction.atomic
def set_budgets(actor: Actor, flow: Flow, budgets: Budgets) -> None:
    """Checks that were made with other budgets no longer count for publishing."""
    require_access(actor, Level.EDIT, flow)
    if budgets != FlowBudgets.of(flow):
        FlowBudgets.objects.update_or_create(flow=flow, defaults={"budgets": budgets})
        text = stored("audit.budgets_changed", "Changed the budgets of “%(flow)s”.", flow=flow.name)
        audit(actor, flow.workspace, Kind.SETTINGS, text)
