"""Plan a release check: which evaluations to run, and which earlier runs of the published snapshot to reuse."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any
from uuid import UUID

from django.db.models import Q, QuerySet

from evalsite.core.frozen_models import fingerprint
from evalsite.flows.indexing.status import method_to_freeze
from evalsite.flows.models import Flow, Snapshot
from evalsite.releases.budgets import Budgets
from evalsite.releases.comparison import has_every_result
from evalsite.releases.significance import MOST_CASES_PER_SIMULATION
from evalsite.workspaces.access import Actor
from evaluations.actions.edit_evaluation import lock_evaluation
from evaluations.actions.start_run import start_planned
from evaluations.models import Evaluation, Run
from evaluations.models.frozen import PlannedSimulation
from evaluations.run_settings import can_be_played, settings_for
from scorecards.criteria import ScorecardSnapshot
from usage.ledger import allowance_of, quota_refusal

# How many of the published snapshot's latest runs are searched for one to reuse.
RUNS_CONSIDERED = 10


@dataclass(frozen=True)
class PlannedEvaluation:
    """A stored evaluation with its current simulations and criteria."""

    evaluation: Evaluation
    simulations: list[PlannedSimulation]
    scorecard: ScorecardSnapshot | None
    # For a candidate: the id of the stored evaluation that has these simulations, whose runs may serve as baselines.
    stored_as: int | None = None

    @cached_property
    def hashes(self) -> set[tuple[UUID, str]]:
        return {(it.key, it.scenario.fingerprint()) for it in self.simulations}

    def start(self, actor: Actor, snapshot: Snapshot, **fields: Any) -> Run:
        return start_planned(actor, self.evaluation, snapshot, self.simulations, self.scorecard, **fields)


def planned_evaluations(flow: Flow, *, locked: bool = False, only: Evaluation | None = None) -> list[PlannedEvaluation]:
    stored = flow.evaluations.filter(Q(pk=only.pk) if only else Q(), source=Evaluation.Source.STORED).order_by("pk")
    return [
        PlannedEvaluation(evaluation, simulations, evaluation.scorecard_snapshot())
        for evaluation in (map(lock_evaluation, stored) if locked else stored)
        if (simulations := [simulation.planned for simulation in evaluation.simulations.all()])
    ]


def suite_hash_of(evaluations: Sequence[PlannedEvaluation], budgets: Budgets) -> str:
    """Hash the evaluations' ids, simulations and criteria, and any budgets. A check is outdated once it changes."""
    texts = ((it, sorted(f"{key}:{text}" for key, text in it.hashes)) for it in evaluations)
    parts = [[it.evaluation.pk, hashes, it.scorecard and it.scorecard.brief()] for it, hashes in texts]
    return fingerprint([*parts, budgets.brief()] if budgets.amounts else parts)


@dataclass(frozen=True)
class CheckStep:
    planned: PlannedEvaluation
    # An earlier run of the published snapshot, which is reused instead of running it again.
    baseline: Run | None = None
    plays_published: bool = False


@dataclass(frozen=True)
class CheckPlan:
    steps: list[CheckStep]
    repeats: int

    @property
    def cases(self) -> int:
        return sum(len(step.planned.simulations) * self.repeats * (1 + step.plays_published) for step in self.steps)

    @property
    def most_cases(self) -> int:
        """The most cases that the check could use, if every compared simulation needed every confirmation round."""
        compared = sum(len(step.planned.simulations) for step in self.steps if step.baseline or step.plays_published)
        return self.cases + compared * MOST_CASES_PER_SIMULATION


def plan_check(
    flow: Flow, evaluations: Sequence[PlannedEvaluation], content: str, repeats: int, budgets: Budgets
) -> CheckPlan:
    """Plan a check of the configuration whose fingerprint is `content`."""
    return CheckPlan([_step(planned, flow.published, content, repeats, budgets) for planned in evaluations], repeats)


def _step(
    planned: PlannedEvaluation, published: Snapshot | None, content: str, repeats: int, budgets: Budgets
) -> CheckStep:
    if published is None:
        return CheckStep(planned)
    if published.config.external or not can_be_played(published):
        return CheckStep(planned, _run_nearest_publication(planned, published))
    # A provider's speed and its cache change from hour to hour, so a rise is measured with both sides played together.
    baseline = None if budgets.limits_a_rise else _comparable_run(planned, published, repeats)
    articles = published.config.articles
    is_same = published.fingerprint == content and published.search == method_to_freeze(published.flow, articles)
    return CheckStep(planned, baseline, plays_published=not (is_same or baseline))


def _comparable_run(planned: PlannedEvaluation, published: Snapshot, repeats: int) -> Run | None:
    """Find a run with the same simulations, criteria, models and prompts, enough repeats and no missing result."""
    deciding = {"agent_model", "customer_model", "judge_model", "prompt_version", "providers"}
    today = settings_for(published, [it.scenario for it in planned.simulations], planned.scorecard)
    for run in _completed_runs(planned, published).filter(repeats__gte=repeats)[:RUNS_CONSIDERED]:
        is_alike = all(getattr(run.settings, name) == getattr(today, name) for name in deciding)
        if not is_alike or run.scorecard_snapshot != planned.scorecard:
            continue
        if planned.hashes <= set(run.cases.values_list("simulation_key", "scenario_hash")) and has_every_result(run):
            return run
    return None


def _run_nearest_publication(planned: PlannedEvaluation, published: Snapshot) -> Run | None:
    """Find the run closest to the time of publishing, for an agent that cannot be run again as it was then."""
    runs = _completed_runs(planned, published)
    runs = runs.filter(pk__in=[pk for pk, used in runs.values_list("pk", "settings") if not used.is_other_endpoint])
    return runs.filter(started_at__lte=published.published_at).first() or runs.filter(parent=None).last()


def _completed_runs(planned: PlannedEvaluation, snapshot: Snapshot) -> QuerySet[Run]:
    purposes = (Run.Purpose.FULL, Run.Purpose.BASELINE)
    runs = Run.objects.filter(evaluation__in=[planned.evaluation.pk, planned.stored_as])
    return runs.filter(snapshot=snapshot, purpose__in=purposes, status=Run.Status.COMPLETED)


def require_quota(flow: Flow, cases: int) -> None:
    """Refuse if the quota is short. Each run checks too, but its error would give only its own share of the cases."""
    allowance = allowance_of(flow.workspace)
    if cases > allowance.remaining:
        raise quota_refusal(flow.workspace, cases, allowance)
