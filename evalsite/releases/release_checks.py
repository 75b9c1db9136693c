"""Compute a release check's result from its runs, and save it when it finishes, so that it no longer changes."""

from dataclasses import dataclass, replace
from functools import cached_property
from uuid import UUID

from django.db import transaction
from django.db.models import Q, QuerySet
from django.dispatch import Signal

from evalsite.core.stored_messages import StoredMessage, stored, with_detail
from evalsite.releases.broke_or_fixed import SimulationDiff
from evalsite.releases.budget_results import Measurements, budget_headline, budget_results
from evalsite.releases.budgets import BudgetResult
from evalsite.releases.check_result import CheckState, Effect, EvaluationResult, ReleaseCheckResult, RowResult
from evalsite.releases.comparison import (
    Comparison,
    ComparisonRow,
    compare_runs,
    effective_pair,
    effective_run,
    headline_of,
)
from evalsite.releases.cost_change import cost_change
from evalsite.releases.models import ConfirmationRound, Publication, ReleaseCheck, RunPair
from evalsite.releases.old_rules import LegacyDiff
from evalsite.releases.reports import comparison_json
from evalsite.releases.search_change import with_search_change
from evalsite.releases.shared_criteria import SharedCriteria, trials_by_simulation
from evaluations.costs import AgentFigures
from evaluations.models import Run
from evaluations.report import summary
from evaluations.results import counts_of

# To overrule a confirmed break, a later clear check needs at least this many repeats.
REPEATS_TO_OVERRULE_A_CONFIRMATION = 5
# Sent with the `check` and its `result`, inside the transaction that saves it.
check_finished = Signal()


@dataclass(frozen=True)
class EvaluationAnalysis:
    """One evaluation in a check. `comparison` is None if there is no run of the published snapshot."""

    run: Run
    comparison: Comparison | None
    # True if nothing is published, or the published snapshot is the one checked. No failure is then a break.
    is_its_own_baseline: bool

    @cached_property
    def rows(self) -> list[ComparisonRow]:
        if self.comparison:
            return self.comparison.rows
        results = trials_by_simulation(self.run, SharedCriteria.between(self.run, self.run))
        return [ComparisonRow(key, SimulationDiff(None, it), SimulationDiff(None, it)) for key, it in results.items()]

    @property
    def runs(self) -> list[Run]:
        return [self.comparison.old, self.run, *self.comparison.confirmation_runs] if self.comparison else [self.run]

    @cached_property
    def unknown(self) -> set[UUID]:
        """The keys of the simulations that may or may not have broken."""
        if self.is_its_own_baseline:
            return {row.key for row in self.rows if (now := row.diff.after) and not (now.counted or now.cannot_apply)}
        undecided = self.comparison.undecided if self.comparison else []
        return {row.key for row in self.rows if row.diff.may_have_broken} | {row.key for row in undecided}

    def effect_of(self, row: ComparisonRow) -> Effect:
        if row.key in self.unknown:
            return "unknown"
        if row.diff.is_regression:
            return "regression"
        return "old_failure" if (now := row.diff.after) and (now.has_failed or now.cannot_apply) else "none"

    @property
    def is_running(self) -> bool:
        return any(run.is_evaluating for run in self.runs) or bool(self.comparison and self.comparison.is_confirming)

    @property
    def is_incomplete(self) -> bool:
        if self.comparison:
            return self.comparison.is_incomplete or bool(self.unknown)
        is_graded = any(row.diff.after and row.diff.after.counted for row in self.rows)
        return self.run.status != Run.Status.COMPLETED or bool(self.unknown) or not is_graded

    def result(self) -> EvaluationResult:
        run, comparison = self.run, self.comparison
        return EvaluationResult(
            name=run.evaluation.name,
            summary=summary(run.status, counts_of(run), run.pass_mark),
            run_id=run.pk,
            old_run_id=comparison.old.pk if comparison else None,
            run_ids=[it.pk for it in self.runs],
            rows=[_row_result(row, self.effect_of(row)) for row in self.rows],
            comparison_json=comparison_json(comparison) if comparison else None,
            is_its_own_baseline=self.is_its_own_baseline,
            is_incomplete=self.is_incomplete,
            problem=comparison.problem if comparison else None,
        )


