"""Which column of a table holds what, and what each word in its role column means."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from datetime import UTC, tzinfo
from functools import cached_property, reduce
from typing import get_args

from inbox.importers.results import COLUMN_LABELS, Answers, Column, Question
from inbox.importers.vocabulary import ACTIVITY, HEADINGS, PRIVATE, PUBLIC, SPEAKERS, YES, key
from inbox.recorded import Speaker
from records.dates import is_time_of_day
from records.phrases import phrase as _
from records.tables import Row
from records.text import name_key, one_line

# A word that also fills cells, such as "Cliente", does not show which row has the headings.
KNOWN = {word for listed in HEADINGS.values() for word in listed} - {*SPEAKERS, *PRIVATE, *PUBLIC}
IN_UTC = re.compile(r"(?<![a-z])(utc|gmt)(?![a-z]| ?[+-])", re.IGNORECASE)
REQUIRED: tuple[Column, ...] = ("conversation_id", "role", "text")


def is_heading(cell: str, answers: Answers) -> bool:
    return bool(cell) and (_heading_key(cell) in KNOWN or cell in answers.columns.values())


def _heading_key(heading: str) -> str:
    return key(IN_UTC.sub("", heading))


@dataclass(frozen=True)
class Columns:
    headings: list[str]
    # By the names in HEADINGS, and "clock" for a time of day that has its own column.
    places: dict[str, int]
    # Headings that the user named, and that the table does not have.
    absent: list[str]

    def chosen(self) -> dict[Column, str]:
        return {column: self.headings[self.places[column]] for column in get_args(Column) if column in self.places}

    def ignored(self) -> list[str]:
        return [heading for place, heading in enumerate(self.headings) if heading and place not in self.places.values()]

    def zone(self, usual: tzinfo) -> tzinfo:
        """Of times that name none, unless their heading does."""
        headings = (self.headings[self.places[column]] for column in ("time", "clock") if column in self.places)
        return UTC if any(map(IN_UTC.search, headings)) else usual

    def is_private(self, cell: str) -> bool:
        if not cell:
            return False
        if self._says_who_sees:
            # Whatever is not plainly public, such as "Agents only", is kept from models.
            return key(cell) not in PUBLIC and key(cell) not in YES
        return key(cell) in PRIVATE or key(cell) in YES

    @cached_property
    def _says_who_sees(self) -> bool:
        """Under such a heading, "yes" means public."""
        heading = key(self.headings[self.places["private"]])
        return bool(re.search("public|visib|visiv", heading)) and not re.search("priva|intern|invis", heading)

    def require(self) -> None:
        found = one_line(", ".join(filter(None, self.headings)), 200)
        if self.absent:
            reason = _("No column is headed “%(name)s”. The headings are: %(found)s.", name=self.absent[0], found=found)
            raise Question("columns", reason)
        if missing := [column for column in REQUIRED if column not in self.places]:
            labels = (_("“%(label)s”", label=COLUMN_LABELS[column]) for column in missing)
            listed = reduce(lambda start, label: _("%(start)s, %(last)s", start=start, last=label), labels)
            reason = _("Say which column holds: %(missing)s. The headings are: %(found)s.", missing=listed, found=found)
            raise Question("columns", reason, missing)


def find_columns(headings: list[str], sample: list[Row], answers: Answers) -> Columns:
    names, keys = [name_key(heading) for heading in headings], [_heading_key(heading) for heading in headings]
    named = {column: name_key(heading) for column, heading in answers.columns.items() if heading}
    places: dict[str, int] = {column: names.index(name) for column, name in named.items() if name in names}

    def free(column: str) -> list[int]:
        found = (keys.index(word) for word in HEADINGS[column] if word in keys)
        return [place for place in found if place not in places.values()]

    def values(place: int) -> list[str]:
        return [row.cells[place] for row in sample if not row.fault and row.cells[place]]

    clocks = [place for place in free("time") if values(place) and all(map(is_time_of_day, values(place)))]
    for column in HEADINGS:
        candidates = [place for place in free(column) if place not in clocks]
        if column == "role":
            # "Sender" holds roles in some tables, and people's names in others.
            candidates += [place for place in free("author") if any(key(word) in SPEAKERS for word in values(place))]
        if candidates and column not in answers.columns:
            places[column] = candidates[0]
    if clocks and "time" in places:
        places["clock"] = clocks[0]
    return Columns(headings, places, [answers.columns[column] for column in named if column not in places])


def speakers(words: Collection[str], answers: Answers) -> dict[str, Speaker]:
    """The words that mark an activity are left out."""
    answered = {name_key(word): speaker for word, speaker in answers.roles.items()}
    known = dict(SPEAKERS)
    # Beside "bot" or "IA", an "agente" may well be a person.
    if any(known.get(key(word)) == "agent" and key(word) != "agente" for word in words):
        del known["agente"]
    return {
        word: answered.get(name_key(word)) or known.get(key(word), "unknown")
        for word in words
        if name_key(word) in answered or key(word) not in ACTIVITY
    }
