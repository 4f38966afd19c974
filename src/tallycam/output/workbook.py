"""XLSX files, in which users' text stays text."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from datetime import date, datetime, time
from numbers import Real
from pathlib import Path
from typing import Any

import xlsxwriter
from xlsxwriter.exceptions import FileCreateError

from tallycam.errors import FileError
from tallycam.files import atomic_write
from tallycam.output.tables import Share

MAX_ROWS, MAX_COLUMNS = 1_048_576, 16_384  # Excel's own limits
_MAX_NAME_LENGTH = 31
_WIDTH_LETTERS = (4, 60)
_NUMBER_FORMATS = {Share: "0%", datetime: "yyyy-mm-dd hh:mm", date: "yyyy-mm-dd", time: "hh:mm"}


def write_workbook(path: Path, sheets: Mapping[str, Iterable[Sequence[object]]]) -> None:
    """Write named sheets, whole or not at all. Each sheet's first row is its header.

    Numbers and dates keep their types, a time with a zone is written as its wall clock, and None is an empty cell.
    """
    with atomic_write(path) as draft:
        book = xlsxwriter.Workbook(draft, {"in_memory": True, "remove_timezone": True})
        formats = {kind: book.add_format({"num_format": pattern}) for kind, pattern in _NUMBER_FORMATS.items()}
        header = book.add_format({"bold": True, "bg_color": "#E8EEF2", "bottom": 1})
        for name, rows in zip(sheet_names(sheets), sheets.values(), strict=True):
            sheet, widths = book.add_worksheet(name), dict[int, int]()
            for row, cells in enumerate(rows):
                if row >= MAX_ROWS or len(cells) > MAX_COLUMNS:
                    raise FileError(path, f"{name} has more rows or columns than a spreadsheet holds; write CSV")
                for column, cell in enumerate(cells):
                    style = next((formats[kind] for kind in formats if isinstance(cell, kind)), None)
                    widths[column] = max(widths.get(column, 0), _write_cell(sheet, row, column, cell, style, header))
            for column, letters in widths.items():
                sheet.set_column(column, column, min(max(letters + 2, _WIDTH_LETTERS[0]), _WIDTH_LETTERS[1]))
            sheet.freeze_panes(1, 0)
        try:
            book.close()
        except FileCreateError as error:
            raise error.args[0] from None  # This is the OSError, which `atomic_write` turns into a message.


def _write_cell(sheet: Any, row: int, column: int, cell: object, style: object, header: object) -> int:
    """Returns about how many letters wide the cell is."""
    if cell is None or isinstance(cell, bytes) or (isinstance(cell, Real) and not math.isfinite(cell)):
        return 0
    if isinstance(cell, date | time):
        sheet.write_datetime(row, column, cell, style)
        return 16 if isinstance(cell, datetime) else 10
    if isinstance(cell, Real) and not isinstance(cell, bool):
        sheet.write_number(row, column, float(cell), style if row else header)
        return len(f"{float(cell):g}")
    write_text(sheet, row, column, str(cell), None if row else header)
    return len(str(cell))


def write_text(sheet: Any, row: int, column: int, text: str, style: object) -> None:
    if text.startswith("<r>") and text.endswith("</r>"):  # XlsxWriter would take it for its own markup.
        sheet.write_rich_string(row, column, text[:1], text[1:2], text[2:])
    else:
        sheet.write_string(row, column, text, style)


def sheet_names(titles: Iterable[str]) -> list[str]:
    """The nearest names that Excel accepts, all different."""
    names: dict[str, str] = {}
    for text in titles:
        name = base = re.sub(r"[\[\]:*?/\\\x00-\x1f]", " ", text)[:_MAX_NAME_LENGTH].strip(" '") or "Sheet"
        number = 1
        while name.lower() in names:
            number += 1
            name = f"{base[: _MAX_NAME_LENGTH - 1 - len(str(number))]} {number}"
        names[name.lower()] = name
    return list(names.values())
