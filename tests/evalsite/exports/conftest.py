import pytest

from evalsite.inbox.labels import Labels, Rating
from evalsite.inbox.recorded import Customer
from evalsite.workspaces.access import Level
from tests.evalsite.monitors.conftest import member, scorecard, watch  # noqa: F401
from tests.support.conversations import part, store_conversation, tool_call
from tests.support.topics import TopicFactory, place


@pytest.fixture
def reader(member):  # noqa: F811
    return member("rita", Level.READ)


@pytest.fixture
def complaint(flow):
    """A conversation with every label, whose last message is on 1 March 2026 in the workspace and on the 2nd in UTC."""
    flow.workspace.time_zone = "America/Sao_Paulo"
    flow.workspace.save()
    labels = Labels(
        rating=Rating(value=25, original="2/5", comment="Slow & <rude>"),
        tags=["vip", "billing"],
        channel="sms",
        language="pt",
        fields={"plan": "007"},
    )
    at = "2026-03-02T01:30:00Z"
    said = [
        part("customer", "=1+1", at=at),
        tool_call("get_order", id="A1").changed(at=at),
        part("agent", "Olá!", at=at),
        part("note", "Check the card", author_name="Bo", at=at),
    ]
    customer = Customer(names=["Ana Lima"], attributes={"email": "ana@example.com"})
    stored = store_conversation(flow, *said, id="0042", labels=labels, customer=customer, ending="handoff")
    place(TopicFactory(flow=flow, name="Charged twice", group__name="Billing"), stored)
    return stored
