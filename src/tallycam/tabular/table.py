"""Finding the table in a CSV or XLSX file as people really save it, and its columns by their meaning."""

import csv
import io
import itertools
import re
import unicodedata
import warnings
import zipfile
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from functools import cache
from pathlib import Path
from typing import Any

from tallycam.attendance.uploads import check_archive, decoded, read_bytes
from tallycam.clock import to_date
from tallycam.errors import FileError, TallycamError
from tallycam.tabular.footers import make_footer_test
from tallycam.tabular.skipped import SkippedRow, row_text
from tallycam.text import normalise_text, short_list

MAX_ROWS, MAX_COLUMNS = 1_000_000, 2000
MAX_CELLS = 40_000_000  # Empty ones cost a file nothing, but cost time and memory here.
ABOVE_HEADER, REPEATED_HEADER = "the row lies above the header", "the row repeats the header"
_HEADER_WITHIN = 50  # rows
_DELIMITERS = ",;\t|"

ColumnAliases = Mapping[str, Sequence[str]]
"""For each meaning, the headers that have it, squeezed. Each string is one rank of them, best first."""
RankedHeaders = Mapping[str, Sequence[set[str]]]
NumberedRow = tuple[int, list[str]]


@dataclass(frozen=True)
class Reading:
    """What a user can say about a file that is ambiguous."""

    columns: Mapping[str, str] = field(default_factory=dict)  # a header for a meaning; "" for none
    sheet: str | None = None
    encoding: str | None = None
    day_first: bool | None = None
    fill_down: bool = False  # A blank course cell means the course above it.
    include: Collection[str] = ()  # the roles and statuses of current students
    exclude: Collection[str] = ()  # and those of others


def parse_column_options(given: list[str] | None) -> dict[str, str]:
    if any("=" not in one for one in given or ()):
        raise TallycamError("Write --column as MEANING=HEADER, such as --column id=Matrikel.")
    return {meaning.strip().lower(): header for meaning, _, header in (one.partition("=") for one in given or ())}


@dataclass(frozen=True)
class InputTable:
    path: Path
    header: list[str]
    columns: dict[str, int]  # by meaning
    lines: list[NumberedRow]  # each with its number in the file, and as wide as the header
    skipped: list[SkippedRow]  # the other lines that hold anything

    def rows(self) -> Iterator[tuple[int, dict[str, str]]]:
        for number, cells in self.lines:
            yield number, {meaning: cells[column] for meaning, column in self.columns.items()}

    def error(self, line: int, reason: object) -> FileError:
        return FileError(self.path, f"line {line}: {reason}".rstrip("."))


def normalise_header(header: str) -> str:
    """A header without its case, accents, spaces, punctuation and bracketed remarks."""
    plain = re.sub(r"(?<=\w)\s*[(\[].*", "", header[:200]).replace("#", "number")
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", plain))).casefold()


def read_table(path: Path, aliases: ColumnAliases, reading: Reading, content: bytes | None = None) -> InputTable:
    """The table whose header has a column that means "id". `content` stands in for the file's bytes."""
    if unknown := reading.columns.keys() - aliases.keys():
        raise TallycamError(f"No column can be named as {min(unknown)!r}. Choose from: {', '.join(aliases)}.")
    ranks = {meaning: [set(map(normalise_header, rank.split())) for rank in its] for meaning, its in aliases.items()}
    chosen = {meaning: normalise_header(header) for meaning, header in reading.columns.items()}
    ranks = {meaning: [rank - set(chosen.values()) for rank in its] for meaning, its in ranks.items()}
    ranks |= {meaning: [{header}] if header else [] for meaning, header in chosen.items()}
    content = read_bytes(path) if content is None else content
    if content.startswith(b"\xd0\xcf\x11\xe0"):
        raise FileError(path, "is an old Excel file or has a password; save it as XLSX or CSV, without one")
    try:
        if content.startswith(b"PK"):
            top, lines = _from_workbook(path, content, ranks, reading.sheet)
        else:
            cure = "save it as CSV UTF-8 or XLSX, or name its encoding, such as --encoding cp1252"
            top, lines = _from_text(path, decoded(path, content, reading.encoding, cure), ranks)
        *titles, (_, header) = top
        body = _body(path, header, lines)
    except csv.Error as error:
        raise FileError(path, f"cannot be read as CSV ({error}); look for a stray quotation mark") from error
    columns = _columns(path, header, body, ranks)
    if missing := [reading.columns[meaning] for meaning, header in chosen.items() if header and meaning not in columns]:
        raise FileError(path, f"has no column {missing[0]!r}; it has {short_list(filter(None, header))}")
    skipped = [SkippedRow(row_text(cells), ABOVE_HEADER, number) for number, cells in titles]
    is_footer, records, id_column = make_footer_test([cells for _, cells in body], columns), [], columns["id"]
    headers = set(header) - {""}
    for line in body:
        if (cells := line[1])[id_column] == header[id_column]:
            skipped.append(SkippedRow(row_text(cells), REPEATED_HEADER, line[0]))
        elif cells[id_column] in headers and header[id_column] in cells:
            raise FileError(path, f"line {line[0]} begins a table whose columns are in another order; save it apart")
        elif is_footer(cells):
            skipped.append(SkippedRow(row_text(cells), "the row is a heading, a total or a footer", line[0]))
        else:
            records.append(line)
    return InputTable(path, header, columns, records, skipped)


