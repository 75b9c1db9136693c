"""Parses a table whose rows are messages, or questions with their answers."""

import re
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from datetime import datetime, tzinfo
from functools import lru_cache
from itertools import pairwise
from operator import itemgetter
from typing import Any, NamedTuple

from evalsite.core.dates import DateColumn, DateOrder, read_time
from evalsite.core.errors import UserError
from evalsite.core.files.tables import Row
from evalsite.core.frozen_models import MAX_NAME, fingerprint
from evalsite.core.html_text import from_cell, is_html
from evalsite.core.stored_messages import StoredMessage, require_stored, stored
from evalsite.core.text import label_key, name_key
from evalsite.inbox.importers import fields
from evalsite.inbox.importers.formats.table.columns import TURN_NUMBER, Columns
from evalsite.inbox.importers.formats.table.row_store import RowStore
from evalsite.inbox.importers.omissions import Omission
from evalsite.inbox.importers.progress import Progress
from evalsite.inbox.importers.quoted_mail import without_quoted_history
from evalsite.inbox.importers.ratings import ScaleFinder
from evalsite.inbox.importers.roles import MOST_ROLE_WORDS, FileMeanings, meanings, usual_role
from evalsite.inbox.importers.types import ImportAnswers, ImportItem, ImportQuestion, ParsedConversation, SkippedItem
from evalsite.inbox.importers.visibility import Visibilities
from evalsite.inbox.importers.vocabulary import ENDINGS, STATES
from evalsite.inbox.labels import Labels
from evalsite.inbox.recorded import MAX_PARTS, Customer, Part, RecordedConversation, RecordedEnding

# How many rows are looked at to tell whether a table lists the newest message first.
ORDER_SAMPLE = 5000
WHOLE_NUMBER = re.compile(r"([0-9]+)\.0")
ROUNDED_NUMBER = re.compile(r"[0-9][.,][0-9]+E\+[0-9]+")
TOO_MANY_ROLES = stored(
    "import.too_many_roles", "The role column has too many different values. Say which column holds roles."
)


class Cells(NamedTuple):
    conversation_id: str
    role: str
    text: str
    time: str
    clock: str
    ending: str
    author: str
    state: str
    customer_name: str
    email: str
    phone: str
    order: str
    question: str
    answer: str
    message_id: str
    reply_to: str
    # The cells of `Columns.note_columns`.
    note_marks: list[str]
    # The cells of `Columns.labels`.
    label_cells: list[str]

    @property
    def has_text(self) -> bool:
        return bool(self.text or self.question or self.answer)


@dataclass(frozen=True)
class TableSettings:
    """The choices that apply to every row of one table."""

    columns: Columns
    meanings: FileMeanings
    order: DateOrder | None
    zone: tzinfo

    def time(self, cells: Cells) -> datetime | None:
        # A workbook gives a date cell as its midnight.
        day = cells.time.removesuffix(" 00:00:00")
        text = f"{day} {cells.clock}" if cells.clock and ":" not in day else cells.time
        return read_time(text, self.order, self.zone) if cells.time else None


def parse_rows(
    rows: Iterable[Row],
    columns: Columns,
    answers: ImportAnswers,
    progress: Progress,
    zone: tzinfo,
    visibilities: Visibilities,
    scales: ScaleFinder,
) -> Iterator[ImportItem]:
    """Reads all rows before yielding any conversation, since a conversation's rows may be anywhere in the file."""
    columns.require()
    with closing(RowStore()) as store:
        dates, words = _store_rows(rows, columns, store, visibilities, scales)
        file_meanings = FileMeanings(meanings(words, answers), visibilities, scales)
        file_meanings.require()
        try:
            order = answers.date_order or dates.order()
        except UserError as error:
            raise ImportQuestion("date_order", require_stored(error.reason)) from None
        settings = TableSettings(columns, file_meanings, order, columns.zone(zone))
        is_newest_first = "time" in columns.places and _is_newest_first(store, settings)
        progress.stage(1)
        for skipped in store.skipped():
            progress.report()
            yield skipped
        # One more row may hold only the ending or the rating.
        for done, (conversation, numbered) in enumerate(store.conversations(MAX_PARTS + 2)):
            progress.report(done / store.count)
            yield from _conversation(conversation, numbered, settings, is_newest_first)


def _row_label(number: int) -> StoredMessage:
    return stored("place.row", "row %(number)s", number=number)


