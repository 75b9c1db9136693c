"""The pages that list and run the simulations resting on articles, and the button that restores an article."""

from typing import Any

from django.core.paginator import Paginator
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST

from evalsite.authoring.article_simulations import (
    changed_since_published,
    outdated_simulations,
    run_simulations,
    simulations_resting_on,
)
from evalsite.flows.article_actions import restore_article
from evalsite.flows.models import Flow
from evalsite.knowledge.articles import ArticleEntry
from evalsite.releases.comparison import Comparison, compare_runs, previous_full_run
from evalsite.workspaces.access import Level, get_or_404, has_access
from evalsite.workspaces.models import User
from evalsite.workspaces.view_helpers import WebRequest, action_done, page_or_partial, whole_number
from evaluations.models import Run
from evaluations.results import counts_by_run
from evaluations.views.context import real_agent_warning
from evaluations.views.double_clicks import ignore_double_click

PAGE_SIZE = 100


def resting_context(
    user: User, flow: Flow, *, entries: list[ArticleEntry] | None = None, since_published: bool = False
) -> dict[str, Any]:
    """The simulations that rest on these articles, or on those edited since publishing, or else the outdated ones."""
    query: dict[str, Any] = {}
    if since_published:
        heading, query = _("Simulations that rest on the edited articles"), {"since": "published"}
        resting = simulations_resting_on(user, flow, changed_since_published(flow))
    elif entries is not None:
        heading, query = _("Simulations that rest on these articles"), {"article": [entry.id for entry in entries]}
        if len(entries) == 1:
            heading = _("Simulations that rest on “%(name)s”") % {"name": entries[0].name}
        resting = simulations_resting_on(user, flow, entries)
    else:
        heading, resting = _("Simulations whose articles changed since they last ran"), outdated_simulations(user, flow)
    return {
        "flow": flow,
        "heading": heading,
        "resting": resting,
        "names_articles": entries is None or len(entries) > 1,
        "address": reverse("article_simulations", args=[flow.pk], query=query),
        "simulation_ids": ",".join(str(item.simulation.pk) for item in resting),
        "can_run": resting and has_access(user, Level.EDIT, flow),
        "real_agent_warning": real_agent_warning(flow),
    }


def simulation_list(request: WebRequest, pk: int) -> HttpResponse:
    flow, ids = get_or_404(Flow, request.user, pk), set(request.GET.getlist("article"))
    entries = [entry for entry in flow.draft.config.articles.entries if entry.id in ids] if ids else None
    since_published = request.GET.get("since") == "published"
    context = resting_context(request.user, flow, entries=entries, since_published=since_published)
    page = Paginator(context["resting"], PAGE_SIZE).get_page(request.GET.get("page"))
    # The pager would put its query after the address.
    return render(request, "authoring/article_simulations.html", context | {"nav": "flow", "page": page, "address": ""})


@ignore_double_click
def runs(request: WebRequest, pk: int) -> HttpResponse:
    """Starts the posted simulations, or shows the runs that were so started."""
    flow = get_or_404(Flow, request.user, pk, Level.of(request))
    if request.method == "POST":
        started = run_simulations(
            request.user, flow, set(map(whole_number, request.POST.get("simulations", "").split(",")))
        )
        listing = reverse("article_runs", args=[pk], query={"run": [run.pk for run in started]})
        return redirect(started[0] if len(started) == 1 else listing)
    ids = list(map(whole_number, request.GET.getlist("run")))
    shown = list(Run.objects.filter(evaluation__flow=flow, pk__in=ids).select_related("evaluation").order_by("pk"))
    counts = counts_by_run([run.pk for run in shown])
    is_evaluating = any(run.is_evaluating for run in shown)
    context = {
        "flow": flow,
        "nav": "evaluations",
        # Comparing is too slow to repeat while the page polls.
        "runs": [(run, counts[run.pk], None if is_evaluating else _since_last_run(run)) for run in shown],
        "is_evaluating": is_evaluating,
    }
    return page_or_partial(request, "authoring/article_runs.html", "runs", context)


def _since_last_run(run: Run) -> Comparison | None:
    old = previous_full_run(run) if run.status == Run.Status.COMPLETED else None
    return compare_runs(old, run) if old else None


@require_POST
def restore(request: WebRequest, pk: int, part_id: str, version: str) -> HttpResponse:
    restored = restore_article(request.user, get_or_404(Flow, request.user, pk, Level.EDIT), part_id, version)
    return action_done(request, _("Saved to the draft."), reverse("part", args=[pk, "articles", restored.id]))