def analyse_evaluations(check: ReleaseCheck) -> list[EvaluationAnalysis]:
    found = []
    for pair in check.remaining_pairs().select_related("old__evaluation", "new__evaluation"):
        if pair.old is None:
            is_baseline = check.against_id in (None, check.snapshot_id)
            found.append(EvaluationAnalysis(effective_run(pair.new), None, is_baseline))
            continue
        comparison = compare_runs(*effective_pair(pair.old, pair.new))
        if check.follows_old_rules and not comparison.has_confirmation:
            rows = [replace(row, diff=LegacyDiff.of(row.diff)) for row in comparison.rows]
            comparison = replace(comparison, rows=rows)
        found.append(EvaluationAnalysis(comparison.new, comparison, is_its_own_baseline=False))
    return found


def compute_result(check: ReleaseCheck, analyses: list[EvaluationAnalysis]) -> ReleaseCheckResult:
    evaluations, rows = [it.result() for it in analyses], [row for it in analyses for row in it.rows]
    is_incomplete = not analyses or _has_lost_rows(check, rows) or any(it.is_incomplete for it in evaluations)
    if any(it.is_running for it in analyses):
        state = CheckState.RUNNING
    elif any(it.rows_with("regression") for it in evaluations):
        state = CheckState.BROKE
    else:
        state = CheckState.INCONCLUSIVE if is_incomplete else CheckState.CLEAR
    comparisons = [it.comparison for it in analyses if it.comparison]
    headline = with_search_change(headline_of(rows, is_incomplete=is_incomplete), check.against, check.snapshot)
    headline, is_running = _headline_of_state(check, state, comparisons) or headline, state == CheckState.RUNNING
    budgets = [] if is_running else _budget_results(check, analyses)
    if about_budgets := budget_headline(budgets):
        is_over = any(it.status == "over_budget" for it in budgets)
        if state == CheckState.BROKE:
            headline = with_detail(headline, about_budgets)
        else:
            state = CheckState.OVER_BUDGET if is_over else CheckState.INCONCLUSIVE
            headline = with_detail(about_budgets, headline)
    before, now = (AgentFigures.total(it.figures[side] for it in comparisons) for side in (0, 1))
    return ReleaseCheckResult(
        state=state,
        headline=headline,
        budgets=budgets,
        cost_change=None if is_running else cost_change(before, now),
        evaluations=evaluations,
        repeats=analyses[0].run.repeats if analyses else 0,
        agent_model=analyses[0].run.settings.agent_model if analyses else "",
        is_complete=not (is_incomplete or any(row.diff.is_suspect for row in rows)),
    )


def _budget_results(check: ReleaseCheck, analyses: list[EvaluationAnalysis]) -> list[BudgetResult]:
    if not (check.budgets and check.budgets.amounts):
        return []
    runs = [(it.comparison.old if it.comparison else None, it.run) for it in analyses]
    has_baseline = not all(it.is_its_own_baseline for it in analyses)
    return budget_results(check.budgets, Measurements.of(runs, has_baseline=has_baseline))


def _has_lost_rows(check: ReleaseCheck, rows: list[ComparisonRow]) -> bool:
    """Whether an evaluation was deleted before the check's result was saved."""
    if not check.follows_old_rules:
        return sum(row.initial.after is not None for row in rows) < check.simulation_count
    # Old checks have no simulation count. If one was published as broken and shows no break now, rows are gone.
    has_trace = any(row.initial.is_regression or row.diff.is_regression for row in rows)
    return not has_trace and Publication.objects.filter(release_check=check, state=CheckState.BROKE).exists()


