"""The page that imports connectors from an OpenAPI document or an MCP server."""

from django.conf import settings
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST

from evalsite.core.errors import UserError
from evalsite.core.forms.edit_forms import locks
from evalsite.core.forms.pydantic_forms import posted
from evalsite.flows.connector_import.merge import import_connectors, is_up_to_date, no_longer_listed
from evalsite.flows.connectors import MAX_CONNECTORS
from evalsite.flows.credentials import credential_for
from evalsite.flows.forms.connector_import import ChoicesForm, Preview, SourceForm
from evalsite.flows.models import Draft, Flow
from evalsite.workspaces.access import Level, get_or_404
from evalsite.workspaces.view_helpers import WebRequest, action_done


def read_source(request: WebRequest, pk: int) -> HttpResponse:
    """Reading can take many seconds, so it is apart from `save`, which locks the draft."""
    flow = get_or_404(Flow, request.user, pk, Level.EDIT)
    form = SourceForm(posted(request), request.FILES or None, flow)
    if form.is_valid():
        return _choices_page(request, flow, ChoicesForm(None, form.result, flow))
    context = {"flow": flow, "nav": "flow", "form": form, "shop_url": getattr(settings, "PRACTICE_SHOP_URL", "")}
    return render(request, "flows/connector_import.html", context)


@require_POST
@locks(Draft, "flow")
def save(request: WebRequest, pk: int) -> HttpResponse:
    flow = get_or_404(Flow, request.user, pk, Level.EDIT)
    try:
        form = ChoicesForm(request.POST, Preview.from_signed(request.POST.get("preview", ""), flow), flow)
    except UserError as error:
        messages.error(request, str(error))
        return redirect("import_connectors", flow.pk)
    if form.is_valid():
        with form.reporting():
            choices, server = form.result
            import_connectors(request.user, flow, choices, server)
            existing = [choice for choice in choices if choice.match.existing]
            updated = sum(not is_up_to_date(choice, server) for choice in existing)
            counts = {"added": len(choices) - len(existing), "updated": updated}
            notice = _("Saved to the draft. Connectors added: %(added)s. Updated: %(updated)s.") % counts
            return action_done(request, notice, reverse("flow_section", args=[flow.pk, "connectors"]))
    return _choices_page(request, flow, form)


def _choices_page(request: WebRequest, flow: Flow, form: ChoicesForm) -> HttpResponse:
    listing = form.preview.listing
    context = {
        "flow": flow,
        "nav": "flow",
        "form": form,
        "listing": listing,
        "preview": form.preview.signed(flow),
        "no_longer_listed": no_longer_listed(flow.draft.config, listing),
        "replaces_key": form.preview.encrypted_key and credential_for(flow, listing.address),
        "limit": MAX_CONNECTORS,
    }
    return render(request, "flows/connector_import_choices.html", context)
