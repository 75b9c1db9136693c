"""Cancels or deletes an experiment, and saves its answer when its last run has ended."""

from typing import Any

from django.db import transaction
from django.utils.translation import gettext as _

from evalsite.core.errors import UserError
from evalsite.core.stored_messages import stored
from evalsite.experiments.models import Experiment
from evalsite.experiments.results import ExperimentResults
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


@transaction.atomic
def delete_experiment(actor: Actor, experiment: Experiment) -> None:
    """Deletes it with its runs. One that is still running is cancelled first, which settles its quota."""
    require_access(actor, Level.EDIT, experiment)
    _cancel_runs(experiment)
    audit_deletion(actor, experiment.flow.workspace, experiment)
    experiment.runs.delete()
    experiment.delete()


def _cancel_runs(experiment: Experiment) -> list[int]:
    # All are locked first, in the order in which a worker locks them, to avoid a deadlock.
    runs = list(experiment.runs.select_for_update(no_key=True).values_list("pk", flat=True))
    return [pk for pk in runs if end_run(Run.objects.filter(pk=pk), pk, Run.Status.CANCELLED)]


def on_run_ended(run: Run, **_signal: Any) -> None:
    if run.purpose == Run.Purpose.EXPERIMENT:
        # After the commit, or two runs that end at once would each see the other as still running.
        transaction.on_commit(lambda: _conclude(run.pk), robust=True)


def _conclude(run_id: int) -> None:
    """Saves the answer and tells whoever started the experiment, once."""
    experiment = Experiment.objects.filter(variants__run=run_id, answer=None).first()
    if experiment is None or experiment.is_running:
        return
    answer = ExperimentResults(experiment).summary
    is_first = Experiment.objects.filter(pk=experiment.pk, answer=None).update(answer=answer)
    if is_first and experiment.started_by and experiment.status != Run.Status.CANCELLED:
        text = stored(
            "notify.experiment", "Experiment on %(name)s: %(answer)s", name=experiment.evaluation.name, answer=answer
        )
        experiment.started_by.notifications.create(text=text, link=experiment.get_absolute_url())
