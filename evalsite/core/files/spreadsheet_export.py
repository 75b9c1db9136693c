"""Writes CSV and XLSX files in which users' and models' text cannot become a formula, a number or a date."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from datetime import date
from decimal import Decimal

from evalsite.core.translation import gettext_lazy as _

Value = str | float | date | None
Rows = Iterable[Sequence[Value]]

LONGEST_CELL = 32_767
CUT = _("… (cut here: a cell holds no more)")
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


def as_csv(rows: Rows, decimal_mark: str = ".") -> bytes:
    """Write CSV. Text that a spreadsheet would take for a formula, number or date gets an apostrophe.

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

    file = io.StringIO()
    csv.writer(file, delimiter=";" if has_semicolons else ",").writerows(map(marked, row) for row in rows)
    # Without the byte-order mark, Excel misreads accents.
    return file.getvalue().encode("utf-8-sig")


def unescape_cell(text: str) -> str:
    """Normalises a cell's text and removes the apostrophes that `as_csv` adds. Applying it twice is safe."""
    text = NOT_IN_XML.sub("\ufffd", text).replace("\ufeff", "").replace("\r\n", "\n").replace("\r", "\n").strip()
    text = re.sub(r";'+(?=[=+\-@])", ";", text)
    if not text.startswith("'"):
        return text
    bare = re.sub(r"\A['\s]+", "", text)
    return bare if FORMULA.match(bare) or NUMBER_OR_DATE.fullmatch(bare) else "'" + text.lstrip("'")


def as_xlsx(rows: Rows) -> bytes:
    from openpyxl import Workbook
    from openpyxl.cell import Cell, WriteOnlyCell

    workbook = Workbook(write_only=True)
    sheet = workbook.create_sheet()
    sheet.freeze_panes = "A2"

    def cell(value: Value) -> Cell | Value:
        if not isinstance(value, str) or not value:
            return value if value != "" else None
        text = WriteOnlyCell(sheet, _fitted(EXCEL_ESCAPE.sub("_x005F_", NOT_IN_XML.sub("\ufffd", value))))
        text.data_type, text.quotePrefix = "s", True
        return text

    for row in rows:
        sheet.append([cell(value) for value in row])
    file = io.BytesIO()
    workbook.save(file)
    return file.getvalue()


def _fitted(text: str) -> str:
    """Cuts the text to Excel's limit for a cell, which counts UTF-16 units."""
    units = text.encode("utf-16-le")
    if len(units) <= 2 * LONGEST_CELL:
        return text
    return units[: 2 * (LONGEST_CELL - len(str(CUT)))].decode("utf-16-le", "ignore") + str(CUT)
