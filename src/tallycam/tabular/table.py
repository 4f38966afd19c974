"""Reading the table in a CSV file or a workbook, without the titles, totals and footers around it."""

import csv
import io
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache
from itertools import chain, islice
from pathlib import Path

from tallycam.errors import FileError, TallycamError
from tallycam.input_files import decode_text, read_bytes
from tallycam.messages import Hint, Message
from tallycam.tabular.cells import NumberedRow, clean_cell
from tallycam.tabular.footers import make_footer_test
from tallycam.tabular.header import (
    HEADER_SEARCH_ROWS,
    ColumnAliases,
    RankedHeaders,
    find_header,
    match_columns,
    no_header_error,
    normalise_header,
    rank_headers,
)
from tallycam.tabular.limits import MAX_COLUMNS, MAX_ROWS, check_cell_count
from tallycam.tabular.skipped import SkippedRow, row_text
from tallycam.tabular.workbook import fill_merged_cells, is_workbook, iter_rows, read_sheets
from tallycam.text import short_list

ABOVE_HEADER, REPEATED_HEADER = "the row lies above the header", "the row repeats the header"
_DELIMITERS = ",;\t|"
_SplitRows = tuple[list[NumberedRow], Iterator[NumberedRow]]  # the rows down to the header, and the rows below it


@dataclass(frozen=True)
class Reading:
    """The options for reading a file that is ambiguous."""

    columns: Mapping[str, str] = field(default_factory=dict)  # a header for a meaning; "" for none
    sheet: str | None = None
    encoding: str | None = None
    day_first: bool | None = None
    fill_down: bool = False  # A blank course cell means the course above it.
    include: Collection[str] = ()  # the roles and statuses of current students
    exclude: Collection[str] = ()  # the roles and statuses of other people


def parse_column_options(options: list[str] | None) -> dict[str, str]:
    if any("=" not in option for option in options or ()):
        raise TallycamError(
            Message(
                "Write a column as MEANING=HEADER.",
                Hint(cli="For example: --column id=Matrikel.", web="For example: id=Matrikel."),
            )
        )
    pairs = (option.split("=", 1) for option in options or ())
    return {meaning.strip().lower(): header for meaning, header in pairs}


@dataclass(frozen=True)
class InputTable:
    path: Path
    header: list[str]
    columns: dict[str, int]  # by meaning
    lines: list[NumberedRow]  # each as wide as the header
    skipped: list[SkippedRow]  # the other lines that hold anything

    def rows(self) -> Iterator[tuple[int, dict[str, str]]]:
        for number, cells in self.lines:
            yield number, {meaning: cells[column] for meaning, column in self.columns.items()}

    def error(self, line: int, reason: str) -> FileError:
        return FileError(self.path, Message(f"line {line}: ", reason))


def read_table(path: Path, aliases: ColumnAliases, reading: Reading, content: bytes | None = None) -> InputTable:
    """Read the table whose header has a column that means "id". `content` is the file's bytes, if already read."""
    ranks = rank_headers(aliases, reading.columns)
    content = read_bytes(path) if content is None else content
    try:
        if is_workbook(content):
            top, rows = _split_workbook(path, content, ranks, reading.sheet)
        else:
            advice = Message(
                "save it as CSV UTF-8 or XLSX",
                Hint(
                    cli="Or name its encoding, such as --encoding cp1252",
                    web="Or write its encoding, such as cp1252, in the field “Encoding” under Options",
                    python="Or name its `encoding`, such as cp1252",
                ),
            )
            top, rows = _split_csv(path, decode_text(path, content, reading.encoding, advice), ranks)
        *titles, (_, header) = top
        body = _read_body(path, len(header), rows)
    except csv.Error as error:
        raise FileError(path, f"cannot be read as CSV ({error}); look for a stray quotation mark") from error
    columns = match_columns(path, header, body, ranks)
    for meaning, name in reading.columns.items():
        if normalise_header(name) and meaning not in columns:
            raise FileError(path, f"has no column {name!r}; it has {short_list(filter(None, header))}")
    records, footers = _separate_records(path, header, columns, body)
    skipped = [SkippedRow(row_text(cells), ABOVE_HEADER, number) for number, cells in titles]
    return InputTable(path, header, columns, records, skipped + footers)


