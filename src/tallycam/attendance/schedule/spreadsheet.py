"""Reading a timetable from a spreadsheet, with a row for each weekly lesson or for each date."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from datetime import date, datetime, timedelta
from pathlib import Path

from tallycam.attendance.rosters.dates import parse_date_columns
from tallycam.attendance.rosters.group_cells import GROUP_COLUMNS, has_group_column, read_row_groups
from tallycam.attendance.rosters.rows import OTHER_COURSE, PERSON_COLUMNS, CourseColumn, RowCells
from tallycam.attendance.schedule.ical import MAX_LESSONS, CalendarEvent, ParsedCalendar
from tallycam.attendance.schedule.spreadsheet_cells import parse_day_names, parse_lesson_times, parse_weeks
from tallycam.attendance.schedule.weekly_rules import WEEKDAYS, WeeklyRule, spreadsheet_series
from tallycam.clock import Period
from tallycam.errors import FileError, TallycamError
from tallycam.messages import Hint, Message
from tallycam.tabular.header import ColumnAliases, NoHeaderError
from tallycam.tabular.skipped import SkippedRow, row_text
from tallycam.tabular.table import InputTable, Reading, read_table
from tallycam.text import clean_code, clean_text, code_key

_COLUMN_ALIASES: ColumnAliases = {
    # The table is found by its column of start times.
    "id": ("starttime begintime timefrom", "start starts begin begins beginn", "time times", "from"),
    "end": ("endtime finishtime timeto", "end ends finish ende", "to until"),
    "minutes": ("minutes mins", "duration length"),
    "day": ("day days weekday weekdays dayofweek",),
    "date": ("date dates datum",),
    "first-day": ("startdate firstday firstdate fromdate datefrom", "from"),
    "last-day": ("enddate lastday lastdate todate dateto", "to until"),
    "weeks": ("weeks teachingweeks weekpattern", "week", "frequency repeats"),
    "course": PERSON_COLUMNS["course"],
    **GROUP_COLUMNS,
    "section": ("section",),
    "room": ("room roomcode roomname raum", "location venue"),
    "campus": ("campus campusname campuscode",),
    "title": ("title", "activity", "type"),
    "status": ("status",),
}
_SATURDAY = 5
_SEVERAL_SECTIONS = Message(
    "its course has several sections. Say whether they are groups, or all its students attend them all.",
    Hint(
        cli="Add --column group=Section, or else --column section=",
        web="Write “group=Section”, or else “section=”, in the field “Column” under Options",
        python="In the `columns` of `reading`, map 'group' to 'Section', or else 'section' to ''",
    ),
)
_NO_TERM = Message(
    "it gives a day of the week, but not the term's first and last days.",
    Hint(
        cli="Add --from and --to, or the columns Start date and End date",
        web="Fill in From and To, or add the columns Start date and End date",
        python="Give a `period` with both, or add the columns Start date and End date",
    ),
)


def is_calendar(path: Path, content: bytes) -> bool:
    return path.suffix.lower() in {".ics", ".ical"} or b"BEGIN:VCALENDAR" in content[:200].upper()


def read_timetable_table(
    path: Path, content: bytes, course: str | None, period: Period, reading: Reading
) -> ParsedCalendar:
    table = _read_table(path, content, reading)
    column, days = CourseColumn(table, course), _parse_dates(table, reading)
    result, course_above = ParsedCalendar(period, skipped=list(table.skipped)), ""
    if column.other_name:
        result.notices.append(
            f"The file calls its course {column.other_name!r}; its lessons were read as those of {course}."
        )
    if any(row.get("weeks") and not row.get("date") for _, row in table.rows()):
        result.notices.append("Week 1 was taken to be the week of the term's first day.")
    sections, weekly_events = dict[str, str](), list[CalendarEvent]()
    for line, row in table.rows():
        cell = course_above = row.get("course") or (course_above if reading.fill_down else "")
        try:
            if not (codes := column.courses_in(cell)) and not cell:
                raise TallycamError("it names no course. Fill in its Course cell, or import the file for one course")
            section = row.get("section") if codes and not has_group_column(row) else None
            if section and sections.setdefault(cell, section) != section:
                raise TallycamError(_SEVERAL_SECTIONS)
            events = list(_row_events(row, days, period)) if codes else []
        except TallycamError as error:
            raise table.error(line, error.message) from error
        if not events:
            reason = f"the row gives no lesson {period}".strip() if codes else OTHER_COURSE
            result.skipped.append(SkippedRow(row_text(row.values()), reason, line))
        (result.events if _date_cell(row) else weekly_events).extend(
            replace(event, course=code) for code in codes for event in events
        )
        if len(result.events) + len(weekly_events) > MAX_LESSONS:
            raise FileError(path, f"holds more than {MAX_LESSONS:,} lessons; import a part of it at a time")
    dated_slots = set(map(_slot, result.events))  # A row for one date cancels or changes that week's lesson.
    result.events += [event for event in weekly_events if _slot(event) not in dated_slots]
    if result.events and not period.first_day:  # An earlier term's lessons are no concern of this file.
        first_day = min(event.starts_at for event in result.events).date()
        result.period = Period(first_day - timedelta(days=first_day.weekday()), period.last_day)
    return result


def _slot(event: CalendarEvent) -> tuple[str, datetime, str]:
    return code_key(event.course or ""), event.starts_at, code_key(event.group or "")


def _read_table(path: Path, content: bytes, reading: Reading) -> InputTable:
    named = {"id" if meaning == "start" else meaning: header for meaning, header in reading.columns.items()}
    try:
        table = read_table(path, _COLUMN_ALIASES, replace(reading, columns=named), content)
    except NoHeaderError:
        table = None
    if table is None or table.columns.keys().isdisjoint({"day", "date", "first-day"}):
        raise FileError(
            path,
            Message(
                "is neither an iCalendar file nor a timetable with the columns Day (or Date) and Start.",
                Hint(
                    cli="Name other headers as in --column start=HEADER",
                    web="To name other headers, write “start=HEADER” in the field “Column” under Options",
                    python="Name other headers in the `columns` of `reading`",
                ),
            ),
        )
    columns = dict(table.columns)
    for of_time, of_day in (("id", "first-day"), ("end", "last-day")):  # "From" and "To" may be times or days.
        if of_time in columns and columns[of_time] == columns.get(of_day):
            cells = (cells[columns[of_time]] for _, cells in table.lines)
            holds_days = of_time == "end" and any(re.search(r"\w+([-/. ])\w+\1\d\d", cell) for cell in cells)
            del columns[of_time if holds_days else of_day]
    return replace(table, columns=columns)


def _parse_dates(table: InputTable, reading: Reading) -> Mapping[str, date | None]:
    """The column Day may hold dates as well as days of the week."""
    day_column = table.columns.get("day")
    lines = [
        (line, ["" if column == day_column and not _is_date(cell) else cell for column, cell in enumerate(cells)])
        for line, cells in table.lines
    ]
    return parse_date_columns(replace(table, lines=lines), ("day", "date", "first-day", "last-day"), reading.day_first)


def _is_date(cell: str) -> bool:
    return sum(map(str.isdigit, cell)) > 2


def _date_cell(row: RowCells) -> str:
    """Blank for a weekly lesson. Calendar programs write a single lesson's date as its start date and its end date."""
    day_cell, first_day = row.get("day", ""), row.get("first-day", "")
    if day_cell:
        return row.get("date") or (day_cell if _is_date(day_cell) else "")
    return row.get("date") or (first_day if row.get("last-day") == first_day else "")


