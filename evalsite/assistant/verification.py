"""Verifying a fix: running all of a flow's evaluations on the draft without it and with it."""

from dataclasses import dataclass
from functools import cached_property

from django.utils.translation import gettext as _

from evalsite.assistant.contents import Fix
from evalsite.assistant.verification_results import FixVerification
from evalsite.core.errors import UserError
from evalsite.core.stored_messages import stored
from evalsite.flows.actions import freeze
from evalsite.flows.config import FlowConfig
from evalsite.flows.indexing.status import method_to_freeze
from evalsite.flows.models import Draft, Snapshot
from evalsite.releases.actions.confirm import confirm_suspects
from evalsite.releases.check_plan import require_quota
from evalsite.releases.comparison import has_every_result
from evalsite.releases.significance import MOST_CASES_PER_SIMULATION
from evalsite.workspaces.access import Level, require_access
from evalsite.workspaces.models import User
from evaluations.actions.edit_evaluation import lock_evaluation
from evaluations.actions.start_run import planned_in, run_with_scenarios, start_planned
from evaluations.models import Evaluation, Run, RunSettings
from evaluations.models.frozen import PlannedSimulation
from evaluations.run_settings import settings_for
from scorecards.criteria import ScorecardSnapshot

RECENT_RUNS = 10


def require_built_in(config: FlowConfig) -> None:
    if config.external:
        raise UserError(
            stored(
                "fix.external_agent",
                "This agent runs elsewhere, so Evalsite can neither change it nor try a change on it.",
            )
        )


def require_verifiable(evaluation: Evaluation, config: FlowConfig) -> None:
    require_built_in(config)
    if evaluation.sampling:
        raise UserError(
            stored(
                "fix.live_run",
                "Real conversations cannot be played again, so they cannot prove a fix. "
                "Ask for simulations from the conversations that went badly, and run those.",
            )
        )


@dataclass(frozen=True)
class EvaluationPlan:
    """What a verification would run of one evaluation."""

    evaluation: Evaluation
    config: FlowConfig

    @cached_property
    def simulations(self) -> list[PlannedSimulation]:
        if self.evaluation.sampling:
            return []
        if self.evaluation.is_stored:
            return [simulation.planned for simulation in self.evaluation.simulations.all()]
        source = run_with_scenarios(self.evaluation)
        return planned_in(source) if source else []

    def settings(self, snapshot: Snapshot) -> RunSettings:
        scenarios = [it.scenario for it in self.simulations]
        return settings_for(snapshot, scenarios, self.evaluation.scorecard_snapshot()).canned()

    @cached_property
    def before(self) -> Run | None:
        """A recent run that can be the baseline, because only the fix would differ from it."""
        runs = self.evaluation.runs.filter(status=Run.Status.COMPLETED, snapshot__fingerprint=self.config.fingerprint())
        runs = runs.filter(snapshot__search=method_to_freeze(self.evaluation.flow, self.config.articles))
        for run in runs.exclude(purpose__in=[Run.Purpose.CONFIRM, *Run.VARIANTS])[:RECENT_RUNS]:
            is_alike = _conditions(run.settings) == _conditions(self.settings(run.snapshot))
            is_alike &= run.scorecard_snapshot == self.evaluation.scorecard_snapshot() and has_every_result(run)
            if is_alike and self.has_the_simulations_of(run):
                return run
        return None

    @property
    def cases(self) -> int:
        return len(self.simulations) * (1 if self.before else 2)

    def has_the_simulations_of(self, run: Run) -> bool:
        wanted = {(it.key, it.scenario.fingerprint()) for it in self.simulations}
        return set(run.cases.values_list("simulation_key", "scenario_hash")) == wanted

    def play(self, user: User, snapshot: Snapshot) -> Run:
        frozen = {
            "settings": self.settings(snapshot),
            "purpose": Run.Purpose.VERIFICATION,
            "generation": self.evaluation.generation,
        }
        scorecard = self.evaluation.scorecard_snapshot()
        return start_planned(user, self.evaluation, snapshot, self.simulations, scorecard, **frozen)

    def change_since(self, after: Run | None) -> str | None:
        """Says what has changed since the verification run `after`, if a new one would play something else."""
        if after is None or not self.has_the_simulations_of(after):
            return _("Simulations have been added, edited or removed since the verification.")
        if _criteria(after.scorecard_snapshot) != _criteria(self.evaluation.scorecard_snapshot()):
            return _("The criteria have changed since the verification.")
        if _models(after.settings) != _models(self.settings(after.snapshot)):
            return _("The models have changed since the verification.")
        return None