def _split_csv(path: Path, text: str, ranks: RankedHeaders) -> _SplitRows:
    """The delimiter is the one that gives the best header."""
    clean = cache(clean_cell)  # Names and codes are repeated on many rows.

    def read_rows(delimiter: str, *, strict: bool) -> Iterator[NumberedRow]:
        # Without `strict`, a quotation mark that is never closed puts the rest of the file in one cell.
        reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True, strict=strict)
        for cells in reader:
            if any(cells := list(map(clean, cells))):
                yield reader.line_num, cells

    tops = {sign: list(islice(read_rows(sign, strict=False), HEADER_SEARCH_ROWS)) for sign in _DELIMITERS}
    delimiter = max(tops, key=lambda sign: find_header(tops[sign], ranks)[0])
    meaning_count, header_index = find_header(tops[delimiter], ranks)
    if not meaning_count:
        raise no_header_error(path, max(tops.values(), key=lambda top: sum(len(cells) for _, cells in top)))
    return tops[delimiter][: header_index + 1], islice(read_rows(delimiter, strict=True), header_index + 1, None)


def _split_workbook(path: Path, content: bytes, ranks: RankedHeaders, sheet_name: str | None) -> _SplitRows:
    """Exactly one sheet must have a header."""
    tops, table_sheets, table = [], [], None
    for sheet in read_sheets(path, content, sheet_name):
        rows = iter_rows(path, sheet)
        tops.append(top := list(islice(rows, HEADER_SEARCH_ROWS)))
        meaning_count, header_index = find_header(top, ranks)
        if meaning_count:
            table_sheets.append(sheet.name)
            table = sheet, top[: header_index + 1], chain(top[header_index + 1 :], rows)
    if table is None:
        raise no_header_error(path, max(tops, key=len))
    if len(table_sheets) > 1:
        names = short_list(table_sheets)
        raise FileError(
            path,
            Message(
                f"has such a table on several sheets: {names}.",
                Hint(
                    cli="Choose one with --sheet",
                    web="Write one in the field “Sheet” under Options",
                    python="Choose one as the `sheet` of `reading`",
                ),
            ),
        )
    sheet, top, body = table
    # A cell beyond the header is a remark beside the table. Unlike in a CSV file, it has not shifted other cells.
    width = len(top[-1][1])
    return top, fill_merged_cells(sheet, ((number, cells[:width]) for number, cells in body if any(cells[:width])))


def _read_body(path: Path, width: int, rows: Iterable[NumberedRow]) -> list[NumberedRow]:
    """The rows that hold anything, each cut or padded to the header's width."""
    if width > MAX_COLUMNS:
        raise FileError(path, f"has more than {MAX_COLUMNS} columns")
    body = []
    for number, cells in rows:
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
        check_cell_count(path, len(body) * width)
    return body


def _separate_records(
    path: Path, header: list[str], columns: dict[str, int], body: list[NumberedRow]
) -> tuple[list[NumberedRow], list[SkippedRow]]:
    """The records, and the repeated headers, headings, totals and footers among them."""
    is_footer = make_footer_test([cells for _, cells in body], columns)
    id_column, headers = columns["id"], set(header) - {""}
    records, skipped = [], []
    for row in body:
        number, cells = row
        if cells[id_column] == header[id_column]:
            skipped.append(SkippedRow(row_text(cells), REPEATED_HEADER, number))
        elif cells[id_column] in headers and header[id_column] in cells:
            raise FileError(path, f"line {number} begins a table whose columns are in another order; save it apart")
        elif is_footer(cells):
            skipped.append(SkippedRow(row_text(cells), "the row is a heading, a total or a footer", number))
        else:
            records.append(row)
    return records, skipped