def _row_events(row: RowCells, days: Mapping[str, date | None], period: Period) -> Iterator[CalendarEvent]:
    starts, length = parse_lesson_times(row["id"], row.get("end", ""), row.get("minutes", ""))
    room, campus = (clean_code(row[name], name) if row.get(name) else None for name in ("room", "campus"))
    title, is_cancelled = clean_text(row.get("title"), "title"), row.get("status", "").casefold().startswith("cancel")
    groups: list[str | None] = [*read_row_groups(row)] or [None]
    for day in _row_days(row, days, period):
        start = datetime.combine(day, starts)
        for group in groups if day in period else ():
            details = (length, title, room, is_cancelled)
            yield CalendarEvent(spreadsheet_series(start), day.isoformat(), start, *details, group=group, campus=campus)


def _row_days(row: RowCells, days: Mapping[str, date | None], period: Period) -> list[date]:
    day_cell = row.get("day", "")
    if date_cell := _date_cell(row):
        if (day := days[date_cell]) is None:
            raise TallycamError(f"{date_cell!r} is not a day; write it as 2027-03-01")
        if day_cell and not _is_date(day_cell) and day.weekday() not in parse_day_names(day_cell):
            raise TallycamError(f"{day} is a {WEEKDAYS[day.weekday()].capitalize()}, but the row says {day_cell}")
        return [day]
    weekdays = parse_day_names(day_cell)
    first_day, last_day = (days[row.get(name, "")] for name in ("first-day", "last-day"))
    if not ((first_day := first_day or period.first_day) and (last_day := last_day or period.last_day)):
        raise TallycamError(_NO_TERM)
    if last_day < first_day and not (row.get("first-day") and row.get("last-day")):
        return []
    # A term that opens at a weekend has its first week from that day.
    week_start = first_day - timedelta(days=first_day.weekday() if first_day.weekday() < _SATURDAY else 0)
    weeks = parse_weeks(row.get("weeks", ""), (last_day - week_start).days // 7 + 1)
    dates = WeeklyRule(weekdays, datetime.min.time(), first_day, last_day).dates()
    return [day for day in dates if (day - week_start).days // 7 + 1 in weeks]
