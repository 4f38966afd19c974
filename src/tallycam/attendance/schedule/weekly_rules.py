"""A weekly rule: the lessons that it gives, and the rule that a course's lessons came from."""

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime, time, timedelta
from itertools import groupby
from typing import Any

from sqlalchemy import ColumnElement, Connection, func, select

from tallycam.attendance.schedule.ical import CalendarEvent
from tallycam.attendance.schedule.lessons import lesson_duration
from tallycam.clock import Period, parse_time_of_day
from tallycam.errors import TallycamError
from tallycam.store.group_tables import course_groups
from tallycam.store.tables import campuses, courses, lessons, rooms

WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_THURSDAY, _SUNDAY = 3, 6
_MAX_RULE_DAYS = 2 * 366
# A rule is stored as its lessons' series: "weekly DAYS HH:MM EVERY FIRST LAST". Early sites have "weekly DAY HH:MM".
# A lesson's occurrence is its day by the rule. A calendar's series is its UID, and a spreadsheet's is
# "spreadsheet WEEKDAY HH:MM". For a group's lessons, each of these ends with " #group ID".
_GROUP_SUFFIX, _SPREADSHEET = " #group ", re.compile(r"spreadsheet \d \d\d:\d\d")
_SERIES = re.compile(
    r"weekly (?:(?:mon|tue|wed|thu|fri|sat|sun)(?:[a-z]{0,3}day)?,?){1,7} (\d\d:\d\d)(?: \d+ [\d-]{10} [\d-]{10})?"
)


@dataclass(frozen=True)
class WeeklyRule:
    weekdays: frozenset[int]
    starts: time
    first_day: date
    last_day: date
    minutes: int = 90
    every: int = 1
    skip: frozenset[date] = frozenset()
    room: str | None = None
    campus: str | None = None
    title: str | None = None
    group: str | None = None

    def __post_init__(self) -> None:
        Period(self.first_day, self.last_day)
        if (self.last_day - self.first_day).days > _MAX_RULE_DAYS or not 1 <= self.every <= _MAX_RULE_DAYS // 7:
            raise TallycamError("A weekly rule runs for two years at most, and repeats every 1 or more weeks.")

    def __str__(self) -> str:
        group = f" ({self.group})" if self.group else ""
        weeks = f" every {self.every} weeks" if self.every > 1 else ""
        return f"{', '.join(day.capitalize() for day in self.days)} at {self.starts:%H:%M}{weeks}{group}"

    @property
    def days(self) -> list[str]:
        return [WEEKDAYS[weekday][:3] for weekday in sorted(self.weekdays)]

    @property
    def period(self) -> Period:
        return Period(self.first_day, self.last_day)

    @property
    def series(self) -> str:
        return f"weekly {','.join(self.days)} {self.starts:%H:%M} {self.every} {self.first_day} {self.last_day}"

    def dates(self) -> list[date]:
        """Holidays included. The weeks are the calendar's, counted from that of the first lesson."""
        span = (self.first_day + timedelta(days=offset) for offset in range((self.last_day - self.first_day).days + 1))
        days = [day for day in span if day.weekday() in self.weekdays]
        return [day for day in days if (self._week(day) - self._week(days[0])) % self.every == 0]

    def _week(self, day: date) -> int:
        """Where Sunday is taught along with Monday to Thursday, it is the week's first day."""
        begins_on_sunday = _SUNDAY in self.weekdays and min(self.weekdays) <= _THURSDAY
        return (day.toordinal() - (not begins_on_sunday)) // 7

    def events(self) -> list[CalendarEvent]:
        length, days = lesson_duration(self.minutes), [day for day in self.dates() if day not in self.skip]
        if not days:
            raise TallycamError(f"That rule gives no lesson {self.period}.")
        starts = (datetime.combine(day, self.starts) for day in days)
        return [
            CalendarEvent(self.series, start.date().isoformat(), start, length, self.title, self.room, group=self.group)
            for start in starts
        ]


