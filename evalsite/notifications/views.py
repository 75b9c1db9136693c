"""Pages to list, edit and test destinations, and to read their delivery log."""

from datetime import timedelta
from typing import Any

from django.conf import settings
from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.utils import timezone
from django.utils.translation import gettext as _
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST

from evalsite.core.encryption import decrypted, encrypted
from evalsite.core.forms.edit_forms import locks
from evalsite.core.forms.pydantic_forms import posted
from evalsite.notifications import actions
from evalsite.notifications.deliveries import LOG_DAYS, waiting
from evalsite.notifications.digest import HOUR, digest_of
from evalsite.notifications.forms import NotificationDestinationForm
from evalsite.notifications.models import Delivery, Destination, Topic
from evalsite.workspaces.access import Level, get_or_404
from evalsite.workspaces.models import Workspace
from evalsite.workspaces.view_helpers import WebRequest, action_done, page_or_partial

PAGE_SIZE = 25
# A delivery that is this late shows that no worker is running.
OVERDUE = timedelta(minutes=2)


def index(request: WebRequest, pk: int) -> HttpResponse:
    workspace = get_or_404(Workspace, request.user, pk, Level.EDIT)
    context = {"destinations": workspace.destinations.select_related("flow"), "has_links": bool(settings.PUBLIC_URL)}
    return render(request, "notifications/index.html", _base_context(workspace) | context)


@never_cache
def detail(request: WebRequest, pk: int) -> HttpResponse:
    destination = get_or_404(Destination, request.user, pk)
    context = {
        "destination": destination,
        "page": Paginator(destination.deliveries.all(), PAGE_SIZE).get_page(request.GET.get("page")),
        "is_waiting": waiting().filter(destination=destination).exists(),
        "log_days": LOG_DAYS,
        "secret": "" if request.htmx else decrypted(request.session.pop(_secret_slot(destination), "")),
    }
    return page_or_partial(request, "notifications/detail.html", "log", _base_context(destination.workspace) | context)


def new(request: WebRequest, pk: int) -> HttpResponse:
    return _edit(request, Destination(workspace=get_or_404(Workspace, request.user, pk, Level.EDIT)))


@locks(Destination)
def change(request: WebRequest, pk: int) -> HttpResponse:
    return _edit(request, get_or_404(Destination, request.user, pk))


def _edit(request: WebRequest, destination: Destination) -> HttpResponse:
    form = NotificationDestinationForm(posted(request), destination)
    if form.is_valid():
        with form.reporting():
            if secret := actions.save_destination(request.user, form.result, form.new_key):
                _show_once(request, form.result, secret)
            return action_done(request, _("The destination is saved. Now send it a test."), form.result)
    context = {"form": form, "destination": destination}
    return render(request, "notifications/form.html", _base_context(destination.workspace) | context)


@require_POST
def test(request: WebRequest, pk: int) -> HttpResponse:
    destination = get_or_404(Destination, request.user, pk)
    if problem := actions.send_test(request.user, destination).attempts[-1].problem:
        notice = _("The test was not delivered. %(cause)s") % {"cause": problem}
        return action_done(request, notice, destination, messages.ERROR)
    return action_done(request, _("The test was delivered."), destination)


def workspace_digest(request: WebRequest, pk: int) -> HttpResponse:
    return _digest_page(request, get_or_404(Workspace, request.user, pk, Level.EDIT), None)


def destination_digest(request: WebRequest, pk: int) -> HttpResponse:
    destination = get_or_404(Destination, request.user, pk)
    return _digest_page(request, destination.workspace, destination)


def _digest_page(request: WebRequest, workspace: Workspace, destination: Destination | None) -> HttpResponse:
    context = {
        "destination": destination,
        "digest": digest_of(workspace, destination.flow if destination else None),
        "is_subscribed": destination and Topic.DIGEST in destination.topics,
        "hour": HOUR,
    }
    return render(request, "notifications/digest.html", _base_context(workspace) | context)


@require_POST
def send_digest(request: WebRequest, pk: int) -> HttpResponse:
    destination = get_or_404(Destination, request.user, pk)
    if problem := actions.send_digest(request.user, destination).attempts[-1].problem:
        notice = _("The digest was not delivered. %(cause)s") % {"cause": problem}
        return action_done(request, notice, destination, messages.ERROR)
    return action_done(request, _("The digest was delivered."), destination)


@require_POST
def replace_secret(request: WebRequest, pk: int) -> HttpResponse:
    destination = get_or_404(Destination, request.user, pk)
    _show_once(request, destination, actions.replace_secret(request.user, destination))
    return action_done(request, _("The old secret signs nothing from now on."), destination)


@require_POST
def delete(request: WebRequest, pk: int) -> HttpResponse:
    destination = get_or_404(Destination, request.user, pk)
    actions.delete_destination(request.user, destination)
    index_url = reverse("destinations", args=[destination.workspace_id])
    return action_done(request, _("The destination is deleted."), index_url)


@require_POST
def send_again(request: WebRequest, pk: int) -> HttpResponse:
    delivery = get_or_404(Delivery, request.user, pk)
    actions.send_again(request.user, delivery)
    return action_done(request, _("It will be sent again."), delivery)


def _base_context(workspace: Workspace) -> dict[str, Any]:
    overdue = waiting().filter(destination__workspace=workspace, next_at__lt=timezone.now() - OVERDUE)
    return {"nav": "destinations", "is_unattended": overdue.exists}


def _show_once(request: WebRequest, destination: Destination, secret: str) -> None:
    # Encrypted here, since Django stores sessions in plain text.
    request.session[_secret_slot(destination)] = encrypted(secret)


def _secret_slot(destination: Destination) -> str:
    return f"secret-{destination.pk}"
