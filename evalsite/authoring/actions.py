"""Bulk actions on simulations and folders. Each applies to everything selected, or to nothing."""

from collections.abc import Collection

from django.db import transaction
from django.utils.translation import gettext as _

from evalsite.core.errors import UserError
from evalsite.core.frozen_models import MAX_NAME
from evalsite.core.text import one_line
from evalsite.flows.models import Flow
from evalsite.jobs.deletions import deleting
from evalsite.workspaces.access import Actor, Level, require_access
from evalsite.workspaces.audit import audit_deletion
from evaluations.actions.edit_evaluation import add_simulations, delete_evaluation, lock_evaluation, reserve_positions
from evaluations.models import Evaluation, Simulation


@transaction.atomic
def copy_simulations(actor: Actor, source: Evaluation, ids: Collection[int], target: Evaluation) -> None:
    """Copies simulations to `target`. Each copy is a new simulation, with no results."""
    require_access(actor, Level.READ, source)
    scenarios = [simulation.scenario for simulation in _chosen(source, ids)]
    if target == source:
        titles = (one_line(_("Copy of %(name)s") % {"name": item.display_title}, MAX_NAME) for item in scenarios)
        scenarios = [item.changed(title=title) for item, title in zip(scenarios, titles, strict=True)]
    add_simulations(actor, target, scenarios)


@transaction.atomic
def move_simulations(actor: Actor, source: Evaluation, ids: Collection[int], target: Evaluation) -> None:
    """Moves simulations to another evaluation of the flow. Their old results stay with the runs that gave them."""
    if target == source or target.flow_id != source.flow_id:
        raise UserError(_("Choose another evaluation of the same flow."))
    # Lock in a fixed order, so that two moves in opposite directions do not deadlock.
    for evaluation in sorted((source, target), key=lambda evaluation: evaluation.pk):
        require_access(actor, Level.EDIT, evaluation)
        lock_evaluation(evaluation)
    simulations = _chosen(source, ids)
    for position, simulation in enumerate(simulations, reserve_positions(target, len(simulations))):
        simulation.evaluation, simulation.position = target, position
    Simulation.objects.bulk_update(simulations, ["evaluation", "position"], batch_size=500)


@transaction.atomic
def delete_simulations(actor: Actor, source: Evaluation, ids: Collection[int]) -> None:
    require_access(actor, Level.EDIT, source)
    lock_evaluation(source)
    for simulation in _chosen(source, ids):
        audit_deletion(actor, source.workspace, simulation)
    source.simulations.filter(pk__in=ids).delete()


@deleting()
def delete_folder(actor: Actor, flow: Flow, folder: str) -> None:
    """Deletes a folder and the evaluations in it."""
    require_access(actor, Level.EDIT, flow)
    evaluations = flow.evaluations.exclude(folder="").filter(folder=folder).order_by("pk")
    if not evaluations:
        raise UserError(_("This folder has been renamed or removed."))
    # All are locked before the first is hidden, as `hide_and_purge` requires.
    for evaluation in evaluations.select_for_update(no_key=True):
        try:
            delete_evaluation(actor, evaluation)
        except UserError as refusal:
            reason = _("Nothing was deleted. “%(name)s”: %(cause)s")
            raise UserError(reason % {"name": evaluation.name, "cause": refusal.reason}) from None


def _chosen(source: Evaluation, ids: Collection[int]) -> list[Simulation]:
    found = list(source.simulations.filter(pk__in=ids))
    if len(found) < len(set(ids)):
        raise UserError(_("Some of these simulations have been moved or deleted since. Select them again."))
    return found
