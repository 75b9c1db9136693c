"""Conversations from a table with one message a row."""

import re
from collections.abc import Iterable, Iterator
from contextlib import closing
from operator import itemgetter
from typing import NamedTuple

from inbox.importers import fields
from inbox.importers.bodies import from_html, is_html
from inbox.importers.columns import Columns, speakers
from inbox.importers.progress import Progress
from inbox.importers.results import Answers, Arrival, Question, Skipped
from inbox.importers.spill import Spill
from inbox.importers.vocabulary import ENDINGS, NO, STATES, YES, key
from inbox.recorded import MAX_PARTS, Customer, Part, Recorded, Speaker
from records.base import MAX_NAME
from records.dates import DateColumn, DateOrder, read_time
from records.phrases import Phrase, Refusal
from records.phrases import phrase as _
from records.tables import Row
from records.text import name_key

MOST_ROLE_WORDS = 10_000
WHOLE_NUMBER = re.compile(r"([0-9]+)\.0")
ROUNDED_NUMBER = re.compile(r"[0-9][.,][0-9]+E\+[0-9]+")


class Cells(NamedTuple):
    conversation_id: str
    role: str
    text: str
    time: str
    clock: str
    ending: str
    author: str
    private: str
    public: str
    state: str
    name: str
    email: str
    phone: str


def conversations(
    rows: Iterable[Row], columns: Columns, answers: Answers, progress: Progress
) -> Iterator[Arrival | Skipped]:
    """Every row is seen before anything is given, since the last one may settle the dates or belong to the first."""
    columns.require()
    with closing(Spill()) as spill:
        dates, words = _put_aside(rows, columns, spill)
        try:
            order = answers.date_order or dates.order()
        except Refusal as doubt:
            raise Question("date_order", doubt.reason) from None
        roles = speakers(words, answers)
        progress.stage(1)
        for skipped in spill.skipped():
            progress.report()
            yield skipped
        # One more row may hold only the ending.
        for done, (conversation, numbered) in enumerate(spill.conversations(MAX_PARTS + 2)):
            progress.report(done / spill.count)
            yield from _conversation(conversation, numbered, roles, order)


def _row(number: int) -> Phrase:
    return _("row %(number)s", number=number)


def _put_aside(rows: Iterable[Row], columns: Columns, spill: Spill) -> tuple[DateColumn, set[str]]:
    dates, words = DateColumn(), set[str]()
    # A column that the table lacks is read from an empty cell put at the end.
    pick = itemgetter(*(columns.places.get(name, -1) for name in Cells._fields))
    for row in rows:
        try:
            if row.fault:
                raise Refusal(row.fault)
            cells = Cells._make(picked := pick([*row.cells, ""]))
            _check(cells)
        except Refusal as refusal:
            spill.skip(_row(row.number), refusal.reason)
            continue
        dates.see(cells.time)
        words.add(cells.role)
        if len(words) > MOST_ROLE_WORDS:
            raise Question("columns", _("The role column has too many different values. Say which column holds roles."))
        # A column of numbers that has been through a data frame has 12.0 for 12.
        number = WHOLE_NUMBER.fullmatch(cells.conversation_id)
        spill.add(number[1] if number else cells.conversation_id, (row.number, picked))
    return dates, words


def _check(cells: Cells) -> None:
    if ROUNDED_NUMBER.fullmatch(fields.conversation_id(cells.conversation_id)):
        raise Refusal(_("A spreadsheet rounded the id to %(id)s. Save that column as text.", id=cells.conversation_id))
    if not cells.text and not cells.ending:
        raise Refusal(_("It has no text."))
    if cells.text and not cells.role:
        raise Refusal(_("It has no role."))
    if len(cells.role) > MAX_NAME:
        raise Refusal(_("The role has more than %(limit)s characters.", limit=MAX_NAME))


def _conversation(
    conversation: str, numbered: list[tuple[int, tuple[str, ...]]], roles: dict[str, Speaker], order: DateOrder | None
) -> Iterator[Arrival | Skipped]:
    where = _row(numbered[0][0])
    if len(numbered) > MAX_PARTS + 1:
        yield Skipped(where, fields.TOO_MANY_PARTS)
        return
    parts: list[Part] = []
    names: list[str] = []
    contact: dict[str, str] = {}
    endings, states = [], []
    for number, picked in numbered:
        cells = Cells._make(picked)
        try:
            part = _part(cells, roles, order) if cells.text else None
        except Refusal as refusal:
            yield Skipped(_row(number), refusal.reason)
            continue
        if part:
            parts.append(part)
        if cells.name:
            names.append(fields.label(cells.name))
        if part and part.kind == "customer":
            names.append(part.author_name)
            contact |= {name: fields.label(cell) for name in ("email", "phone") if (cell := getattr(cells, name))}
        if cells.ending or cells.state:
            # Exports list the newest row first as often as last.
            rank = (part.at.timestamp() if part and part.at else float("inf"), number)
            endings += [(rank, ENDINGS[word]) for word in [key(cells.ending)] if word in ENDINGS]
            states += [(rank, STATES[word]) for word in [key(cells.state or cells.ending)] if word in STATES]
    if len(parts) > MAX_PARTS:
        yield Skipped(where, fields.TOO_MANY_PARTS)
    elif parts:
        recorded = Recorded(
            source="table",
            parts=fields.in_time_order(parts),
            customer=Customer(names=fields.distinct(names), attributes=contact),
            ending=max(endings)[1] if endings else None,
            state=max(states)[1] if states else None,
        )
        yield Arrival(conversation, where, recorded)
    elif not any(Cells._make(picked).text for _number, picked in numbered):
        yield Skipped(where, fields.NO_MESSAGES)


def _part(cells: Cells, roles: dict[str, Speaker], order: DateOrder | None) -> Part:
    is_private = (cells.private and key(cells.private) in YES) or (cells.public and key(cells.public) in NO)
    kind = "note" if is_private else roles.get(cells.role)
    name = cells.author or (cells.role if kind == "unknown" else "")
    text, images = from_html(cells.text) if is_html(cells.text) else (cells.text, [])
    return Part(
        kind=kind or "activity",
        at=read_time(_time(cells), order) if cells.time else None,
        text=fields.within_length(text),
        attachments=images,
        arguments={},
        author=fields.author_key("table", name_key(name)) if kind == "unknown" else "",
        author_name=name and fields.label(name),
    )


def _time(cells: Cells) -> str:
    # A workbook gives a date cell as its midnight.
    day = cells.time.removesuffix(" 00:00:00")
    return f"{day} {cells.clock}" if cells.clock and ":" not in day else cells.time
