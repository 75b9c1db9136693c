"""This package's rows of the tables in test_every_url."""

from evalsite.experiments.actions.start import start_experiment
from evalsite.experiments.spec import VariantSpec
from evalsite.workspaces.access import SYSTEM_ACTOR
from evaluations.models import Case
from tests.support.expected_statuses import ACTION, EDITORS, NO_METHOD, READERS, RESULT

PAGES = {
    "experiments": ("flow", READERS, READERS),
    "new_experiment": ("flow", EDITORS, EDITORS),
    "experiment_forecast": ("flow", NO_METHOD, EDITORS),
    "experiment": ("experiment", READERS, READERS),
    "experiment_simulation": ("experiment key", READERS, READERS),
    "cancel_experiment": ("experiment", NO_METHOD, ACTION),
    "delete_experiment": ("experiment", NO_METHOD, ACTION),
    "use_variant": ("variant", NO_METHOD, ACTION),
}
ADMIN = {"experiments.experiment": RESULT}


def furnish(built):
    """Adds one row of each of its models."""
    experiment = start_experiment(SYSTEM_ACTOR, built.evaluation, [VariantSpec(name="Hidden"), VariantSpec()])
    experiment.runs.update(status="completed")
    Case.objects.filter(run__in=experiment.runs).update(status="cancelled")
