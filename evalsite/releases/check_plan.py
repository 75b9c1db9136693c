"""Plan a release check: which evaluations to run, and which earlier runs of the published snapshot to reuse."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from operator import attrgetter, itemgetter
from typing import Any
from uuid import UUID

from django.db.models import Exists, OuterRef, Q, QuerySet

from evalsite.core.frozen_models import fingerprint
from evalsite.flows.indexing.status import method_to_freeze
from evalsite.flows.models import Flow, Snapshot
from evalsite.llm.providers.model_roles import model_roles_of
from evalsite.releases.budgets import Budgets
from evalsite.releases.comparison import cases_without_result
from evalsite.releases.significance import MOST_CASES_PER_SIMULATION
from evalsite.workspaces.access import Actor
from evaluations.actions.edit_evaluation import lock_evaluation
from evaluations.actions.start_run import start_planned
from evaluations.models import Case, Evaluation, Run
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
        for evaluation in (
            map(lock_evaluation, stored) if locked else stored.prefetch_related("simulations", "scorecard")
        )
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
    if (published := flow.published) is None:
        return CheckPlan([CheckStep(planned) for planned in evaluations], repeats)
    if published.config.external or not can_be_played(published):
        return CheckPlan([CheckStep(it, _run_nearest_publication(it, published)) for it in evaluations], repeats)
    # A provider's speed and its cache change from hour to hour, so a rise is measured with both sides played together.
    baselines = {} if budgets.limits_a_rise else _comparable_runs(evaluations, published, repeats)
    articles = published.config.articles
    is_same = published.fingerprint == content and published.search == method_to_freeze(published.flow, articles)
    steps = [
        CheckStep(planned, baselines.get(place), plays_published=not (is_same or place in baselines))
        for place, planned in enumerate(evaluations)
    ]
    return CheckPlan(steps, repeats)


def _comparable_runs(evaluations: Sequence[PlannedEvaluation], published: Snapshot, repeats: int) -> dict[int, Run]:
    """By each evaluation's place in the list, its latest alike run that has its simulations and no missing result."""
    candidates, found = _alike_runs(evaluations, published, repeats), dict[int, Run]()
    while tried := {place: ids.pop(0) for place, ids in enumerate(candidates) if ids and place not in found}:
        played, cases = defaultdict(set), Case.objects.filter(run__in=tried.values()).order_by()
        for run, *simulation in cases.values_list("run", "simulation_key", "scenario_hash"):
            played[run].add(tuple(simulation))
        fitting = {place: pk for place, pk in tried.items() if evaluations[place].hashes <= played[pk]}
        whole = Run.objects.filter(~Exists(cases_without_result(OuterRef("pk")))).in_bulk(fitting.values())
        found |= {place: whole[pk] for place, pk in fitting.items() if pk in whole}
    return found


def _alike_runs(evaluations: Sequence[PlannedEvaluation], published: Snapshot, repeats: int) -> list[list[int]]:
    """For each evaluation, the ids of its latest runs with its criteria, models and prompts, and enough repeats."""
    deciding = attrgetter("agent_model", "customer_model", "judge_model", "prompt_version", "providers")
    roles, runs = model_roles_of(published.flow.workspace_id), defaultdict(list)
    completed = _completed_runs(evaluations, published).filter(repeats__gte=repeats)
    for evaluation, *run in completed.values_list("evaluation", "pk", "settings", "scorecard_snapshot"):
        runs[evaluation].append(run)
    alike = []
    for planned in evaluations:
        today = settings_for(published, [it.scenario for it in planned.simulations], planned.scorecard, roles=roles)
        own = [run for evaluation in {planned.evaluation.pk, planned.stored_as} for run in runs[evaluation]]
        latest = sorted(own, key=itemgetter(0), reverse=True)[:RUNS_CONSIDERED]
        alike.append(
            [pk for pk, used, card in latest if deciding(used) == deciding(today) and card == planned.scorecard]
        )
    return alike


def _run_nearest_publication(planned: PlannedEvaluation, published: Snapshot) -> Run | None:
    """Find the run closest to the time of publishing, for an agent that cannot be run again as it was then."""
    runs = _completed_runs([planned], published)
    runs = runs.filter(pk__in=[pk for pk, used in runs.values_list("pk", "settings") if not used.is_other_endpoint])
    return runs.filter(started_at__lte=published.published_at).first() or runs.filter(parent=None).last()


def _completed_runs(evaluations: Sequence[PlannedEvaluation], snapshot: Snapshot) -> QuerySet[Run]:
    purposes = (Run.Purpose.FULL, Run.Purpose.BASELINE)
    runs = Run.objects.filter(evaluation__in=[pk for it in evaluations for pk in (it.evaluation.pk, it.stored_as)])
    return runs.filter(snapshot=snapshot, purpose__in=purposes, status=Run.Status.COMPLETED)


def require_quota(flow: Flow, cases: int) -> None:
    """Refuse if the quota is short. Each run checks too, but its error would give only its own share of the cases."""
    allowance = allowance_of(flow.workspace)
    if cases > allowance.remaining:
        raise quota_refusal(flow.workspace, cases, allowance)
