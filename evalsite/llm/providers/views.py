"""A workspace's Models page, and its providers' forms."""

import json

from django.conf import settings
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST

from evalsite.core.errors import UserError
from evalsite.core.forms.edit_forms import locks
from evalsite.core.forms.pydantic_forms import posted
from evalsite.core.http.addresses import private_address_warning
from evalsite.llm.providers.actions import assign_models, delete_provider, save_provider
from evalsite.llm.providers.connection_test import list_models, try_provider
from evalsite.llm.providers.forms import ProviderAddressForm, ProviderForm, RolesForm
from evalsite.llm.providers.models import WorkspaceProvider
from evalsite.workspaces.access import Level, get_or_404
from evalsite.workspaces.models import Workspace
from evalsite.workspaces.view_helpers import WebRequest, action_done, page_or_partial

MODELS_TAB = {"nav": "models"}


@locks(Workspace)
def models(request: WebRequest, pk: int) -> HttpResponse:
    workspace = get_or_404(Workspace, request.user, pk, Level.EDIT)
    form = RolesForm(posted(request), workspace)
    if form.is_valid():
        assign_models(request.user, workspace, form.result)
        return action_done(request, _("Saved. The next runs use these models."), request.path)
    context = {"form": form, "providers": workspace.providers.all(), "has_own": settings.MODEL_PROVIDER is not None}
    return render(request, "providers/models.html", context | MODELS_TAB)


def new(request: WebRequest, pk: int) -> HttpResponse:
    return _edit(request, WorkspaceProvider(workspace=get_or_404(Workspace, request.user, pk, Level.EDIT)))


@locks(WorkspaceProvider)
def change(request: WebRequest, pk: int) -> HttpResponse:
    return _edit(request, get_or_404(WorkspaceProvider, request.user, pk, Level.EDIT))


def _edit(request: WebRequest, provider: WorkspaceProvider) -> HttpResponse:
    if request.method == "POST" and "list_models" in request.GET:
        return _listed_models(request, provider)
    form = ProviderForm(posted(request), provider)
    if form.is_valid():
        with form.reporting():
            save_provider(request.user, form.result, form.new_key)
            if refusal := private_address_warning(form.result.base_url, settings.PRIVATE_HOSTS):
                messages.warning(request, str(refusal))
            models_page = reverse("models", args=[provider.workspace_id])
            return action_done(request, _("The provider is saved. Now test its connection."), models_page)
    return render(request, "providers/form.html", {"form": form, "provider": provider} | MODELS_TAB)


def _listed_models(request: WebRequest, provider: WorkspaceProvider) -> HttpResponse:
    """Renders only the list of models, so that a key that was typed stays in its field."""
    form, context = ProviderAddressForm(request.POST, provider), dict[str, object]()
    try:
        if form.is_valid():
            listed = list_models(request.user, form.result, form.new_key)
            context["models"] = [(model, json.dumps({"model": model.name})) for model in listed]
        else:
            context["problem"] = " ".join(form.all_problems())
    except UserError as refusal:
        context["problem"] = refusal.reason
    return render(request, "providers/listed_models.html", context)


@require_POST
def test(request: WebRequest, pk: int) -> HttpResponse:
    provider = get_or_404(WorkspaceProvider, request.user, pk)
    context = {"provider": provider, "tested": try_provider(request.user, provider)}
    return page_or_partial(request, "providers/tested.html", "findings", context | MODELS_TAB)


@require_POST
def delete(request: WebRequest, pk: int) -> HttpResponse:
    provider = get_or_404(WorkspaceProvider, request.user, pk)
    delete_provider(request.user, provider)
    return action_done(request, _("The provider is deleted."), reverse("models", args=[provider.workspace_id]))
