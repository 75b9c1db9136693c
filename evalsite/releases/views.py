"""The pages of releases: release checks, publishing, comparisons of two runs, and schedules."""

from typing import Any
from uuid import UUID

from django.http import Http404, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST

from evalsite.core.forms.edit_forms import locks
from evalsite.core.forms.pydantic_forms import posted
from evalsite.flows.models import Flow, Snapshot
from evalsite.releases.actions.budgets import set_budgets
from evalsite.releases.actions.check import cancel_check, check_release, confirm_check
from evalsite.releases.actions.confirm import confirm
from evalsite.releases.actions.publish import MAX_REASON, PublishGate, publish_release, require_checks
from evalsite.releases.actions.schedule import MOST_CASES_TO_TRACE, remove_schedule, set_schedule
from evalsite.releases.actions.undo_edit import undo_edit
from evalsite.releases.broke_or_fixed import ChangeClass
from evalsite.releases.check_plan import plan_check, planned_evaluations
from evalsite.releases.check_result import CheckState
from evalsite.releases.comparison import compare_runs
from evalsite.releases.display import ComparisonDisplay, check_context, release_context, side_by_side
from evalsite.releases.forms import BudgetsForm, ScheduleForm
from evalsite.releases.models import FlowBudgets, ReleaseCheck, Schedule
from evalsite.releases.release_checks import result_of
from evalsite.releases.reports import check_markdown
from evalsite.releases.significance import MOST_CASES_PER_SIMULATION
from evalsite.workspaces.access import Level, get_or_404, has_access
from evalsite.workspaces.view_helpers import WebRequest, action_done, page_or_partial, whole_number
from evaluations.models import Evaluation, Run
from evaluations.results import counts_by_run
from evaluations.views.context import evaluation_context, missing_evidence, real_agent_warning
from evaluations.views.double_clicks import ignore_double_click
from evaluations.views.run_buttons import chosen_repeats

BROKEN_LISTED = 8
RUNS_OFFERED = 50


@ignore_double_click
def release(request: WebRequest, pk: int) -> HttpResponse:
    flow = get_or_404(Flow, request.user, pk, Level.of(request))
    if request.method == "POST":
        check_release(request.user, flow, chosen_repeats(request), confirm="no_confirm" not in request.POST)
        return redirect("release", flow.pk)
    draft, evaluations, limits = flow.draft.config, planned_evaluations(flow), FlowBudgets.of(flow)
    repeats = min(max(chosen_repeats(request), 1), Run.MAX_REPEATS)
    context = _flow_context(request, flow) | {"repeats": repeats, "repeat_choices": Run.USUAL_REPEATS}
    context |= {"most_cases_each": MOST_CASES_PER_SIMULATION, "budgets": limits}
    if request.htmx.target == "forecast":
        context["plan"] = plan_check(flow, evaluations, draft.fingerprint(), repeats, limits)
        return page_or_partial(request, "releases/release.html", "forecast", context)
    gate = PublishGate.of(flow, draft.fingerprint(), planned=evaluations)
    scenarios = [it.scenario for planned in evaluations for it in planned.simulations]
    context["missing_evidence"] = missing_evidence(flow, scenarios, [planned.scorecard for planned in evaluations])
    if gate.state != CheckState.RUNNING:
        context["plan"] = plan_check(flow, evaluations, draft.fingerprint(), repeats, limits)
    context |= release_context(request.user, flow, gate)
    return page_or_partial(request, "releases/release.html", "release", context)


def check(request: WebRequest, pk: int) -> HttpResponse:
    checked = get_or_404(ReleaseCheck, request.user, pk)
    result = result_of(checked)
    context = _flow_context(request, checked.flow) | check_context(request.user, checked, result)
    return page_or_partial(request, "releases/check.html", "check", context | {"state": result.label})


def _flow_context(request: WebRequest, flow: Flow) -> dict[str, Any]:
    can_edit = has_access(request.user, Level.EDIT, flow)
    return {"flow": flow, "nav": "release", "can_edit": can_edit, "real_agent_warning": real_agent_warning(flow)}


@require_POST
def confirm_all(request: WebRequest, pk: int) -> HttpResponse:
    checked = get_or_404(ReleaseCheck, request.user, pk)
    confirm_check(request.user, checked)
    return action_done(request, _("Playing the unconfirmed simulations again."), checked)


@require_POST
def cancel(request: WebRequest, pk: int) -> HttpResponse:
    checked = get_or_404(ReleaseCheck, request.user, pk, Level.EDIT)
    cancel_check(request.user, checked)
    return action_done(request, _("The check is cancelled."), checked)


def check_summary(request: WebRequest, pk: int) -> HttpResponse:
    checked = get_or_404(ReleaseCheck, request.user, pk)
    return HttpResponse(check_markdown(checked, result_of(checked)), content_type="text/plain; charset=utf-8")


@require_POST
def set_publishing_rule(request: WebRequest, pk: int) -> HttpResponse:
    flow, is_required = get_or_404(Flow, request.user, pk), request.POST.get("required") == "yes"
    require_checks(request.user, flow, is_required=is_required)
    on = _("A new baseline now takes a check in which nothing broke, or a reason.")
    off = _("A new baseline no longer takes a check.")
    return action_done(request, on if is_required else off, reverse("release", args=[flow.pk]))


@locks(Flow)
def budgets(request: WebRequest, pk: int) -> HttpResponse:
    flow = get_or_404(Flow, request.user, pk, Level.EDIT)
    form = BudgetsForm(posted(request), flow)
    if form.is_valid():
        set_budgets(request.user, flow, form.result)
        return action_done(request, _("The budgets are saved."), reverse("release", args=[pk]))
    return render(request, "releases/budgets.html", {"flow": flow, "nav": "release", "form": form})


