"""The run page with its cards of figures, and the panel that shows one case."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from django.core.cache import cache
from django.db.models import Count, Q
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils.functional import SimpleLazyObject
from django.utils.translation import get_language, ngettext
from django.utils.translation import gettext as _

from evalsite.core.frozen_models import fingerprint
from evalsite.core.stored_messages import StoredMessage
from evalsite.flows.parts import links_by_name
from evalsite.flows.resent_turns import history_length
from evalsite.flows.transcript import with_turn_numbers
from evalsite.llm.config import PRACTICE_MODEL, Role
from evalsite.workspaces.access import accessible, get_or_404
from evalsite.workspaces.view_helpers import WebRequest, page_or_partial
from evaluations.actions.expect_case import expectation_of
from evaluations.actions.retry_or_regrade import can_grade_again, can_retry
from evaluations.actions.start_run import run_with_scenarios
from evaluations.costs import agent_figures
from evaluations.models import Case, Evaluation, Grade, Run
from evaluations.models.case_queries import severity
from evaluations.report import Counts, headline
from evaluations.results import CriterionResult, case_summaries, counts_by, counts_of, pass_rate_of, tokens_of
from evaluations.run_settings import can_be_played
from evaluations.runner.leases import is_unattended
from evaluations.views.case_table import CaseTable
from evaluations.views.context import evaluation_context
from simulations.checks.actions import compare_with_suggestion
from simulations.checks.kinds import KIND_LABELS
from simulations.endings import ENDING_LABELS, Ending
from usage.tokens import TokenUse

# A live page polls every second, plus a second for each time this many cases.
CASES_PER_SECOND = 400
LONGEST_POLL_INTERVAL = 5


def run_page(request: WebRequest, pk: int) -> HttpResponse:
    run = get_object_or_404(accessible(Run, request.user).select_related("evaluation__flow"), pk=pk)
    if run.purpose == Run.Purpose.MONITOR:
        return redirect(run.evaluation)
    progress = _progress(run)
    if request.htmx and request.GET.get("seen") == progress["state"]:
        return HttpResponse(status=204)
    context = evaluation_context(request.user, run.evaluation) | progress
    context |= _run_context(request, CaseTable(run, request.GET), context)
    return page_or_partial(request, "evaluations/run.html", "run", context)


def _progress(run: Run) -> dict[str, Any]:
    """Returns the run's counts. Those of a large, live run are shared by its viewers for one poll interval."""
    key = f"run-progress-{run.pk}-{run.started_at.timestamp()}"
    progress: dict[str, Any] = (run.is_evaluating and cache.get(key)) or _current_progress(run)
    if run.is_evaluating and progress["poll_interval"] > 1:
        cache.add(key, progress, progress["poll_interval"])
    return progress