def _store_rows(
    rows: Iterable[Row], columns: Columns, store: RowStore, visibilities: Visibilities, scales: ScaleFinder
) -> tuple[DateColumn, list[str]]:
    dates, words = DateColumn(), dict[str, None]()
    # A column that the table lacks is read from an empty cell put at the end.
    pick = itemgetter(*(columns.places.get(name, -1) for name in Cells._fields[:-2]))
    labels, rating_place, last_rated = columns.labels, columns.places.get("rating"), ""
    for row in rows:
        try:
            if row.fault:
                raise UserError(row.fault)
            marks = [row.cells[place] for place in columns.note_columns] if columns.note_columns else []
            picked = (*pick([*row.cells, ""]), marks, labels.cells(row.cells) if labels.columns else [])
            cells = Cells._make(picked)
            rating = "" if rating_place is None else row.cells[rating_place]
            if not columns.is_labels_only:
                _check(cells, has_rating=bool(rating))
            conversation = _conversation_id(cells, columns)
        except UserError as refusal:
            store.skip(_row_label(row.number), require_stored(refusal.reason))
            continue
        dates.see(cells.time)
        if rating and conversation != last_rated:
            scales.see(columns.heading("rating"), rating)
            last_rated = conversation
        if role := columns.role_word(cells.role):
            words[role] = None
        for heading, value in _visibility_marks(cells, columns):
            visibilities.see(heading, value)
        if len(words) > MOST_ROLE_WORDS:
            raise ImportQuestion("columns", TOO_MANY_ROLES)
        store.add(conversation, (row.number, picked))
        if columns.has_chains:
            store.add_reply(conversation, _without_decimal_point(cells.reply_to))
    if columns.has_chains:
        store.join_replies()
    return dates, list(words)


def _conversation_id(cells: Cells, columns: Columns) -> str:
    if columns.has_pairs and "conversation_id" not in columns.places:
        return fingerprint([cells.question, cells.answer, cells.time, cells.clock])[:32]
    return _checked_id(cells.message_id if columns.has_chains else cells.conversation_id, cells.reply_to)


# Neighbouring rows mostly have the same id.
@lru_cache(maxsize=1)
def _checked_id(given: str, reply_to: str) -> str:
    for written in (fields.conversation_id(given), fields.identifier(reply_to)):
        if ROUNDED_NUMBER.fullmatch(written):
            reason = stored(
                "import.rounded_id", "A spreadsheet rounded the id to %(id)s. Save that column as text.", id=written
            )
            raise UserError(reason)
    return _without_decimal_point(given)


def _without_decimal_point(written: str) -> str:
    # A column of numbers that has been through a data frame has 12.0 for 12.
    return number[1] if (number := WHOLE_NUMBER.fullmatch(written)) else written


def _visibility_marks(cells: Cells, columns: Columns) -> list[tuple[str, str]]:
    if not columns.note_columns:
        return []
    # An empty cell counts only in the main column. Exports often fill that only for the team's messages.
    main = columns.places.get("private") if cells.has_text and usual_role(cells.role) != "customer" else None
    marks = zip(columns.note_columns.items(), cells.note_marks, strict=True)
    return [(heading, value) for (place, heading), value in marks if value or place == main]


def _check(cells: Cells, *, has_rating: bool) -> None:
    if not (cells.has_text or cells.ending or has_rating):
        raise UserError(stored("import.no_text", "It has no text."))
    if cells.text and not cells.role:
        raise UserError(stored("import.no_role", "It has no role."))
    if len(cells.role) > MAX_NAME:
        raise UserError(stored("import.role_too_long", "The role has more than %(limit)s characters.", limit=MAX_NAME))


def _is_newest_first(store: RowStore, settings: TableSettings) -> bool:
    """Judged within conversations: an export may list the newest conversation first, but each from its start."""
    steps, seen = [], 0
    for _conversation_id, numbered in store.conversations(MAX_PARTS):
        with suppress(UserError):
            steps += _steps([settings.time(Cells._make(picked)) for _number, picked in numbered])
        if (seen := seen + len(numbered)) > ORDER_SAMPLE:
            break
    return sum(steps) < 0


def _steps(times: list[datetime | None]) -> list[int]:
    """1 for each step forward in time, and -1 for each step back."""
    return [1 if after > before else -1 for before, after in pairwise(filter(None, times)) if after != before]


