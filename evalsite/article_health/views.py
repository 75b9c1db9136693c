"""The article health page, and its buttons."""

from typing import Any

from django.core.paginator import Paginator
from django.db.models import Count
from django.http import HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST

from evalsite.article_health import actions
from evalsite.article_health.findings import Mention, Summary
from evalsite.article_health.models import MAX_CALLS, Dismissal, Finding, HealthCheck, Kind
from evalsite.flows.models import Flow
from evalsite.llm.providers.model_roles import model_roles_of
from evalsite.processes.heartbeat import lacks_worker
from evalsite.workspaces.access import Level, get_or_404, has_access
from evalsite.workspaces.view_helpers import WebRequest, page_or_partial, whole_number

PAGE_SIZE = 25
DISMISSED = "dismissed"


def health(request: WebRequest, pk: int) -> HttpResponse:
    flow = get_or_404(Flow, request.user, pk, Level.of(request))
    if request.method == "POST":
        return redirect(actions.start_health_check(request.user, flow))
    check = HealthCheck.objects.filter(flow=flow).first()
    context = {
        "flow": flow,
        "nav": "flow",
        "can_edit": has_access(request.user, Level.EDIT, flow),
        "check": check,
        "has_articles": bool(flow.draft.config.articles),
        "judge": model_roles_of(flow.workspace_id).models["judge"],
        "most_calls": MAX_CALLS,
    }
    if check and check.stage:
        context["is_unattended"] = lacks_worker(check)
    elif check and check.summary:
        context |= _findings(request, flow, check.summary)
        context["is_outdated"] = check.summary.articles_key != flow.draft.config.articles.key
    return page_or_partial(request, "article_health/health.html", "health", context)


def _findings(request: WebRequest, flow: Flow, summary: Summary) -> dict[str, Any]:
    found, articles = Finding.objects.filter(flow=flow), flow.draft.config.articles
    dismissed = Dismissal.objects.filter(flow=flow).values("key")
    standing = found.exclude(key__in=dismissed)
    counts = dict.fromkeys(Kind.values, 0) | dict(standing.values_list("kind").annotate(Count("pk")))
    counts[DISMISSED] = found.filter(key__in=dismissed).count()
    if (shown := request.GET.get("show", "")) not in counts:
        shown = next((kind for kind in Kind.values if counts[kind]), Kind.CONTRADICTION)
    listed = found.filter(key__in=dismissed) if shown == DISMISSED else standing.filter(kind=shown)
    page = Paginator(listed.order_by("pk"), PAGE_SIZE).get_page(request.GET.get("page"))

    def state_of(mention: Mention) -> str:
        entry = articles.entry_named(mention.name)
        if entry is None or entry.name != mention.name:
            return "gone"
        return "edited" if entry.body_hash != mention.body_hash else ""

    unfinished: dict[str, object] = {
        Kind.CONTRADICTION: summary.review.unanswered,
        Kind.UNREACHED: not summary.reach.is_enough,
    }
    return {
        "summary": summary,
        "is_unfinished": bool(unfinished.get(shown)),
        "counts": counts,
        "tabs": [(name, label, counts[name]) for name, label in [*Kind.choices, (DISMISSED, _("Dismissed findings"))]],
        "shown": shown,
        "page": page,
        "findings": [(it, [(mention, state_of(mention)) for mention in it.details.articles]) for it in page],
    }


@require_POST
def cancel(request: WebRequest, pk: int) -> HttpResponse:
    actions.cancel_health_check(request.user, get_or_404(Flow, request.user, pk, Level.EDIT))
    return redirect("article_health", pk)


@require_POST
def dismiss(request: WebRequest, pk: int, key: str) -> HttpResponse:
    """On the list of dismissed findings, it brings one back."""
    flow, shown = get_or_404(Flow, request.user, pk, Level.EDIT), request.POST.get("show", "")
    actions.set_dismissed(request.user, flow, key, is_dismissed=shown != DISMISSED)
    query = {"show": shown, "page": whole_number(request.POST.get("page")) or 1}
    return redirect(reverse("article_health", args=[pk], query=query))