class VerificationPlan:
    """What a verification would run: every evaluation that has simulations, since a fix may break what passed."""

    def __init__(self, evaluation: Evaluation, config: FlowConfig, *, locked: bool = False) -> None:
        """`evaluation` has the failures that the fix is for. With `locked`, all stay locked for the transaction."""
        listed = evaluation.flow.evaluations.order_by("pk")
        plans = [EvaluationPlan(lock_evaluation(it) if locked else it, config) for it in listed]
        plans.sort(key=lambda plan: plan.evaluation.pk != evaluation.pk)
        self.config = config
        self.steps = [plan for plan in plans if plan.simulations or plan.evaluation.pk == evaluation.pk]
        self.left_out = [plan.evaluation for plan in plans if plan not in self.steps]

    @property
    def cases(self) -> int:
        return sum(step.cases for step in self.steps)

    @property
    def plays_the_draft(self) -> bool:
        return not all(step.before for step in self.steps)

    @property
    def most_cases_to_confirm(self) -> int:
        return sum(len(step.simulations) for step in self.steps) * MOST_CASES_PER_SIMULATION

    def change_since(self, verification: FixVerification, fix: Fix) -> str | None:
        """Says what has changed since the verification, if a new one would play something else."""
        if verification.after.snapshot.fingerprint != fix.change.applied_to(self.config).fingerprint():
            return _("Other parts of the draft have changed since the verification.")
        played = {pair.after.evaluation_id: pair.after for pair in verification.pairs}
        return next(filter(None, (step.change_since(played.get(step.evaluation.pk)) for step in self.steps)), None)


def _criteria(scorecard_snapshot: ScorecardSnapshot | None) -> object:
    return scorecard_snapshot and scorecard_snapshot.model_dump(exclude={"name"})


def _models(settings: RunSettings) -> object:
    return settings.model_dump(include={"agent_model", "customer_model", "judge_model", "providers"})


def _conditions(settings: RunSettings) -> RunSettings:
    return settings.changed(writer_model="", concurrency=1, providers=settings.providers | {"writer": 0})


def start_verification(user: User, evaluation: Evaluation, fix: Fix) -> Fix:
    """Starts the runs, in the caller's transaction. The fix goes into a snapshot, and the draft stays as it is."""
    flow = evaluation.flow
    require_access(user, Level.EDIT, flow)
    config = Draft.objects.select_for_update().get(flow=flow).config
    require_verifiable(evaluation, config)
    plan, candidate = VerificationPlan(evaluation, config, locked=True), fix.change.applied_to(config)
    if not (plan.steps and plan.steps[0].simulations):
        raise UserError(_("This evaluation has no simulations to try the fix on."))
    require_quota(flow, plan.cases)
    pairs = []
    for step in plan.steps:
        before = step.before or step.play(user, freeze(user, flow, config))
        after = step.play(user, freeze(user, flow, candidate))
        confirm_suspects(user, before, after)
        pairs.append((before.pk, after.pk))
    (before_id, trial_id), *others = pairs
    return fix.changed(before_id=before_id, trial_id=trial_id, other_runs=others)


def require_current(verification: FixVerification, fix: Fix) -> None:
    """Raises if the verification is outdated. The draft and evaluations stay locked for the caller's transaction."""
    evaluation = verification.after.evaluation
    config = Draft.objects.select_for_update().get(flow=evaluation.flow).config
    if change := VerificationPlan(evaluation, config, locked=True).change_since(verification, fix):
        raise UserError(_("%(change)s Verify it again.") % {"change": change})