def _header_in(top: Sequence[NumberedRow], ranks: RankedHeaders) -> tuple[int, int]:
    """How many meanings the likeliest header row has, or 0 if none has an id; and its place."""

    def meanings_in(cells: list[str]) -> int:
        headers = set(map(normalise_header, cells[:MAX_COLUMNS]))
        found = {meaning for meaning, its in ranks.items() if any(headers & rank for rank in its)}
        return len(found) if "id" in found else 0

    return max(
        ((meanings_in(cells), row) for row, (_, cells) in enumerate(top)), key=lambda one: one[0], default=(0, 0)
    )


def _no_header(path: Path, top: Sequence[NumberedRow]) -> FileError:
    widest = max((cells for _, cells in top), key=lambda cells: sum(map(bool, cells)), default=[])
    found = short_list((repr(cell[:40]) for cell in widest if cell), 8) or "nothing"
    return FileError(
        path,
        f"has no column of ids, such as 'Student ID'; it begins with {found}. "
        "Add a header, or name the column with --column id=HEADER",
    )


def _from_text(path: Path, text: str, ranks: RankedHeaders) -> tuple[list[NumberedRow], Iterator[NumberedRow]]:
    """The lines down to the header, and those below it."""
    cleaned = cache(_unwrapped)  # Names and codes come again on many rows.

    def lines(delimiter: str, *, strict: bool) -> Iterator[NumberedRow]:
        # Unless it is strict, a quotation mark that is never closed swallows everyone after it.
        reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True, strict=strict)
        for cells in reader:
            if any(cells := list(map(cleaned, cells))):
                yield reader.line_num, cells

    tops = {
        delimiter: list(itertools.islice(lines(delimiter, strict=False), _HEADER_WITHIN)) for delimiter in _DELIMITERS
    }
    delimiter = max(tops, key=lambda one: _header_in(tops[one], ranks)[0])
    meanings, row = _header_in(tops[delimiter], ranks)
    if not meanings:
        raise _no_header(path, max(tops.values(), key=lambda top: sum(len(cells) for _, cells in top)))
    return tops[delimiter][: row + 1], itertools.islice(lines(delimiter, strict=True), row + 1, None)


def _unwrapped(cell: str) -> str:
    """Without the wrappings that keep a spreadsheet from taking an id for a number."""
    cell = normalise_text(cell.strip("\0"))  # Fixed-width exports pad with NUL.
    if cell.startswith(("'", "=")) and (wrapped := re.fullmatch(r"""'([\d=+@-].*)|="(.*)\"""", cell)):
        return wrapped[1] or wrapped[2]
    return cell


