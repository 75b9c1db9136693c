"""The pages that start a test of the tests, show its result, and offer a simulation for a miss."""

from typing import Any

from django.http import HttpResponse
from django.shortcuts import redirect
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST

from evalsite.core.errors import UserError
from evalsite.core.forms.pydantic_forms import posted
from evalsite.flows.models import Flow
from evalsite.mutation_tests import actions
from evalsite.mutation_tests.forecast import ALL_SECTIONS, forecast_of
from evalsite.mutation_tests.forms import ApprovalForm, MutationTestForm
from evalsite.mutation_tests.models import BrokenVariant, MutationTest, Suggestion
from evalsite.mutation_tests.results import Result, explanation, left_out_sentences
from evalsite.mutation_tests.suggestions import PROOF_TRIALS, proof_of
from evalsite.processes.heartbeat import lacks_worker
from evalsite.workspaces.access import Level, get_or_404, has_access
from evalsite.workspaces.view_helpers import WebRequest, action_done, page_or_partial
from evaluations.models import Simulation
from evaluations.runner.leases import is_unattended
from simulations.check_validation import warnings_for
from simulations.checks.kinds import all_labels
from usage.ledger import allowance_of
from usage.spending_cap import cap_warning

TESTS_LISTED = 10


def mutation_tests(request: WebRequest, pk: int) -> HttpResponse:
    flow = get_or_404(Flow, request.user, pk, Level.of(request))
    form = MutationTestForm(request.GET if "chosen" in request.GET else posted(request), flow)
    if form.is_valid() and request.method == "POST":
        with form.reporting():
            return redirect(actions.start_mutation_test(request.user, flow, **form.cleaned_data))
    context = _context(request, flow) | {"form": form} | _forecast(flow, form)
    context["results"] = results = [Result(it) for it in flow.mutation_tests.all()[:TESTS_LISTED]]
    context["running"] = next((it.test for it in results if it.test.is_running), None)
    return page_or_partial(request, "mutation_tests/start.html", "forecast", context)


def _forecast(flow: Flow, form: MutationTestForm) -> dict[str, Any]:
    chosen: dict[str, Any] = form.cleaned_data if form.is_bound else {"sections": ALL_SECTIONS, "evaluations": []}
    if len(chosen) < len(form.fields) and not flow.draft.config.external:
        return {"obstacle": _("Tick at least one of each.")}
    try:
        forecast = forecast_of(flow, chosen.get("sections", []), chosen.get("evaluations", []))
    except UserError as obstacle:
        return {"obstacle": str(obstacle), "is_impossible": not form.is_bound}
    return {
        "forecast": forecast,
        "left_out": list(left_out_sentences(forecast.plan.left_out)),
        "remaining": allowance_of(flow.workspace).remaining,
        "cap_warning": cap_warning(flow.workspace, forecast.cost),
        "has_real_connectors": bool(flow.draft.config.real_endpoints or flow.draft.config.sandbox),
    }


def mutation_test(request: WebRequest, pk: int) -> HttpResponse:
    test = get_or_404(MutationTest, request.user, pk)
    result = Result(test)
    groups = {"missed": result.missed, "without_result": result.without_result, "caught": result.caught}
    context = _context(request, test.flow) | {"test": test, "result": result}
    context |= {name: [(it, explanation(it)) for it in variants] for name, variants in groups.items()}
    if test.is_running:
        context["is_unattended"] = lacks_worker(test) or is_unattended(list(test.runs.values_list("pk", flat=True)))
    return page_or_partial(request, "mutation_tests/test.html", "test", context)


@require_POST
def cancel(request: WebRequest, pk: int) -> HttpResponse:
    test = get_or_404(MutationTest, request.user, pk)
    actions.cancel_mutation_test(request.user, test)
    return action_done(request, _("The test is cancelled."), test)


def broken_variant(request: WebRequest, pk: int) -> HttpResponse:
    variant = get_or_404(BrokenVariant, request.user, pk, Level.of(request))
    flow, suggestion = variant.test.flow, Suggestion.objects.filter(variant=variant).first()
    scenario = suggestion.scenario if suggestion and not suggestion.is_drafting else None
    nearest = Simulation.objects.filter(key__in=variant.simulation_keys[:1]).values_list("evaluation", flat=True)
    form = ApprovalForm(
        posted(request), flow, {"evaluation": nearest.first(), "seen": scenario and scenario.fingerprint()}
    )
    if form.is_valid():
        with form.reporting():
            actions.approve_suggestion(request.user, variant, **form.cleaned_data)
            return action_done(request, _("The simulation is saved."), variant.test)
    context = _context(request, flow) | {"variant": variant, "why": explanation(variant), "form": form}
    context |= {"suggestion": suggestion, "trials": PROOF_TRIALS, "cases": 2 * PROOF_TRIALS}
    if suggestion:
        context["proof"] = proof = proof_of(suggestion)
        context["is_working"] = suggestion.is_drafting or proof.is_running
        context["is_unattended"] = lacks_worker(suggestion)
    if scenario:
        warnings = warnings_for(scenario, flow.draft.config)
        context |= {"scenario": scenario, "labels": all_labels(scenario), "warnings": warnings}
    return page_or_partial(request, "mutation_tests/variant.html", "suggestion", context)


@require_POST
def suggest(request: WebRequest, pk: int) -> HttpResponse:
    variant = get_or_404(BrokenVariant, request.user, pk)
    actions.ask_for_suggestion(request.user, variant)
    return redirect(variant)


def _context(request: WebRequest, flow: Flow) -> dict[str, Any]:
    return {"flow": flow, "nav": "mutation_tests", "can_edit": has_access(request.user, Level.EDIT, flow)}
