import threading

import pytest

from evalsite.flows.actions import publish
from evalsite.workspaces.access import SYSTEM_ACTOR
from evaluations.models import Run
from evaluations.runner.scheduler import serve_runs
from tests.support.api_client import ApiClient
from tests.support.running import in_background

SUITE = """
format: 1
flow: {name: Shop, instructions: Items can be returned within 30 days.}
evaluations:
  - name: Basics
    simulations:
      - {title: Devolução, says: [How long do I have?], checks: [contains: 30 days]}
      - {title: Tea, says: [Any tea?], checks: [contains: coffee]}
  - name: Manners
    simulations:
      - {title: Greeting, says: [Hi], checks: [contains: Hello]}
"""


@pytest.fixture(autouse=True)
def _no_change_of_speed(monkeypatch):
    """A busy machine could otherwise add a sentence on reply times to a comparison."""
    monkeypatch.setattr("evalsite.releases.cost_change.SMALLEST_RISE_MS", 60_000)


@pytest.fixture
def api(lead):
    return ApiClient(lead)


@pytest.fixture
def shop(model, flow, load):
    """Published, with one simulation that rests on the instructions, one that always fails, and one that passes."""
    model.agent = lambda request: "Hello. Within 30 days." if "30 days" in str(request["messages"]) else "Hello."
    assert load(SUITE).status == 0
    publish(SYSTEM_ACTOR, flow)
    return flow


@pytest.fixture
def break_returns(load):
    return lambda: load(SUITE.replace("within 30", "within 60"))


@pytest.fixture
def worker(transactional_db, model):
    stopped = threading.Event()

    def work():
        while not stopped.wait(0.02):
            if Run.claimable().exists():
                serve_runs()

    with in_background(work):
        yield
        stopped.set()
