"""Finds a table's columns of ratings, tags and other fields, and reads them for each conversation."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from evalsite.core.text import label_key, name_key
from evalsite.inbox.importers.omissions import Omission
from evalsite.inbox.importers.ratings import Scale, UnknownRating, read_rating
from evalsite.inbox.importers.read_labels import make_labels, may_be_field, tags_in
from evalsite.inbox.importers.vocabulary import PRIVATE
from evalsite.inbox.labels import MAX_FIELD_NAME, MAX_FIELDS, NO_LABELS, Labels

# A column that varies within a larger share of the conversations is about messages.
MOST_VARYING = 0.3


def is_rating(cell: str) -> bool:
    try:
        read_rating(cell, None)
    except UnknownRating:
        return False
    return True


def field_places(headings: list[str], rows: list[list[str]], used: Collection[int], id_place: int | None) -> list[int]:
    """The other columns that may be fields: those with one value for each conversation in these rows."""
    places: dict[str, int] = {}
    for place, heading in enumerate(headings):
        if place in used or not may_be_field(heading) or len(heading) > MAX_FIELD_NAME:
            continue
        values = defaultdict(set)
        for number, cells in enumerate(rows):
            values[number if id_place is None else cells[id_place]].add(cells[place])
        varying = sum(len(found - {""}) > 1 for found in values.values())
        may_mark_notes = any(label_key(cells[place]) in PRIVATE for cells in rows)
        if varying <= MOST_VARYING * len(values) and not may_mark_notes and len(places) < MAX_FIELDS:
            places.setdefault(name_key(heading), place)
    return list(places.values())


@dataclass(frozen=True)
class LabelColumns:
    """Each is (its name in LABEL_COLUMNS or None for another field, its heading, its index)."""

    columns: list[tuple[str | None, str, int]]

    def cells(self, row: list[str]) -> list[str]:
        return [row[place] for _column, _heading, place in self.columns]

    def labels(self, rows: Sequence[list[str]], scale: Scale | None) -> tuple[Labels, list[Omission]]:
        """Takes each row's `cells`, earliest first. A column's last value counts, and tags add up."""
        if not self.columns or not rows:
            return NO_LABELS, []
        # Most exports repeat a conversation's labels in each of its rows.
        rows = rows[:1] if rows.count(rows[0]) == len(rows) else rows
        given: dict[str, object] = {}
        others, changing, rating_name = [], [], ""
        for (column, heading, _place), cells in zip(self.columns, zip(*rows, strict=True), strict=True):
            if not (values := list(filter(None, cells))):
                continue
            if column == "tags":
                given[column] = [tag for cell in dict.fromkeys(values) for tag in tags_in(cell) or ()]
                continue
            if column == "rating" and len(set(values)) > 1:
                # A later "N/A" does not take a rating back.
                values = [cell for cell in values if not is_rating(cell) or read_rating(cell, None)] or values
            if column:
                given[column] = values[-1]
            else:
                others.append((heading, values[-1]))
            rating_name = heading if column == "rating" else rating_name
            changing += [Omission("earlier_values", heading)] if len(set(values)) > 1 else []
        labels, omissions = make_labels(given, others, scale, rating_name)
        return labels, omissions + changing
