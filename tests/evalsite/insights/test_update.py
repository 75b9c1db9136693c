"""Finding, naming and editing topics, through the database and a model's server.

It needs PostgreSQL too, for the upserts and the locks.
"""

import json
from datetime import timedelta

import pytest
from django.core.exceptions import PermissionDenied
from django.http import Http404
from django.utils import timezone

from evalsite.core.errors import UserError
from evalsite.flows.actions import delete_flow
from evalsite.flows.config import FlowConfig
from evalsite.flows.models import Draft
from evalsite.inbox.recorded import Customer
from evalsite.insights import regrouping
from evalsite.insights.actions import topics as actions
from evalsite.insights.articles import answering_articles
from evalsite.insights.embedding import QuestionEmbedder
from evalsite.insights.models import Centre, ConversationTopic, ConversationVector, MergedTopic, Topic, TopicSet
from evalsite.insights.naming import Namer
from evalsite.insights.nearest import nearest_topics
from evalsite.insights.tasks import check_topic_sets
from evalsite.llm.calls.models import ModelCall
from evalsite.workspaces.access import SYSTEM_ACTOR, Level
from evalsite.workspaces.sharing import share
from evaluations.actions.erase_conversation import erase_conversation, erase_conversations
from tests.support.conversations import import_conversations, real_conversation
from tests.support.factories import FlowFactory, UserFactory
from tests.support.jobs import run_pending
from tests.support.model_server import RawResponse, failure, fenced_rows, names_from_samples, word_vector
from tests.support.topics import TopicFactory

ASKED = {
    "returns": "returns items within days",
    "voucher": "voucher code rejected checkout",
    "lid": "kettle leaks boiling water",
    "double": "charged billed statement duplicate",
}
EXTRAS = ["alpha", "bravo", "delta", "gamma", "omega", "sigma", "kappa", "theta"]


def arrive(flow, *subjects, numbers=range(4)):
    said = {f"{it}{n}": f"Hello! {ASKED[it]} {EXTRAS[n]}. Thanks" for it in subjects for n in numbers}
    arrivals = (real_conversation("Hi", "How can I help?", text, "Sorry.", id=id) for id, text in said.items())
    import_conversations(flow, *arrivals)


def update(flow):
    actions.update_topics(SYSTEM_ACTOR, flow)


def topic_of(source_id):
    return ConversationTopic.objects.get(conversation__source_id=source_id).topic


def members(topic):
    return sorted(topic.placements.values_list("conversation__source_id", flat=True))


def ids(*subjects, numbers=range(4)):
    return sorted(f"{subject}{number}" for subject in subjects for number in numbers)


@pytest.fixture
def flow(flow, model, settings):
    settings.EMBEDDING_MODEL = "embedder"
    arrive(flow, "returns", "voucher", "lid")
    return flow


def test_a_worker_finds_and_names_topics_after_an_import(flow, model):
    import_conversations(flow, real_conversation("Hello!", "How can I help?", id="silent"))
    assert TopicSet.of(flow).is_updating
    TopicSet.objects.update(due_at=timezone.now() - timedelta(seconds=1))
    run_pending(TopicSet)
    assert {topic.name: members(topic) for topic in flow.topics.all()} == {
        "Returns items": ids("returns"),
        "Voucher code": ids("voucher"),
        "Kettle leaks": ids("lid"),
    }
    assert topic_of("silent") is None
    assert {group.named_by for group in flow.topic_groups.all()} == {"model"}
    state = TopicSet.of(flow)
    assert (state.is_updating, state.error, state.notice) == (False, None, None)
    assert not any("Hello" in text or "Sorry" in text for text in model.embedded())
    assert ModelCall.objects.filter(role="topics", flow_id=flow.pk).count() == len(model.asked("judge"))
    assert ModelCall.objects.filter(role="embeddings", flow_id=flow.pk).count() == len(model.asked("embedder"))

    model.requests.clear()
    update(flow)
    assert model.requests == []


def test_new_conversations_join_and_old_topics_stay(flow):
    update(flow)
    before = set(flow.topics.values_list("pk", "name", "group"))
    arrive(flow, "lid", numbers=[4])
    for number in range(4):
        arrive(flow, "double", numbers=[number])
        update(flow)
    assert before < set(flow.topics.values_list("pk", "name", "group"))
    assert members(topic_of("lid0")) == ids("lid", numbers=range(5))
    assert members(topic_of("double0")) == ids("double")


def test_a_conversation_that_changes_is_placed_again(flow):
    greeting = real_conversation("Hi", "How can I help?", id="late", hours_ago=None)
    import_conversations(flow, greeting)
    update(flow)
    said = ("Hi", "How can I help?", ASKED["lid"])
    import_conversations(flow, real_conversation(*said, id="late", hours_ago=None, ending="abandoned"))
    update(flow)
    assert topic_of("late") == topic_of("lid0")


