"""Reads the rating, tags and other fields of a chat log's record."""

from evalsite.core.text import label_key
from evalsite.inbox.importers.fields import Fields, first, inside
from evalsite.inbox.importers.formats.chat_log.messages import IDS
from evalsite.inbox.importers.omissions import Omission, TrackedObject
from evalsite.inbox.importers.ratings import Scale, ScaleFinder
from evalsite.inbox.importers.read_labels import (
    field_text,
    label_column,
    label_names,
    make_labels,
    may_be_field,
    rating_text,
)
from evalsite.inbox.labels import Labels

HOLDERS = ("metadata", "attributes", "fields")
PROMPTS = ("system", "systemprompt", "systeminstruction", "instructions")


def is_labels_only(record: Fields) -> bool:
    """Whether the record has an id and a rating or tags, and no list or object that could be its messages."""
    nested = (name for name, value in record.items() if value and isinstance(value, dict | list))
    is_flat = all(name in HOLDERS or label_column(name) for name in nested)
    return is_flat and first(record, *IDS) is not None and bool(label_names(record).keys() & {"rating", "tags"})


def see_rating(record: Fields, scales: ScaleFinder) -> None:
    values = _held_values(record) | record
    if name := label_names(values).get("rating"):
        scales.see(name, rating_text(values[name]))


def take_labels(record: Fields, keys: TrackedObject, scale: Scale | None) -> tuple[Labels, list[Omission]]:
    """Reads the keys that are still unread. Other fields under `metadata` are the customer's attributes already."""
    values = _held_values(record) | keys.unread
    names = label_names(values)
    others = {}
    for holder in (keys, keys.inside("fields")):
        holder.discard(*names.values())
        for name, value in list(holder.unread.items()):
            if may_be_field(name) and label_key(name) not in PROMPTS and field_text(value):
                others[name] = holder.take(name)
    given = {column: values[name] for column, name in names.items()}
    return make_labels(given, others.items(), scale, names.get("rating", ""))


def _held_values(record: Fields) -> Fields:
    return {name: value for holder in HOLDERS for name, value in inside(record, holder).items()}
