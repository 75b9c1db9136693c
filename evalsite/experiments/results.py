"""An experiment's results: each variant's figures, and how each compares with the first."""

from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property, reduce
from statistics import fmean
from typing import NamedTuple
from uuid import UUID

from evalsite.core.stored_messages import StoredMessage, stored, with_detail
from evalsite.experiments import sentences
from evalsite.experiments.comparison import Comparison, Measured, Quality, Trial, appeal, compare
from evalsite.experiments.models import Experiment, Variant
from evaluations.costs import AgentFigures, RunCost, agent_figures_by_simulation, run_cost
from evaluations.models import Case, Run
from evaluations.models.case_queries import display_status
from evaluations.statistics import PassRate, TrialCounts
from simulations.endings import Ending
from usage.costs import Cost

PASSED = {"passed": True, "failed": False, "quality_failed": False}


class FinishedCase(NamedTuple):
    simulation_key: UUID
    repeat: int
    verdict: str
    score: float | None
    unrated: int
    ending: str
    display_status: str


@dataclass(frozen=True)
class VariantResult:
    variant: Variant
    # Checks decide whether a case passed. Where the evaluation has none, its quality does.
    has_checks: bool

    @cached_property
    def cases(self) -> list[FinishedCase]:
        rows = self.variant.run.cases.finished().values_list(*FinishedCase._fields[:-1], display_status())
        return list(map(FinishedCase._make, rows))

    @cached_property
    def trials(self) -> dict[tuple[Hashable, int], Trial]:
        return {
            (case.simulation_key, case.repeat): Trial(
                PASSED.get(case.verdict if self.has_checks else case.display_status),
                case.score,
                is_error=case.verdict == "error" or case.ending == Ending.ERROR or bool(case.unrated),
            )
            for case in self.cases
        }

    @cached_property
    def counts(self) -> dict[Hashable, TrialCounts]:
        """By simulation."""
        tally = Counter((key, trial.passed) for (key, _repeat), trial in self.trials.items())
        return {key: TrialCounts(tally[key, True], tally[key, False]) for key, _passed in tally}

    @cached_property
    def pass_rate(self) -> PassRate:
        return PassRate(self.counts.values())

    @property
    def percent_all_pass(self) -> int | None:
        return self.pass_rate.percent_all_pass(self.variant.run.repeats)

    @property
    def score(self) -> float | None:
        scores = [case.score for case in self.cases if case.score is not None]
        return fmean(scores) if scores else None

    @property
    def errors(self) -> int:
        return sum(trial.is_error for trial in self.trials.values())

    @property
    def unchecked(self) -> int:
        """The cases that ended without an error, but neither passed nor failed."""
        return sum(trial.passed is None and not trial.is_error for trial in self.trials.values())

    @cached_property
    def by_simulation(self) -> dict[UUID, AgentFigures]:
        return agent_figures_by_simulation(self.variant.run, self.variant.run.cases.finished())

    @cached_property
    def agent(self) -> AgentFigures:
        return AgentFigures.total(self.by_simulation.values())

    @property
    def resolved(self) -> int:
        return sum(case.ending == Ending.RESOLVED for case in self.cases)

    @property
    def cost_per_resolved(self) -> Cost | None:
        """What all its conversations cost, for each one that was resolved."""
        return self.agent.cost / self.resolved if self.resolved else None

    @property
    def has_stopped(self) -> bool:
        return self.variant.run.status == Run.Status.ERROR

    @property
    def measured(self) -> Measured:
        played = self.by_simulation if self.agent.cost.amount is not None else {}
        amounts = {key: it.cost_per_conversation.amount for key, it in played.items()}
        costs: dict[Hashable, float] = {key: float(it) for key, it in amounts.items() if it is not None}
        times: dict[Hashable, list[int]] = {key: it.reply_times for key, it in self.by_simulation.items()}
        return Measured(self.trials, costs, self.agent.cost.currency, times)


