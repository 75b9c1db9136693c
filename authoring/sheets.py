"""Reading a CSV or XLSX file of simulations."""

import io
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

from openpyxl.utils import get_column_letter

from authoring.columns import LABELS, REPEATABLE, is_heading, is_message_heading
from authoring.placing import Batch
from authoring.rows import scenario_of
from flows.config import FlowConfig
from records import tables
from records.phrases import Phrase, Refusal
from records.phrases import phrase as _
from records.spreadsheets import as_read
from records.text import one_line
from simulations.obstacles import warnings_for
from simulations.scenario import Scenario

MAX_MEGABYTES = 10
MAX_BYTES = MAX_MEGABYTES * 1024 * 1024
MAX_UNZIPPED_MEGABYTES = 100
MAX_ROWS = 10_000
ROWS_NAMED = 5
TOO_LARGE = _("The file is larger than %(limit)s MB. Split it, and add the parts.", limit=MAX_MEGABYTES)


class Entry(NamedTuple):
    row: tables.Row
    scenario: Scenario


class BadRow(NamedTuple):
    number: int
    why: Phrase


@dataclass(frozen=True)
class Sheet:
    headings: list[str]
    rows: list[tables.Row]
    # They look like tables of simulations too, and are not read.
    other_sheets: list[str]

    def heading(self, place: int) -> str:
        return one_line(self.headings[place], 60) or str(_("Column %(letter)s", letter=get_column_letter(place + 1)))

    def values(self, place: int) -> list[str]:
        """The distinct ones in a column."""
        return list(dict.fromkeys(row.cells[place] for row in self.rows if not row.fault and row.cells[place]))

    def ignored(self, meanings: Sequence[str]) -> list[int]:
        return [place for place, meaning in enumerate(meanings) if not meaning and self.values(place)]

    def read(self, meanings: Sequence[str], config: FlowConfig) -> tuple[list[Entry], list[BadRow]]:
        """`meanings` has a column for each heading, or "". A row with nothing in those columns is skipped."""
        self._check(meanings)
        entries, bad = [], []
        for row in self.rows:
            cells: defaultdict[str, list[str]] = defaultdict(list)
            for column, cell in zip(meanings, row.cells, strict=False):
                if column:
                    cells[column] += filter(None, [as_read(cell)])
            try:
                if row.fault:
                    raise Refusal(row.fault)
                if any(cells.values()):
                    entries.append(Entry(row, scenario_of(dict(cells), config)))
            except Refusal as refusal:
                bad.append(BadRow(row.number, refusal.reason))
        return entries, bad

    def _check(self, meanings: Sequence[str]) -> None:
        if not {"message", "follow_up"} & set(meanings):
            found = one_line(", ".join(filter(None, self.headings)), 200)
            raise Refusal(_("Say which column holds the customer's message. The headings are: %(found)s.", found=found))
        for column, label in LABELS.items():
            if column not in REPEATABLE and meanings.count(column) > 1:
                raise Refusal(_("Only one column can hold “%(label)s”.", label=label))


def open_sheet(data: bytes) -> Sheet:
    """The format is told from what the file holds, never from its name."""
    if len(data) > MAX_BYTES:
        raise Refusal(TOO_LARGE)
    file = io.BytesIO(data)
    if tables.is_workbook(file):
        table = tables.workbook_table(file, is_heading, MAX_UNZIPPED_MEGABYTES, is_message_heading)
    else:
        table = tables.text_table(tables.as_text_file(file), is_heading, is_message_heading)
    if not table.headings:
        raise Refusal(tables.EMPTY)
    if len(table.headings) > tables.MOST_COLUMNS:
        raise Refusal(_("The table has more than %(limit)s columns.", limit=tables.MOST_COLUMNS))
    rows = list(islice(table.rows, MAX_ROWS + 1))
    if not rows:
        raise Refusal(_("The table has no rows under its headings."))
    if len(rows) > MAX_ROWS:
        raise Refusal(_("The table has more than %(limit)s rows. Split it, and add the parts.", limit=MAX_ROWS))
    return Sheet(table.headings, rows, table.other_sheets)


def batch_of(entries: Sequence[Entry], name: str, *, split: bool, by: int | None, update: bool) -> Batch:
    """`by` is the place of the column whose values get an evaluation each."""
    groups = None if by is None else [as_read(entry.row.cells[by]) for entry in entries]
    return Batch(name, [entry.scenario for entry in entries], split or by is not None, groups, update)


def warnings_by_row(entries: Sequence[Entry], config: FlowConfig) -> dict[str, Phrase]:
    """Each warning once, with the rows that have it."""
    numbers: defaultdict[str, list[int]] = defaultdict(list)
    for entry in entries:
        for warning in warnings_for(entry.scenario, config):
            numbers[str(warning)].append(entry.row.number)
    return {warning: _rows(rows) for warning, rows in numbers.items()}


def _rows(numbers: list[int]) -> Phrase:
    listed = ", ".join(map(str, numbers[:ROWS_NAMED]))
    if len(numbers) > ROWS_NAMED:
        return _("Rows %(numbers)s and %(count)s more", numbers=listed, count=len(numbers) - ROWS_NAMED)
    return _("Rows %(numbers)s", numbers=listed) if len(numbers) > 1 else _("Row %(number)s", number=listed)
