"""An experiment as the command and the API start and report it."""

from evalsite.experiments.actions.start import start_experiment
from evalsite.experiments.comparison import Ratio
from evalsite.experiments.models import Experiment
from evalsite.experiments.results import ExperimentResults, Finding, VariantResult
from evalsite.experiments.tasks import conclude
from evalsite.operations.experiment_schemas import (
    ComparisonReport,
    ExperimentReport,
    ExperimentRequest,
    ExperimentState,
    VariantReport,
)
from evalsite.operations.local import LocalBackend
from evalsite.workspaces.access import get_or_404
from usage.costs import Cost


class LocalExperiments(LocalBackend):
    def start_experiment(self, request: ExperimentRequest) -> ExperimentReport:
        evaluation = self.find.evaluation(request.flow, request.evaluation)
        return experiment_report(start_experiment(self.actor, evaluation, request.variants, request.repeats))

    def experiment(self, pk: int) -> ExperimentReport:
        found = get_or_404(Experiment, self.actor, pk)
        # A command may have played it with no worker running.
        conclude(found.pk)
        return experiment_report(found)


def experiment_state(experiment: Experiment) -> ExperimentState:
    status = experiment.status
    return ExperimentState(
        id=experiment.pk,
        flow=experiment.flow.name,
        evaluation=experiment.evaluation.name,
        status=status,
        is_running=status == "evaluating",
        repeats=experiment.repeats,
        started_at=experiment.started_at,
        summary=experiment.answer and str(experiment.answer),
    )


def experiment_report(experiment: Experiment) -> ExperimentReport:
    # The state is read first, so that one that says it has ended always comes with whole results.
    state, results = experiment_state(experiment), ExperimentResults(experiment)
    findings = {finding.result.variant.pk: finding for finding in results.findings}
    return ExperimentReport(
        **dict(state) | {"summary": None if state.is_running else str(results.summary)},
        winner=results.winner and results.winner.variant.letter,
        variants=[_variant(result, findings.get(result.variant.pk)) for result in results.variants],
    )


def _variant(result: VariantResult, finding: Finding | None) -> VariantReport:
    variant, agent = result.variant, result.agent
    return VariantReport(
        letter=variant.letter,
        name=str(variant.name),
        run=variant.run_id,
        status=variant.run.status,
        error=str(variant.run.message) if result.has_stopped else None,
        cases=len(result.cases),
        errors=result.errors,
        pass_rate=result.pass_rate.share,
        interval=result.pass_rate.interval,
        pass_k=result.pass_rate.all_pass(variant.run.repeats),
        score=result.score,
        tokens_per_case=agent.tokens_per_conversation,
        cost_per_case=_amount(agent.cost_per_conversation),
        cost_per_resolved=_amount(result.cost_per_resolved),
        currency=agent.cost.currency or None,
        latency_p50_ms=agent.median_ms,
        latency_p95_ms=agent.p95_ms,
        comparison=finding and _comparison(finding),
    )


def _comparison(finding: Finding) -> ComparisonReport:
    comparison = finding.comparison
    pass_rate = comparison.pass_rate and comparison.pass_rate.interval
    return ComparisonReport(
        baseline=finding.baseline.variant.letter,
        quality=comparison.quality.value,
        answer=str(finding.answer),
        verdict=str(finding.verdict),
        simulations=comparison.main.simulations if comparison.main else 0,
        pass_rate_difference=pass_rate and (pass_rate[0] / 100, pass_rate[1] / 100),
        score_difference=comparison.score and comparison.score.interval,
        cost_ratio=_ratio(comparison.cost),
        latency_ratio=_ratio(comparison.reply_time),
        trials_to_settle=finding.trials_to_settle,
        newly_failing=list(finding.newly_failing.values()),
    )


def _amount(cost: Cost | None) -> float | None:
    return None if cost is None or cost.amount is None else float(cost.amount)


def _ratio(ratio: Ratio | None) -> float | None:
    return ratio.after / ratio.before if ratio and ratio.is_clear and ratio.before else None