def _conversation(
    conversation: str, numbered: list[tuple[int, tuple[Any, ...]]], settings: TableSettings, is_newest_first: bool
) -> Iterator[ImportItem]:
    where = _row_label(numbered[0][0])
    if len(numbered) > MAX_PARTS + 1:
        yield SkippedItem(where, fields.TOO_MANY_PARTS)
        return
    if settings.columns.has_pairs and "conversation_id" not in settings.columns.places:
        # Its id is a hash of the row, so any further rows are copies.
        numbered = numbered[:1]
    rows: list[tuple[Cells, list[Part]]] = []
    omissions: list[Omission] = []
    for number, picked in numbered:
        cells = Cells._make(picked)
        try:
            rows.append((cells, _parts(cells, settings, omissions)))
        except UserError as refusal:
            yield SkippedItem(_row_label(number), require_stored(refusal.reason))
    times = [parts[0].at for _cells, parts in rows if parts]
    if sum(len(parts) for _cells, parts in rows) > MAX_PARTS:
        yield SkippedItem(where, fields.TOO_MANY_PARTS)
    elif times:
        # Only the order of the rows tells messages of the same minute apart.
        steps = set(_steps(times))
        if all(times) and (steps == {-1} or (is_newest_first and steps != {1})):
            rows.reverse()
        if all(TURN_NUMBER.fullmatch(cells.order) for cells, parts in rows if parts):
            rows.sort(key=lambda row: float(row[0].order) if row[1] else float("inf"))
        elif any(cells.order for cells, _parts in rows):
            omissions.append(Omission("values", settings.columns.heading("order")))
        by_part: list[tuple[Cells, Part | None]] = []
        for cells, parts in rows:
            by_part += [(cells, part) for part in parts] or [(cells, None)]
            omissions += _unknown_values(cells, settings.columns) if cells.ending or cells.state else ()
        labels, lost = _labels(rows, settings)
        yield ParsedConversation(conversation, where, _recorded(by_part, labels), omissions + lost)
    elif not any(Cells._make(picked).has_text for _number, picked in numbered):
        labels, lost = _labels(rows, settings)
        if settings.columns.is_labels_only or labels.rating:
            recorded = RecordedConversation(source="table", labels=labels)
            yield ParsedConversation(conversation, where, recorded, lost, is_labels_only=True)
        else:
            yield SkippedItem(where, fields.NO_MESSAGES)


def _labels(rows: list[tuple[Cells, list[Part]]], settings: TableSettings) -> tuple[Labels, list[Omission]]:
    return settings.columns.labels.labels([cells.label_cells for cells, _parts in rows], settings.meanings.rating_scale)


def _unknown_values(cells: Cells, columns: Columns) -> Iterator[Omission]:
    for column, value in (("ending", cells.ending), ("state", cells.state)):
        if value and label_key(value) not in ENDINGS and label_key(value) not in STATES:
            yield Omission("values", columns.heading(column))


def _recorded(rows: list[tuple[Cells, Part | None]], labels: Labels) -> RecordedConversation:
    names: list[str] = []
    contact: dict[str, str] = {}
    for cells, part in rows:
        if cells.customer_name:
            names.append(fields.label(cells.customer_name))
        if part and part.kind == "customer":
            names.append(part.author_name)
            contact |= {name: fields.label(cell) for name in ("email", "phone") if (cell := getattr(cells, name))}
    parts = fields.in_time_order([part for _cells, part in rows if part])
    if any("<" in cells.text and is_html(cells.text) for cells, _part in rows):
        parts = without_quoted_history(parts)
    with_status = [row for row in rows if row[0].ending or row[0].state]
    with_status.sort(key=lambda row: row[1].at.timestamp() if row[1] and row[1].at else float("inf"))
    latest_first = [cells for cells, _part in reversed(with_status)]
    states = (STATES.get(label_key(cells.state or cells.ending)) for cells in latest_first)
    return RecordedConversation(
        source="table",
        parts=parts,
        customer=Customer(names=fields.distinct(names), attributes=contact),
        ending=_ending(latest_first, parts),
        state=next(filter(None, states), None),
        labels=labels,
    )


def _ending(latest_first: list[Cells], parts: list[Part]) -> RecordedEnding | None:
    if stated := next(filter(None, (ENDINGS.get(label_key(cells.ending)) for cells in latest_first)), None):
        return stated
    implied = ENDINGS.get(label_key(next((cells.state for cells in latest_first if cells.state), "")))
    # A ticket that a person solved after taking over is still a handoff.
    may_be_handoff = any(part.kind in ("teammate", "unknown") for part in parts)
    return None if implied == "resolved" and may_be_handoff else implied


def _parts(cells: Cells, settings: TableSettings, omissions: list[Omission]) -> list[Part]:
    role = settings.columns.role_word(cells.role)
    marks = _visibility_marks(cells, settings.columns)
    is_note = bool(marks) and settings.meanings.visibilities.is_note(marks)
    parts = []
    speaker = settings.meanings.roles.get(role)
    for written, meaning in ((cells.text, speaker), (cells.question, "customer"), (cells.answer, "agent")):
        if not written:
            continue
        kind = "note" if is_note else meaning
        name = cells.author or (role if kind == "unknown" else "")
        text, images, has_hidden_text = from_cell(written)
        if has_hidden_text:
            omissions.append(Omission("content", "hidden_html"))
        details: dict[str, Any] = {"attachments": images} if images else {}
        if name:
            author = fields.author_key("table", name_key(name)) if kind == "unknown" else ""
            details |= {"author": author, "author_name": fields.label(name)}
        parts.append(Part(kind=kind, at=settings.time(cells), text=fields.within_length(text), **details))
    return parts
