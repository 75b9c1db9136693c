"""Finds the records in a JSON file, inside whatever arrays and API responses wrap them."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice
from typing import Any

from evalsite.core.errors import UserError
from evalsite.core.stored_messages import StoredMessage, require_stored, stored
from evalsite.inbox.importers.fields import Fields, inside, objects, string
from evalsite.inbox.importers.formats.chat_log.messages import has_message_list, is_loose_message, is_message
from evalsite.inbox.importers.json_files import JsonDocument, JsonOutline
from evalsite.inbox.importers.omissions import Omission, TrackedObject
from evalsite.inbox.importers.types import SkippedItem
from evalsite.inbox.recorded import MAX_PARTS

OTLP_LISTS = ("resourceSpans", "resource_spans")
LISTS = (
    *OTLP_LISTS,
    *("conversations", "audits", "ticket_events", "tickets", "results", "payload", "data.payload", "data", "items"),
    "satisfaction_ratings",
)
# Keys next to a list of records that describe their authors and tickets.
SIDE_LOADS = ("users", "meta", "ticket", "tickets")
# An object with one of these is a record itself, whatever lists it holds.
OWN_KEYS = ("messages", "message_type", "conversation_parts")
MOST_LISTS_TRIED = 10
WRAPPERS = ("conversation", "payload", "data", "body")


@dataclass(frozen=True)
class RecordContext:
    """What the wrapper around a record held, such as the users that Zendesk side-loads."""

    side_loads: Fields
    # The wrapper's other keys, which are reported as ignored for a chat log.
    omissions: tuple[Omission, ...] = ()

    @cached_property
    def users(self) -> dict[str, Fields]:
        return _by_id(self.side_loads.get("users"))

    @cached_property
    def tickets(self) -> dict[str, Fields]:
        return _by_id(self.side_loads.get("tickets")) | _by_id([self.side_loads.get("ticket")])


@dataclass(frozen=True)
class JsonRecord:
    where: StoredMessage
    record: Any
    context: RecordContext


JsonItem = JsonRecord | SkippedItem
NO_CONTEXT = RecordContext({})
WHOLE_FILE = stored("place.file", "the file")


def records_in(where: StoredMessage | None, value: Any, context: RecordContext = NO_CONTEXT) -> Iterator[JsonItem]:
    if isinstance(value, list):
        yield from _records_in_list(where, value, context)
    elif isinstance(value, dict) and (unwrapped := _unwrap(value, context)):
        yield from records_in(where, *unwrapped)
    else:
        yield JsonRecord(where or WHOLE_FILE, value, context)


def _unwrap(value: Fields, context: RecordContext) -> tuple[Any, RecordContext] | None:
    """Returns the list or object that `value` wraps, with its context. None if `value` is a record itself."""
    if _holds_loose_messages(value):
        return value["messages"], RecordContext({"meta": value.get("meta")})
    if any(key in value for key in OWN_KEYS) or isinstance(value.get("comments"), list):
        return None
    for path in LISTS:
        *outer, last = path.split(".")
        if isinstance(items := inside(value, *outer).get(last), list) and not _starts_a_chat(items[:1]):
            side_loads = {key: value.get(key) for key in SIDE_LOADS if key != path}
            return items, RecordContext(side_loads, context.omissions + _other_keys(value, path))
    for name, items in value.items():
        if isinstance(items, list) and _lists_chats(items[:1]):
            return items, RecordContext({}, context.omissions + _other_keys(value, name))
    wrapper = next((key for key in WRAPPERS if inside(value, key)), None)
    if wrapper and not any(key in value for key in ("id", "type", "event")):
        return value[wrapper], RecordContext(context.side_loads, context.omissions + _other_keys(value, wrapper))
    return None


def records_in_document(document: JsonDocument, outline: JsonOutline) -> Iterator[JsonItem]:
    """Like `records_in`, but streams the file's main list instead of loading it."""
    is_record = outline.keys.intersection(OWN_KEYS) or "comments" in outline.arrays
    if outline.values > 1 or outline.is_array:
        yield from _records_in_list(None, document.values("" if outline.values > 1 else "item"), NO_CONTEXT)
    elif not is_record and (path := _list_of_records(document, outline)):
        side_loads = {}
        for key in outline.keys.intersection(SIDE_LOADS) - {path}:
            # Invalid JSON is reported later, when the list is read.
            with suppress(UserError):
                side_loads[key] = next(document.values(key), None)
        other_keys = _other_keys({key: True for key in sorted(outline.keys) if "." not in key}, path)
        yield from _records_in_list(None, document.values(f"{path}.item"), RecordContext(side_loads, other_keys))
    else:
        for value in list(document.values("")):
            yield from records_in(None, value)


def first_spans(document: JsonDocument) -> Iterator[JsonItem]:
    """For a preview of an OTLP export that is too long to be read whole: the spans at its start."""
    for outer in ("", "item."):
        if spans := list(document.values(f"{outer}resourceSpans.item.scopeSpans.item.spans.item")):
            yield JsonRecord(WHOLE_FILE, {"scopeSpans": [{"spans": spans}]}, NO_CONTEXT)


def _list_of_records(document: JsonDocument, outline: JsonOutline) -> str | None:
    def start(path: str) -> list[Any]:
        # Invalid JSON is reported later, when the list is read.
        with suppress(UserError):
            return list(islice(document.values(f"{path}.item"), 1))
        return []

    usual = (path for path in LISTS if path in outline.arrays and not _starts_a_chat(start(path)))
    others = sorted(path for path in outline.arrays if "." not in path)[:MOST_LISTS_TRIED]
    return next(chain(usual, (path for path in others if _lists_chats(start(path)))), None)


def _starts_a_chat(start: list[Any]) -> bool:
    """Whether a list with this first item is the messages of one conversation."""
    return any(is_message(item) and is_loose_message(item) for item in start)


def _lists_chats(start: list[Any]) -> bool:
    return any(isinstance(item, dict) and not is_message(item) and has_message_list(item) for item in start)


def _other_keys(value: Fields, path: str) -> tuple[Omission, ...]:
    keys = TrackedObject(value)
    keys.take(path.partition(".")[0])
    return tuple(keys.omissions())


def _records_in_list(where: StoredMessage | None, values: Iterable[Any], context: RecordContext) -> Iterator[JsonItem]:
    items, number = iter(values), 0
    try:
        start = list(islice(items, 1))
        if _starts_a_chat(start):
            yield JsonRecord(where or WHOLE_FILE, {"messages": [*start, *islice(items, 3 * MAX_PARTS)]}, context)
            return
        for number, item in enumerate(chain(start, items), 1):
            place = stored("place.item", "item %(number)s", number=number)
            place = stored("place.nested", "%(outer)s, %(inner)s", outer=where, inner=place) if where else place
            yield from records_in(place, item, context)
    except UserError as fault:
        if not number:
            raise
        rest = stored("place.after_item", "everything after item %(number)s", number=number)
        yield SkippedItem(rest, require_stored(fault.reason))


def _holds_loose_messages(value: Fields) -> bool:
    """Whether this is a bare list of Chatwoot messages, which may belong to different conversations."""
    message = next(iter(objects(value.get("messages"))), {})
    return {"message_type", "conversation_id"} <= message.keys() and not {"id", "conversation"} & value.keys()


def _by_id(value: Any) -> dict[str, Fields]:
    return {string(item.get("id")): item for item in objects(value)}
