"""Copies what a conversation's content says into the columns and rows that searches and filters read."""

from collections.abc import Collection, Mapping

from evalsite.core.bulk_insert import insert_rows
from evalsite.flows.models import Flow
from evalsite.inbox.importers.read_labels import all_labels
from evalsite.inbox.labels import SINGLE_VALUES, Labels
from evalsite.inbox.models import Conversation, ConversationField
from evalsite.inbox.search import search_words

INDEXED_COLUMNS = ("search_words", "rating", *SINGLE_VALUES)


def set_columns(row: Conversation) -> Labels:
    """Sets INDEXED_COLUMNS, without saving. Returns the labels for `save_fields`."""
    assert row.recorded
    labels = all_labels(row.recorded)
    row.search_words = search_words(row.source_id, row.recorded, labels)
    row.rating = labels.rating.value if labels.rating else None
    row.channel, row.language, row.agent_version = labels.channel, labels.language, labels.agent_version
    return labels


def save_fields(flow: Flow, labels: Mapping[int, Labels], new: Collection[int] = ()) -> None:
    """Makes the stored tags and other fields of these conversations, by pk, those of their labels."""
    wanted = {
        (pk, name, value): None
        for pk, each in labels.items()
        for name, value in (*((ConversationField.TAG, tag) for tag in each.tags or ()), *each.fields.items())
    }
    stored = ConversationField.objects.filter(conversation__in=labels.keys() - new).values_list(
        "pk", "conversation", "name", "value"
    )
    known = {(conversation, name, value): pk for pk, conversation, name, value in stored}
    ConversationField.objects.filter(pk__in=[pk for key, pk in known.items() if key not in wanted]).delete()
    missing = ((flow.pk, *key) for key in wanted if key not in known)
    insert_rows(ConversationField, ("flow", "conversation", "name", "value"), missing)
