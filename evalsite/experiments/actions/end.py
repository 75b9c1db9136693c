"""Cancels or deletes an experiment."""

from django.db import transaction
from django.utils.translation import gettext as _

from evalsite.core.errors import UserError
from evalsite.experiments.models import Experiment
from evalsite.jobs.deletions import deleting, hide_and_purge
from evalsite.workspaces.access import Actor, Level, require_access
from evalsite.workspaces.audit import audit_deletion
from evaluations.actions.end_run import end_run
from evaluations.models import Run


@transaction.atomic
def cancel_experiment(actor: Actor, experiment: Experiment) -> None:
    """Finished cases are kept and compared, and the quota of those that never started goes back."""
    require_access(actor, Level.EDIT, experiment)
    if not _cancel_runs(experiment):
        raise UserError(_("This experiment has already ended."))


@deleting()
def delete_experiment(actor: Actor, experiment: Experiment) -> None:
    """Deletes it with its runs. One that is still running is cancelled first, which settles its quota."""
    require_access(actor, Level.EDIT, experiment)
    _cancel_runs(experiment)
    audit_deletion(actor, experiment.flow.workspace, experiment)
    runs = Run.objects.filter(pk__in=list(experiment.runs.values_list("pk", flat=True)))
    experiment.delete()
    hide_and_purge(runs, "evaluation")


def _cancel_runs(experiment: Experiment) -> list[int]:
    # All are locked first, in the order in which a worker locks them, to avoid a deadlock.
    runs = list(experiment.runs.select_for_update(no_key=True).values_list("pk", flat=True))
    return [pk for pk in runs if end_run(Run.objects.filter(pk=pk), pk, Run.Status.CANCELLED)]
