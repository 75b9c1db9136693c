"""Stored ratings, tags and fields: later changes, the upgrade, erasure, filters, groups and search."""

from importlib import import_module

import pytest
from django.apps import apps

from evalsite.inbox.filters import ConversationFilter
from evalsite.inbox.grouping import FieldChoices, group_conversations
from evalsite.inbox.labels import Labels, Rating
from evalsite.inbox.models import ConversationField, Inbox
from evalsite.inbox.recorded import Customer
from evalsite.inbox.search import mentioning
from evalsite.workspaces.access import SYSTEM_ACTOR
from evaluations.actions.erase_conversation import erase_conversation
from tests.support.conversations import import_conversations, part, real_conversation, store_conversation
from tests.support.jobs import run_pending
from tests.support.running import command
from tests.support.topics import TopicFactory, place

POOR, GOOD = Rating(value=25, original="2/5"), Rating(value=100, original="5/5")


def fields_of(conversation):
    return sorted(conversation.fields.values_list("name", "value"))


def test_a_later_rating_or_tag_updates_and_an_older_copy_undoes_nothing(flow):
    def arrives(day, **labels):
        copy = real_conversation(id="a", hours_ago=None, updated_at=f"2025-01-0{day}T00:00Z", labels=Labels(**labels))
        outcome, row = import_conversations(flow, copy), flow.conversations.get()
        return outcome.updated, row.rating, row.channel, fields_of(row)

    assert arrives(1, tags=["new"], channel="email") == (0, None, "email", [("", "new")])
    latest = (25, "email", [("", "vip"), ("plan", "pro")])
    assert arrives(3, tags=["vip"], rating=POOR, fields={"plan": "pro"}) == (1, *latest)
    assert arrives(2, tags=["new"], rating=GOOD, fields={"plan": "free"}) == (0, *latest)
    assert arrives(3) == (0, *latest)


def test_a_file_of_ratings_updates_known_conversations_and_names_the_others(flow, tmp_path):
    known = store_conversation(flow, id="7", labels=Labels(tags=["vip"]))
    (path := tmp_path / "survey.csv").write_text("Ticket,CSAT,Tags\n7,4,late\n8,5,\n")
    result = command("ingest", flow.name, path, "--rating-scale", "0-10")
    assert result.out == "New: 0. Updated: 1. Unchanged: 0. Skipped: 1.\n"
    assert "row 3: It has no messages, and the inbox has no conversation with its id." in result.err
    # Without its scale, the same rating takes nothing away.
    result = command("ingest", flow.name, path)
    assert ("Unchanged: 1" in result.out, "The scale of the ratings under CSAT" in result.err) == (True, True)
    row = flow.conversations.get()
    assert (row.rating, fields_of(row), row.recorded.parts) == (40, [("", "late"), ("", "vip")], known.recorded.parts)


def test_an_upgrade_indexes_what_stored_conversations_have(flow):
    customer = Customer(attributes={"canal": "WhatsApp", "plan": "pro", "csat": "4/5", "phone": "+55 11 98765-4321"})
    store_conversation(flow, "我要退款", customer=customer)
    flow.conversations.update(rating=None, channel="", search_words=" 55 11 98765 4321")
    ConversationField.objects.all().delete()
    import_module("evalsite.inbox.migrations.0004_index_again").index_again(apps, None)
    run_pending(Inbox)
    row = flow.conversations.get(mentioning("11987654321 退款"))
    assert (row.rating, row.channel, fields_of(row)) == (75, "whatsapp", [("plan", "pro")])


def test_erasure_clears_the_labels(flow):
    labels = Labels(rating=POOR, tags=["vip"], channel="sms", language="pt", agent_version="2", fields={"city": "Rio"})
    erase_conversation(SYSTEM_ACTOR, store_conversation(flow, labels=labels))
    left = flow.conversations.values_list("rating", "channel", "language", "agent_version", "search_words").get()
    assert (left, ConversationField.objects.count()) == ((None, "", "", "", ""), 0)


def test_every_group_opens_exactly_its_conversations(flow):
    first = store_conversation(flow, labels=Labels(rating=POOR, tags=["a", "b"], channel="sms", fields={"plan": "pro"}))
    store_conversation(flow, labels=Labels(rating=GOOD, tags=["a"], channel="sms", fields={"city": "Rio"}))
    store_conversation(flow, ending="handoff")
    place(TopicFactory(flow=flow, name="Refunds"), first)
    found = {}
    for wider in (ConversationFilter(tags=["a"]), ConversationFilter()):
        for key in FieldChoices.of(flow).groupings():
            groups = group_conversations(flow.conversations.filter(wider.condition(flow)), key)
            opened = [flow.conversations.filter(group.narrowing(wider).condition(flow)).count() for group in groups]
            assert opened == [group.count for group in groups]
            found[key] = {str(group.label): (group.count, group.figures["failed"]) for group in groups}
    assert found == {
        "topic": {"No topic": (2, 1), "Refunds": (1, 1)},
        "ending": {"Ending not recorded": (2, 1), "Handed off": (1, 1)},
        "rating": {"Satisfied": (1, 0), "Unsatisfied": (1, 1), "Not rated": (1, 1)},
        "channel": {"sms": (2, 1), "Not recorded": (1, 1)},
        "tag": {"a": (2, 1), "b": (1, 1), "No tag": (1, 1)},
        "field:city": {"Not recorded": (2, 2), "Rio": (1, 0)},
        "field:plan": {"Not recorded": (2, 1), "pro": (1, 1)},
    }


@pytest.mark.parametrize(
    ("written", "found_by", "not_found_by"),
    [
        ("Ligue (11) 98765-4321", ["11987654321", "+55 11 98765 4321", "ligue 98765.4321"], ["(21) 98765-4321"]),
        ("+5511987654321", ["(011) 98765-4321", "987654321", "0055 11 987654321"], ["11 98765-4322", "oi 987654321"]),
        ("5215512345678", ["+52 55 1234 5678", "55 1234 5678"], ["+52 33 1234 5678"]),
        ("+54 11 2345-6789", ["+54 9 11 2345-6789"], ["+54 9 351 345-6789"]),
        ("551187654321", ["+55 11 98765-4321"], ["+55 21 98765-4321"]),
        ("+44 (0)20 7946 0958", ["020 7946 0958", "442079460958"], ["0000000"]),
        ("我的iPhone坏了，想要退款", ["退款", "坏了 退款", "iphone", "iPhone坏了"], ["退货", "phone"]),
        ("返品したいです", ["したい", "返品"], ["交換"]),
    ],
)
def test_search_finds_phones_however_written_and_words_without_spaces(flow, written, found_by, not_found_by):
    store_conversation(flow, written)
    assert [it for it in found_by + not_found_by if flow.conversations.filter(mentioning(it)).exists()] == found_by


def test_search_finds_authors_tags_and_fields(flow):
    labels = Labels(tags=["chargeback"], fields={"city": "Recife"})
    store_conversation(flow, "Hi", part("teammate", "Hello", author_name="João Lima"), labels=labels)
    assert flow.conversations.filter(mentioning("joao chargeback recife")).exists()