def publish_draft(request: WebRequest, pk: int) -> HttpResponse:
    return _publish(request, get_or_404(Flow, request.user, pk, Level.EDIT), None)


def publish_snapshot(request: WebRequest, pk: int) -> HttpResponse:
    snapshot = get_or_404(Snapshot, request.user, pk, Level.EDIT)
    return _publish(request, snapshot.flow, snapshot)


def _publish(request: WebRequest, flow: Flow, snapshot: Snapshot | None) -> HttpResponse:
    if request.method == "POST":
        reason, seen = request.POST.get("reason", "").replace("\r\n", "\n"), request.POST.get("seen", "")
        published = publish_release(request.user, flow, snapshot, reason=reason, seen=seen)
        notice = _("Snapshot %(number)s is now the baseline. Nothing changes for your customers.") % {
            "number": published.snapshot.number
        }
        return action_done(request, notice, reverse("snapshots", args=[flow.pk]))
    content = snapshot.fingerprint if snapshot else flow.draft.config.fingerprint()
    gate = PublishGate.of(flow, content, snapshot)
    context = {
        "flow": flow,
        "nav": "release",
        "snapshot": snapshot,
        "gate": gate,
        "seen": content,
        "broken": gate.result.rows_with("regression")[:BROKEN_LISTED] if gate.result else [],
        "max_reason": MAX_REASON,
    }
    return page_or_partial(request, "releases/publish.html", "dialog", context)


@require_POST
def undo(request: WebRequest, pk: int, old_pk: int, edit_id: str) -> HttpResponse:
    new = get_or_404(Snapshot, request.user, pk)
    undo_edit(request.user, get_or_404(Snapshot, request.user, old_pk), new, edit_id)
    notice = _("That edit is undone in the draft. Snapshot %(number)s still has it.") % {"number": new.number}
    return action_done(request, notice, reverse("release", args=[new.flow_id]))


def _run(request: WebRequest, pk: int) -> Run:
    run = get_or_404(Run, request.user, pk)
    if run.purpose == Run.Purpose.MONITOR:
        raise Http404
    return run


def choose_run(request: WebRequest, pk: int) -> HttpResponse:
    run = _run(request, pk)
    ended = run.evaluation.runs.exclude(status=Run.Status.EVALUATING).exclude(pk=pk).exclude(purpose__in=Run.UNLISTED)
    others = list(ended.select_related("snapshot").defer("snapshot__config")[:RUNS_OFFERED])
    counts = counts_by_run([other.pk for other in others])
    context = {"this": run, "others": [(other, counts[other.pk]) for other in others]}
    return render(request, "releases/choose.html", evaluation_context(request.user, run.evaluation) | context)


def comparison(request: WebRequest, pk: int, old_pk: int) -> HttpResponse:
    old, new = _run(request, old_pk), _run(request, pk)
    if waiting := next((run for run in (old, new) if run.is_evaluating), None):
        return redirect(waiting)
    compared = compare_runs(old, new)
    if request.htmx and compared.is_confirming and "waiting" in request.GET:
        return HttpResponse(status=204)
    shown = ComparisonDisplay(request.user, compared)
    quiet = (ChangeClass.UNCHANGED, ChangeClass.NOT_COMPARED)
    context = evaluation_context(request.user, new.evaluation) | {
        "shown": shown,
        "comparison": compared,
        "rows": shown.rows([row for row in compared.rows if row.change not in quiet]),
        "folded": [(change, shown.rows(rows)) for change in quiet if (rows := compared.of(change))],
    }
    return page_or_partial(request, "releases/comparison.html", "comparison", context)


@require_POST
def confirm_changes(request: WebRequest, pk: int, old_pk: int) -> HttpResponse:
    confirmation = confirm(request.user, _run(request, old_pk), _run(request, pk))
    return action_done(request, _("Playing the unconfirmed simulations again."), confirmation)


def compared_simulation(request: WebRequest, pk: int, old_pk: int, key: UUID) -> HttpResponse:
    compared = compare_runs(_run(request, old_pk), _run(request, pk))
    if not (row := next((row for row in compared.rows if row.key == key), None)):
        raise Http404
    shown = ComparisonDisplay(request.user, compared)
    context = evaluation_context(request.user, compared.new.evaluation) | {"shown": shown, "item": shown.rows([row])[0]}
    context |= side_by_side(compared, row, whole_number(request.GET.get("old")), whole_number(request.GET.get("new")))
    return render(request, "releases/simulation.html", context)


# Locked in the same order as a scheduled run does. The evaluation's lock covers a schedule not yet created.
@locks(Schedule, "evaluation")
@locks(Evaluation)
def schedule(request: WebRequest, pk: int) -> HttpResponse:
    evaluation = get_or_404(Evaluation, request.user, pk, Level.EDIT)
    if "remove" in request.POST:
        remove_schedule(request.user, evaluation)
        return action_done(request, _("The schedule is removed."), evaluation)
    form = ScheduleForm(posted(request), evaluation)
    if form.is_valid():
        with form.reporting():
            set_schedule(request.user, evaluation, **form.result)
            return action_done(request, _("The schedule is saved."), evaluation)
    cases, each = evaluation.size or evaluation.simulations.count(), MOST_CASES_TO_TRACE
    context = {"form": form, "cases": cases, "most_cases_each": each, "most_extra": cases * each}
    return render(request, "releases/schedule.html", evaluation_context(request.user, evaluation) | context)