@dataclass(frozen=True)
class LessonSeries:
    """The lessons that one weekly rule gave a course, or with no `rule`, all those that came from files."""

    number: int  # its first lesson's id
    course: str
    rule: WeeklyRule | None
    period: Period
    lesson_ids: frozenset[int]
    has_spreadsheets: bool

    def __str__(self) -> str:
        return str(self.rule or ("From imported files" if self.has_spreadsheets else "From calendars"))


def weekly_start_time(series: str | None) -> str | None:
    """A weekly rule's HH:MM, or None for any other series."""
    match = _SERIES.fullmatch(without_group(series))
    return match[1] if match else None


def spreadsheet_series(start: datetime) -> str:
    return f"spreadsheet {start.isoweekday()} {start:%H:%M}"


def is_from_spreadsheet(series: str | None) -> bool:
    return _SPREADSHEET.fullmatch(without_group(series)) is not None


def with_group(series: str, group_id: int | None) -> str:
    """Two groups may have the same rule or event, and each needs a series of its own."""
    return f"{series}{_GROUP_SUFFIX}{group_id}" if group_id else series


def without_group(series: str | None) -> str:
    return (series or "").partition(_GROUP_SUFFIX)[0]


def parse_weekdays(names: Iterable[str]) -> frozenset[int]:
    def weekday(name: str) -> int:
        matches = [number for number, day in enumerate(WEEKDAYS) if day.startswith(name.strip().lower())]
        if len(matches) != 1:
            raise TallycamError(f"{name!r} is not a day of the week. Write mon, tue, wed, thu, fri, sat or sun.")
        return matches[0]

    return frozenset(map(weekday, names))


def read_series(db: Connection, *conditions: ColumnElement[bool]) -> list[LessonSeries]:
    campus = func.coalesce(lessons.c.campus_id, rooms.c.campus_id)
    names = (courses.c.code.label("course"), rooms.c.code.label("room"), campuses.c.code.label("campus"))
    group_name = select(course_groups.c.name).where(course_groups.c.id == lessons.c.group_id).scalar_subquery()
    query = select(lessons, *names, group_name.label("group")).select_from(
        lessons.join(courses).outerjoin(rooms).outerjoin(campuses, campuses.c.id == campus)
    )

    def series_key(row: Any) -> tuple[str, str]:
        return row.course, row.series if weekly_start_time(row.series) else ""

    rows = sorted(db.execute(query.where(lessons.c.series != "", *conditions).order_by(lessons.c.day)), key=series_key)
    all_series = []
    for (course, name), grouped in groupby(rows, series_key):
        series_rows = list(grouped)
        ids = frozenset(row.id for row in series_rows)
        all_series.append(
            LessonSeries(
                min(ids),
                course,
                _rebuild_rule(series_rows) if name else None,
                Period(series_rows[0].day, series_rows[-1].day),
                ids,
                any(is_from_spreadsheet(row.series) for row in series_rows),
            )
        )
    return sorted(all_series, key=lambda series: (series.course, series.period.first_day, series.number))


def _rebuild_rule(rows: Sequence[Any]) -> WeeklyRule:
    """The days on which it now has no lesson are its holidays."""
    _, days, starts, *rest = without_group(rows[0].series).split()
    dates = sorted(date.fromisoformat(row.occurrence) for row in rows)
    if rest:
        every, first, last = int(rest[0]), date.fromisoformat(rest[1]), date.fromisoformat(rest[2])
    else:
        every, first, last = math.gcd(*((day - dates[0]).days // 7 for day in dates)) or 1, dates[0], dates[-1]
        last = min(last, first + timedelta(days=_MAX_RULE_DAYS))
    typical = max(rows, key=lambda row: (not row.edited, row.day))
    minutes = (typical.ends_at - typical.starts_at) // timedelta(minutes=1)
    rule = WeeklyRule(parse_weekdays(days.split(",")), parse_time_of_day(starts), first, last, minutes, min(every, 52))
    holidays = frozenset(rule.dates()).difference(dates)
    return replace(
        rule, skip=holidays, room=typical.room, campus=typical.campus, title=typical.title, group=typical.group
    )
