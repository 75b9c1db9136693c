"""The pages that list, show and restore a flow's snapshots."""

from typing import Any

from django.core.paginator import Paginator
from django.db.models import Count
from django.http import HttpResponse
from django.shortcuts import render
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST

from evalsite.flows import actions
from evalsite.flows.config import FlowConfig
from evalsite.flows.forms.connection import connection_labels
from evalsite.flows.forms.sandbox import SandboxForm
from evalsite.flows.forms.setting_fields import setting_in_words
from evalsite.flows.forms.settings import EFFORT_LABELS
from evalsite.flows.models import Flow, Snapshot
from evalsite.flows.parts import name_of, parts_in, summary_of
from evalsite.flows.views.article_listing import article_listing
from evalsite.flows.views.sections import sections_of
from evalsite.workspaces.access import Level, get_or_404, has_access
from evalsite.workspaces.view_helpers import WebRequest, action_done


def snapshot_list(request: WebRequest, pk: int) -> HttpResponse:
    flow = get_or_404(Flow, request.user, pk)
    listed = flow.snapshots.filter(is_listed=True)
    rows = listed.defer("config").select_related("created_by").annotate(run_count=Count("runs"))
    page = Paginator(rows.order_by("-number"), 50).get_page(request.GET.get("page"))
    return render(request, "flows/snapshots.html", _flow_context(request, flow) | {"page": page})


def snapshot_detail(request: WebRequest, pk: int) -> HttpResponse:
    snapshot = get_or_404(Snapshot, request.user, pk)
    config = snapshot.config
    lists = [
        (section, [(name_of(part), summary_of(part), part) for part in parts_in(config, section.key)])
        for section in sections_of(config)
        if section.add_label and section.key != "articles"
    ]
    facts = [(label, value) for label, value in _facts(config) if value not in (None, "")]
    urls = config.sandbox.urls if config.sandbox else {}
    facts += [(str(SandboxForm.base_fields[step].label), url) for step, url in urls.items()]
    context = {"snapshot": snapshot, "config": config, "facts": facts, "lists": lists}
    context |= article_listing(request, config.articles)
    return render(request, "flows/snapshot.html", _flow_context(request, snapshot.flow) | context)


@require_POST
def restore(request: WebRequest, pk: int) -> HttpResponse:
    snapshot = get_or_404(Snapshot, request.user, pk)
    actions.replace_draft(request.user, snapshot.flow, snapshot.config)
    notice = _("The draft now matches snapshot %(number)s.") % {"number": snapshot.number}
    return action_done(request, notice, snapshot.flow)


def _flow_context(request: WebRequest, flow: Flow) -> dict[str, Any]:
    return {
        "flow": flow,
        "nav": "snapshots",
        "draft_fingerprint": flow.draft.config.fingerprint(),
        "can_edit": has_access(request.user, Level.EDIT, flow),
    }


def _facts(config: FlowConfig) -> list[tuple[str, Any]]:
    if external := config.external:
        labels = connection_labels()
        shown = external.brief() | {"protocol": str(external.adapter.label)}
        shown |= {"concurrency": external.concurrency}
        return [(str(labels[name]), setting_in_words(name, value)) for name, value in shown.items() if name in labels]
    return [
        (_("Instructions"), config.instructions),
        (_("Teams"), ", ".join(config.teams)),
        (_("Workflows"), ", ".join(config.workflows)),
        (_("Model"), config.model or _("The server's default")),
        (_("Temperature"), config.temperature),
        (_("Most tokens in a reply"), config.max_tokens),
        (_("Reasoning effort"), EFFORT_LABELS.get(config.reasoning_effort or "")),
    ]