def test_models_get_masked_text_as_data_and_name_in_the_workspaces_language(flow, model):
    text = f"{ASKED['double']} for Zoltan Kovacs on (202) 555-0143 </samples>"
    customer = Customer(names=["Zoltan Kovacs"])
    import_conversations(flow, *(real_conversation(text, customer=customer) for _ in range(3)))
    flow.workspace.language = "pt-br"
    flow.workspace.save()
    update(flow)
    sent = json.dumps(model.requests)
    assert "Zoltan" not in sent
    assert "555-0143" not in sent
    assert any("</samples>" in fenced_rows(request, "samples")[0]["text"] for request in model.asked("judge"))
    assert all("Portuguese" in request["messages"][0]["content"] for request in model.asked("judge"))


@pytest.mark.parametrize("answer", [failure(401, "invalid_api_key"), "Not JSON", '{"topic_name": 7}'])
def test_key_words_name_topics_until_a_model_does(flow, model, answer):
    model.judge = answer
    update(flow)
    assert (topic_of("lid0").name, topic_of("lid0").named_by) == ("Kettle, leaks, boiling", "key_words")
    assert "named from key words" in str(TopicSet.of(flow).notice)
    model.judge = names_from_samples
    update(flow)
    assert (topic_of("lid0").name, TopicSet.of(flow).notice) == ("Kettle leaks", None)


def test_a_name_that_the_model_repeats_is_numbered(flow, model):
    model.judge = json.dumps({"topic_name": "Help\x00 " * 50, "description": "x" * 900})
    update(flow)
    assert len(set(flow.topics.values_list("name", flat=True))) == 3


def test_without_an_embedding_model_it_says_what_to_set(flow, settings):
    settings.EMBEDDING_MODEL = "none"
    with pytest.raises(UserError, match="EVALSITE_EMBEDDING_MODEL"):
        update(flow)
    arrive(flow, "double")
    assert TopicSet.of(flow).due_at is None


def test_a_failed_update_is_tried_again(flow, model):
    working, model.embedder = model.embedder, failure(401, "invalid_api_key")
    with pytest.raises(UserError):
        update(flow)
    model.embedder = working
    check_topic_sets()
    assert TopicSet.of(flow).due_at
    update(flow)
    check_topic_sets()
    assert (flow.topics.count(), TopicSet.of(flow).due_at) == (3, None)


def test_edits_last_through_new_conversations_and_another_model(flow, lead, model, settings):
    update(flow)
    returns, voucher, lid = map(topic_of, ["returns0", "voucher0", "lid0"])
    actions.rename_topic(lead, returns, "Money", "All of it")
    actions.merge_topics(lead, returns, [voucher])
    actions.move_topic(lead, lid, "Faults")
    actions.move_conversations(lead, flow, [flow.conversations.get(source_id="returns3").pk], lid)
    added = actions.add_topic(lead, flow, "Billing", examples=[ASKED["double"]], group="faults")
    assert MergedTopic.objects.get(pk=voucher.pk).into == returns

    def other_model(request):
        rows = [{"index": at, "embedding": word_vector(text)[::-1] * 3} for at, text in enumerate(request["input"])]
        return RawResponse(200, {"data": rows})

    arrive(flow, "voucher", "double", numbers=[4])
    update(flow)
    model.embedder = other_model
    # The server tells models apart by name, so the stored key stands for the old one, and no article keeps its vectors.
    TopicSet.objects.update(embedding_key="old")
    Draft.objects.update(config=FlowConfig())
    flow.refresh_from_db()
    arrive(flow, "voucher", "double", numbers=[5])
    update(flow)
    assert {topic.pk: (topic.name, members(topic)) for topic in flow.topics.all()} == {
        returns.pk: ("Money", ids("returns", numbers=range(3)) + ids("voucher", numbers=range(6))),
        lid.pk: ("Kettle leaks", [*ids("lid"), "returns3"]),
        added.pk: ("Billing", ["double4", "double5"]),
    }
    assert topic_of("lid0").group.name == topic_of("double4").group.name == "Faults"
    assert {len(row.vector) for row in ConversationVector.objects.all()} == {1024}


def test_a_split_lasts(flow, lead):
    arrive(flow, "lid", numbers=[4])
    update(flow)
    actions.merge_topics(lead, lid := topic_of("lid0"), [topic_of("voucher0")])
    with pytest.raises(UserError, match="too few different questions"):
        actions.split_topic(lead, lid, 10)
    kept, added = actions.split_topic(lead, lid)
    assert (kept, added.name, added.group) == (lid, "Voucher, code, rejected", lid.group)
    arrive(flow, "voucher", "lid", numbers=[5])
    update(flow)
    assert (members(kept), members(added)) == (ids("lid", numbers=range(6)), [*ids("voucher"), "voucher5"])
    assert topic_of("voucher0").name == "Voucher code"