@dataclass(frozen=True)
class Finding:
    """One variant against the baseline."""

    result: VariantResult
    baseline: VariantResult
    comparison: Comparison

    @property
    def answer(self) -> StoredMessage:
        return sentences.answer(self.result.variant.letter, self.comparison)

    @property
    def verdict(self) -> StoredMessage:
        return sentences.verdict(self.result.variant.letter, self.baseline.variant.letter, self.comparison)

    @cached_property
    def newly_failing(self) -> dict[UUID, str]:
        """The titles of the simulations that failed every trial, and passed every one in the baseline, by key."""
        before, after = self.baseline.counts, self.result.counts
        failing = {key for key, it in after.items() if it.failed and not it.passed}
        keys = [key for key, it in before.items() if key in failing and it.passed and not it.failed]
        cases = self.result.variant.run.cases.filter(simulation_key__in=keys).order_by("position")
        return dict(cases.values_list("simulation_key", "title"))

    @property
    def warning(self) -> StoredMessage | None:
        """A pass rate that is too close to call can hold a failure that nobody would accept."""
        if not self.newly_failing:
            return None
        return stored(
            "experiment.newly_failing",
            "Simulations that %(baseline)s always passed and %(name)s always failed: %(count)s.",
            name=self.result.variant.letter,
            baseline=self.baseline.variant.letter,
            count=len(self.newly_failing),
        )

    @property
    def summary(self) -> StoredMessage:
        return reduce(with_detail, filter(None, [self.answer, self.verdict, self.warning]))

    @property
    def trials_to_settle(self) -> int | None:
        return self.comparison.trials_to_settle if self.comparison.quality == Quality.TOO_CLOSE else None


class ExperimentResults:
    def __init__(self, experiment: Experiment) -> None:
        self.experiment, variants = experiment, list(experiment.variants.all())
        self.is_running = any(variant.run.is_evaluating for variant in variants)
        cases = Case.objects.filter(run__in=[variant.run_id for variant in variants])
        has_checks = cases.filter(verdict__in=["passed", "failed"]).exists()
        self.variants = [VariantResult(variant, has_checks) for variant in variants]

    @cached_property
    def usable(self) -> list[VariantResult]:
        """The variants that did not stop, and that played a conversation to its end. The first is the baseline."""
        return [it for it in self.variants if not it.has_stopped and it.agent.conversations]

    @cached_property
    def findings(self) -> list[Finding]:
        """The most promising first. There are none while it runs, since looking early would raise the risk of error."""
        if self.is_running or len(self.usable) < 2:
            return []
        baseline, *others = self.usable
        comparisons = compare([result.measured for result in self.usable])
        findings = [Finding(result, baseline, it) for result, it in zip(others, comparisons, strict=True)]
        return sorted(findings, key=lambda finding: appeal(finding.comparison))

    @property
    def headline(self) -> StoredMessage:
        if self.findings:
            return self.findings[0].answer
        if self.is_running:
            return stored("experiment.running", "The experiment is running.")
        return stored("experiment.too_few", "There is nothing to compare: fewer than two variants have results.")

    @property
    def summary(self) -> StoredMessage:
        return self.findings[0].summary if self.findings else self.headline

    @cached_property
    def cost(self) -> RunCost:
        costs = [run_cost(it.variant.run) for it in self.variants]
        agent, testing = Cost.total(it.agent for it in costs), Cost.total(it.testing for it in costs)
        return RunCost(agent, testing, Cost.total(it.spent for it in costs))

    @property
    def has_resolved(self) -> bool:
        return any(it.resolved for it in self.variants)

    @property
    def has_several_currencies(self) -> bool:
        return len(self.cost.agent.amounts) > 1

    @property
    def winner(self) -> VariantResult | None:
        """The highest of the variants that do better than the baseline, or the baseline if all do worse."""
        qualities = [finding.comparison.quality for finding in self.findings]
        if Quality.BETTER in qualities:
            return self.findings[0].result
        return self.findings[0].baseline if set(qualities) == {Quality.WORSE} else None
