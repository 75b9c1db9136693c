"""Plan a release check: which evaluations to run, and which earlier runs of the published snapshot to reuse."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from operator import attrgetter
from typing import Any
from uuid import UUID

from django.db.models import Exists, OuterRef, Q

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
        return CheckPlan(list(map(CheckStep, evaluations, _runs_nearest_publication(evaluations, published))), repeats)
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
    roles, alike = model_roles_of(published.flow.workspace_id), []
    for planned, runs in zip(evaluations, _completed_runs(evaluations, published), strict=True):
        today = settings_for(published, [it.scenario for it in planned.simulations], planned.scorecard, roles=roles)
        latest = [run for run in runs if run.repeats >= repeats][:RUNS_CONSIDERED]
        same_models = (run for run in latest if deciding(run.settings) == deciding(today))
        alike.append([run.pk for run in same_models if run.scorecard_snapshot == planned.scorecard])
    return alike


def _runs_nearest_publication(evaluations: Sequence[PlannedEvaluation], published: Snapshot) -> list[Run | None]:
    """Each one's run closest to the time of publishing, for an agent that cannot be run again as it was then."""
    ids = []
    for runs in _completed_runs(evaluations, published):
        own = [run for run in runs if not run.settings.is_other_endpoint]
        before = (run.pk for run in own if run.started_at <= published.published_at)
        originals = (run.pk for run in reversed(own) if run.parent is None)
        ids.append(next(chain(before, originals), 0))
    found = Run.objects.in_bulk(ids)
    return [found.get(pk) for pk in ids]


def _completed_runs(evaluations: Sequence[PlannedEvaluation], snapshot: Snapshot) -> list[list[Any]]:
    """For each evaluation, some columns of its completed runs of the snapshot, the latest first."""
    ids = [{planned.evaluation.pk, planned.stored_as} for planned in evaluations]
    runs = Run.objects.filter(evaluation__in=set(chain(*ids)), purpose__in=[Run.Purpose.FULL, Run.Purpose.BASELINE])
    columns = ("pk", "evaluation", "parent", "repeats", "started_at", "settings", "scorecard_snapshot")
    found = defaultdict(list)
    for run in runs.filter(snapshot=snapshot, status=Run.Status.COMPLETED).order_by().values_list(*columns, named=True):
        found[run.evaluation].append(run)
    return [sorted(chain(*(found[pk] for pk in own)), key=attrgetter("pk"), reverse=True) for own in ids]


def require_quota(flow: Flow, cases: int) -> None:
    """Refuse if the quota is short. Each run checks too, but its error would give only its own share of the cases."""
    allowance = allowance_of(flow.workspace)
    if cases > allowance.remaining:
        raise quota_refusal(flow.workspace, cases, allowance)
