"""Reading a roster from one table in a CSV file or a workbook."""

from contextlib import suppress
from functools import cache
from pathlib import Path

from tallycam.attendance.rosters.dates import parse_date_columns
from tallycam.attendance.rosters.group_cells import GROUP_COLUMNS, has_group_column, read_row_groups
from tallycam.attendance.rosters.roster import Details, Roster
from tallycam.attendance.rosters.rows import (
    NO_COURSE,
    NO_ID,
    OTHER_COURSE,
    PERSON_COLUMNS,
    CourseColumn,
    RowCells,
    describe_row,
    iter_person_rows,
    may_lack_id,
    parse_student_id,
    row_name,
)
from tallycam.attendance.rosters.student_status import StudentFilter
from tallycam.clock import Period
from tallycam.errors import FileError, TallycamError
from tallycam.messages import Hint, Message
from tallycam.tabular.header import ColumnAliases, NoHeaderError
from tallycam.tabular.skipped import SkippedRow, group_by_reason
from tallycam.tabular.table import InputTable, Reading, read_table
from tallycam.text import clean_code, clean_text, code_key, short_list

_COLUMN_ALIASES: ColumnAliases = {
    **PERSON_COLUMNS,
    **GROUP_COLUMNS,
    "campus": ("campus campusname campuscode",),
    "title": ("coursetitle coursename moduletitle modulename",),
    "course-campus": ("coursecampus teachingcampus",),
    "start": ("startdate start from joined joindate begindate begin firstday since enrolledon",),
    "end": ("enddate end until to left leavedate lastday dropdate withdrawaldate",),
    "role": ("role roles",),
    "status": (
        "status enrolmentstatus enrollmentstatus enrolmentstate enrollmentstate registrationstatus regstatus",
        "studentstatus coursestatus",
    ),
}
_DETAILS = ("id", "name", "given", "family", "email", "username", "campus")


def read_roster_table(path: Path, course: str | None, reading: Reading, content: bytes | None = None) -> Roster:
    """With a `course`, the file is its whole roster. Without, a course column says who takes what."""
    table = _read_table(path, reading, content)
    roster = _RosterTableReader(table, course, reading).read()
    roster.ids_are_emails = table.columns["id"] == table.columns.get("email")
    reasons = group_by_reason(row for row in roster.skipped if row.reason != OTHER_COURSE)
    if not roster.people and not roster.questions:
        summary = short_list((f"{short_list(rows, 2)} ({reason})" for reason, rows in reasons.items()), 3)
        raise FileError(path, "lists no student" + (f"; it skips {summary}" if summary else ""))
    roster.complete_courses = set(roster.courses)
    spellings: dict[str, str] = {}
    for fields in (*roster.people.values(), *roster.courses.values()):
        if campus := fields.get("campus"):
            fields["campus"] = spellings.setdefault(code_key(campus), campus)
    roster.campuses = {campus: {} for campus in spellings.values()}
    if NO_ID in reasons:
        roster.notices.append(
            f"Not imported, because they have no id: {short_list(reasons[NO_ID])}. "
            "That is usual for teachers; give a student's row its id."
        )
    if NO_COURSE in reasons:
        rows = short_list(reasons[NO_COURSE])
        cause = f"Put on no course and dropped from none, because the course cell is blank: {rows}."
        hint = Hint(
            cli="If a blank means the course above it, add --fill-down.",
            web="If a blank means the course above it, tick that under Options.",
            python="If a blank means the course above it, set `fill_down` in `reading`.",
        )
        roster.notices.append(Message(cause, hint))
    return roster


def _read_table(path: Path, reading: Reading, content: bytes | None) -> InputTable:
    """Moodle's list of participants may have no ids. It still gives the groups of people who are known by email."""
    try:
        return read_table(path, _COLUMN_ALIASES, reading, content)
    except NoHeaderError:
        with suppress(NoHeaderError):
            table = read_table(path, {**_COLUMN_ALIASES, "id": _COLUMN_ALIASES["email"]}, reading, content)
            if "group" in table.columns:
                return table
        raise


