"""Passes each JSON record to its format's parser, and joins neighbouring records of one conversation."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial, reduce
from itertools import groupby, islice
from operator import attrgetter
from typing import cast

from evalsite.core.errors import UserError
from evalsite.core.stored_messages import require_stored, stored
from evalsite.flows.turns import CASE_ATTRIBUTE
from evalsite.inbox.importers import fields
from evalsite.inbox.importers.fields import Fields
from evalsite.inbox.importers.formats.chat_log import chats
from evalsite.inbox.importers.formats.otlp.exports import ExportedSpans, with_spans_joined
from evalsite.inbox.importers.formats.zendesk.messaging import without_repeated_chats
from evalsite.inbox.importers.json_records import JsonItem, JsonRecord
from evalsite.inbox.importers.omissions import Omission
from evalsite.inbox.importers.quoted_mail import without_quoted_history
from evalsite.inbox.importers.registry import JSON_FORMATS, source_of
from evalsite.inbox.importers.roles import FileMeanings
from evalsite.inbox.importers.types import ImportAnswers, ImportItem, ParsedConversation, SkippedItem
from evalsite.inbox.recorded import MAX_PARTS, Part, RecordedConversation
from evalsite.inbox.revisions import (
    age_of,
    merge_customer,
    merge_labels,
    merge_part,
    merge_state,
    with_notes,
    without_description,
)

MAX_UNRECOGNISED = 1000

NOT_A_CONVERSATION = stored("import.unknown_conversation", "This is not a conversation in a known format.")
NO_CONVERSATIONS = stored("import.no_conversations", "The file holds no conversations.")
SIMULATED = stored("import.simulated", "Evalsite’s simulated customer wrote it, so it is not a real conversation.")
UNKNOWN_FORMAT = stored(
    "import.unknown_json",
    "The JSON is not in a known format. Use objects with “messages” in OpenAI’s chat format, "
    "or payloads from Intercom, Zendesk or Chatwoot.",
)


def parse_records(items: Iterable[JsonItem], file_meanings: FileMeanings | None = None) -> Iterator[ImportItem]:
    """Parses the records. Raises a UserError, before yielding any, if none near the start has a known format."""
    parsed = _with_turns_joined(with_spans_joined(_parse_all(items, file_meanings or FileMeanings())))
    for conversation, run in groupby(parsed, _payload_key):
        if not conversation:
            yield from run
            continue
        found = _merge_payloads(cast(Iterator[ParsedConversation], run))
        is_simulated = isinstance(found, ParsedConversation) and CASE_ATTRIBUTE in found.recorded.customer.attributes
        yield SkippedItem(found.where, SIMULATED) if is_simulated else found


def find_meanings(items: Iterable[JsonItem], answers: ImportAnswers) -> FileMeanings:
    return chats.find_meanings(_chat_records(items), answers)


def _chat_records(items: Iterable[JsonItem]) -> Iterator[Fields]:
    """Yields the chat logs. Stops early if the file starts with none, to spare a helpdesk export a second pass."""
    has_chats = False
    for number, item in enumerate(items):
        if isinstance(item, JsonRecord) and source_of(item.record) == "openai":
            has_chats = True
            yield item.record
        elif number > MAX_UNRECOGNISED and not has_chats:
            return


def _parse_all(items: Iterable[JsonItem], file_meanings: FileMeanings) -> Iterator[ImportItem | ExportedSpans]:
    unrecognised: list[SkippedItem] = []
    is_known = False
    for item in items:
        found = _parse(item, file_meanings)
        if found:
            is_known = True
        else:
            unrecognised.append(item if isinstance(item, SkippedItem) else SkippedItem(item.where, NOT_A_CONVERSATION))
        if is_known:
            yield from [*unrecognised, found] if found else unrecognised
            unrecognised = []
        elif len(unrecognised) == MAX_UNRECOGNISED:
            break
    if not is_known:
        raise UserError(UNKNOWN_FORMAT if unrecognised else NO_CONVERSATIONS)


def _parse(item: JsonItem, file_meanings: FileMeanings) -> ImportItem | ExportedSpans | None:
    """Returns None if the item is not a record of a known format."""
    if isinstance(item, SkippedItem) or not (source := source_of(item.record)):
        return None
    try:
        return JSON_FORMATS[source].parse(item, file_meanings)
    except UserError as error:
        return SkippedItem(item.where, require_stored(error.reason))


def _with_turns_joined(found: Iterable[ImportItem]) -> Iterator[ImportItem]:
    """Joins neighbouring question-and-answer records that share an id. An exact repeat counts once."""
    for shared_id, run in groupby(found, lambda it: isinstance(it, ParsedConversation) and it.is_one_turn and it.id):
        if not shared_id:
            yield from run
            continue
        copies = groupby(cast(Iterator[ParsedConversation], run), attrgetter("recorded"))
        turns = [next(same) for _recorded, same in islice(copies, MAX_PARTS)]
        parts = [part for turn in turns for part in turn.recorded.parts]
        if len(parts) > MAX_PARTS:
            yield SkippedItem(turns[0].where, fields.TOO_MANY_PARTS)
            continue
        whole = reduce(partial(_merge_details, has_new_message=True), (turn.recorded for turn in turns))
        recorded = whole.model_copy(update={"parts": fields.in_time_order(parts)})
        omissions = [omission for turn in turns for omission in turn.omissions]
        yield ParsedConversation(turns[0].id, turns[0].where, recorded, omissions)


def _payload_key(found: ImportItem) -> tuple[str, str] | None:
    if isinstance(found, SkippedItem) or found.is_labels_only or found.recorded.source in ("openai", "otlp"):
        return None
    return found.recorded.source, found.id


def _merge_payloads(run: Iterator[ParsedConversation]) -> ImportItem:
    """Merges neighbouring payloads of one conversation, such as the items of a list of its messages."""
    first = next(run)
    whole = first.recorded
    parts: dict[str | int, Part] = {part.id or place: part for place, part in enumerate(whole.parts)}
    private_ids, replaced_ids = set(whole.private_ids), set(whole.replaced_ids)
    omissions = dict.fromkeys(first.omissions)
    latest = max((part.at for part in whole.parts if part.at), default=None)
    for payload in run:
        age, has_new_message = age_of(payload.recorded, whole), False
        for part in payload.recorded.parts:
            if part.id not in parts and part.at and (latest is None or part.at > latest):
                latest, has_new_message = part.at, True
            parts[part.id or len(parts)] = merge_part(parts.get(part.id, part), part, age)
        if len(parts) > MAX_PARTS:
            return SkippedItem(first.where, fields.TOO_MANY_PARTS)
        omissions |= dict.fromkeys(payload.omissions)
        private_ids.update(payload.recorded.private_ids)
        replaced_ids.update(payload.recorded.replaced_ids)
        whole = _merge_details(whole, payload.recorded, has_new_message)
    if whole is not first.recorded:
        in_order = without_repeated_chats(without_description(fields.in_time_order([*parts.values()])), replaced_ids)
        ids = {"private_ids": sorted(private_ids), "replaced_ids": sorted(replaced_ids)}
        whole = whole.model_copy(update={"parts": with_notes(in_order, private_ids), **ids})
    labels, lost = whole.labels.within_limits()
    whole = whole.model_copy(update={"parts": without_quoted_history(whole.parts), "labels": labels})
    return replace(first, recorded=whole, omissions=[*omissions, *(Omission("fields", name) for name in lost)])


def _merge_details(old: RecordedConversation, new: RecordedConversation, has_new_message: bool) -> RecordedConversation:
    state = merge_state(old, new, has_new_message)
    labels = merge_labels(old, new)
    if age_of(new, old) == "older":
        old, new = new, old
    customer = old.customer
    # Bounded, so that a long run of payloads that each add a detail does not take quadratic time.
    details = len(customer.authors) + len(customer.names) + len(customer.attributes)
    if details < MAX_PARTS and new.customer != customer:
        customer = merge_customer(customer, new.customer)
    latest = {name: getattr(new, name) or getattr(old, name) for name in ("subject", "ending", "updated_at")}
    return old.model_copy(update={**latest, "state": state, "customer": customer, "labels": labels})
