"""Tells which product wrote each JSON record, and has it read."""

from collections.abc import Iterable, Iterator

from inbox.importers import chat
from inbox.importers.envelopes import Entry
from inbox.importers.results import Arrival, Skipped
from records.phrases import Refusal
from records.phrases import phrase as _


def conversations(entries: Iterable[Entry | Skipped]) -> Iterator[Arrival | Skipped]:
    for entry in entries:
        if isinstance(entry, Skipped):
            yield entry
        elif isinstance(entry.record, dict) and chat.recognises(entry.record):
            try:
                conversation, recorded = chat.conversation(entry.record)
                yield Arrival(conversation, entry.where, recorded)
            except Refusal as refusal:
                yield Skipped(entry.where, refusal.reason)
        else:
            yield Skipped(entry.where, _("This is not a conversation in a known format."))