class _RosterTableReader:
    def __init__(self, table: InputTable, course: str | None, reading: Reading) -> None:
        self._table, self._course, self._reading = table, course, reading
        self._roster, self._student_filter, self._column = Roster(), StudentFilter(reading), CourseColumn(table, course)
        self._days = days = parse_date_columns(table, ("start", "end"), reading.day_first)
        self._period = cache(lambda start, end: Period(days[start], days[end]))
        self._first_lines: dict[str, int] = {}
        self._ids: dict[tuple[str | None, ...], str] = {}  # A student's details are repeated for each of their courses.

    def read(self) -> Roster:
        roster = self._roster
        if other_name := self._column.other_name:
            roster.notices.append(
                f"The file calls its course {other_name!r}; everyone in it was read as a student of {self._course}."
            )
        for line, row in iter_person_rows(self._table, roster.skipped, fill_down=self._reading.fill_down):
            try:
                if reason := self._read_row(line, row):
                    roster.skipped.append(SkippedRow(describe_row(row), reason, line))
            except TallycamError as error:
                raise self._table.error(line, error.message) from error
        roster.skipped.sort(key=lambda row: row.line or 0)
        roster.questions = self._student_filter.questions
        return roster

    def _read_row(self, line: int, row: RowCells) -> str | None:
        """Returns why the row puts nobody on a course, if it does not."""
        roster, cell = self._roster, row.get("course", "")
        codes = self._column.courses_in(cell)
        if cell and not codes and self._course:
            return OTHER_COURSE
        for code in codes:
            roster.courses[code] = roster.courses.get(code) or _course_details(row, codes)
        has_role_or_status = "role" in row or "status" in row
        if has_role_or_status and (
            reason := self._student_filter.skip_reason(row.get("role", ""), row.get("status", ""), row)
        ):
            return reason
        if not row["id"] and may_lack_id(self._table, row):
            roster.unidentified.append(
                {"name": row_name(row), **{key: row.get(key, "") for key in ("email", "username")}}
            )
            return NO_ID
        if not codes and self._column.is_used:
            roster.unidentified.append({"code": parse_student_id(row["id"], row_name(row))})
            if not self._course:
                self._read_person(line, row)
            return NO_COURSE
        person, end = self._read_person(line, row), row.get("end", "")
        for code in codes:
            period = self._period(row.get("start", ""), end)
            roster.add_membership(code, person, period, never_ends=bool(end) and not self._days[end])
            if has_group_column(row):
                roster.add_groups(code, person, read_row_groups(row), period)
        return None

    def _read_person(self, line: int, row: RowCells) -> str:
        if (cells := tuple(map(row.get, _DETAILS))) in self._ids:
            return self._ids[cells]
        person = self._ids[cells] = parse_student_id(row["id"], row_name(row))
        details, first_line = self._roster.people.setdefault(person, {}), self._first_lines.setdefault(person, line)
        fields = {"name": row_name(row), **{key: row.get(key) for key in ("email", "username", "campus", "canvas_id")}}
        for key, text in fields.items():
            if text and text != details.get(key):
                text = clean_code(text, key) if key == "campus" else clean_text(text, key) or ""
                text = parse_student_id(text) if key == "canvas_id" else text
                if details.setdefault(key, text).casefold() != text.casefold() and key != "campus":
                    raise TallycamError(
                        f"{person} has the {key} {text!r} here, but {details[key]!r} on line {first_line}"
                    )
        return person


def _course_details(row: RowCells, codes: tuple[str, ...]) -> Details:
    details = {"campus": clean_code(row["course-campus"], "campus")} if row.get("course-campus") else {}
    if len(codes) == 1 and (title := clean_text(row.get("title"), "title")):
        details["title"] = title
    return details