def _headline_of_state(check: ReleaseCheck, state: CheckState, comparisons: list[Comparison]) -> StoredMessage | None:
    """Return the headline of a check that is running, or is clear with nothing to compare. None for any other."""
    if state == CheckState.RUNNING:
        if any(run.is_evaluating for it in comparisons for run in it.confirmation_runs):
            return stored("release.confirming", "The check is confirming what newly fails.")
        return stored("release.running", "The check is running.")
    if state == CheckState.CLEAR and check.against_id is None:
        return stored("release.nothing_published", "There is no baseline yet, so nothing can break.")
    if state == CheckState.CLEAR and not comparisons:
        if check.against_id == check.snapshot_id:
            return stored("release.is_published", "This is the baseline.")
        return stored("comparison.nothing_broke", "Nothing broke.")
    return None


def _row_result(row: ComparisonRow, effect: Effect) -> RowResult:
    trials = len(row.initial.after.counted) if row.initial.after else 0
    if row.diff.is_played_again:
        trials = max(trials, REPEATS_TO_OVERRULE_A_CONFIRMATION)
    return RowResult(
        key=row.key,
        title=row.title,
        change=row.change,
        label=row.label,
        movement=row.movement,
        is_unconfirmed=row.is_unconfirmed,
        effect=effect,
        repeats_to_overrule=trials if effect == "regression" else 0,
    )


def result_of(check: ReleaseCheck) -> ReleaseCheckResult:
    """Return the saved result. Compute it instead if there is none, or a retry or confirmation has added runs."""
    saved: ReleaseCheckResult | None = check.result
    if saved and is_closed(check):
        return saved
    analyses = analyse_evaluations(check)
    run_ids = [run.pk for analysis in analyses for run in analysis.runs]
    if saved and run_ids == saved.run_ids and not any(it.is_running for it in analyses):
        return saved
    return compute_result(check, analyses)


def is_closed(check: ReleaseCheck) -> bool:
    """Whether the result is final: it is complete, was used for publishing, or one of its runs was deleted."""
    return check.result is not None and (
        check.result.is_complete
        or Publication.objects.filter(release_check=check).exists()
        or check.remaining_pairs().count() < len(check.result.evaluations)
    )


@transaction.atomic
def save_result(check: ReleaseCheck, *, announce: bool = True) -> None:
    """Save the check's result and notify its starter, unless it is still running or is closed."""
    current = ReleaseCheck.objects.select_for_update(no_key=True).filter(pk=check.pk).first()
    if current is None or is_closed(current) or current.pairs.filter(new__status=Run.Status.EVALUATING).exists():
        return
    result = result_of(current)
    if result.state == CheckState.RUNNING or result == current.result:
        return
    ReleaseCheck.objects.filter(pk=check.pk).update(result=result)
    if announce:
        check_finished.send(ReleaseCheck, check=current, result=result)
    if announce and current.started_by:
        flow, headline = current.flow.name, result.headline
        text = stored("notify.release_check", "Release check of %(flow)s: %(result)s", flow=flow, result=headline)
        if current.is_candidate:
            text = stored(
                "notify.candidate_check", "Check of a suite file for %(flow)s: %(result)s", flow=flow, result=headline
            )
        current.started_by.notifications.create(text=text, link=current.get_absolute_url())


def checks_with(run: Run) -> QuerySet[ReleaseCheck]:
    """Return the release checks that include this run, or a run that it retries or confirms."""
    runs = Run.objects.filter(evaluation=run.evaluation_id)
    line = runs.filter(root_number=run.root_number)
    rounds = ConfirmationRound.objects.filter(Q(old_again__in=line) | Q(new_again__in=line))
    confirmed = runs.filter(root_number__in=rounds.values("confirmation__new__root_number"))
    pairs = RunPair.objects.filter(Q(old__in=line) | Q(new__in=line) | Q(new__in=confirmed))
    return ReleaseCheck.objects.filter(pk__in=pairs.values("release_check"))
