"""The django-q2 task that saves an experiment's answer once all its runs have ended."""

from django.db import transaction

from evalsite.core.stored_messages import stored
from evalsite.experiments.models import Experiment
from evalsite.experiments.results import ExperimentResults
from evalsite.jobs.leases import GAVE_UP, MAX_ATTEMPTS, Lease, run_with_lease
from evaluations.models import Run


def conclude(experiment_id: int) -> None:
    run_with_lease(Experiment, experiment_id, _save_answer)


def _save_answer(experiment: Experiment, lease: Lease[Experiment]) -> None:
    answer = GAVE_UP if experiment.lease_attempts > MAX_ATTEMPTS else ExperimentResults(experiment).summary
    with transaction.atomic():
        lease.save(answer=answer)
        if experiment.started_by and experiment.status != Run.Status.CANCELLED:
            name = experiment.evaluation.name
            text = stored("notify.experiment", "Experiment on %(name)s: %(answer)s", name=name, answer=answer)
            experiment.started_by.notifications.create(text=text, link=experiment.get_absolute_url())
