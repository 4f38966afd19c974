"""Reading a list of people's ids from a file or from pasted text."""

import re
from dataclasses import dataclass, field
from pathlib import Path

from tallycam.attendance.rosters.rows import (
    NO_ID,
    PERSON_COLUMNS,
    describe_row,
    iter_person_rows,
    parse_student_id,
    row_name,
)
from tallycam.errors import TallycamError
from tallycam.input_files import decode_text, read_bytes
from tallycam.tabular.cells import clean_cell
from tallycam.tabular.header import find_header, rank_headers
from tallycam.tabular.limits import MAX_ROWS
from tallycam.tabular.skipped import SkippedRow
from tallycam.tabular.table import Reading, read_table
from tallycam.tabular.workbook import is_workbook

_SEPARATOR = re.compile(r"[,;\t|]")
_PASTED = Path("The pasted list")


@dataclass
class IdList:
    names: dict[str, str] = field(default_factory=dict)  # by id; "" where the list gives no name
    skipped: list[SkippedRow] = field(default_factory=list)


def read_id_file(path: Path, reading: Reading) -> IdList:
    """The file is a table with a column of ids, or a bare list of them."""
    content = read_bytes(path)
    if is_workbook(content):
        return _read_id_table(path, content, reading)
    text = decode_text(path, content, reading.encoding, "save it as CSV UTF-8 or XLSX, or name its encoding")
    return _read_bare_list(text, reading) or _read_id_table(path, content, reading)


def parse_pasted_ids(text: str) -> IdList:
    reading = Reading()
    return _read_bare_list(text, reading) or _read_id_table(_PASTED, text.encode(errors="replace"), reading)


def _read_bare_list(text: str, reading: Reading) -> IdList | None:
    """Read ids that stand on one line, or each on its own. Returns None for a table, which needs a header.

    Taking every cell of a table as an id would erase whoever has an id like a row's number.
    """
    lines = (map(clean_cell, _SEPARATOR.split(line)) for line in text.splitlines())
    rows = [cells for line in lines if (cells := [cell.strip('"') for cell in line if cell.strip('"')])]
    has_header = find_header(list(enumerate(rows)), rank_headers(PERSON_COLUMNS, reading.columns))[0]
    if has_header or reading.columns or (len(rows) > 1 and any(len(cells) > 1 for cells in rows)):
        return None
    if len(cells := [cell for row in rows for cell in row]) > MAX_ROWS:
        raise TallycamError(f"The list has more than {MAX_ROWS:,} ids; split it.")
    return IdList(dict.fromkeys(map(parse_student_id, cells), ""))


def _read_id_table(path: Path, content: bytes, reading: Reading) -> IdList:
    table, result = read_table(path, PERSON_COLUMNS, reading, content), IdList()
    for line, row in iter_person_rows(table, result.skipped, fill_down=False):
        if not row["id"]:
            result.skipped.append(SkippedRow(describe_row(row), NO_ID, line))
            continue
        try:
            result.names.setdefault(parse_student_id(row["id"]), row_name(row))
        except TallycamError as error:
            raise table.error(line, error.message) from error
    return result
