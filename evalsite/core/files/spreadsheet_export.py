"""Writes CSV and XLSX files in which users' and models' text cannot become a formula, a number or a date."""

import codecs
import csv
import io
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import date, datetime
from decimal import Decimal
from html import escape
from typing import Any
from zipfile import ZIP_DEFLATED, ZipFile

from evalsite.core.translation import gettext_lazy as _

Value = str | float | date | None
Rows = Iterable[Sequence[Value]]

LONGEST_CELL = 32_767
CUT = _("… (cut here: a cell holds no more)")
# Excel's limit, less a row for the headings and one for SHEET_CUT.
MOST_ROWS = 1_048_574
# A ZIP entry of unknown size must stay under 2 GiB.
LARGEST_SHEET = 2_000_000_000
SHEET_CUT = _("… (cut here: a workbook holds no more. Export as CSV to get every row.)")
SHEET = "xl/worksheets/sheet1.xml"
PIECE_SIZE = 64 * 1024
FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]|[\t\r\n']")
# A spreadsheet would drop the zeros of 007, and take 1/2 for a date.
NUMBER_OR_DATE = re.compile(r"[\s($€]*\d[\d\s.,:/%)eE+-]*|(?i:true|false)")
# Where the separator is a semicolon, as in Brazil and Spain, the text after one starts a new cell.
AFTER_A_SEMICOLON = re.compile(r"(;)(?=[=+\-@])")
# The same danger in a file of semicolons. Its guard is an invisible character, since real text often has ",'-".
AFTER_A_COMMA = re.compile(r"(?<=,)(?=[=+\-@])")
NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
# Excel reads _x0041_ as the letter A.
EXCEL_ESCAPE = re.compile(r"_(?=x[0-9A-Fa-f]{4}_)")


class _Pieces(io.RawIOBase):
    """A file that cannot seek, and that holds what was written only until it is taken."""

    def __init__(self) -> None:
        self.held = bytearray()

    def write(self, data: Any) -> int:
        self.held += data
        return len(data)

    def take(self) -> bytes:
        piece, self.held = bytes(self.held), bytearray()
        return piece


def as_csv(rows: Rows, decimal_mark: str = ".") -> bytes:
    return b"".join(stream_csv(rows, decimal_mark))


def stream_csv(rows: Rows, decimal_mark: str = ".") -> Iterator[bytes]:
    """Write CSV, a piece at a time. Text that a spreadsheet would take for a formula or a value gets an apostrophe.

    Spreadsheets that use a decimal comma expect semicolons between cells.
    """
    has_semicolons = decimal_mark == ","

    def marked(value: Value) -> Value:
        if isinstance(value, float | Decimal):
            return str(value).replace(".", decimal_mark)
        if not isinstance(value, str):
            return value
        text = f"'{value}" if FORMULA.match(value) or NUMBER_OR_DATE.fullmatch(value) else value
        text = AFTER_A_SEMICOLON.sub(r"\1'", text)
        return AFTER_A_COMMA.sub("\ufeff", text) if has_semicolons else text

    file = _Pieces()
    # Without the byte-order mark, Excel misreads accents.
    writer = csv.writer(codecs.getwriter("utf-8-sig")(file), delimiter=";" if has_semicolons else ",")
    for row in rows:
        writer.writerow(map(marked, row))
        if len(file.held) >= PIECE_SIZE:
            yield file.take()
    yield file.take()


def unescape_cell(text: str) -> str:
    """Normalises a cell's text and removes the apostrophes that `as_csv` adds. Applying it twice is safe."""
    text = NOT_IN_XML.sub("\ufffd", text).replace("\ufeff", "").replace("\r\n", "\n").replace("\r", "\n").strip()
    text = re.sub(r";'+(?=[=+\-@])", ";", text)
    if not text.startswith("'"):
        return text
    bare = re.sub(r"\A['\s]+", "", text)
    return bare if FORMULA.match(bare) or NUMBER_OR_DATE.fullmatch(bare) else "'" + text.lstrip("'")


def as_xlsx(rows: Rows) -> bytes:
    return b"".join(stream_xlsx(rows))


def stream_xlsx(rows: Rows) -> Iterator[bytes]:
    """Write XLSX, a piece at a time. A cell or a sheet that is past its limit ends with a notice.

    openpyxl gives no byte before the last row, and a proxy would time out. So it writes only the parts
    around the rows.
    """
    parts, cells = _empty_workbook()
    start, end = re.split(rb"<sheetData ?/>|<sheetData></sheetData>", parts.pop(SHEET))
    file = _Pieces()
    with ZipFile(file, "w", ZIP_DEFLATED) as archive:
        for name, content in parts.items():
            archive.writestr(name, content)
        with archive.open(SHEET, "w") as sheet:
            size = sheet.write(start + b"<sheetData>")
            for number, row in enumerate(rows, 1):
                is_full = number > MOST_ROWS + 1 or size > LARGEST_SHEET
                size += sheet.write(cells.row(number, [str(SHEET_CUT)] if is_full else row))
                if is_full:
                    break
                if len(file.held) >= PIECE_SIZE:
                    yield file.take()
            sheet.write(b"</sheetData>" + end)
    yield file.take()


def _empty_workbook() -> tuple[dict[str, bytes], "_SheetXml"]:
    """The files of a workbook with no rows, by name, and a writer of rows that uses its styles."""
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell

    workbook, file = Workbook(write_only=True), io.BytesIO()
    sheet = workbook.create_sheet()
    sheet.freeze_panes = "A2"
    # In a narrower column, a date with its time shows as ####.
    sheet.sheet_format.defaultColWidth = 20
    text, day, moment = (WriteOnlyCell(sheet) for _style in range(3))
    text.quotePrefix, day.number_format, moment.number_format = True, "yyyy-mm-dd", "yyyy-mm-dd h:mm:ss"
    cells = _SheetXml(text.style_id, day.style_id, moment.style_id)
    workbook.save(file)
    with ZipFile(file) as archive:
        return {name: archive.read(name) for name in archive.namelist()}, cells


class _SheetXml:
    """Writes a sheet's rows as XML. It takes the ids of three styles."""

    def __init__(self, text: int, day: int, moment: int) -> None:
        from openpyxl.utils import get_column_letter
        from openpyxl.utils.datetime import to_excel

        self.text, self.day, self.moment = text, day, moment
        self.letter = get_column_letter
        self.serial: Callable[[date], float] = to_excel

    def row(self, number: int, values: Sequence[Value]) -> bytes:
        filled = ((column, value) for column, value in enumerate(values, 1) if value not in (None, ""))
        cells = "".join(f'<c r="{self.letter(column)}{number}"{self._content(value)}</c>' for column, value in filled)
        return f'<row r="{number}">{cells}</row>'.encode()

    def _content(self, value: Value) -> str:
        if isinstance(value, str):
            text = escape(_fitted(EXCEL_ESCAPE.sub("_x005F_", NOT_IN_XML.sub("\ufffd", value))), quote=False)
            return f' s="{self.text}" t="inlineStr"><is><t xml:space="preserve">{text}</t></is>'
        if isinstance(value, date):
            return f' s="{self.moment if isinstance(value, datetime) else self.day}"><v>{self.serial(value)}</v>'
        return f' t="b"><v>{value:d}</v>' if isinstance(value, bool) else f"><v>{value}</v>"


def _fitted(text: str) -> str:
    """Cuts the text to Excel's limit for a cell, which counts UTF-16 units."""
    units = text.encode("utf-16-le")
    if len(units) <= 2 * LONGEST_CELL:
        return text
    return units[: 2 * (LONGEST_CELL - len(str(CUT)))].decode("utf-16-le", "ignore") + str(CUT)
