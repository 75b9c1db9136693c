"""Pages to connect a helpdesk, and to watch and control its sync."""

from django.http import HttpResponse
from django.shortcuts import get_object_or_404, render
from django.urls import reverse
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST

from evalsite.core.forms.edit_forms import locks
from evalsite.core.forms.pydantic_forms import posted
from evalsite.flows.models import Flow
from evalsite.inbox.helpdesks import actions
from evalsite.inbox.helpdesks.forms import HelpdeskForm
from evalsite.inbox.helpdesks.models import Helpdesk
from evalsite.inbox.views.pages import flow_context
from evalsite.processes.heartbeat import lacks_worker
from evalsite.workspaces.access import Level, get_or_404
from evalsite.workspaces.view_helpers import WebRequest, action_done, page_or_partial


def status(request: WebRequest, pk: int) -> HttpResponse:
    flow = get_or_404(Flow, request.user, pk)
    helpdesk = Helpdesk.objects.filter(flow=flow).first()
    context: dict[str, object] = {
        "helpdesk": helpdesk,
        "is_unattended": helpdesk and lacks_worker(helpdesk),
        "undecided_authors": flow.authors.filter(is_ai=None).count(),
    }
    if helpdesk:
        others = [skip for skip in helpdesk.outcome.skips if skip.why not in helpdesk.missed.values()]
        context |= {"missed": helpdesk.missed.items(), "skips": others}
    return page_or_partial(request, "helpdesks/status.html", "state", flow_context(request, flow) | context)


@locks(Flow)
def change(request: WebRequest, pk: int) -> HttpResponse:
    flow = get_or_404(Flow, request.user, pk, Level.EDIT)
    helpdesk = Helpdesk.objects.filter(flow=flow).first()
    form = HelpdeskForm(posted(request), helpdesk)
    if form.is_valid():
        with form.reporting():
            first_day, minutes = form.cleaned_data["first_day"], form.cleaned_data["minutes"]
            saved = actions.connect(request.user, flow, form.result, form.new_key, first_day, minutes)
            return action_done(request, _("Saved.") if saved.is_paused else _("Saved. The sync is starting."), saved)
    return render(request, "helpdesks/form.html", flow_context(request, flow) | {"form": form, "helpdesk": helpdesk})


@require_POST
def sync(request: WebRequest, pk: int) -> HttpResponse:
    helpdesk = _helpdesk_or_404(request, pk)
    actions.sync_now(request.user, helpdesk, from_the_start=request.POST.get("then") == "start_over")
    waits = _("The sync starts as soon as the helpdesk's rate limit allows.")
    return action_done(request, waits if helpdesk.is_limited else _("The sync is starting."), helpdesk)


@require_POST
def pause(request: WebRequest, pk: int) -> HttpResponse:
    helpdesk = _helpdesk_or_404(request, pk)
    actions.pause(request.user, helpdesk)
    return action_done(request, _("The sync is paused. It will go on from where it stopped."), helpdesk)


@require_POST
def disconnect(request: WebRequest, pk: int) -> HttpResponse:
    actions.disconnect(request.user, _helpdesk_or_404(request, pk))
    notice = _("The helpdesk is disconnected. What was imported stays.")
    return action_done(request, notice, reverse("inbox", args=[pk]))


def _helpdesk_or_404(request: WebRequest, pk: int) -> Helpdesk:
    return get_object_or_404(Helpdesk, flow=get_or_404(Flow, request.user, pk, Level.EDIT))
