"""Start, confirm or cancel a release check, or run all of a flow's evaluations."""

from contextlib import suppress

from django.db import transaction
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from evalsite.core.errors import UserError
from evalsite.flows.actions import freeze_draft
from evalsite.flows.models import Flow, Snapshot
from evalsite.releases.actions.confirm import CANCELLED, confirm, confirm_suspects, finish_confirmation
from evalsite.releases.budgets import Budgets
from evalsite.releases.check_plan import (
    PlannedEvaluation,
    plan_check,
    planned_evaluations,
    require_quota,
    suite_hash_of,
)
from evalsite.releases.models import FlowBudgets, ReleaseCheck, RunPair
from evalsite.releases.release_checks import analyse_evaluations, is_closed, save_result
from evalsite.workspaces.access import Actor, Level, require_access, user_of
from evaluations.actions.edit_evaluation import lock_evaluation
from evaluations.actions.end_run import cancel_run
from evaluations.actions.start_run import check_repeats
from evaluations.models import Evaluation, Run

ONLY_STORED = gettext_lazy("Only stored simulations can be compared with the baseline.")
NOTHING_STORED = gettext_lazy("There are no stored simulations to run. Add some to an evaluation first.")


@transaction.atomic
def confirm_check(actor: Actor, check: ReleaseCheck) -> None:
    """Confirm a check's unconfirmed changes, if it was started without confirming or that did not finish."""
    require_access(actor, Level.EDIT, check)
    _lock_evaluations(check)
    check.refresh_from_db()
    if is_closed(check):
        raise UserError(_("This check is finished, and no longer changes. Start a new one."))
    to_confirm = [it.comparison for it in analyse_evaluations(check) if it.comparison and it.comparison.unconfirmed]
    if not to_confirm:
        raise UserError(_("No change is unconfirmed."))
    for comparison in to_confirm:
        confirm(actor, comparison.old, comparison.new)


def cancel_check(actor: Actor, check: ReleaseCheck) -> None:
    require_access(actor, Level.EDIT, check)
    # Stop the confirmations first, so that no new round starts while the runs are being cancelled.
    with transaction.atomic():
        _lock_evaluations(check)
        analyses = analyse_evaluations(check)
        for analysis in analyses:
            for confirmation in analysis.comparison.confirmations if analysis.comparison else []:
                finish_confirmation(confirmation, CANCELLED)
    for run in (run for analysis in analyses for run in analysis.runs):
        with suppress(UserError):
            cancel_run(actor, run)
    save_result(check)


def _lock_evaluations(check: ReleaseCheck) -> None:
    """Lock the check's evaluations in the same order as `check_release`, to avoid a deadlock."""
    for pair in check.remaining_pairs().select_related("new__evaluation").order_by("new__evaluation"):
        lock_evaluation(pair.new.evaluation)


@transaction.atomic
def run_all(actor: Actor, flow: Flow, repeats: int = 1, endpoint: str = "") -> list[Run]:
    """Start a run of every stored evaluation. If one cannot start, none does."""
    snapshot, evaluations = _freeze_flow(actor, flow, repeats, None)
    require_quota(flow, sum(len(planned.simulations) for planned in evaluations) * repeats)
    return [planned.start(actor, snapshot, repeats=repeats, endpoint=endpoint) for planned in evaluations]


@transaction.atomic
def check_release(
    actor: Actor, flow: Flow, repeats: int = 1, *, only: Evaluation | None = None, confirm: bool = True
) -> ReleaseCheck:
    """Run the stored evaluations on the draft, and on the published snapshot where no earlier run can be reused."""
    snapshot, evaluations = _freeze_flow(actor, flow, repeats, only)
    return start_check(actor, snapshot, evaluations, repeats, FlowBudgets.of(flow), confirm=confirm)


def start_check(
    actor: Actor,
    snapshot: Snapshot,
    evaluations: list[PlannedEvaluation],
    repeats: int,
    budgets: Budgets,
    *,
    confirm: bool,
    is_candidate: bool = False,
) -> ReleaseCheck:
    """Start a check's runs. The caller has checked permission, and locked the evaluations."""
    flow = Flow.objects.get(pk=snapshot.flow_id)
    purpose = Run.Purpose.CANDIDATE if is_candidate else Run.Purpose.FULL
    plan = plan_check(flow, evaluations, snapshot.fingerprint, repeats, budgets)
    require_quota(flow, plan.cases)
    check = flow.release_checks.create(
        snapshot=snapshot,
        against=flow.published,
        suite_hash=suite_hash_of(evaluations, budgets),
        budgets=budgets,
        simulation_count=sum(len(planned.simulations) for planned in evaluations),
        started_by=user_of(actor),
        is_candidate=is_candidate,
    )
    for step in plan.steps:
        old = step.baseline
        if step.plays_published and flow.published:
            old = step.planned.start(actor, flow.published, repeats=repeats, purpose=Run.Purpose.BASELINE)
        new = step.planned.start(actor, snapshot, repeats=repeats, purpose=purpose)
        RunPair.objects.create(release_check=check, old=old, new=new)
        if old and confirm:
            confirm_suspects(actor, old, new)
    return check


def _freeze_flow(
    actor: Actor, flow: Flow, repeats: int, only: Evaluation | None
) -> tuple[Snapshot, list[PlannedEvaluation]]:
    require_access(actor, Level.EDIT, flow)
    check_repeats(repeats)
    if only and not only.is_stored:
        raise UserError(ONLY_STORED)
    snapshot = freeze_draft(actor, flow)
    if evaluations := planned_evaluations(flow, locked=True, only=only):
        return snapshot, evaluations
    raise UserError(NOTHING_STORED)
