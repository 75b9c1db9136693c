"""Starts and cancels a health check, and dismisses its findings."""

from django.db import transaction
from django.utils.translation import gettext as _

from evalsite.article_health.models import Dismissal, Finding, HealthCheck
from evalsite.core.errors import UserError
from evalsite.flows.models import Flow
from evalsite.jobs.models import NO_LEASE
from evalsite.workspaces.access import Actor, Level, require_access
from usage.spending_cap import require_under_cap


@transaction.atomic
def start_health_check(actor: Actor, flow: Flow) -> HealthCheck:
    """It does nothing if one is running."""
    require_access(actor, Level.EDIT, flow)
    if not flow.draft.config.articles:
        raise UserError(_("The flow has no articles to check."))
    require_under_cap(flow.workspace, "judge")
    check = HealthCheck.objects.get_or_create(flow=flow)[0]
    fresh = {"stage": HealthCheck.Stage.INDEX, "percent": 0, "calls": 0, "error": None}
    if HealthCheck.objects.filter(pk=check.pk, stage="").update(**fresh, **NO_LEASE):
        check.enqueue()
    return check


def cancel_health_check(actor: Actor, flow: Flow) -> None:
    """The findings of the check before stay, as do the answers that the model has given."""
    require_access(actor, Level.EDIT, flow)
    HealthCheck.objects.filter(flow=flow).update(stage="", **NO_LEASE)


def set_dismissed(actor: Actor, flow: Flow, key: str, *, is_dismissed: bool) -> None:
    require_access(actor, Level.EDIT, flow)
    if not is_dismissed:
        Dismissal.objects.filter(flow=flow, key=key).delete()
    elif Finding.objects.filter(flow=flow, key=key).exists():
        Dismissal.objects.get_or_create(flow=flow, key=key)
