"""The records in a JSON file, taken out of the arrays and API envelopes around them."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice
from typing import Any

from inbox.importers import chat
from inbox.importers.fields import Fields, inside, objects, string
from inbox.importers.json_files import Document, Outline
from inbox.importers.results import Skipped
from inbox.recorded import MAX_PARTS
from records.phrases import Phrase, Refusal
from records.phrases import phrase as _

LISTS = ("conversations", "audits", "ticket_events", "tickets", "results", "payload", "data.payload", "data", "items")
# Beside a list, these say who is who in it.
SIDE_LOADS = ("users", "meta", "ticket", "tickets")
# An object with one of these is a record itself, whatever lists it holds.
OWN_KEYS = ("messages", "message_type", "conversation_parts", "comments")
WRAPPERS = ("conversation", "payload", "data", "body")


@dataclass(frozen=True)
class Envelope:
    side_loads: Fields

    @cached_property
    def users(self) -> dict[str, Fields]:
        return _by_id(self.side_loads.get("users"))

    @cached_property
    def tickets(self) -> dict[str, Fields]:
        return _by_id(self.side_loads.get("tickets")) | _by_id([self.side_loads.get("ticket")])


@dataclass(frozen=True)
class Entry:
    where: Phrase
    record: Any
    envelope: Envelope


NO_ENVELOPE = Envelope({})


def entries(where: Phrase | None, value: Any, envelope: Envelope = NO_ENVELOPE) -> Iterator[Entry | Skipped]:
    if isinstance(value, list):
        yield from _listed(where, value, envelope)
        return
    if isinstance(value, dict) and _holds_loose_messages(value):
        yield from _listed(where, value["messages"], Envelope({"meta": value.get("meta")}))
        return
    if isinstance(value, dict) and not any(key in value for key in OWN_KEYS):
        for path in LISTS:
            *outer, last = path.split(".")
            if isinstance(items := inside(value, *outer).get(last), list):
                yield from _listed(where, items, Envelope({key: value.get(key) for key in SIDE_LOADS if key != path}))
                return
        wrapped = [value[key] for key in WRAPPERS if inside(value, key)]
        if wrapped and not any(key in value for key in ("id", "type", "event")):
            yield from entries(where, wrapped[0], envelope)
            return
    yield Entry(where or _("the file"), value, envelope)


def document_entries(document: Document, outline: Outline) -> Iterator[Entry | Skipped]:
    """The one long list that a large file holds is never in memory as a whole."""
    is_envelope = not outline.is_array and not outline.keys.intersection(OWN_KEYS)
    path = next((path for path in LISTS if path in outline.arrays), None) if is_envelope else None
    if outline.values > 1:
        yield from _listed(None, document.values(""), NO_ENVELOPE)
    elif outline.is_array:
        yield from _listed(None, document.values("item"), NO_ENVELOPE)
    elif path:
        side_loads = {}
        for key in outline.keys.intersection(SIDE_LOADS) - {path}:
            # The fault is met again, and named, when the list is read.
            with suppress(Refusal):
                side_loads[key] = next(document.values(key), None)
        yield from _listed(None, document.values(f"{path}.item"), Envelope(side_loads))
    else:
        for value in list(document.values("")):
            yield from entries(None, value)


def _listed(where: Phrase | None, values: Iterable[Any], envelope: Envelope) -> Iterator[Entry | Skipped]:
    items, number = iter(values), 0
    try:
        start = list(islice(items, 1))
        if start and chat.is_message(start[0]):
            yield Entry(where or _("the file"), {"messages": [*start, *islice(items, 3 * MAX_PARTS)]}, envelope)
            return
        for number, item in enumerate(chain(start, items), 1):
            place = _("item %(number)s", number=number)
            yield from entries(_("%(outer)s, %(inner)s", outer=where, inner=place) if where else place, item, envelope)
    except Refusal as fault:
        if not number:
            raise
        yield Skipped(_("everything after item %(number)s", number=number), fault.reason)


def _holds_loose_messages(value: Fields) -> bool:
    """Chatwoot's messages, with no conversation around them, may each belong to another one."""
    message = next(iter(objects(value.get("messages"))), {})
    return {"message_type", "conversation_id"} <= message.keys() and not {"id", "conversation"} & value.keys()


def _by_id(value: Any) -> dict[str, Fields]:
    return {string(item.get("id")): item for item in objects(value)}
