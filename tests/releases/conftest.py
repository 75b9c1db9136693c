import json

import pytest

from flows.editing import edit_draft
from flows.snapshots import publish
from tests.support.factories import EvaluationFactory, scenario
from tests.support.model_server import last_heard
from workspaces.access import SHELL


def asking(title, wanted):
    return scenario(title=title, says=[f"Tell me about {title}"], checks=[{"contains": wanted}])


def rewrite_returns(flow, body="Items can be returned within 60 days."):
    def change(config):
        returns, *others = config.articles
        return config.changed(articles=[returns.changed(body=body), *others])

    edit_draft(SHELL, flow, change)


def by_the_book(request):
    """An agent that says what its articles say."""
    return "Within 30 days." if "30 days" in json.dumps(request["messages"]) else f"About that: {last_heard(request)}"


@pytest.fixture
def suite(model, flow, transactional_db):
    """Published, with one simulation that rests on an article, one that always passes and one that always fails."""
    model.agent = by_the_book
    publish(SHELL, flow)
    flow.refresh_from_db()
    scenarios = [asking("returned items", "30 days"), asking("pizza", "pizza"), asking("tea", "coffee")]
    return EvaluationFactory(flow=flow, name="Basics", scenarios=scenarios)
