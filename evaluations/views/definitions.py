"""An evaluation's own page, and making, renaming, duplicating and deleting one."""

from typing import Any

from django.core.paginator import Paginator
from django.db.models import Max
from django.http import HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST

from evaluations.editing import create_evaluation, delete_evaluation, rename_evaluation
from evaluations.forms import DuplicateForm, EvaluationForm
from evaluations.models import Case, Evaluation
from evaluations.results import counts_by_run
from evaluations.views.context import evaluation_context
from flows.forms.settings import REAL_AGENT_WARNING
from flows.models import Flow
from records.forms import posted
from simulations.labels import all_labels
from simulations.obstacles import warnings_for
from workspaces.access import Level, fetch, may, require
from workspaces.requests import Request, done, page_or_part

RUNS_PER_PAGE = 10


def detail(request: Request, pk: int) -> HttpResponse:
    evaluation = fetch(Evaluation, request.user, pk)
    context = evaluation_context(request.user, evaluation)
    runs = evaluation.runs.select_related("snapshot", "started_by").defer("snapshot__config")
    page = Paginator(runs, RUNS_PER_PAGE).get_page(request.GET.get("page"))
    counts = counts_by_run([run.pk for run in page])
    context |= {
        "simulations": _simulation_rows(evaluation, context["flow"]),
        "page": page,
        "runs": [(run, counts[run.pk]) for run in page],
        "is_evaluating": any(run.is_evaluating for run in page),
    }
    if evaluation.flow.draft.config.external:
        context["real_agent_warning"] = REAL_AGENT_WARNING
    elif flow := context["flow"]:
        context["snapshots"] = flow.snapshots.defer("config")
    return page_or_part(request, "evaluations/detail.html", "lists", context)


def _simulation_rows(evaluation: Evaluation, flow: Flow | None) -> list[dict[str, Any]]:
    finished = Case.objects.filter(run__evaluation=evaluation, status=Case.Status.DONE)
    newest = finished.order_by().values("simulation_key").annotate(newest=Max("pk")).values("newest")
    last_cases = {case.simulation_key: case for case in Case.objects.filter(pk__in=newest).defer(*Case.BULKY)}
    rows = []
    for simulation in evaluation.simulations.all():
        case = last_cases.get(simulation.key)
        rows.append(
            {
                "simulation": simulation,
                "checks": all_labels(simulation.scenario),
                "warnings": warnings_for(simulation.scenario, flow.draft.config) if flow else [],
                "case": case,
                "is_edited": case and case.scenario_hash != simulation.scenario.fingerprint(),
            }
        )
    return rows


def new(request: Request, pk: int) -> HttpResponse:
    flow = fetch(Flow, request.user, pk, Level.EDIT)
    form = EvaluationForm(posted(request))
    if form.is_valid():
        with form.reporting():
            evaluation = create_evaluation(request.user, flow, form.cleaned_data["name"])
            notice = _("The evaluation is created. Now write its first simulation.")
            return done(request, notice, reverse("new_simulation", args=[evaluation.pk]))
    context = {"flow": flow, "nav": "evaluations", "form": form, "heading": _("New evaluation"), "action": _("Create")}
    return render(request, "evaluations/form.html", context)


def duplicate(request: Request, pk: int) -> HttpResponse:
    original = fetch(Evaluation, request.user, pk, Level.EDIT)
    require(request.user, Level.EDIT, original.flow)
    form = DuplicateForm(posted(request), original)
    if form.is_valid():
        with form.reporting():
            scenarios = [simulation.scenario for simulation in form.cleaned_data["simulations"]]
            copy = create_evaluation(request.user, original.flow, form.cleaned_data["name"], scenarios)
            return done(request, _("The copy is created."), copy)
    context = {"form": form, "heading": _("Duplicate"), "action": _("Create")}
    return render(request, "evaluations/form.html", evaluation_context(request.user, original) | context)


def rename(request: Request, pk: int) -> HttpResponse:
    evaluation = fetch(Evaluation, request.user, pk, Level.EDIT)
    form = EvaluationForm(posted(request), initial={"name": evaluation.name})
    if form.is_valid():
        with form.reporting():
            rename_evaluation(request.user, evaluation, form.cleaned_data["name"])
            return done(request, _("Renamed."), evaluation)
    context = {"form": form, "heading": _("Rename"), "action": _("Save")}
    return render(request, "evaluations/form.html", evaluation_context(request.user, evaluation) | context)


@require_POST
def delete(request: Request, pk: int) -> HttpResponse:
    evaluation = fetch(Evaluation, request.user, pk)
    delete_evaluation(request.user, evaluation)
    sees_flow = may(request.user, Level.READ, evaluation.flow)
    destination = reverse("evaluations", args=[evaluation.flow_id]) if sees_flow else "home"
    return done(request, _("“%(name)s” is deleted.") % {"name": evaluation.name}, destination)
