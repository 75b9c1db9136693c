"""Takes a test one step further: decides what its runs so far allow, and starts the next round of runs.

Each step reads everything from the runs again, so another worker can take over at any point.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any
from uuid import UUID

from django.utils.translation import gettext as _

from evalsite.authoring.latest_runs import used_in
from evalsite.core.errors import UserError
from evalsite.core.stored_messages import stored
from evalsite.core.text import name_key
from evalsite.flows.models import Flow, Snapshot
from evalsite.flows.turns import ErrorOrigin
from evalsite.mutation_tests.caught_or_missed import Finding, Outcome, judge_variant, needs_first_result, results_in
from evalsite.mutation_tests.forecast import times_tested
from evalsite.mutation_tests.models import BrokenVariant, MutationTest
from evalsite.mutation_tests.plan import SimulationUse, plan_variants
from evalsite.releases.broke_or_fixed import Trial
from evalsite.releases.shared_criteria import SharedCriteria, trials_by_simulation
from evalsite.workspaces.access import SYSTEM_ACTOR, Actor
from evaluations.actions.edit_evaluation import hidden_evaluation
from evaluations.actions.start_run import planned_in, start_planned
from evaluations.actions.start_variant import freeze_variant
from evaluations.models import Case, Evaluation, Run
from evaluations.models.frozen import PlannedSimulation
from evaluations.run_settings import settings_for
from scorecards.criteria import ScorecardSnapshot

# Other people's runs get a turn between rounds.
VARIANTS_AT_ONCE = 8
RUN_CANCELLED = stored("mutation.run_cancelled", "One of its runs was cancelled.")
ERASED = stored("mutation.erased", "One of its simulations was erased while it ran.")


def start_test_run(
    actor: Actor,
    flow: Flow,
    snapshot: Snapshot,
    planned: Sequence[PlannedSimulation],
    scorecard: ScorecardSnapshot | None,
    **fields: Any,
) -> Run:
    """Start a run in the flow's hidden evaluation. A broken agent must not act for real, so connectors are canned."""
    holder = hidden_evaluation(flow, Evaluation.HiddenFor.MUTATION_TESTS, _("Test the tests"))
    fields.setdefault("settings", settings_for(snapshot, [it.scenario for it in planned], scorecard).canned())
    return start_planned(actor, holder, snapshot, planned, scorecard, purpose=Run.Purpose.BROKEN_VARIANT, **fields)


class Round:
    """One step of a test whose runs have all ended. The caller holds the lease, and locks the draft."""

    def __init__(self, test: MutationTest) -> None:
        self.test, self.actor = test, test.started_by or SYSTEM_ACTOR
        self.runs: defaultdict[int | None, list[Run]] = defaultdict(list)
        for played in test.played.select_related("run").order_by("pk"):
            self.runs[played.variant_id].append(played.run)
        self.unbroken = _trials_in(self.runs[None])

    @cached_property
    def first_runs(self) -> dict[UUID, tuple[Run, PlannedSimulation]]:
        """Each simulation as it was frozen at the start, with the run whose models and criteria it keeps."""
        return {it.key: (run, it) for run in reversed(self.runs[None]) for it in planned_in(run)}

    def decide_variants(self) -> dict[BrokenVariant | None, dict[UUID, int]]:
        """Save the outcomes that are now known. Return the trials to play next, where None is the unbroken agent."""
        for run in (run for runs in self.runs.values() for run in runs if run.status != Run.Status.COMPLETED):
            raise UserError(run.message or RUN_CANCELLED)
        if self.test.left_out is None:
            if errors := [key for key, trials in self.unbroken.items() if needs_first_result(trials)]:
                return {None: dict.fromkeys(errors, 1)}
            self._choose_variants()
        needed: dict[BrokenVariant | None, dict[UUID, int]] = {None: {}}
        for variant in self.test.variants.filter(outcome=""):
            broken = _trials_in(self.runs[variant.pk])
            step = judge_variant(variant.simulation_keys, self.unbroken, broken)
            if isinstance(step, Finding):
                variant.outcome, variant.case = step.outcome, self._evidence(step, broken)
                variant.save(update_fields=["outcome", "case"])
            elif len(needed) <= VARIANTS_AT_ONCE:
                needed[variant] = step.broken
                needed[None] |= step.unbroken
        return {variant: trials for variant, trials in needed.items() if trials}

    def play(self, variant: BrokenVariant | None, trials: Mapping[UUID, int]) -> None:
        if not trials.keys() <= self.first_runs.keys():
            raise UserError(ERASED)
        test, snapshot = self.test, self.test.snapshot
        if variant:
            snapshot = freeze_variant(self.actor, test.flow, variant.mutation.applied_to(snapshot.config))
        groups: defaultdict[tuple[Run, int], list[PlannedSimulation]] = defaultdict(list)
        for key, repeats in trials.items():
            first, planned = self.first_runs[key]
            # Breaking a part renames nothing.
            groups[first, repeats].append(planned._replace(snapshot_id=snapshot.pk))
        for (first, repeats), group in groups.items():
            fields = {"settings": first.settings, "repeats": repeats}
            run = start_test_run(self.actor, test.flow, snapshot, group, first.scorecard_snapshot, **fields)
            test.played.create(variant=variant, run=run)

    def _choose_variants(self) -> None:
        test, uses = self.test, dict[UUID, SimulationUse]()
        # A simulation was played again only after an error, so its last case is its best.
        for case in Case.objects.filter(run__in=self.runs[None]).exclude(scenario=None).order_by("pk").iterator(100):
            used = {(kind, name_key(name)) for kind, name in used_in(case.transcript)}
            is_cut_short = not case.is_fully_played and case.error_origin != ErrorOrigin.SIMULATION
            uses[case.simulation_key] = SimulationUse(case.simulation_key, case.scenario, used, is_cut_short)
        plan = plan_variants(test.snapshot.config, test.sections, list(uses.values()), times_tested(test.flow))
        BrokenVariant.objects.bulk_create(
            BrokenVariant(test=test, mutation=mutation, simulation_keys=keys) for mutation, keys in plan.variants
        )
        test.left_out = plan.left_out
        test.save(update_fields=["left_out"])

    def _evidence(self, finding: Finding, broken: Mapping[UUID, list[Trial]]) -> Case | None:
        """The simulation's first case on the broken agent, or else on the unbroken one. For an Error, one with it."""
        if finding.simulation is None:
            return None
        trials = [*broken.get(finding.simulation, []), *self.unbroken[finding.simulation]]
        trial = next(it for it in trials if bool(results_in([it])) != (finding.outcome == Outcome.ERROR))
        return Case.objects.only("pk").get(run=trial.run_id, position=trial.position)


def _trials_in(runs: Sequence[Run]) -> dict[UUID, list[Trial]]:
    trials: dict[UUID, list[Trial]] = {}
    for run in runs:
        for key, found in trials_by_simulation(run, SharedCriteria.between(run, run)).items():
            trials.setdefault(key, []).extend(found.trials)
    return trials
