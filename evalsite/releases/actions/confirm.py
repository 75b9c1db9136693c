"""Confirm changes between two runs: run those simulations again in rounds, until chance is ruled in or out."""

from collections.abc import Collection
from uuid import UUID

from django.db import transaction
from django.db.models import Q
from django.utils import timezone
from django.utils.translation import gettext as _

from evalsite.core.errors import UserError
from evalsite.core.stored_messages import StoredMessage, require_stored, stored
from evalsite.releases.check_plan import require_quota
from evalsite.releases.comparison import Comparison, compare_runs, effective_pair, effective_run
from evalsite.releases.models import Confirmation, ReleaseCheck
from evalsite.releases.release_checks import is_closed
from evalsite.releases.shared_criteria import trials_by_simulation
from evalsite.releases.significance import ROUNDS, trials_in_round
from evalsite.workspaces.access import SYSTEM_ACTOR, Actor, Level, require_access, user_of
from evaluations.actions.edit_evaluation import lock_evaluation
from evaluations.actions.start_run import planned_in, start_planned
from evaluations.models import Run
from evaluations.models.frozen import PlannedSimulation
from evaluations.run_settings import can_be_played, require_playable, settings_for

CANCELLED = stored("confirmation.cancelled", "It was cancelled.")
ENDED_IN_ERRORS = stored("confirmation.errors", "Its trials ended in errors.")
CRASHED = stored("worker.crashed", "Evalsite met a fault of its own. The worker's log has the details.")


def why_cannot_confirm(comparison: Comparison) -> str | None:
    runs = (comparison.old, comparison.new)
    if any(run.is_evaluating for run in runs) or comparison.is_confirming:
        return _("Wait until the runs have ended.")
    if not comparison.unconfirmed:
        return _("No change is unconfirmed.")
    if any(run.settings.is_live for run in runs):
        return _("Real conversations cannot be played again.")
    if not (_is_canned(*runs) or can_be_played(comparison.new.snapshot)):
        return _("The agent cannot be played again as it was then. Run more trials to tell a change from chance.")
    return None


@transaction.atomic
def confirm(actor: Actor, old: Run, new: Run) -> Confirmation:
    """Start confirming all unconfirmed changes between two runs. Raise UserError if the first round cannot start."""
    require_access(actor, Level.READ, old)
    require_access(actor, Level.EDIT, new)
    lock_evaluation(new.evaluation)
    comparison = compare_runs(old, new)
    if obstacle := why_cannot_confirm(comparison):
        raise UserError(obstacle)
    for waiting in comparison.confirmations:
        # `is_confirming` is false, so a confirmation that is still open has nothing left to run.
        finish_confirmation(waiting, None)
    confirmation = Confirmation.objects.create(old=old, new=new, started_by=user_of(actor))
    _start_round(confirmation, comparison)
    return confirmation


def confirm_suspects(actor: Actor, old: Run, new: Run, only: Collection[UUID] | None = None) -> Confirmation:
    """Queue a confirmation of the suspects, to start when both runs have ended. The caller checks permissions."""
    keys = None if only is None else list(only)
    return Confirmation.objects.create(
        old=old, new=new, started_by=user_of(actor), is_automatic=True, simulation_keys=keys
    )


@transaction.atomic
def advance_confirmation(confirmation: Confirmation) -> None:
    """Start the next round or finish the confirmation, unless one of its runs is still going.

    Any process may call this at any time: the evaluation's lock lets only one of them take each step.
    """
    try:
        lock_evaluation(confirmation.new.evaluation)
    except UserError:
        return
    if not (current := Confirmation.objects.active().filter(pk=confirmation.pk).first()):
        return
    old, new = effective_pair(current.old, current.new) if current.is_automatic else (current.old, current.new)
    if old.is_evaluating or new.is_evaluating:
        return
    comparison = compare_runs(old, new)
    if any(run.is_evaluating for run in comparison.confirmation_runs):
        return
    if not comparison.left_for(current):
        finish_confirmation(current, None)
        return
    try:
        with transaction.atomic():
            _start_round(current, comparison)
    except UserError as refusal:
        finish_confirmation(current, require_stored(refusal.reason))


def finish_confirmation(confirmation: Confirmation, problem: StoredMessage | None) -> None:
    Confirmation.objects.active().filter(pk=confirmation.pk).update(finished_at=timezone.now(), problem=problem)


