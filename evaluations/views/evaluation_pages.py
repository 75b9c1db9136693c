"""The list of a flow's evaluations, and the page of one."""

from functools import cache
from typing import Any
from urllib.parse import urlsplit

from django.core.paginator import Paginator
from django.db.models import Count
from django.http import HttpResponse
from django.urls import reverse
from django.utils.html import format_html_join
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST

from evalsite.flows.models import Flow
from evalsite.web.template_filters import state_icon, state_label
from evalsite.workspaces.access import Level, accessible, get_or_404, has_access
from evalsite.workspaces.view_helpers import WebRequest, action_done, page_or_partial, whole_number
from evaluations.actions.edit_evaluation import delete_evaluation
from evaluations.actions.start_run import cases_in_a_run, run_with_scenarios
from evaluations.history import by_latest_run, history_of, recent_results
from evaluations.models import Evaluation, Run, Simulation
from evaluations.models.case_queries import text_sort_key
from evaluations.results import counts_by_run
from evaluations.runner.leases import is_unattended
from evaluations.views.context import evaluation_context, missing_evidence, real_agent_warning
from scorecards.models import Scorecard
from simulations.check_validation import warnings_for
from simulations.checks.kinds import all_labels

RUNS_PER_PAGE = 10
EVALUATIONS_PER_PAGE = 25
# A page has a thousand of these, and a template's loop over them took a third of its time.
SQUARE = '<a class="{1}" href="{0}" tabindex="-1" title="{2}">{3}</a>'


def detail(request: WebRequest, pk: int) -> HttpResponse:
    evaluation = get_or_404(Evaluation, request.user, pk)
    context = evaluation_context(request.user, evaluation)
    listed = evaluation.runs.exclude(purpose__in=Run.UNLISTED)
    runs = listed.select_related("snapshot", "started_by").defer("snapshot__config")
    page = Paginator(runs, RUNS_PER_PAGE).get_page(request.GET.get("page"))
    counts = counts_by_run([run.pk for run in page])
    context |= {
        "simulations": _simulation_rows(evaluation, context["flow"]),
        "history": history_of(evaluation),
        "page": page,
        "runs": [(run, counts[run.pk]) for run in page],
        "is_evaluating": any(run.is_evaluating for run in page),
        "scorecard_snapshot": evaluation.scorecard_snapshot(),
        "sees_scorecard": accessible(Scorecard, request.user).filter(pk=evaluation.scorecard_id or 0).exists(),
        "repeat_choices": Run.USUAL_REPEATS,
        "written_in": run_with_scenarios(evaluation),
        "cases_in_a_run": cases_in_a_run(evaluation),
    }
    if (flow := context["flow"]) and not evaluation.sampling:
        external = flow.draft.config.external
        context["snapshots"] = None if external else flow.snapshots.filter(is_listed=True).defer("config")
        context["endpoints"] = external.endpoint_names if external and external.endpoints else []
        scenarios = [row["simulation"].scenario for row in context["simulations"]]
        context["missing_evidence"] = missing_evidence(flow, scenarios, [context["scorecard_snapshot"]])
    return page_or_partial(request, "evaluations/detail.html", "lists", context)


def _simulation_rows(evaluation: Evaluation, flow: Flow | None) -> list[dict[str, Any]]:
    if not evaluation.is_stored:
        return []
    recent = recent_results(evaluation)
    rows, look = [], cache(_look_of_square)
    for simulation in evaluation.simulations.all():
        results = recent[simulation.key]
        case = results[-1].worst if results else None
        squares = ((result.url, *look(result.display_status, result.passes)) for result in results)
        rows.append(
            {
                "simulation": simulation,
                "checks": all_labels(simulation.scenario),
                "warnings": warnings_for(simulation.scenario, flow.draft.config) if flow else [],
                "address": simulation.get_absolute_url(),
                "case": case,
                "case_url": results[-1].url if results else "",
                "squares": format_html_join("", SQUARE, squares),
                "shows_recent": sum(len(result.trials) for result in results) > 1,
                "is_edited": case and case.scenario_hash != simulation.scenario.fingerprint(),
            }
        )
    return rows


