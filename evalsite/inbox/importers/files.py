"""Reads or previews a file of conversations. Its format is detected from its content, never from its name."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, tzinfo
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import IO

from evalsite.core.errors import UserError
from evalsite.core.files import tables
from evalsite.core.files.tables import Row, Table
from evalsite.core.stored_messages import stored
from evalsite.core.translation import DEFAULT_LANGUAGE
from evalsite.inbox.importers import fields, json_files
from evalsite.inbox.importers.formats.otlp.exports import as_previewed
from evalsite.inbox.importers.formats.table import table_rows
from evalsite.inbox.importers.formats.table.columns import Columns, find_columns, is_heading
from evalsite.inbox.importers.json_conversations import find_meanings, parse_records
from evalsite.inbox.importers.json_records import JsonItem, first_spans, records_in, records_in_document
from evalsite.inbox.importers.omissions import LeftOut, Omission
from evalsite.inbox.importers.progress import Progress
from evalsite.inbox.importers.ratings import ScaleFinder
from evalsite.inbox.importers.roles import Roles, meanings
from evalsite.inbox.importers.types import (
    MAX_BYTES,
    MAX_MEGABYTES,
    ImportAnswers,
    ImportItem,
    ImportPreview,
    ImportQuestion,
    ParsedConversation,
    RoleMeaning,
    SkippedItem,
)
from evalsite.inbox.importers.visibility import Visibilities

START_CHARACTERS = 4_000_000
PREVIEW_ROWS, PREVIEW_RECORDS = 5000, 500
SHOWN = 5
MOST_ROLES_SHOWN = 50

NO_ROWS = stored("import.no_rows", "The table has no rows under its headings.")
UNKNOWN_FORMAT = stored(
    "import.unknown_file", "The file is not in a known format. Use CSV, TSV, XLSX, JSON or JSON Lines."
)


def read_file(
    path: Path,
    answers: ImportAnswers,
    on_progress: Callable[[float], None] = lambda share: None,
    zone: tzinfo = UTC,
    language: str = DEFAULT_LANGUAGE,
) -> Iterator[ImportItem]:
    """Yields the file's conversations and skipped records. `zone` is for a table's times that have none.

    Any UserError or ImportQuestion is raised before the first item, so nothing is half imported.
    """
    progress = Progress(on_progress)
    with _open(path, answers, progress, language) as content:
        if isinstance(content, Table):
            columns, rows = _columns_and_rows(content, answers)
            progress.stage(0.25)
            unread = _unread_sheets_and_columns(content, columns)
            finders = Visibilities(answers), ScaleFinder(answers.rating_scale)
            for found in table_rows.parse_rows(rows, columns, answers, progress, zone, *finders):
                if unread and isinstance(found, ParsedConversation):
                    found, unread = replace(found, omissions=[*unread, *found.omissions]), []
                yield found
            for sheet in content.other_sheets:
                why = stored("import.other_sheet", "Only one sheet is read. Save this one as a file of its own.")
                yield SkippedItem(stored("place.sheet", "sheet “%(name)s”", name=sheet), why)
        else:
            file_meanings = find_meanings(_json_records(content, progress, until=0.15), answers)
            file_meanings.require()
            for found in parse_records(_json_records(content, progress), file_meanings):
                progress.report()
                yield found
    on_progress(1)


def preview_file(
    path: Path, answers: ImportAnswers, zone: tzinfo = UTC, language: str = DEFAULT_LANGUAGE
) -> ImportPreview:
    """Parses the start of the file. Raises a UserError if that shows that the file cannot be read at all."""
    progress = Progress(lambda share: None)
    with _open(path, answers, progress, language) as content:
        if isinstance(content, Table):
            return _table_preview(content, answers, progress, zone)
        return _json_preview(content, answers, progress)


@contextmanager
def _open(path: Path, answers: ImportAnswers, progress: Progress, language: str) -> Iterator[Table | IO[str]]:
    """Opens the file as a table, or as the text of JSON."""
    if path.stat().st_size > MAX_BYTES:
        raise UserError(stored("file.too_large", "The file is larger than %(limit)s MB.", limit=MAX_MEGABYTES))
    is_known = partial(is_heading, answers=answers)
    with progress.open(path) as file:
        if tables.is_workbook(file):
            yield tables.workbook_table(file, is_known, MAX_MEGABYTES, language)
            return
        text = tables.as_text_file(file)
        start = _start(text)
        is_json = json_files.STARTS_AS_JSON.match(start) or json_files.is_json_lines(start)
        yield text if is_json else tables.text_table(text, is_known)


def _start(text: IO[str]) -> str:
    start = text.read(START_CHARACTERS)
    text.seek(0)
    return start


def _json_records(text: IO[str], progress: Progress, most: int | None = None, until: float = 1) -> Iterator[JsonItem]:
    """Yields the records from the start of the file, and moves the progress up to `until`."""
    text.seek(0)
    is_lines = json_files.is_json_lines(_start(text))
    progress.stage(progress.reached + 0.05)
    if not is_lines:
        document = json_files.JsonDocument(text, most)
        outline = document.outline()
        progress.stage(until)
        records = records_in_document(document, outline)
        start = list(islice(records, 1))
        yield from first_spans(document) if document.is_cut and not start else chain(start, records)
        return
    lines = json_files.line_values(text, most)
    progress.stage(until)
    for line in lines:
        yield from [line] if isinstance(line, SkippedItem) else records_in(*line)


def _columns_and_rows(content: Table, answers: ImportAnswers) -> tuple[Columns, Iterator[Row]]:
    if not content.headings:
        raise UserError(tables.EMPTY)
    if len(content.headings) == 1:
        raise UserError(UNKNOWN_FORMAT)
    if not (sample := list(islice(content.rows, tables.SAMPLE_ROWS))):
        raise UserError(NO_ROWS)
    columns = find_columns(content.headings, [row.unformatted() for row in sample], answers)
    # Undo a workbook's formats, except in the message's text. A format may round an id or hide seconds.
    return columns, (row.unformatted(columns.places.get("text")) for row in chain(sample, content.rows))


def _table_preview(content: Table, answers: ImportAnswers, progress: Progress, zone: tzinfo) -> ImportPreview:
    columns, rows = _columns_and_rows(content, answers)
    sample = list(islice(rows, PREVIEW_ROWS))
    whole = [row.cells for row in sample if not row.fault]
    place = columns.places.get("role")
    words = [] if place is None else fields.distinct(columns.role_word(cells[place]) for cells in whole)
    visibilities, scales, question = Visibilities(answers), ScaleFinder(answers.rating_scale), None
    try:
        found = list(table_rows.parse_rows(sample, columns, answers, progress, zone, visibilities, scales))
    except ImportQuestion as asked:
        found, question = [], asked
    return ImportPreview(
        "table",
        _first_few(found),
        question,
        LeftOut().plus([*_unread_sheets_and_columns(content, columns), *_omissions(found)]),
        _roles_shown(meanings(words, answers), answers),
        answers.visibility | visibilities.shown(),
        has_bare_ratings=bool(scales.numbers),
        rating_scale=scales.scale(),
        headings=content.headings,
        rows=whole[:SHOWN],
        columns=columns.chosen(),
        field_columns=[(content.headings[place], is_kept) for place, is_kept in columns.field_columns.items()],
        is_labels_only=columns.is_labels_only,
        zone=str(columns.zone(zone)),
    )


def _json_preview(text: IO[str], answers: ImportAnswers, progress: Progress) -> ImportPreview:
    records = partial(_json_records, text, progress, START_CHARACTERS)
    file_meanings = find_meanings(islice(records(), PREVIEW_ROWS), answers)
    found = list(islice(parse_records(records(), file_meanings), PREVIEW_RECORDS))
    shown = ImportPreview(
        next((each.recorded.source for each in found if isinstance(each, ParsedConversation)), None),
        _first_few([as_previewed(each) for each in found]),
        left_out=LeftOut().plus(_omissions(found)),
        roles=_roles_shown(file_meanings.roles, answers),
        visibility=answers.visibility | file_meanings.visibilities.shown(),
        has_bare_ratings=bool(file_meanings.scales.numbers),
        rating_scale=file_meanings.rating_scale,
    )
    try:
        file_meanings.require()
    except ImportQuestion as question:
        return replace(shown, found=[], question=question)
    return shown


def _roles_shown(roles: Roles, answers: ImportAnswers) -> dict[str, RoleMeaning | None]:
    """The role words to show, including any that an earlier import attempt met past the previewed rows."""
    asked = {word: None for word, meaning in answers.roles.items() if meaning is None}
    return dict(islice(roles.items(), MOST_ROLES_SHOWN)) | asked


def _unread_sheets_and_columns(content: Table, columns: Columns) -> list[Omission]:
    sheets = [Omission("sheets", title) for title in content.unread_sheets]
    return sheets + [Omission("columns", heading) for heading in columns.ignored()]


def _omissions(found: list[ImportItem]) -> Iterator[Omission]:
    return (omission for each in found if isinstance(each, ParsedConversation) for omission in each.omissions)


def _first_few(found: list[ImportItem]) -> list[ImportItem]:
    parsed = [each for each in found if isinstance(each, ParsedConversation)]
    return [*parsed[:SHOWN], *[each for each in found if isinstance(each, SkippedItem)][:SHOWN]]
