"""Reading a plain grid of marks, or the export of Moodle's attendance plugin."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date, datetime, time
from functools import cache
from pathlib import Path

from tallycam.attendance.marks.rules import MANUAL_STATUSES
from tallycam.attendance.rosters.dates import parse_days
from tallycam.attendance.rosters.rows import PERSON_COLUMNS, row_name
from tallycam.errors import FileError, TallycamError
from tallycam.messages import Hint, Message
from tallycam.tabular.header import ColumnAliases, normalise_header
from tallycam.tabular.skipped import SkippedRow
from tallycam.tabular.table import InputTable, Reading, read_table
from tallycam.text import short_list

_ALIASES: ColumnAliases = {meaning: ranks for meaning, ranks in PERSON_COLUMNS.items() if meaning != "course"} | {
    "id": ("idnumber", *PERSON_COLUMNS["id"], *PERSON_COLUMNS["email"], *PERSON_COLUMNS["username"])
}
_LESSON_HEADER = re.compile(
    r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*[.,\s]+)?"
    r"(?P<day>\d{1,4}\s?[-/.]\s?\d{1,2}\s?[-/.]\s?\d{1,4}"  # 2027-03-01 or 1/3/27
    r"|\d{1,2}[-/.\s]*[a-z]{3,9}[-/.,\s]+(?:\d{4}|\d\d(?![.:]\d))"  # 1 Mar 2027
    r"|[a-z]{3,9}[.\s]+\d{1,2},?\s\d{4}|\d{8}|\d{5})(?!\d)"  # March 1, 2027; 20270301; or a spreadsheet's serial
    r"(?:[T,\s]+(?P<hour>\d{1,2})(?:[:.h](?P<minute>\d\d)(?::\d\d)?|(?=\s?[ap]m\b))\s?(?P<half>[ap]m\b)?)?"
    r"(?P<rest>.*)",
    re.IGNORECASE,
)
_MOODLE_CELL = re.compile(r"(\S+) \((-?[\d.,]+)/([\d.,]+)\)")  # an acronym, its points and the most that were possible
_MOODLE_WHOLE_COURSE = re.compile(r"(?i)(all students|common)\b")
_NO_MARK = re.compile(r"(?i)|[-?←]|(user )?enrolment (starts|ends|suspended).*")
_LETTERS = dict(zip("plea", ("present", "late", "excused", "absent"), strict=True))


@dataclass(frozen=True)
class GridStudent:
    line: int
    id: str
    name: str
    email: str
    username: str


@dataclass
class GridColumn:
    header: str
    when: date  # a datetime without a zone, if the header has a time
    group_text: str  # What follows the time. It may begin with a group's name.
    has_blanks: bool = False  # Moodle leaves a cell empty only for those outside the lesson's group.
    marks: dict[int, tuple[str, str]] = field(default_factory=dict)  # each line's status and remark


@dataclass(frozen=True)
class Grid:
    is_moodle: bool
    has_moodle_ids: bool  # The ids are Moodle's own, which may happen to be other students' ids here.
    students: list[GridStudent]
    columns: list[GridColumn]
    ignored_headers: list[str]
    skipped: list[SkippedRow]


def parse_meanings(options: list[str] | None) -> dict[str, str]:
    if any("=" not in option for option in options or ()):
        raise TallycamError("Write a meaning as TEXT=MARK, such as X=absent.")
    return {text: meaning for text, _, meaning in (option.rpartition("=") for option in options or ())}


def read_grid(path: Path, content: bytes, reading: Reading, meanings: Mapping[str, str], moodle_acronyms: str) -> Grid:
    """`meanings` gives a status, or "none", for other texts than P, L, E and A."""
    table = read_table(path, _ALIASES, reading, content)
    other_columns = [index for index in range(len(table.header)) if index not in table.columns.values()]
    headers = {index: match for index in other_columns if (match := _match_header(table.header[index]))}
    is_moodle = _is_moodle_export(table, headers)
    letters = zip(moodle_acronyms.casefold().split(","), _LETTERS.values(), strict=True) if is_moodle else _LETTERS
    statuses = {status: status for status in MANUAL_STATUSES} | dict(letters)
    user_statuses = _check_meanings(meanings)
    remark_columns = {
        index: index + 1 for index in headers if is_moodle and table.header[index + 1 : index + 2] == [""]
    }
    ignored = [index for index in other_columns if index not in headers and index not in remark_columns.values()]
    _check_no_marks_ignored(table, ignored, statuses | user_statuses)
    if not headers:
        found = short_list(filter(None, table.header), 8)
        raise FileError(path, f"has no column that is headed by a day, such as 2027-03-01; it has {found}")

    def column_error(number: int, reason: str) -> FileError:
        return FileError(path, Message(f"the header of column {number}: ", reason))

    days = parse_days({match["day"]: index + 1 for index, match in headers.items()}, reading.day_first, column_error)
    parse_cell = cache(lambda cell: _parse_cell(cell, statuses, user_statuses))
    columns = []
    for index, match in headers.items():
        if (when := _parse_when(days[match["day"]], match)) is None:
            raise column_error(index + 1, f"{table.header[index][:80]!r} is not a day or a time")
        group_text = "" if _MOODLE_WHOLE_COURSE.match(match["rest"].strip()) else match["rest"].strip(" ()-,:")
        columns.append(column := GridColumn(table.header[index], when, group_text))
        for line, cells in table.lines:
            try:
                status = parse_cell(cells[index])
            except TallycamError as error:
                raise table.error(line, Message(f"under {column.header[:80]!r}, ", error.message)) from None
            column.has_blanks |= not cells[index]
            if status:
                column.marks[line] = status, cells[remark_columns[index]] if index in remark_columns else ""
    id_header = normalise_header(table.header[table.columns["id"]])
    has_moodle_ids = is_moodle and id_header == "studentid" and "id" not in reading.columns
    ignored_headers = [] if is_moodle else [table.header[index] for index in ignored if table.header[index]]
    return Grid(is_moodle, has_moodle_ids, _read_students(table), columns, ignored_headers, table.skipped)


def _match_header(header: str) -> re.Match[str] | None:
    return _LESSON_HEADER.match(re.sub(r"(?i)(?<=\d)(st|nd|rd|th)\b|(?<=\bsep)t\b", "", header[:300]))


def _is_moodle_export(table: InputTable, headers: Mapping[int, re.Match[str]]) -> bool:
    return (
        "takensessions" in map(normalise_header, table.header)
        or any(_MOODLE_WHOLE_COURSE.match(match["rest"].strip()) for match in headers.values())
        or any(_MOODLE_CELL.fullmatch(cells[index]) for _, cells in table.lines[:20] for index in headers)
    )


def _check_meanings(meanings: Mapping[str, str]) -> dict[str, str]:
    known = {status: status for status in MANUAL_STATUSES} | _LETTERS | {"none": ""}
    for meaning in meanings.values():
        if meaning.strip().casefold() not in known:
            raise TallycamError(f"A cell can mean {', '.join(MANUAL_STATUSES)} or none; not {meaning!r}.")
    return {text.strip().casefold(): known[meaning.strip().casefold()] for text, meaning in meanings.items()}


def _check_no_marks_ignored(table: InputTable, ignored: list[int], statuses: Mapping[str, str]) -> None:
    """A header such as "7 Dec" or "Week 3" is no day, but its column must not be lost unnoticed."""
    for index in ignored:
        header, filled = table.header[index], [cells[index] for _, cells in table.lines if cells[index]]
        mark_count = sum(cell.casefold() in statuses or bool(_MOODLE_CELL.fullmatch(cell)) for cell in filled)
        if 2 * mark_count > len(filled) and (not header or re.search(r"\d", header)):
            raise FileError(
                table.path,
                f"column {index + 1} holds marks, but its header {header[:80]!r} is not a day with its year. "
                "Write it as 2027-03-01 or 2027-03-01 09:00",
            )


def _parse_when(day: date | None, match: re.Match[str]) -> date | None:
    if day is None or not match["hour"]:
        return day
    hour, half = int(match["hour"]), (match["half"] or "").lower()
    with suppress(ValueError):
        return datetime.combine(day, time(hour % 12 + 12 * (half == "pm") if half else hour, int(match["minute"] or 0)))
    return None


def _parse_cell(cell: str, statuses: Mapping[str, str], user_statuses: Mapping[str, str]) -> str:
    """The status, or "" for no mark."""
    points = _MOODLE_CELL.fullmatch(cell)
    text = points[1] if points else cell
    if text.casefold() in user_statuses:
        return user_statuses[text.casefold()]
    if _NO_MARK.fullmatch(cell):
        return ""
    status = statuses.get(text.casefold())
    # In another language, A may stand for "present".
    if status and not (points and status == "absent" and points[2] == points[3] != "0"):
        return status
    doubt = "has full points, so it may not mean absent" if status else "is not one of the usual marks, P, L, E and A"
    hint = Hint(
        cli=f"Say what it means, as in --meaning '{text[:20]}=present' (or late, excused, absent or none)",
        web=f"Say what it means in the field “Other marks”, as in {text[:20]}=present",
        python="Say what it means in `meanings`",
    )
    raise TallycamError(Message(f"{cell[:40]!r} {doubt}.", hint))


def _read_students(table: InputTable) -> list[GridStudent]:
    has_ids = table.columns["id"] not in (table.columns.get("email"), table.columns.get("username"))
    return [
        GridStudent(line, row["id"] if has_ids else "", row_name(row), row.get("email", ""), row.get("username", ""))
        for line, row in table.rows()
    ]
