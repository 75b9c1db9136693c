import pytest

from evalsite.experiments.actions.start import start_experiment
from evalsite.experiments.spec import VariantSpec
from tests.support.factories import EvaluationFactory, scenario


@pytest.fixture
def evaluation(flow):
    scenarios = [scenario(says=[str(n)], checks=[{"contains": "Hello"}]) for n in range(1, 9)]
    return EvaluationFactory(flow=flow, name="Greetings", scenarios=scenarios)


@pytest.fixture
def start(model, lead, evaluation):
    """Starts an experiment. A variant is a model's name, or its changes."""

    def start(*variants, on=evaluation, repeats=1):
        specs = [VariantSpec(**it) if isinstance(it, dict) else VariantSpec(model=it) for it in variants]
        return start_experiment(lead, on, specs, repeats)

    return start