def _from_workbook(
    path: Path, content: bytes, ranks: RankedHeaders, sheet: str | None
) -> tuple[list[NumberedRow], Iterable[NumberedRow]]:
    import openpyxl

    from tallycam.tabular.workbook import filled_down

    try:
        check_archive(path, archive := zipfile.ZipFile(io.BytesIO(content)))
        with warnings.catch_warnings(action="ignore"):
            book = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)
            sheets = [
                worksheet
                for worksheet in book.worksheets
                if (worksheet.title == sheet if sheet else worksheet.sheet_state == "visible")
            ]
            if not sheets:
                raise FileError(path, f"has no sheet {sheet!r}; it has {short_list(book.sheetnames)}")
            readers = {sheet.title: _sheet_lines(path, sheet) for sheet in sheets}
            tops = {name: list(itertools.islice(lines, _HEADER_WITHIN)) for name, lines in readers.items()}
            tables = [name for name, top in tops.items() if _header_in(top, ranks)[0]]
            if not tables:
                raise _no_header(path, max(tops.values(), key=len))
            if len(tables) > 1:
                raise FileError(
                    path, f"has such a table on several sheets: {short_list(tables)}. Choose one with --sheet"
                )
            top, (_, row) = tops[tables[0]], _header_in(tops[tables[0]], ranks)
            header, lines = top[row][1], itertools.chain(top[row + 1 :], readers[tables[0]])
            sheet_xml = archive.read(book[tables[0]]._worksheet_path)  # type: ignore[attr-defined]
            # Here a cell beyond the header is a remark beside the table, and has shifted nothing.
            within = ((number, cells[: len(header)]) for number, cells in lines if any(cells[: len(header)]))
            return top[: row + 1], list(itertools.islice(filled_down(within, sheet_xml), MAX_ROWS + 1))
    except TallycamError:
        raise
    except Exception as error:  # openpyxl passes on whatever its zip and XML readers raise.
        raise FileError(path, f"is not an XLSX workbook that can be read ({error}); save it as XLSX or CSV") from error


def _sheet_lines(path: Path, sheet: Any) -> Iterator[NumberedRow]:
    sheet.reset_dimensions()  # Some programs state a wrong size, and rows would be lost.
    size = 0
    for number, row in enumerate(itertools.islice(sheet.iter_rows(), 2 * MAX_ROWS), start=1):
        if (size := size + len(row)) > MAX_CELLS:
            raise _too_many_cells(path)
        if any(cells := ["" if cell.value is None else _as_shown(cell) for cell in row[:MAX_COLUMNS]]):
            yield number, cells


def _too_many_cells(path: Path) -> FileError:
    return FileError(
        path, f"has more than {MAX_CELLS:,} cells, empty ones included; delete the columns that are not needed"
    )


def _as_shown(cell: Any) -> str:
    value = cell.value
    if isinstance(value, date):
        return to_date(value).isoformat()
    if isinstance(value, int | float) and not isinstance(value, bool):
        pattern = cell.number_format or ""
        if "%" in pattern:
            return f"{value * 100:g}%"
        if abs(value) >= 1e15:  # Excel has dropped digits.
            return f"{value:E}"
        if value == int(value):
            return str(int(value)).zfill(len(pattern) if set(pattern) == {"0"} else 0)
    return _unwrapped(str(value))


def _body(path: Path, header: list[str], lines: Iterable[NumberedRow]) -> list[NumberedRow]:
    body, width = [], len(header)
    if width > MAX_COLUMNS:
        raise FileError(path, f"has more than {MAX_COLUMNS} columns")
    for number, cells in lines:
        if len(cells) > width and any(cells[width:]) and width > 1:
            raise FileError(
                path, f"line {number} has more cells than the header; a name with a comma needs quotation marks"
            )
        if len(cells) != width:
            cells = cells[:width] + [""] * (width - len(cells))
        if any(cells):
            body.append((number, cells))
        if len(body) > MAX_ROWS:
            raise FileError(path, f"has more than {MAX_ROWS:,} rows; split it")
        if len(body) * width > MAX_CELLS:
            raise _too_many_cells(path)
    return body


def _columns(path: Path, header: list[str], body: list[NumberedRow], ranks: RankedHeaders) -> dict[str, int]:
    """For each meaning, the best-ranked column that holds anything."""
    names, found = list(map(normalise_header, header)), {}
    body = [line for line in body if line[1] != header]  # It may be repeated on every page.
    for meaning, its_ranks in ranks.items():
        candidates = [[column for column, name in enumerate(names) if name in rank] for rank in its_ranks]
        filled = ([column for column in rank if any(cells[column] for _, cells in body)] for rank in candidates)
        best = next(filter(None, itertools.chain(filled, candidates)), [])
        if differing := [other for other in best[1:] if any(cells[other] != cells[best[0]] for _, cells in body)]:
            pair = f"{header[best[0]]!r} and {header[differing[0]]!r}"
            raise FileError(path, f"both {pair} could be the {meaning}. Choose one with --column {meaning}=HEADER")
        if best:
            found[meaning] = best[0]
    return found
