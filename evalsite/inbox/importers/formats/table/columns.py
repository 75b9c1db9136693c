"""Works out which column of a table holds what, from its headings, its first rows and the user's answers."""

import re
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from datetime import UTC, tzinfo
from functools import cached_property
from typing import get_args

from evalsite.core.dates import is_time_of_day
from evalsite.core.files.tables import Row
from evalsite.core.stored_messages import listed, stored
from evalsite.core.text import label_key, name_key, one_line
from evalsite.inbox.importers import visibility
from evalsite.inbox.importers.formats.table.label_columns import LabelColumns, field_places, is_rating
from evalsite.inbox.importers.read_labels import LABEL_COLUMNS, label_name_key
from evalsite.inbox.importers.roles import HUMAN, usual_role
from evalsite.inbox.importers.types import COLUMN_LABELS, Column, ImportAnswers, ImportQuestion
from evalsite.inbox.importers.visibility import is_type_heading, is_visibility_heading
from evalsite.inbox.importers.vocabulary import (
    HEADINGS,
    PRIVATE,
    PUBLIC,
    ROLE_FLAGS,
    ROOM_HEADINGS,
    SPEAKERS,
    label_keys,
)

# A word that also fills cells, such as "Cliente", does not show which row has the headings.
KNOWN = {word for listed in HEADINGS.values() for word in listed} - {*SPEAKERS, *PRIVATE, *PUBLIC}
IN_UTC = re.compile(r"(?<![a-z])(utc|gmt)(?![a-z]| ?[+-])", re.IGNORECASE)
TURN_NUMBER = re.compile(r"[0-9]{1,15}(?:\.[0-9]{1,6})?")
# Columns that are looked for only where the table lacks those of the usual layout.
PAIR, CHAIN = ("question", "answer"), ("message_id", "reply_to")
LOOSE_RATING_HEADINGS = label_keys("nota, feedback, user feedback, customer feedback")
COMMENT_HEADINGS = label_keys("comment, comentario")


def is_heading(cell: str, answers: ImportAnswers) -> bool:
    return bool(cell) and (_heading_key(cell) in KNOWN or cell in answers.columns.values())


def _heading_key(heading: str) -> str:
    return label_key(IN_UTC.sub("", heading))


@dataclass(frozen=True)
class Columns:
    headings: list[str]
    # Column indexes by the names in HEADINGS, plus "clock" for a separate time of day.
    places: dict[str, int]
    # Headings that the user named, and that the table does not have.
    absent: list[str]
    # The index and heading of each column that may mark a row as an internal note.
    note_columns: dict[int, str]
    # The indexes of the other columns that can be fields, each with whether it is kept.
    field_columns: dict[int, bool]
    # Each row has a conversation's id and its rating or tags, and no message.
    is_labels_only: bool

    @cached_property
    def labels(self) -> LabelColumns:
        named: list[tuple[str | None, int]] = [(it, self.places[it]) for it in LABEL_COLUMNS if it in self.places]
        named += [(None, place) for place, is_kept in self.field_columns.items() if is_kept]
        return LabelColumns([(column, self.headings[place], place) for column, place in named])

    def chosen(self) -> dict[Column, str]:
        return {column: self.headings[self.places[column]] for column in get_args(Column) if column in self.places}

    def ignored(self) -> list[str]:
        used = {*self.places.values(), *self.note_columns, *(place for _column, _heading, place in self.labels.columns)}
        return [heading for place, heading in enumerate(self.headings) if heading and place not in used]

    def zone(self, usual: tzinfo) -> tzinfo:
        """The time zone for times that have none: UTC if their heading says so, or else `usual`."""
        headings = (self.headings[self.places[column]] for column in ("time", "clock") if column in self.places)
        return UTC if any(map(IN_UTC.search, headings)) else usual

    @cached_property
    def _role_flag(self) -> tuple[str, ...] | None:
        return ROLE_FLAGS.get(label_key(self.heading("role")))

    def role_word(self, cell: str) -> str:
        """Returns the cell's role word. Under a heading such as Inbound, yes and no are turned into one."""
        if self._role_flag and (is_yes := visibility.yes_or_no(cell)) is not None:
            return self._role_flag[0 if is_yes else 1]
        return cell

    def heading(self, column: str) -> str:
        return self.headings[self.places[column]] if column in self.places else ""

    @cached_property
    def has_pairs(self) -> bool:
        """Whether each row is a question and its answer."""
        return any(column in self.places for column in PAIR)

    @cached_property
    def has_chains(self) -> bool:
        """Whether rows are grouped by which one replies to which."""
        return "conversation_id" not in self.places and "reply_to" in self.places

    def require(self) -> None:
        """Raises an ImportQuestion if a required column is missing."""
        found = one_line(", ".join(filter(None, self.headings)), 200)
        if self.absent:
            reason = stored(
                "import.no_such_column",
                "No column is headed “%(name)s”. The headings are: %(found)s.",
                name=self.absent[0],
                found=found,
            )
            raise ImportQuestion("columns", reason)
        required: list[Column] = ["message_id" if self.has_chains else "conversation_id", "role", "text"]
        if self.has_pairs:
            required = ["question", "answer"]
        elif self.is_labels_only:
            required = ["conversation_id"]
        if missing := [column for column in required if column not in self.places]:
            labels = (stored("join.quoted", "“%(label)s”", label=COLUMN_LABELS[column]) for column in missing)
            reason = stored(
                "import.missing_columns",
                "Say which column holds: %(missing)s. The headings are: %(found)s.",
                missing=listed(labels),
                found=found,
            )
            raise ImportQuestion("columns", reason, missing)


