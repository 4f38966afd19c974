"""Reading the sheets of an XLSX, XLS or ODS workbook as rows of text."""

import io
import re
import zipfile
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any

from python_calamine import (
    CalamineSheet,
    CalamineWorkbook,
    CellError,
    MergedCellsNotSupported,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from tallycam.errors import FileError, TallycamError
from tallycam.input_files import check_archive
from tallycam.tabular.cells import NumberedRow, format_cell
from tallycam.tabular.limits import MAX_COLUMNS, check_cell_count
from tallycam.tabular.number_formats import (
    apply_ods_formats,
    apply_xlsx_formats,
    read_xlsx_formats,
    xls_has_leading_zeros,
)
from tallycam.text import short_list

_ZIP_SIGNATURE, _XLS_SIGNATURE = b"PK", b"\xd0\xcf\x11\xe0"
# These match XLSX cells that are not empty.
_COLUMN_PAST_Z = re.compile(rb' r="([A-Z]{2,3})\d+"[^>]{0,200}(?<!/)>')
_CELL_ROW = re.compile(rb' r="[A-Z]+(\d+)"[^>]{0,200}(?<!/)>')


def is_workbook(content: bytes) -> bool:
    return content.startswith((_ZIP_SIGNATURE, _XLS_SIGNATURE))


def read_sheets(path: Path, content: bytes, name: str | None) -> Iterator[CalamineSheet]:
    """The sheet called `name`, or else every visible sheet. Each is loaded only when it is reached."""
    with _workbook_errors(path):
        book = CalamineWorkbook.from_filelike(io.BytesIO(_prepare(path, content)))
    names = [
        sheet.name
        for sheet in book.sheets_metadata
        if sheet.typ == SheetTypeEnum.WorkSheet
        and (sheet.name == name if name else sheet.visible == SheetVisibleEnum.Visible)
    ]
    if not names:
        raise FileError(path, f"has no sheet {name!r}; it has {short_list(book.sheet_names)}")
    for sheet_name in names:
        with _workbook_errors(path):
            try:
                sheet = book.get_sheet_by_name(sheet_name, load_merged_cells=True)
            except MergedCellsNotSupported:
                sheet = book.get_sheet_by_name(sheet_name, load_merged_cells=False)
        check_cell_count(path, sheet.height * sheet.width)
        yield sheet


def iter_rows(path: Path, sheet: CalamineSheet) -> Iterator[NumberedRow]:
    """The rows that hold anything, each up to its last value."""
    if sheet.start is None:
        return
    margin = [""] * sheet.start[1]  # calamine leaves out the empty columns on the left, but not the rows above.
    format_value = lru_cache(None, typed=True)(format_cell)  # Names and codes are repeated on many rows.
    rows: Iterator[list[Any]] = sheet.iter_rows(preserve_errors=True)
    with _workbook_errors(path):  # A date that is far out of range fails only here.
        for number, values in enumerate(rows, start=1):
            if values.count("") < len(values):
                texts = [value.value if type(value) is CellError else format_value(value) for value in values]
                cells = (margin + texts)[:MAX_COLUMNS]
                while cells and not cells[-1]:
                    cells.pop()
                if cells:
                    yield number, cells


def fill_merged_cells(sheet: CalamineSheet, rows: Iterable[NumberedRow]) -> Iterator[NumberedRow]:
    """Repeat the value of each vertically merged cell, which is stored only in its top row, in its other rows."""
    merges: dict[int, dict[int, int]] = defaultdict(dict)  # the bottom row, by the top row and the column
    try:
        for (top, column), (bottom, _) in sheet.merged_cell_ranges:
            merges[top + 1][column] = bottom + 1
    except MergedCellsNotSupported:  # In an ODS file the other rows stay blank, and the import reports them.
        pass
    open_merges: dict[int, tuple[int, str]] = {}
    for number, cells in rows:
        open_merges = {column: (bottom, text) for column, (bottom, text) in open_merges.items() if bottom >= number}
        for column, (_, text) in open_merges.items():
            cells += [""] * (column + 1 - len(cells))
            cells[column] = cells[column] or text
        for column, bottom in merges.get(number, {}).items():
            if column < len(cells):
                open_merges[column] = (bottom, cells[column])
        yield number, cells


def _prepare(path: Path, content: bytes) -> bytes:
    """Check the workbook's size, and return it with its number formats applied."""
    if content.startswith(_XLS_SIGNATURE):
        if xls_has_leading_zeros(content):
            raise FileError(path, "formats numbers with leading zeros, which cannot be read from XLS; save it as XLSX")
        return content
    check_archive(path, archive := zipfile.ZipFile(io.BytesIO(content)))
    names = {name.lower(): name for name in archive.namelist()}
    if "xl/workbook.bin" in names:
        raise FileError(path, "is an XLSB workbook; save it as XLSX or CSV")
    formats = read_xlsx_formats(archive.read(names["xl/styles.xml"])) if "xl/styles.xml" in names else {}
    with zipfile.ZipFile(prepared := io.BytesIO(), "w") as copy:
        for key, name in names.items():
            part = archive.read(name)
            if key == "content.xml":
                part = apply_ods_formats(part)
            elif key.startswith("xl/worksheets/"):
                _check_xlsx_extent(path, part)
                part = apply_xlsx_formats(part, formats)
            copy.writestr(name, part)
    return prepared.getvalue()


def _check_xlsx_extent(path: Path, sheet_xml: bytes) -> None:
    """calamine allocates every cell up to the farthest. A sheet that ends at column Z is always within the limit."""
    if columns := set(_COLUMN_PAST_Z.findall(sheet_xml)):
        width = max(sum(26**place * (letter - 64) for place, letter in enumerate(name[::-1])) for name in columns)
        check_cell_count(path, width * max(int(cell[1]) for cell in _CELL_ROW.finditer(sheet_xml)))


@contextmanager
def _workbook_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except (TallycamError, GeneratorExit, KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:  # A damaged file can make calamine panic, and that is not an `Exception`.
        advice = "save it again as XLSX or CSV, without a password"
        raise FileError(path, f"is not a workbook that can be read ({error}); {advice}") from error