def confirm_again_after(retry: Run) -> None:
    """Queue again the finished automatic confirmations of the retried run: its errors may have hidden suspects."""
    line = Run.objects.filter(evaluation=retry.evaluation_id, root_number=retry.root_number)
    found = Confirmation.objects.filter(Q(old__in=line) | Q(new__in=line), is_automatic=True)
    latest = {(it.old_id, it.new_id): it for it in found}
    again = [
        Confirmation(
            old=it.old, new=it.new, started_by=retry.started_by, is_automatic=True, simulation_keys=it.simulation_keys
        )
        for it in latest.values()
        if it.finished_at and not any(map(is_closed, ReleaseCheck.objects.filter(pairs__new=it.new)))
    ]
    Confirmation.objects.bulk_create(again, ignore_conflicts=True)


def _start_round(confirmation: Confirmation, comparison: Comparison) -> None:
    """Start the next round's runs. Raise UserError if the confirmation cannot continue."""
    old, new, rounds = comparison.old, comparison.new, list(confirmation.rounds.all())
    played = [effective_run(run) for it in rounds for run in it.runs]
    for run in [old, new, *played] if confirmation.is_automatic else played:
        if run.status == Run.Status.CANCELLED:
            raise UserError(CANCELLED)
        if run.status != Run.Status.COMPLETED:
            raise UserError(run.message or ENDED_IN_ERRORS)
    keys = {row.key for row in comparison.left_for(confirmation)}
    # Skip simulations that got no result in a whole round. More trials would only use up quota.
    for run in played:
        keys -= {key for key, it in trials_by_simulation(run, comparison.shared_criteria).items() if not it.counted}
    if not keys or len(rounds) == len(ROUNDS):
        raise UserError(ENDED_IN_ERRORS)
    # A candidate may call other addresses than the draft. They were checked when it started.
    if not (_is_canned(old, new) or new.purpose == Run.Purpose.CANDIDATE):
        require_playable(new.snapshot)
    planned = [simulation for simulation in planned_in(new) if simulation.key in keys]
    old_trials, new_trials = trials_in_round(len(rounds), plays_old=_can_play_old(old, new))
    require_quota(new.evaluation.flow, len(planned) * (old_trials + new_trials))
    actor = confirmation.started_by or SYSTEM_ACTOR
    confirmation.rounds.create(
        old_again=_play_again(actor, old, comparison, planned, old_trials) if old_trials else None,
        new_again=_play_again(actor, new, comparison, planned, new_trials),
    )


def _can_play_old(old: Run, new: Run) -> bool:
    """Whether running the old side again would reproduce it, and not just run today's agent a second time."""
    if not (_is_canned(old, new) or can_be_played(old.snapshot)):
        return False
    if old.settings.is_external:
        return not new.settings.is_external or old.settings.other_endpoint != new.settings.other_endpoint
    conditions = {"agent_model", "customer_model", "judge_model", "providers", "prompt_version"}
    before, after = (run.settings.model_dump(include=conditions) for run in (old, new))
    return new.is_regrade or old.snapshot_id != new.snapshot_id or before != after


def _is_canned(old: Run, new: Run) -> bool:
    """Whether both sides must use canned connector results. An Operator's unaccepted fix never calls a real one."""
    is_external = old.settings.is_external or new.settings.is_external
    return Run.Purpose.VERIFICATION in (old.purpose, new.purpose) and not is_external


def _play_again(actor: Actor, run: Run, comparison: Comparison, planned: list[PlannedSimulation], trials: int) -> Run:
    """Start one side's run. It keeps its own agent; both sides share the customer, the judge and the criteria."""
    new, scenarios = comparison.new, [simulation.scenario for simulation in planned]
    today = settings_for(run.snapshot, scenarios, new.scorecard_snapshot, endpoint=run.settings.endpoint)
    today = today.canned() if _is_canned(comparison.old, new) else today
    providers = today.providers.copy()
    if not run.is_regrade:
        providers.pop("agent", None)
        providers |= {role: pk for role, pk in run.settings.providers.items() if role == "agent"}
    return start_planned(
        actor,
        new.evaluation,
        run.snapshot,
        planned,
        new.scorecard_snapshot,
        repeats=trials,
        purpose=Run.Purpose.CONFIRM,
        settings=today.changed(agent_model=run.settings.agent_model, providers=providers),
    )