def find_columns(headings: list[str], sample: list[Row], answers: ImportAnswers) -> Columns:
    names = [name_key(heading) for heading in headings]
    named = {column: name_key(heading) for column, heading in answers.columns.items() if heading}
    finder = _ColumnFinder(headings, sample, answers)
    finder.places |= {column: names.index(name) for column, name in named.items() if name in names}
    absent = [answers.columns[column] for column in named if column not in finder.places]
    finder.pick_usual_columns()
    finder.pick_question_and_answer()
    finder.pick_conversation_id()
    finder.pick_label_columns()
    is_labels_only = finder.pick_labels_only()
    note_columns = finder.note_columns()
    return Columns(headings, finder.places, absent, note_columns, finder.field_columns(note_columns), is_labels_only)


class _ColumnFinder:
    """Picks the columns that the user has not named, by their headings and the first rows."""

    def __init__(self, headings: list[str], sample: list[Row], answers: ImportAnswers) -> None:
        self.headings, self.answers = headings, answers
        self.keys = [_heading_key(heading) for heading in headings]
        self.rows = [row.cells for row in sample if not row.fault]
        self.places: dict[str, int] = {}

    def pick_usual_columns(self) -> None:
        clocks = [place for place in self._unused(HEADINGS["time"]) if self._all(place, is_time_of_day)]
        for column in (column for column in HEADINGS if column not in (*PAIR, *CHAIN, *LABEL_COLUMNS)):
            candidates = [place for place in self._unused(HEADINGS[column]) if place not in clocks]
            if column == "role":
                # "Sender" holds roles in some tables, and people's names in others.
                others = self._unused([*HEADINGS["author"], *HEADINGS["message_type"]])
                candidates += [place for place in others if any(map(_is_speaker, self._values(place)))]
                candidates += self._unused(ROLE_FLAGS)
            elif column == "private":
                candidates = [place for place in self._visibility_columns() if place not in self.places.values()]
            elif column == "order":
                candidates = [place for place in candidates if self._all(place, TURN_NUMBER.fullmatch)]
            self._pick(column, candidates)
        if clocks and "time" in self.places:
            self.places["clock"] = clocks[0]

    def pick_question_and_answer(self) -> None:
        if "role" not in self.places:
            questions, replies = self._unused(HEADINGS["question"]), self._unused(HEADINGS["answer"])
            if "text" in self.places:
                questions.append(self.places["text"])
            else:
                questions += [place for place, key in enumerate(self.keys) if SPEAKERS.get(key) == "customer"]
                replies += [place for place, key in enumerate(self.keys) if SPEAKERS.get(key) == "agent"]
            if (questions or "question" in self.places) and (replies or "answer" in self.places):
                self._pick("question", questions)
                self._pick("answer", replies)
        if taken := [self.places[column] for column in PAIR if column in self.places]:
            unused = [column for column, place in self.places.items() if place in taken and column not in PAIR]
            for column in (*unused, "role", "text", "author"):
                self.places.pop(column, None)

    def pick_conversation_id(self) -> None:
        """Picks the column that groups rows. A bare "id" is dropped if it numbers messages and another id repeats."""
        place = self.places.get("conversation_id")
        rooms, parents = self._unused(ROOM_HEADINGS), self._unused(HEADINGS["reply_to"])
        if place is not None and "conversation_id" not in self.answers.columns and self._numbers_messages(place):
            other_ids = (place for place in self._unused(self.keys) if re.search("^id|id$|key$|ref$", self.keys[place]))
            if rooms or parents or "reply_to" in self.places or any(map(self._repeats, other_ids)):
                del self.places["conversation_id"]
        self._pick("conversation_id", rooms)
        if "conversation_id" not in self.places and "role" in self.places:
            self._pick("reply_to", parents)
            self._pick("message_id", self._unused(HEADINGS["message_id"]) if "reply_to" in self.places else [])

    def pick_label_columns(self) -> None:
        keys = list(map(label_name_key, self.headings))
        for column in LABEL_COLUMNS:
            words = [*HEADINGS[column], *(LOOSE_RATING_HEADINGS if column == "rating" else ())]
            headed = [keys.index(word) for word in words if word in keys]
            found = [place for place in headed if place not in self.places.values() and not self._is_ignored(place)]
            # A heading such as "Nota" or "Feedback" is over ratings in some tables, and over remarks in others.
            self._pick(column, [it for it in found if keys[it] in HEADINGS[column] or self._all(it, is_rating)])

    def pick_labels_only(self) -> bool:
        """Whether the table is a survey's export, or the like. If so, drops the columns that only messages have."""
        places = self.places
        if places.keys() & {"role", *PAIR} or not places.keys() & {"rating", "tags"} or "conversation_id" not in places:
            return False
        ids = self._values(places["conversation_id"])
        has_comments = "text" in places and "rating" in places and self.keys[places["text"]] in COMMENT_HEADINGS
        if ("text" in places and not has_comments) or len(set(ids)) < 0.8 * len(ids):
            return False
        self._pick("rating_comment", [places["text"]] if has_comments else [])
        self.places = {column: places[column] for column in ("conversation_id", *LABEL_COLUMNS) if column in places}
        return True

    def field_columns(self, note_columns: Collection[int]) -> dict[int, bool]:
        of_messages = {*HEADINGS["message_id"], *HEADINGS["reply_to"], *HEADINGS["time"], *HEADINGS["author"]}
        used = {*self.places.values(), *note_columns}
        used |= {place for place, key in enumerate(self.keys) if key in of_messages}
        used |= {place for place, heading in enumerate(self.headings) if is_visibility_heading(heading)}
        places = field_places(self.headings, self.rows, used, self.places.get("conversation_id"))
        return {place: not self._is_ignored(place) for place in places}

    def note_columns(self) -> dict[int, str]:
        """Finds all columns that may mark notes. The user's choice replaces the first, and "no column" all of them."""
        types = self._headed(HEADINGS["message_type"])
        found: dict[int, str] = {}
        for column, candidates in (("message_type", types), ("private", self._visibility_columns())):
            if (chosen := self.places.get(column)) is None:
                continue
            for place in (chosen, *(place for place in candidates[1:] if place not in self.places.values())):
                is_renamed = column == "message_type" and not is_type_heading(self.headings[place])
                found[place] = column if is_renamed else self.headings[place]
        return found

    def _visibility_columns(self) -> list[int]:
        usual = self._headed(HEADINGS["private"])
        others = [place for place, heading in enumerate(self.headings) if is_visibility_heading(heading)]
        return [place for place in dict.fromkeys(usual + others) if not self._holds_notes_themselves(place)]

    def _pick(self, column: str, candidates: list[int]) -> None:
        if candidates and column not in self.answers.columns:
            self.places.setdefault(column, candidates[0])

    def _is_ignored(self, place: int) -> bool:
        return name_key(self.headings[place]) in map(name_key, self.answers.ignored_columns)

    def _headed(self, words: Iterable[str]) -> list[int]:
        return [self.keys.index(word) for word in words if word in self.keys]

    def _unused(self, words: Iterable[str]) -> list[int]:
        return [place for place in self._headed(words) if place not in self.places.values()]

    def _values(self, place: int) -> list[str]:
        return [cells[place] for cells in self.rows if cells[place]]

    def _all(self, place: int, test: Callable[[str], object]) -> bool:
        return bool(values := self._values(place)) and all(map(test, values))

    def _repeats(self, place: int) -> bool:
        return len(set(values := self._values(place))) < len(values)

    def _holds_notes_themselves(self, place: int) -> bool:
        heading, values = self.headings[place], self._values(place)
        has_marks = any(visibility.usual_meaning(heading, value) for value in values)
        return not has_marks and any(visibility.is_text_of_a_note(heading, value) for value in values)

    def _numbers_messages(self, place: int) -> bool:
        has_two_roles = "role" in self.places and len(set(self._values(self.places["role"]))) > 1
        return self.keys[place] == "id" and has_two_roles and not self._repeats(place)


def _is_speaker(word: str) -> bool:
    return usual_role(word) in ("customer", "agent", "teammate") or label_key(word) in HUMAN
