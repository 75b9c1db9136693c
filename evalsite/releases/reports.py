"""Comparisons as JSON, and as a short Markdown summary for a pull request."""

from collections.abc import Iterator, Sequence
from typing import Any

from django.utils.translation import gettext_lazy as _

from evalsite.core.stored_messages import DisplayText
from evalsite.jobs.deleted_rows import not_deleted
from evalsite.releases.broke_or_fixed import NEWLY_FAILING, ChangeClass, SimulationTrials
from evalsite.releases.budgets import BudgetStatus
from evalsite.releases.candidate_markdown import cost_line, failure_lines, latest_stored_run
from evalsite.releases.check_result import CheckState, ReleaseCheckResult, RowResult
from evalsite.releases.comparison import Comparison, ComparisonRow, ComparisonSide
from evalsite.releases.cost_change import CostChange
from evalsite.releases.markdown import code_span, limited_list
from evalsite.releases.models import ReleaseCheck
from evaluations.costs import AgentFigures
from evaluations.models import Case, Grade, Run
from evaluations.report import summary
from evaluations.result_json import RESULT_FORMAT, pass_rate_json, result_json
from evaluations.results import counts_of
from simulations.checks.actions import ActionsCheck
from simulations.checks.end_state import EndStateCheck

LABELS: dict[str, DisplayText] = {
    NEWLY_FAILING: _("Newly failing"),
    ChangeClass.BROKE: _("Broke"),
    ChangeClass.WORSE: _("Worse"),
    ChangeClass.ERROR: _("Error"),
    ChangeClass.FLAKY: _("Flaky"),
    ChangeClass.FIXED: _("Fixed"),
    ChangeClass.NOT_COMPARED: _("Not compared"),
    ChangeClass.UNCHANGED: _("Unchanged"),
}
BUDGET_LABELS: dict[BudgetStatus, DisplayText] = {
    "within_budget": _("Within budget"),
    "over_budget": _("Over budget"),
    "inconclusive": _("Inconclusive"),
    "not_applicable": _("Not applicable"),
}
EFFECT_CHECKS = (ActionsCheck.kind, EndStateCheck.kind)


def comparison_json(comparison: Comparison) -> dict[str, Any]:
    old, new = map(_side_json, comparison.sides, comparison.figures)
    return {
        "format": RESULT_FORMAT,
        "evaluation": comparison.new.evaluation.name,
        **_titles(comparison.rows),
        "old": old,
        "new": new,
        "criteria": [criterion.name for criterion in comparison.shared_criteria.criteria],
        "simulations": [_row_json(row) for row in comparison.rows],
    }


def check_json(check: ReleaseCheck, result: ReleaseCheckResult) -> dict[str, Any]:
    runs = Run.objects.filter(not_deleted(Run)).in_bulk(result.run_ids)
    return {
        "format": RESULT_FORMAT,
        "id": check.pk,
        "state": result.state,
        "snapshot": check.snapshot.fingerprint,
        "published": check.against.fingerprint if check.against else None,
        **_titles(result.rows),
        "budgets": [it.model_dump(exclude={"reason"}) | {"reason": str(it.reason)} for it in result.budgets],
        "comparisons": [it.comparison_json for it in result.evaluations if it.comparison_json],
        "runs": [result_json(runs[it.run_id]) for it in result.evaluations if it.run_id in runs],
    }


def _titles(rows: Sequence[ComparisonRow | RowResult]) -> dict[str, list[str]]:
    classes = {change.value: [row.title for row in rows if row.change == change] for change in ChangeClass}
    return classes | {"unconfirmed": [row.title for row in rows if row.is_unconfirmed]}


def _side_json(side: ComparisonSide, agent: AgentFigures) -> dict[str, Any]:
    run = side.run
    figures = pass_rate_json(side.pass_rate, run.repeats) | {"score": side.score, "agent": agent.as_json()}
    return {"id": run.pk, "status": run.status, "snapshot": run.snapshot.fingerprint, "repeats": run.repeats, **figures}


def _row_json(row: ComparisonRow) -> dict[str, Any]:
    return {
        "simulation": str(row.key),
        "title": row.title,
        "class": row.change,
        "unconfirmed": row.diff.is_unconfirmed,
        "replayed": row.diff.is_played_again,
        "old": row.diff.before and _counts_json(row.diff.before),
        "new": row.diff.after and _counts_json(row.diff.after),
    }