def _current_progress(run: Run) -> dict[str, Any]:
    """`state` changes when the page would. A poll sends it back, and gets 204 while it is the same."""
    counts, unattended = counts_of(run), run.is_evaluating and is_unattended([run.pk])
    state = [run.status, run.scenarios_written, unattended, counts.running, counts.done, counts.total]
    interval = min(1 + counts.total // CASES_PER_SECOND, LONGEST_POLL_INTERVAL)
    return {"counts": counts, "is_unattended": unattended, "state": fingerprint(state)[:12], "poll_interval": interval}


def _run_context(request: WebRequest, table: CaseTable, context: dict[str, Any]) -> dict[str, Any]:
    """`context` has the values of `evaluation_context` and `_progress`."""
    run, counts, sees_flow = table.run, context["counts"], context["flow"] is not None
    if not request.htmx:
        request.user.notifications.filter(link=run.get_absolute_url(), is_read=False).update(is_read=True)
    snapshot = run.evaluation.flow.snapshots.defer("config").get(pk=run.snapshot_id)
    current_criteria = run.evaluation.scorecard_snapshot()
    values = {
        "run": run,
        "snapshot": snapshot,
        "table": table,
        "query": table.query(),
        "run_url": run.get_absolute_url(),
        "headline": headline(run.status, counts, run.pass_mark),
        "problems": list(_problems(table, counts)),
        "tokens": SimpleLazyObject(lambda: TokenUse.total(tokens_of(run).values())),
        "agent": SimpleLazyObject(lambda: agent_figures(run)),
        "figures": SimpleLazyObject(lambda: _figures(table)),
        # Viewers of a live run share its rendered cards and table, which are the same for everyone.
        "cache_seconds": context["poll_interval"] if run.is_evaluating else 0,
        "cache_key": [run.pk, run.started_at, context["state"], table.query(), get_language()],
        "simulation_count": counts.total // run.repeats,
        "models_used": list(_models_used(run, sees_flow=sees_flow)),
        "has_criteria_now": current_criteria is not None,
        "used_practice_model": PRACTICE_MODEL in run.settings.models,
        "children": run.children.order_by("number"),
    }
    if run.is_evaluating:
        return values
    if run.evaluation.hidden_for:
        is_candidate = run.evaluation.hidden_for == Evaluation.HiddenFor.CANDIDATES
        return values | {"can_retry": is_candidate and can_retry(run) and can_be_played(run.snapshot)}
    draft_has_changed = not run.sample and snapshot.fingerprint != run.evaluation.flow.draft.config.fingerprint()
    scenarios_have_changed = bool(run.generation and counts.total) and not _would_be_played_again(run)
    may_grade_again = context["can_edit"] and current_criteria and can_grade_again(run)
    has_gaps = counts.error or counts.cancelled or counts.unrated
    skips_handoffs = run.scorecard_snapshot and not run.scorecard_snapshot.scores_handoffs
    return values | {
        "draft_has_changed": draft_has_changed and sees_flow,
        "criteria_have_changed": current_criteria and current_criteria != run.scorecard_snapshot,
        "scenarios_have_changed": scenarios_have_changed,
        "run_again_label": _run_again_label(run, draft_has_changed, scenarios_have_changed),
        "can_retry": has_gaps and can_retry(run) and (run.settings.is_live or can_be_played(run.snapshot)),
        "can_grade_again": may_grade_again,
        "can_score_handoffs": may_grade_again and skips_handoffs and counts.unscored_handoffs,
    }


def _problems(table: CaseTable, counts: Counts) -> Iterator[tuple[str, str]]:
    """The sentences that follow the headline, each with its colour."""
    rated_low = table.filter.low_grades.values("case").distinct().count()
    never_played = counts.cancelled if table.run.status == Run.Status.COMPLETED else 0
    for colour, count, sentence in (
        ("failed", counts.failed, ngettext("%(number)s failed.", "%(number)s failed.", counts.failed)),
        ("failed", counts.quality_failed, _("Quality failed in %(count)s.")),
        ("failed", rated_low, _("A rating is low in %(count)s.")),
        ("error", counts.undecided, _("Quality is undecided in %(count)s.")),
        ("error", counts.unrated, _("The judge left ratings out in %(count)s.")),
        ("error", never_played, _("Never played: %(count)s.")),
        ("error", counts.error, ngettext("%(number)s error.", "%(number)s errors.", counts.error)),
    ):
        if count:
            yield colour, sentence % {"count": count, "number": count}


def _models_used(run: Run, *, sees_flow: bool) -> Iterator[tuple[str, str, str]]:
    """Each role's label, model and request options. The agent's model is shown only to readers of the flow."""
    roles: dict[Role, str] = {"agent": _("Agent")} if sees_flow else {}
    roles |= {"customer": _("Customer"), "judge": _("Judge"), "writer": _("Scenarios")}
    for role, label in roles.items():
        if model := run.settings.model_for(role):
            yield label, model, run.request_labels.get(role, "")


def _run_again_label(run: Run, draft_has_changed: bool, scenarios_have_changed: bool) -> str:
    if scenarios_have_changed:
        return _("Run the newer scenarios")
    if run.purpose == Run.Purpose.PARTIAL:
        return _("Run all")
    return _("Run on a new sample") if run.sample else _("Run on the draft") if draft_has_changed else _("Run again")


def _would_be_played_again(run: Run) -> bool:
    source = run_with_scenarios(run.evaluation)
    return (
        source is not None and source.cases.filter(simulation_key__in=run.cases.values("simulation_key")[:1]).exists()
    )


def case_panel(request: WebRequest, pk: int, position: int) -> HttpResponse:
    run = get_or_404(Run, request.user, pk)
    if run.purpose == Run.Purpose.MONITOR:
        return redirect(run.evaluation)
    case = get_object_or_404(run.cases.prefetch_related("grades"), position=position)
    if request.htmx and request.GET.get("seen") == case.status:
        return HttpResponse(status=204)
    table = CaseTable(run, request.GET)
    context = evaluation_context(request.user, run.evaluation) | _case_context(case, table)
    if context["flow"]:
        context["part_links"] = links_by_name(context["flow"].draft.config)
    context["can_expect"] = context["can_edit"] and context["simulation"] and _expects_something_else(case)
    if request.htmx:
        return render(request, "evaluations/case.html", context)
    context |= _progress(run)
    context |= _run_context(request, table, context)
    return render(request, "evaluations/run.html", context)


def _case_context(case: Case, table: CaseTable) -> dict[str, Any]:
    run = table.run
    checks = sorted(case.finished_grades(Grade.Kind.CHECK), key=lambda grade: severity(grade.outcome))
    criteria = {criterion.key: criterion for criterion in run.criteria}
    ratings = [(criteria[grade.key], grade) for grade in case.finished_grades(Grade.Kind.CRITERION)]
    ratings.sort(key=lambda pair: (not pair[0].scored, pair[1].value is None, pair[1].value or 0))
    at_fault = [grade for grade in checks if grade.outcome == "failed"]
    at_fault += [grade for criterion, grade in ratings if criterion.is_low(grade.value)]
    previous, following = _neighbours(case, table)
    return {
        "run": run,
        "run_url": run.get_absolute_url(),
        "case": case,
        "query": table.query(),
        "trials": case_summaries(run.cases.filter(simulation_key=case.simulation_key)),
        "checks": checks,
        "ratings": ratings,
        "entries": list(with_turn_numbers(case.transcript or [])),
        "cited": {turn for grade in at_fault for turn in grade.turns},
        "previous": previous,
        "next": following,
        "simulation": run.evaluation.simulations.filter(key=case.simulation_key).defer("scenario").first(),
        "replay": _side_by_side(case),
        "suggestion": _suggestion(case, run),
    }


def _expects_something_else(case: Case) -> bool:
    """Whether “Expect this” would change the simulation as it was played."""
    return any(getattr(case.scenario, name) != value for name, value in expectation_of(case).items())


def _suggestion(case: Case, run: Run) -> tuple[StoredMessage, StoredMessage] | None:
    if case.scenario is None or case.scenario.suggested_actions is None or not case.is_fully_played:
        return None
    return compare_with_suggestion(case.scenario.suggested_actions, run.snapshot.config, case.transcript or [])


def _neighbours(case: Case, table: CaseTable) -> tuple[int | None, int | None]:
    """The positions of the previous and next case: in the table's order, or as played if this one is filtered out."""
    positions = list(table.filter.cases().order_by(*table.filter.ordering()).values_list("position", flat=True))
    if case.position not in positions:
        positions = list(table.run.cases.values_list("position", flat=True))
    padded = [None, *positions, None]
    place = padded.index(case.position)
    return padded[place - 1], padded[place + 1]


def _side_by_side(case: Case) -> dict[str, Any] | None:
    """Split a replay's transcript around the replayed reply, to show it beside the original."""
    if not (case.scenario and case.scenario.original and case.transcript):
        return None
    entries, start = list(with_turn_numbers(case.transcript)), history_length(case.transcript)
    end = next((place for place in range(start, len(entries)) if entries[place][1].role == "customer"), len(entries))
    return {
        "before": entries[:start],
        "old": case.scenario.original_entries,
        "new": entries[start:end],
        "after": entries[end:],
    }


def _figures(table: CaseTable) -> dict[str, Any]:
    """The values on the cards. Lists are sorted worst first only once the run has ended, so that nothing jumps."""
    run = table.run
    criteria = [CriterionResult(criterion, table.filter.ratings[criterion.key]) for criterion in run.criteria]
    figures: dict[str, Any] = {"endings": _endings(run), "check_kinds": _check_kinds(run), "criteria": criteria}
    if run.is_evaluating:
        return figures
    criteria.sort(key=lambda result: (not result.criterion.scored, result.mean is None, result.mean or 0))
    figures["check_kinds"].sort(key=lambda kind: kind[1].passed / kind[1].total)
    rate = pass_rate_of(run)
    groupings = {"persona": _("By persona"), "angle": _("By angle")} if criteria else {}
    return figures | {
        "pass_rate": rate,
        "all_pass": rate.percent_all_pass(run.repeats) if run.repeats > 1 else None,
        "always_passed": sum(trials.passed == run.repeats for trials in rate.simulations),
        "fully_played": sum(trials.trials == run.repeats for trials in rate.simulations),
        "groups": [(field, title, rows) for field, title in groupings.items() if (rows := _groups(table, field))],
    }


def _endings(run: Run) -> list[tuple[Any, int]]:
    """Count the finished cases by ending, commonest first. Reaching the turn limit counts as abandoned."""
    counts = Counter(run.cases.finished().count_by("ending"))
    counts[Ending.ABANDONED] += counts.pop(Ending.TURN_LIMIT, 0)
    endings = sorted(Ending, key=lambda ending: -counts[ending])
    return [(ENDING_LABELS[ending], counts[ending]) for ending in endings if counts[ending]]


def _check_kinds(run: Run) -> list[tuple[Any, Counts]]:
    graded = Grade.objects.filter(
        case__run=run, case__status=Case.Status.DONE, kind=Grade.Kind.CHECK, status=Grade.Status.GRADED
    )
    totals = graded.order_by("key").values_list("key").annotate(Count("pk"), passed=Count("pk", filter=Q(value__gt=0)))
    return [(KIND_LABELS[key], Counts(passed=passed, failed=total - passed)) for key, total, passed in totals]


def _groups(table: CaseTable, field: str) -> list[dict[str, Any]]:
    """Score the finished cases by persona or by angle. Empty if they all have the same one."""
    labels = table.filter.labels[field]
    groups = counts_by(field, table.run.cases.finished()) if labels else {}
    values = sorted(filter(groups.get, labels), key=lambda it: (groups[it].score is None, groups[it].score or 0))
    rows = [{"label": labels[it], "counts": groups[it], "query": table.query(**{field: it})} for it in values]
    return rows if len(groups) > 1 else []
