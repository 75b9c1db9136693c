"""Real conversations and topics in the REST API. A monitor's scores are in test_downloads."""

import threading

import pytest

from evalsite.insights.models import TopicSet
from evalsite.workspaces.access import SYSTEM_ACTOR
from evaluations.actions.erase_conversation import erase_conversation
from tests.evalsite.insights.test_update import arrive
from tests.support.api_client import ApiClient, status_and_cause
from tests.support.conversations import import_conversations, real_conversation, store_conversation
from tests.support.factories import FlowFactory, UserFactory
from tests.support.jobs import run_pending
from tests.support.running import command, in_background


@pytest.fixture
def api(reader):
    return ApiClient(reader)


def source_ids(api, **query):
    return [it["source_id"] for it in api.get("list_conversations", flow="Shop", **query).json()["items"]]


def test_a_conversation_has_its_rating_fields_and_topic(api, complaint):
    [listed] = api.get("list_conversations", flow="Shop").json()["items"]
    assert listed == {
        "id": complaint.pk,
        "source_id": "0042",
        "title": "=1+1",
        "started_at": "2026-03-02T01:30:00Z",
        "last_at": "2026-03-02T01:30:00Z",
        "closed": True,
        "ending": "handoff",
        "message_count": complaint.message_count,
        "failed": True,
        "score": None,
        "quality": None,
        "topic": {"id": complaint.placement.topic_id, "name": "Charged twice", "group": "Billing"},
        "rating": {"value": 25, "original": "2/5", "comment": "Slow & <rude>"},
        "channel": "sms",
        "language": "pt",
        "agent_version": "",
        "tags": ["vip", "billing"],
        "fields": {"plan": "007"},
        "customer": {"names": ["Ana Lima"], "attributes": {"email": "ana@example.com"}},
        "transcript": None,
    }
    whole = api.get("read_conversation", complaint.pk).json()
    assert [it["role"] for it in whole["transcript"]] == ["customer", "event", "agent", "note"]
    assert whole == api.get("list_conversations", flow="Shop", transcripts=True).json()["items"][0] | {"scores": []}


def test_the_inboxs_filters_apply_with_days_in_the_workspaces_zone(api, flow, complaint):
    store_conversation(flow, id="other")
    topic = complaint.placement.topic_id
    for query in [
        {"from_date": "2026-03-01", "to_date": "2026-03-01"},
        {"tags": ["vip", "billing"], "fields": "plan=007"},
        {"rating": "unsatisfied", "failed": True, "topic": topic},
        {"words": "lima"},
        {"source_id": "0042"},
    ]:
        assert source_ids(api, **query) == ["0042"], query
    for query in [{"topic": "none"}, {"without": "field:plan"}, {"from_date": "2026-03-02"}]:
        assert source_ids(api, **query) == ["other"], query
    assert source_ids(api, fields="plan=7") == []

    def placed(**query):
        found = api.get("list_topics", flow="Shop", **query).json()
        return found["topics"][0]["conversations"], found["unplaced"]

    assert (placed(), placed(channel="sms")) == ((["0042"], ["other"]), (["0042"], []))
    assert (placed(to_date="2026-03-01"), placed(from_date="2026-03-02")) == ((["0042"], []), ([], ["other"]))
    assert placed(to_date="0001-01-01") == placed(from_date="9999-12-31") == ([], [])


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        ({"ending": "happy"}, "ending: This must be one of"),
        ({"from_date": "2026-03-02", "to_date": "2026-03-01"}, "The last day cannot be before the first."),
        ({"topic": "Billing"}, "topic: This must be a topic's id, or `none`."),
        ({"fields": "plan"}, "NAME=VALUE"),
        ({"fields": "plan="}, "NAME=VALUE"),
        ({"fields": ["plan=a", "plan=b"]}, "NAME=VALUE"),
        ({"fields": "plan=" + "a" * 251}, "250"),
    ],
)
def test_a_wrong_filter_is_refused(api, query, cause):
    status, said = status_and_cause(api.get("list_conversations", flow="Shop", **query))
    assert (status, cause in said) == (422, True), said


def test_pages_repeat_and_miss_nothing_while_conversations_arrive_and_are_erased(api, flow):
    import_conversations(flow, *(real_conversation(id=f"n{n}") for n in range(5)))
    first = api.get("list_conversations", flow="Shop", limit=2).json()
    import_conversations(flow, real_conversation(id="old", hours_ago=900), real_conversation(id="new", hours_ago=1))
    erase_conversation(SYSTEM_ACTOR, erased := flow.conversations.get(source_id="n1"), [])
    assert [it["source_id"] for it in first["items"]] + source_ids(api, cursor=first["next"]) == [
        "n4",
        "n3",
        "n2",
        "n0",
    ]
    assert api.get("read_conversation", erased.pk).status_code == 404


def test_a_teammate_gets_nothing_of_a_flow_that_is_not_shared_with_them(flow, complaint):
    api = ApiClient(UserFactory(workspace=flow.workspace))
    FlowFactory(workspace=flow.workspace, name="Other")
    answers = [api.get(name, flow="Shop") for name in ("list_conversations", "list_topics", "list_monitors")]
    assert [it.status_code for it in (*answers, api.get("read_conversation", complaint.pk))] == [404] * 4


def test_topics_on_a_server_print_what_they_print_locally(flow, lead, model, live_server, monkeypatch, settings):
    settings.EMBEDDING_MODEL = "embedder"
    arrive(flow, "returns", "lid")
    monkeypatch.setenv("EVALSITE_TOKEN", ApiClient(lead).token)
    stopped = threading.Event()

    def work():
        while not stopped.wait(0.02):
            run_pending(TopicSet)

    with in_background(work):
        try:
            there = command("topics", "Shop", "--json", "--server", live_server.url)
            text = command("topics", "Shop", "--server", live_server.url).out
            here = command("topics", "Shop", "--json"), command("topics", "Shop").out
            settings.EMBEDDING_MODEL = "none"
            refused = command("topics", "Shop", "--server", live_server.url)
        finally:
            stopped.set()
    assert (there.status, there.out, text) == (0, here[0].out, here[1])
    assert (there.out.count('"group"'), len(text.splitlines())) == (2, 3)
    assert (refused.status, refused.out, "Topics need an embedding model" in refused.err) == (2, "", True)