def _counts_json(results: SimulationTrials) -> dict[str, int]:
    errors = sum(trial.outcome == "error" for trial in results.trials)
    return {"passed": results.checks.passed, "failed": results.checks.failed, "errors": errors}


def rows_markdown(rows: Sequence[ComparisonRow | RowResult]) -> Iterator[str]:
    notable = [row for row in rows if row.change != ChangeClass.UNCHANGED]
    yield from limited_list([f"- **{LABELS[row.label]}** {code_span(row.title)}: {row.movement}" for row in notable])


def comparison_markdown(comparison: Comparison) -> str:
    heading = f"### Evalsite: {comparison.headline}"
    return "\n".join(
        [
            heading,
            "",
            *_change_markdown(comparison.cost_change),
            _run_markdown(comparison.new),
            "",
            *rows_markdown(comparison.rows),
            *_wrong_effects([comparison.new.pk]),
            "",
        ]
    )


def check_markdown(check: ReleaseCheck, result: ReleaseCheckResult) -> str:
    mark = {CheckState.CLEAR: "✅", CheckState.BROKE: "❌", CheckState.OVER_BUDGET: "❌"}.get(result.state, "⚠️")
    lines = [f"### {mark} Evalsite: {result.headline}", "", *_change_markdown(result.cost_change)]
    if check.against:
        numbers = {"new": check.snapshot.number, "old": check.against.number, "flow": code_span(check.flow.name)}
        of_candidate = _("A candidate of %(flow)s, against the baseline, snapshot %(old)s.")
        of_snapshot = _("Snapshot %(new)s of %(flow)s, against the baseline, snapshot %(old)s.")
        lines += [(of_candidate if check.is_candidate else of_snapshot) % numbers, ""]
    if result.budgets:
        lines += [
            *(f"- **{BUDGET_LABELS[it.status]}** {it.name}: {code_span(str(it.reason))}" for it in result.budgets),
            "",
        ]
    if check.is_candidate:
        runs = Run.objects.filter(not_deleted(Run)).in_bulk(result.run_ids)
        pairs = [(runs.get(it.old_run_id or 0), runs[it.run_id]) for it in result.evaluations if it.run_id in runs]
        lines += [cost_line(pairs), ""]
    for evaluation in result.evaluations:
        lines += [f"{code_span(evaluation.name)}: {evaluation.summary}", ""]
        if evaluation.problem:
            lines += [code_span(str(evaluation.problem)), ""]
        if listed := list(rows_markdown(evaluation.rows if evaluation.old_run_id else evaluation.rows_with("unknown"))):
            lines += [*listed, ""]
    run_ids = [evaluation.run_id for evaluation in result.evaluations]
    regressions = [row.key for row in result.rows_with("regression")]
    if reasons := list(failure_lines(run_ids, regressions) if check.is_candidate else _wrong_effects(run_ids)):
        lines += [*reasons[1:], ""]
    return "\n".join(lines)


def _change_markdown(change: CostChange | None) -> list[str]:
    return [f"**{change.sentence}** {change.caveat or ''}".rstrip(), ""] if change else []


def runs_markdown(runs: Sequence[Run]) -> str:
    lines = [f"- {_run_markdown(run)}" for run in runs]
    run_ids, is_candidate = [run.pk for run in runs], all(run.purpose == Run.Purpose.CANDIDATE for run in runs)
    if is_candidate:
        lines += ["", cost_line([(latest_stored_run(run), run) for run in runs]), *failure_lines(run_ids)]
    else:
        lines += _wrong_effects(run_ids)
    return "\n".join(["### Evalsite", "", *lines, ""])


def _wrong_effects(run_ids: Sequence[int | None]) -> Iterator[str]:
    """A section on the simulations whose actions or end state were wrong, with one reason for each."""
    failed = Grade.objects.filter(case__run__in=run_ids, kind=Grade.Kind.CHECK, key__in=EFFECT_CHECKS, value=0)
    rows = failed.filter(case__status=Case.Status.DONE, case__is_erased=False).order_by("case", "position")
    reasons: dict[object, str] = {}
    for key, title, reason in rows.values_list("case__simulation_key", "case__title", "reason"):
        reasons.setdefault(key, f"- {code_span(title)}: {code_span(str(reason))}")
    if reasons:
        heading = _("Wrong actions or changes")
        yield from ["", f"**{heading}**", "", *limited_list(list(reasons.values()))]


def _run_markdown(run: Run) -> str:
    return f"{code_span(run.evaluation.name)}: {summary(run.status, counts_of(run), run.pass_mark)}"