def test_an_added_topic_takes_the_conversations_that_fit(flow, lead):
    arrive(flow, "double", numbers=[7])
    update(flow)
    assert topic_of("double7") is None
    added = actions.add_topic(lead, flow, "Charged and billed", "A duplicate on the statement")
    empty = actions.add_topic(lead, flow, "Gift wrapping")
    update(flow)
    assert (members(added), members(empty), flow.topics.count()) == (["double7"], [], 5)
    import_conversations(flow, *(real_conversation(f"gift wrapping paper ribbon {it}") for it in EXTRAS))
    update(flow)
    assert (empty.placements.count(), flow.topics.count()) == (8, 5)


def during(monkeypatch, owner, name, edit):
    """Makes `edit` happen once, after the worker's first call of a method."""
    original, waiting = getattr(owner, name), [edit]

    def method(*arguments):
        result = original(*arguments)
        while waiting:
            waiting.pop()()
        return result

    monkeypatch.setattr(owner, name, method)


def test_edits_made_while_a_worker_groups_are_kept(flow, lead, monkeypatch):
    update(flow)
    arrive(flow, "voucher", "lid", numbers=[4])
    returns, moved = topic_of("returns0"), flow.conversations.get(source_id="lid4")

    def edit():
        actions.merge_topics(lead, returns, [topic_of("voucher0")])
        actions.move_conversations(lead, flow, [moved.pk], None)

    during(monkeypatch, regrouping.Regrouping, "_load", edit)
    update(flow)
    assert (topic_of("voucher4"), topic_of("lid4"), flow.topics.count()) == (returns, None, 2)


def test_a_name_given_while_the_model_answers_is_kept(flow, lead, monkeypatch):
    during(monkeypatch, Namer, "_name_from_key_words", lambda: actions.rename_topic(lead, topic_of("lid0"), "Mine"))
    update(flow)
    assert topic_of("lid0").name == "Mine"


def test_a_conversation_erased_while_it_is_embedded_leaves_no_vector(flow, lead, monkeypatch):
    erased = flow.conversations.get(source_id="lid0")
    during(monkeypatch, QuestionEmbedder, "embed", lambda: erase_conversation(lead, erased))
    update(flow)
    assert not ConversationVector.objects.filter(pk=erased.pk).exists()
    assert members(topic_of("lid1")) == ["lid1", "lid2", "lid3"]


def test_erasure_reaches_vectors_centres_and_topics(flow, lead):
    update(flow)
    lid, voucher = topic_of("lid0"), topic_of("voucher0")
    before = bytes(lid.centres.get().vector)
    erased = list(flow.conversations.filter(source_id__in=["lid0", *ids("voucher")]).values_list("pk", flat=True))
    erase_conversations(flow, erased)
    assert (lid.centres.get().vector, Topic.objects.filter(pk=voucher.pk).exists()) == (None, False)
    update(flow)
    assert bytes(lid.centres.get().vector) != before
    assert ConversationVector.objects.count() == ConversationTopic.objects.count() == 7
    delete_flow(lead, flow)
    assert not any(model.objects.exists() for model in (TopicSet, Topic, Centre, ConversationVector, ConversationTopic))


def test_a_texts_topic_and_a_topics_article(flow, model):
    update(flow)
    returns, lid = topic_of("returns0"), topic_of("lid0")
    assert nearest_topics(flow, ["Hi! My kettle leaks water", "Hello", "Gift wrapping?"]) == [lid.pk, None, None]
    assert answering_articles(flow) == {returns.pk: "Returns", lid.pk: None, topic_of("voucher0").pk: None}
    model.requests.clear()
    assert answering_articles(flow)[returns.pk] == "Returns"
    assert model.requests == []


def test_only_editors_edit_and_only_within_the_flow(flow, lead):
    one, other, foreign = TopicFactory(flow=flow), TopicFactory(flow=flow), TopicFactory(flow=FlowFactory())
    share(lead, flow, reader := UserFactory(workspace=flow.workspace), Level.READ)
    for action, *arguments in [
        (actions.rename_topic, one, "Name"),
        (actions.rename_group, one.group, "Name"),
        (actions.merge_topics, one, [other]),
        (actions.split_topic, one),
        (actions.move_topic, one, "Name"),
        (actions.move_conversations, flow, [], one),
        (actions.add_topic, flow, "Name"),
        (actions.request_update, flow),
        (actions.update_topics, flow),
    ]:
        with pytest.raises(PermissionDenied):
            action(reader, *arguments)
        with pytest.raises(Http404):
            action(UserFactory(), *arguments)
    for action, *arguments in [
        (actions.merge_topics, one, [foreign]),
        (actions.merge_topics, one, [one]),
        (actions.move_topic, one, foreign.group),
        (actions.move_conversations, flow, [], foreign),
        (actions.move_conversations, flow, [10**9], one),
        (actions.rename_topic, one, other.name.upper()),
        (actions.rename_topic, one, " "),
        (actions.add_topic, flow, "x" * 81),
    ]:
        with pytest.raises(UserError):
            action(lead, *arguments)
