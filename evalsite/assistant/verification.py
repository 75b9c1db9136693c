"""Verifying a fix: running the same simulations on the draft without it and with it, and comparing the runs."""

from dataclasses import dataclass
from functools import cached_property

from django.utils.translation import gettext as _

from evalsite.assistant.contents import Fix
from evalsite.assistant.models import Thread
from evalsite.core.errors import UserError
from evalsite.core.stored_messages import stored
from evalsite.flows.actions import freeze
from evalsite.flows.config import FlowConfig
from evalsite.flows.indexing.status import method_to_freeze
from evalsite.flows.models import Draft, Snapshot
from evalsite.releases.actions.confirm import confirm_suspects
from evalsite.releases.broke_or_fixed import ChangeClass, SimulationDiff
from evalsite.releases.comparison import Comparison, ComparisonRow, compare_runs, effective_run, has_every_result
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


def require_verifiable(evaluation: Evaluation, config: FlowConfig) -> None:
    if config.external:
        raise UserError(
            stored(
                "fix.external_agent",
                "This agent runs elsewhere, so Evalsite can neither change it nor try a change on it.",
            )
        )
    if evaluation.sampling:
        raise UserError(
            stored(
                "fix.live_run",
                "Real conversations cannot be played again, so they cannot prove a fix. "
                "Ask for simulations from the conversations that went badly, and run those.",
            )
        )


@dataclass(frozen=True)
class VerificationPlan:
    """What a verification would run. It plays the whole evaluation, since a fix may break what passed."""

    evaluation: Evaluation
    config: FlowConfig

    @cached_property
    def simulations(self) -> list[PlannedSimulation]:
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

    @property
    def most_cases_to_confirm(self) -> int:
        return len(self.simulations) * MOST_CASES_PER_SIMULATION

    def has_the_simulations_of(self, run: Run) -> bool:
        wanted = {(it.key, it.scenario.fingerprint()) for it in self.simulations}
        return set(run.cases.values_list("simulation_key", "scenario_hash")) == wanted

    def change_since(self, after: Run, fix: Fix) -> str | None:
        """Says what has changed since the verification run `after`, if a new one would play something else."""
        if after.snapshot.fingerprint != fix.change.applied_to(self.config).fingerprint():
            return _("Other parts of the draft have changed since the verification.")
        if not self.has_the_simulations_of(after):
            return _("Simulations have been added, edited or removed since the verification.")
        if _criteria(after.scorecard_snapshot) != _criteria(self.evaluation.scorecard_snapshot()):
            return _("The criteria have changed since the verification.")
        if _models(after.settings) != _models(self.settings(after.snapshot)):
            return _("The models have changed since the verification.")
        return None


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
    plan, candidate = VerificationPlan(lock_evaluation(evaluation), config), fix.change.applied_to(config)
    if not plan.simulations:
        raise UserError(_("This evaluation has no simulations to try the fix on."))

    def play(played: FlowConfig) -> Run:
        snapshot = freeze(user, flow, played)
        frozen = {
            "settings": plan.settings(snapshot),
            "purpose": Run.Purpose.VERIFICATION,
            "generation": plan.evaluation.generation,
        }
        return start_planned(
            user, plan.evaluation, snapshot, plan.simulations, plan.evaluation.scorecard_snapshot(), **frozen
        )

    before, after = plan.before or play(config), play(candidate)
    confirm_suspects(user, before, after)
    return fix.changed(before_id=before.pk, trial_id=after.pk)


def require_current(verification: "FixVerification", fix: Fix) -> None:
    """Raises if the verification is outdated. The draft and evaluation stay locked for the caller's transaction."""
    evaluation = verification.after.evaluation
    config = Draft.objects.select_for_update().get(flow=evaluation.flow).config
    if change := VerificationPlan(lock_evaluation(evaluation), config).change_since(verification.after, fix):
        raise UserError(_("%(change)s Verify it again.") % {"change": change})


@dataclass(frozen=True)
class FixVerification:
    before: Run
    after: Run

    @property
    def is_running(self) -> bool:
        return self.before.is_evaluating or self.after.is_evaluating or self.comparison.is_confirming

    @cached_property
    def comparison(self) -> Comparison:
        return compare_runs(self.before, self.after)

    @property
    def fixed(self) -> list[ComparisonRow]:
        """The simulations whose checks or quality failed before the fix, and pass with it."""
        unchanged = self.comparison.of(ChangeClass.UNCHANGED) + self.comparison.of(ChangeClass.FLAKY)
        better = [
            row for row in unchanged if SimulationDiff(row.diff.after, row.diff.before).change == ChangeClass.WORSE
        ]
        return self.comparison.of(ChangeClass.FIXED) + [row for row in better if not _fails(row)]

    @property
    def has_unconfirmed_fix(self) -> bool:
        return any(row.change != ChangeClass.FIXED or row.is_unconfirmed for row in self.fixed)

    @property
    def broken(self) -> list[ComparisonRow]:
        undecided = {row.key for row in self.comparison.undecided}
        return [row for row in self.comparison.regressions if row.key not in undecided]

    @property
    def still_failing(self) -> list[ComparisonRow]:
        changed = {row.key for row in self.fixed + self.broken + self.unknown + self.flaky + self.comparison.undecided}
        return [row for row in self.comparison.rows if _fails(row) and row.key not in changed]

    @property
    def unknown(self) -> list[ComparisonRow]:
        undecided = {row.key for row in self.comparison.undecided}
        rows = (row for row in self.comparison.rows if row.key not in undecided)
        return [row for row in rows if row.change == ChangeClass.ERROR or row.diff.may_have_broken]

    @property
    def flaky(self) -> list[ComparisonRow]:
        """The simulations that newly failed with the fix, but were cleared by their confirmation."""
        rows = (row for row in self.comparison.rows if row.diff.initial and row.diff.initial.is_suspect)
        return [row for row in rows if not (row.diff.is_suspect or row.diff.is_regression)]

    @property
    def is_conclusive(self) -> bool:
        """Whether it has ended with no error, cancellation or unfinished confirmation that could hide a break."""
        is_in_doubt = self.comparison.is_incomplete or any(row.diff.may_have_broken for row in self.unknown)
        return not (self.is_running or is_in_doubt or self.comparison.undecided)

    @property
    def headline(self) -> str:
        if self.is_running:
            return _("The verification is running.")
        if not self.is_conclusive:
            return _("The verification did not finish cleanly, so it proves nothing.")
        return _("Fixes %(fixed)s, breaks %(broken)s.") % {"fixed": len(self.fixed), "broken": len(self.broken)}


def _fails(row: ComparisonRow) -> bool:
    return bool(row.diff.after and row.diff.after.has_failed)


def verification_of(thread: Thread, fix: Fix) -> FixVerification | None:
    before, after = thread.run_with(fix.before_id), thread.run_with(fix.trial_id)
    return FixVerification(effective_run(before), effective_run(after)) if before and after else None