def _look_of_square(state: str, passes: str | None) -> tuple[str, str, str]:
    """Its class, title and icon."""
    words = [passes] if passes and state in ("passed", "failed") else [str(state_label(state)), passes]
    return state, ". ".join(filter(None, words)), state_icon(state)


@require_POST
def delete(request: WebRequest, pk: int) -> HttpResponse:
    evaluation = get_or_404(Evaluation, request.user, pk)
    delete_evaluation(request.user, evaluation)
    sees_flow = has_access(request.user, Level.READ, evaluation.flow)
    destination = reverse("evaluations", args=[evaluation.flow_id]) if sees_flow else "home"
    return action_done(request, _("“%(name)s” is deleted.") % {"name": evaluation.name}, destination)


def table(request: WebRequest, pk: int) -> HttpResponse:
    flow = get_or_404(Flow, request.user, pk)
    sizes = dict(flow.evaluations.order_by().values_list("folder").annotate(Count("pk")))
    folders = sorted(filter(None, sizes), key=text_sort_key)
    folder = request.GET["folder"] if request.GET.get("folder") in folders else ""
    listed = by_latest_run(flow.evaluations.filter(folder=folder) if folder else flow.evaluations.all(), folders)
    page = Paginator(listed, EVALUATIONS_PER_PAGE).get_page(request.GET.get("page"))
    # A poll sends the order on screen, so that no row moves under the pointer.
    on_screen = {whole_number(item): place for place, item in enumerate(request.GET.get("order", "").split(","))}
    evaluations = sorted(page, key=lambda it: (text_sort_key(it.folder), it.folder, on_screen.get(it.pk, -1)))
    run_ids = [evaluation.run_id for evaluation in page if evaluation.run_id]
    runs = Run.objects.select_related("snapshot").defer("snapshot__config").in_bulk(run_ids)
    context = {
        "flow": flow,
        "nav": "evaluations",
        "page": page,
        "folder": folder,
        "folders": [(name, sizes[name]) for name in folders],
        "is_full_page": not request.htmx or urlsplit(request.htmx.current_url_abs_path or "").path == request.path,
        "total": sum(sizes.values()),
        "rows": _rows(request, flow, evaluations, runs),
        "order": ",".join(str(evaluation.pk) for evaluation in evaluations),
        "is_evaluating": any(run.is_evaluating for run in runs.values()),
        "is_unattended": is_unattended(runs),
        "can_edit": has_access(request.user, Level.EDIT, flow),
    }
    partial = "panel" if request.htmx.target == "panel" else "table"
    return page_or_partial(request, "evaluations/list.html", partial, context)


def _rows(request: WebRequest, flow: Flow, evaluations: list[Any], runs: dict[int, Run]) -> list[dict[str, Any]]:
    counts, warning, draft = counts_by_run(runs), real_agent_warning(flow), flow.draft.config.fingerprint()
    simulations = Simulation.objects.filter(evaluation__in=evaluations).order_by()
    sizes = dict(simulations.values_list("evaluation").annotate(Count("pk")))
    partial = Run.objects.filter(evaluation__in=evaluations, purpose=Run.Purpose.PARTIAL).order_by()
    partly_run = set(partial.values_list("evaluation", flat=True).distinct())
    editable = set(accessible(Evaluation, request.user, Level.EDIT).filter(flow=flow).values_list("pk", flat=True))
    return [
        {
            "evaluation": evaluation,
            "run": (run := runs.get(evaluation.run_id)),
            "idle_state": "partly_run" if evaluation.pk in partly_run else "not_run",
            "counts": counts[evaluation.run_id],
            "size": evaluation.size or sizes.get(evaluation.pk, 0),
            "differs_from_draft": run and not run.sample and run.snapshot.fingerprint != draft,
            "warning": "" if evaluation.sampling else warning,
            "can_edit": evaluation.pk in editable,
        }
        for evaluation in evaluations
    ]
