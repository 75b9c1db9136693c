"""Reads real conversations with their topics and labels, and writes them as a spreadsheet's rows."""

from collections.abc import Iterator, Sequence
from typing import Any

from django.db.models import F, QuerySet
from django.utils.translation import gettext as _

from evalsite.core.batches import in_batches
from evalsite.core.files.spreadsheet_export import Value
from evalsite.core.json_values import describe
from evalsite.exports.cells import BATCH_SIZE, Words, local_time, with_zone
from evalsite.flows.models import Flow
from evalsite.flows.transcript import Message
from evalsite.inbox.failures import FAILED
from evalsite.inbox.filters import COLUMNS
from evalsite.inbox.grouping import FieldChoices
from evalsite.inbox.importers.read_labels import all_labels
from evalsite.inbox.models import Conversation, Inbox
from evalsite.inbox.rules import InboxRules


def with_details(conversations: QuerySet[Conversation]) -> QuerySet[Any]:
    """Leaves out the erased ones, and adds `has_failed`, `topic_id`, `topic_name` and `group_name`."""
    kept = conversations.filter(erased_at=None).defer("search_words")
    return kept.annotate(
        has_failed=FAILED,
        topic_id=F("placement__topic"),
        topic_name=F("placement__topic__name"),
        group_name=F("placement__topic__group__name"),
    )


def conversation_rows(flow: Flow, ids: Sequence[int], site: str) -> Iterator[list[Value]]:
    """The headings, and a row for each of these conversations that is still there. Links start with `site`."""
    rules, names, words = Inbox.of(flow).rules(), FieldChoices.of(flow).field_names, Words()
    yield [
        *(_("Id"), _("Title"), with_zone(_("Started")), with_zone(_("Last message")), _("State"), _("Ending")),
        *(_("Number of messages"), _("Counts as failed"), _("Topic"), _("Group of topics")),
        *(_("Score"), _("Monitors' verdict"), _("Customer's rating, 0 to 100"), _("Rating as given")),
        *(_("Rating's comment"), *map(str, COLUMNS.values()), _("Tags"), *names, _("Other fields")),
        *(_("Customer"), _("Customer's attributes"), _("Conversation"), _("Internal notes"), _("Link")),
    ]
    for batch in in_batches(ids, BATCH_SIZE):
        found = with_details(Conversation.objects.all()).in_bulk(batch)
        for row in (found[pk] for pk in batch if pk in found):
            yield [
                *(row.source_id, row.title, local_time(row.started_at), local_time(row.last_at)),
                *(words.states[row.is_closed], words.endings[row.ending], row.message_count),
                *(words.yes_or_no[bool(row.has_failed)], row.topic_name, row.group_name),
                *(row.score, words.qualities[row.quality], row.rating),
                *_label_cells(row, names),
                *_content_cells(row, rules, words),
                site + row.get_absolute_url(),
            ]


def _label_cells(conversation: Conversation, field_names: list[str]) -> list[Value]:
    assert conversation.recorded
    labels = all_labels(conversation.recorded)
    rating, fields = labels.rating, dict(labels.fields)
    in_columns = [fields.pop(name, None) for name in field_names]
    return [
        *((rating.original, rating.comment) if rating else (None, None)),
        *(getattr(labels, column) for column in COLUMNS),
        ", ".join(labels.tags or []),
        *in_columns,
        "\n".join(f"{name}: {value}" for name, value in fields.items()),
    ]


def _content_cells(conversation: Conversation, rules: InboxRules, words: Words) -> list[Value]:
    assert conversation.recorded
    customer = conversation.recorded.customer
    said: list[str] = []
    notes: list[str] = []
    for entry in conversation.transcript(rules):
        if isinstance(entry, Message):
            speaker = words.speakers[entry.role] + (f" ({entry.author})" if entry.author else "")
            (notes if entry.role == "note" else said).append(f"{speaker}: {entry.wording}")
    return [next(iter(customer.names), None), describe(customer.attributes), "\n".join(said), "\n".join(notes)]
