"""Start and cancel a test of the tests, ask for a simulation for a miss, and approve it."""

from collections.abc import Collection, Sequence
from contextlib import suppress

from django.db import transaction
from django.utils.translation import gettext as _

from evalsite.core.errors import UserError
from evalsite.core.stored_messages import StoredMessage, stored
from evalsite.flows.actions import freeze_draft
from evalsite.flows.models import Draft, Flow
from evalsite.flows.renames import renames_between
from evalsite.mutation_tests.forecast import ALL_SECTIONS, forecast_of
from evalsite.mutation_tests.models import BrokenVariant, MutationTest, Suggestion
from evalsite.mutation_tests.mutations import Section
from evalsite.mutation_tests.results import Result
from evalsite.mutation_tests.rounds import start_test_run
from evalsite.mutation_tests.suggestions import PROOF_TRIALS, proof_of
from evalsite.releases.check_plan import require_quota
from evalsite.workspaces.access import SYSTEM_ACTOR, Actor, Level, require_access, user_of
from evaluations.actions.edit_evaluation import add_simulation
from evaluations.actions.end_run import cancel_run
from evaluations.models import Evaluation, Run, Simulation
from evaluations.models.frozen import PlannedSimulation
from scorecards.criteria import ScorecardSnapshot
from simulations.renames import renamed
from usage.spending_cap import require_under_cap


@transaction.atomic
def start_mutation_test(
    actor: Actor, flow: Flow, sections: Sequence[Section] = ALL_SECTIONS, evaluations: Collection[Evaluation] = ()
) -> MutationTest:
    """Play the simulations on the draft. Workers then break it. No `evaluations` means all."""
    require_access(actor, Level.EDIT, flow)
    snapshot = freeze_draft(actor, flow)
    if flow.mutation_tests.filter(status=MutationTest.Status.RUNNING).exists():
        raise UserError(_("This flow's tests are being tested already. Wait for that, or cancel it."))
    sections = [it for it in ALL_SECTIONS if it in sections]
    forecast = forecast_of(Flow.objects.get(pk=flow.pk), sections, evaluations)
    require_quota(flow, forecast.plan.cases)
    stored_evaluations = Evaluation.objects.filter(flow=flow, simulations__isnull=False)
    is_partial = evaluations and stored_evaluations.exclude(pk__in=[it.pk for it in evaluations]).exists()
    test = flow.mutation_tests.create(
        snapshot=snapshot,
        sections=sections,
        evaluation_names=[it.name for it in evaluations] if is_partial else [],
        started_by=user_of(actor),
    )
    for scorecard, planned in _by_scorecard(forecast.simulations):
        test.played.create(run=start_test_run(actor, flow, snapshot, planned, scorecard))
    return test


def _by_scorecard(simulations: Sequence[Simulation]) -> list[tuple[ScorecardSnapshot | None, list[PlannedSimulation]]]:
    """Evaluations with the same scorecard share their runs, which makes for fewer."""
    groups: dict[int | None, list[Simulation]] = {}
    for simulation in simulations:
        groups.setdefault(simulation.evaluation.scorecard_id, []).append(simulation)
    return [(group[0].evaluation.scorecard_snapshot(), [it.planned for it in group]) for group in groups.values()]


def cancel_mutation_test(actor: Actor, test: MutationTest) -> None:
    """Stop the test. The outcomes that it has reached are kept."""
    require_access(actor, Level.EDIT, test)
    if not end_test(test, MutationTest.Status.CANCELLED):
        raise UserError(_("This test has already ended."))


@transaction.atomic
def end_test(test: MutationTest, status: MutationTest.Status, problem: StoredMessage | None = None) -> bool:
    """End a running test and its runs. A worker that holds it can then write nothing more."""
    running = MutationTest.objects.filter(pk=test.pk, status=MutationTest.Status.RUNNING)
    if not running.update(status=status, problem=problem, lease_holder=None):
        return False
    test.refresh_from_db()
    for run in test.runs.filter(status=Run.Status.EVALUATING):
        with suppress(UserError):
            cancel_run(SYSTEM_ACTOR, run)
    if test.started_by and status != MutationTest.Status.CANCELLED:
        flow, result = test.flow.name, Result(test).headline
        text = stored("notify.mutation_test", "Test of the tests of %(flow)s: %(result)s", flow=flow, result=result)
        test.started_by.notifications.create(text=text, link=test.get_absolute_url())
    return True


@transaction.atomic
def ask_for_suggestion(actor: Actor, variant: BrokenVariant) -> Suggestion:
    """Queue the drafting of a simulation for a miss. It replaces one that was not approved."""
    require_access(actor, Level.EDIT, variant)
    if not variant.is_missed:
        raise UserError(_("A simulation is drafted only for a mistake that the tests missed."))
    require_quota(variant.test.flow, 2 * PROOF_TRIALS)
    require_under_cap(variant.test.flow.workspace, "operator")
    suggestion, is_new = Suggestion.objects.select_for_update().get_or_create(variant=variant)
    if is_new or not (suggestion.is_drafting or suggestion.saved_as or proof_of(suggestion).is_running):
        suggestion.is_drafting, suggestion.problem, suggestion.asked_by = True, None, user_of(actor)
        suggestion.save()
        suggestion.enqueue()
    return suggestion


@transaction.atomic
def approve_suggestion(actor: Actor, variant: BrokenVariant, evaluation: Evaluation, seen: str) -> Simulation:
    """Save the drafted simulation, once. `seen` is the fingerprint of the one that was shown."""
    require_access(actor, Level.EDIT, variant)
    draft = Draft.objects.select_for_update().get(flow=variant.test.flow_id).config
    suggestion = Suggestion.objects.select_for_update().filter(variant=variant, is_drafting=False).first()
    if not (suggestion and suggestion.scenario and suggestion.scenario.fingerprint() == seen):
        raise UserError(_("Another simulation has been drafted since. Look at it before you approve it."))
    if evaluation.flow_id != variant.test.flow_id:
        raise UserError(_("Choose an evaluation of this flow."))
    if suggestion.saved_as is None:
        scenario = renamed(suggestion.scenario, renames_between(variant.test.snapshot.config, draft))
        suggestion.saved_as = add_simulation(actor, evaluation, scenario)
        suggestion.save(update_fields=["saved_as"])
    return suggestion.saved_as
