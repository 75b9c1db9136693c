"""The pages that list, start and show experiments."""

from typing import Any
from uuid import UUID

from django.core.paginator import Paginator
from django.http import Http404, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils.http import urlencode
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST

from evalsite.core.forms.pydantic_forms import posted
from evalsite.experiments.actions.end import cancel_experiment, delete_experiment
from evalsite.experiments.actions.start import start_experiment
from evalsite.experiments.actions.use import DraftChanged, is_draft, use_variant, would_change
from evalsite.experiments.forms import ExperimentForm, row_of
from evalsite.experiments.grid import grid_of, side_of
from evalsite.experiments.models import Experiment, Variant
from evalsite.experiments.plan import ExperimentPlan
from evalsite.experiments.plot import plot_of
from evalsite.experiments.results import ExperimentResults
from evalsite.flows.models import Flow
from evalsite.releases.display import EditDisplay
from evalsite.workspaces.access import Level, get_or_404, has_access
from evalsite.workspaces.view_helpers import WebRequest, action_done, page_or_partial, whole_number
from evaluations.results import counts_by_run
from evaluations.runner.leases import is_unattended
from evaluations.views.context import real_agent_warning
from evaluations.views.double_clicks import ignore_double_click
from usage.ledger import allowance_of
from usage.spending_cap import cap_warning

EXPERIMENTS_A_PAGE, SIMULATIONS_A_PAGE = 20, 50


def experiments(request: WebRequest, pk: int) -> HttpResponse:
    flow = get_or_404(Flow, request.user, pk)
    listed = flow.experiments.select_related("evaluation").prefetch_related("variants")
    page = Paginator(listed, EXPERIMENTS_A_PAGE).get_page(request.GET.get("page"))
    context = {"page": page, "is_running": any(it.answer is None for it in page)}
    return page_or_partial(request, "experiments/list.html", "list", _context(request, flow) | context)


@ignore_double_click
def new(request: WebRequest, pk: int) -> HttpResponse:
    flow = get_or_404(Flow, request.user, pk, Level.EDIT)
    form = ExperimentForm(posted(request), flow, _initial(request, flow))
    if form.is_valid():
        plan = form.result
        with form.reporting():
            specs = [variant.spec for variant in plan.variants]
            return redirect(start_experiment(request.user, plan.evaluation, specs, plan.repeats))
    context = {"form": form, "real_agent_warning": real_agent_warning(flow)}
    return render(request, "experiments/new.html", _context(request, flow) | context)


def _initial(request: WebRequest, flow: Flow) -> dict[str, Any]:
    if like := flow.experiments.filter(pk=whole_number(request.GET.get("like"))).first():
        rows = [row_of(variant.spec) for variant in like.variants.all()]
        return {"evaluation": like.evaluation_id, "repeats": request.GET.get("repeats", like.repeats), "variants": rows}
    external = flow.draft.config.external
    rows = [{"endpoint": name} for name in (external.endpoint_names * 2)[:2]] if external else [{}, {}]
    return {"evaluation": request.GET.get("evaluation"), "variants": rows}


@require_POST
def forecast(request: WebRequest, pk: int) -> HttpResponse:
    """The cases and the likely cost of the form as it stands."""
    flow = get_or_404(Flow, request.user, pk, Level.EDIT)
    form = ExperimentForm(request.POST, flow, {})
    plan: ExperimentPlan | None = form.result if form.is_valid() else None
    context = {
        "plan": plan,
        "problems": list(form.all_problems()),
        "allowance": allowance_of(flow.workspace),
        "cap_warning": plan and cap_warning(flow.workspace, plan.likely_total.total),
    }
    return render(request, "experiments/forecast.html", context)


def experiment(request: WebRequest, pk: int) -> HttpResponse:
    shown = get_or_404(Experiment, request.user, pk)
    results = ExperimentResults(shown)
    context = _context(request, shown.flow) | {"experiment": shown, "results": results}
    if results.is_running:
        counts = counts_by_run(run_ids := [it.variant.run_id for it in results.variants])
        context["progress"] = [(it.variant, counts[it.variant.run_id]) for it in results.variants]
        context["is_unattended"] = is_unattended(run_ids)
    else:
        draft = shown.flow.draft.config
        context |= {
            "plot": plot_of(results.variants),
            "page": Paginator(grid_of(results), SIMULATIONS_A_PAGE).get_page(request.GET.get("page")),
            "usable": [it.variant for it in results.usable if would_change(it.variant, draft)],
            "in_draft": [it.variant for it in results.usable if is_draft(it.variant, draft)],
        }
    return page_or_partial(request, "experiments/experiment.html", "experiment", context)


def simulation(request: WebRequest, pk: int, key: UUID) -> HttpResponse:
    shown = get_or_404(Experiment, request.user, pk)
    sides = [side_of(it, key, whole_number(request.GET.get(it.letter))) for it in shown.variants.all()]
    if not (case := next((side["case"] for side in sides if side["case"]), None)):
        raise Http404
    for side in sides:
        letter = side["variant"].letter
        side["links"] = [(it, urlencode(request.GET.dict() | {letter: it.repeat})) for it in side["trials"]]
    context = {"experiment": shown, "title": case.title, "sides": sides}
    return render(request, "experiments/simulation.html", _context(request, shown.flow) | context)


@require_POST
def cancel(request: WebRequest, pk: int) -> HttpResponse:
    cancel_experiment(request.user, shown := get_or_404(Experiment, request.user, pk))
    return action_done(request, _("The experiment is cancelled. Its finished cases are kept."), shown)


@require_POST
def delete(request: WebRequest, pk: int) -> HttpResponse:
    delete_experiment(request.user, shown := get_or_404(Experiment, request.user, pk))
    return action_done(request, _("The experiment is deleted."), reverse("experiments", args=[shown.flow_id]))


@require_POST
def use(request: WebRequest, pk: int) -> HttpResponse:
    variant = get_or_404(Variant, request.user, pk)
    try:
        is_as_played = use_variant(request.user, variant, overwrite=request.POST.get("overwrite", ""))
    except DraftChanged as conflict:
        context = {"variant": variant, "conflict": conflict, "edits": list(map(EditDisplay, conflict.edits))}
        context |= _context(request, variant.experiment.flow) | {"experiment": variant.experiment}
        return render(request, "experiments/overwrite.html", context)
    notice = _("The draft now has the changes of variant %(letter)s. Its earlier content is kept as a snapshot.")
    if not is_as_played:
        notice = _(
            "The draft now has the changes of variant %(letter)s, and edits made since the experiment started. "
            "They have not been tested together, so check the release."
        )
    return action_done(request, notice % {"letter": variant.letter}, variant.experiment)


def _context(request: WebRequest, flow: Flow) -> dict[str, Any]:
    return {"flow": flow, "nav": "experiments", "can_edit": has_access(request.user, Level.EDIT, flow)}
