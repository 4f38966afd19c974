"""A course's lessons from a calendar or a weekly rule. Either can be applied again, corrected or deleted."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace as with_values
from datetime import time
from functools import cache
from os import PathLike
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, delete, select

from tallycam.attendance.import_preview import check_preview, preview_digest
from tallycam.attendance.people.courses import ensure_course
from tallycam.attendance.people.lookup import Course, course_by_id, find_course
from tallycam.attendance.policy import read_settings
from tallycam.attendance.schedule.ical import CalendarEvent, read_calendar
from tallycam.attendance.schedule.lessons import lesson_filters
from tallycam.attendance.schedule.reconcile import (
    LessonRow,
    ReplacementScope,
    TimetableChanges,
    TimetableReconciler,
    WouldDuplicateError,
)
from tallycam.attendance.schedule.weekly_rules import (
    LessonSeries,
    WeeklyRule,
    parse_weekdays,
    read_series,
    weekly_start_time,
)
from tallycam.clock import ALWAYS, Day, Period, parse_day, parse_time_of_day
from tallycam.errors import FileError, TallycamError
from tallycam.input_files import read_bytes
from tallycam.messages import Hint, Message, join_messages
from tallycam.store.changes import Change, changing, reading
from tallycam.store.site import Site, SiteFolder
from tallycam.store.tables import courses, deleted_lessons, lessons
from tallycam.tabular.skipped import SkippedRow
from tallycam.text import clean_text, short_list


def import_timetable(
    path: str | PathLike[str],
    *,
    course: str | None = None,
    match: str | None = None,
    campus: str | None = None,
    period: Period = ALWAYS,
    replace: bool = False,
    correct: bool | None = None,
    dry_run: bool = False,
    expect: str | None = None,
    by: str | None = None,
    site: SiteFolder = None,
) -> TimetableChanges:
    """Import the lessons of an iCalendar file in one transaction.

    With a `course`, every event is its lesson, or every one whose title holds `match`. Without, each event goes to
    the courses that it names. They are held on `campus`, else on the course's. `replace` also removes the unmarked
    lessons that came from other calendars, and `correct` only those that the new ones overlap or repeat. Where there
    are such lessons and `correct` is None, it raises `WouldDuplicateError`. A lesson with marks is never removed.
    With a dry run's `preview` as `expect`, the import is refused unless it does exactly the same.
    """
    open_site = Site.open(site)
    calendar = read_calendar(Path(path), period, read_settings(site=open_site).today)
    result = TimetableChanges(notices=calendar.notices, skipped=calendar.skipped)
    events, unmatched = list[CalendarEvent](), list[CalendarEvent]()
    for event in calendar.events:
        (events if not match or match.casefold() in (event.title or "").casefold() else unmatched).append(event)
    if not events:
        title_filter = f" with {match!r} in its title" if match else ""
        raise FileError(
            Path(path), join_messages(" ", [f"holds no lesson{title_filter} {calendar.period}.", *calendar.notices])
        )
    result.skipped += _skip_events(unmatched, f"the title does not hold {match!r}")
    series = calendar.series - {event.series for event in unmatched}.difference(event.series for event in events)

    def replaces(row: LessonRow) -> bool:
        return row["day"] in calendar.period and (
            not weekly_start_time(row["series"]) if replace else row["series"] in series
        )

    scope = ReplacementScope(calendar.period, replaces, correct)
    with _timetable_change(open_site, by, dry_run, expect, result, read_bytes(Path(path))) as change:
        by_course = (
            {ensure_course(change, course).id: events} if course else _group_by_course(change.db, events, result)
        )
        if not by_course:
            raise FileError(
                Path(path),
                Message(
                    "names none of this site's courses in its events' titles",
                    Hint(cli="Give --course", web="Import it from a course's page", python="Give `course`"),
                ),
            )
        for course_id, course_events in by_course.items():
            TimetableReconciler(change, course_by_id(change.db, course_id), scope, result).apply(course_events, campus)
    return result


def add_weekly(
    course: str,
    days: Iterable[str],
    starts: time | str,
    first_day: Day,
    last_day: Day,
    *,
    minutes: int = 90,
    every: int = 1,
    skip: Iterable[Day] = (),
    room: str | None = None,
    campus: str | None = None,
    title: str | None = None,
    replace: bool = False,
    correct: bool | None = None,
    dry_run: bool = False,
    expect: str | None = None,
    by: str | None = None,
    site: SiteFolder = None,
) -> TimetableChanges:
    """Lessons at one local time on the named weekdays, in every week or every second, third and so on.

    `replace` also removes the unmarked lessons that other weekly rules gave the course between these days.
    `correct` and `expect` are as for `import_timetable`.
    """
    rule_details = _parse_rule_details(
        days=days, starts=starts, first_day=first_day, last_day=last_day, skip=skip, title=title
    )
    rule, result = (
        WeeklyRule(**rule_details, minutes=minutes, every=every, room=room, campus=campus),
        TimetableChanges(),
    )
    events, holidays = rule.events(), {day.isoformat() for day in rule.skip.intersection(rule.dates())}

    def replaces(row: LessonRow) -> bool:
        start_time = weekly_start_time(row["series"])
        is_holiday = start_time == f"{rule.starts:%H:%M}" and row["occurrence"] in holidays
        return is_holiday or (replace and start_time is not None and row["day"] in rule.period)

    with _timetable_change(site, by, dry_run, expect, result) as change:
        TimetableReconciler(
            change, ensure_course(change, course), ReplacementScope(rule.period, replaces, correct), result
        ).apply(events, campus)
    return result


def change_weekly(
    course: str,
    number: int,
    *,
    correct: bool | None = None,
    dry_run: bool = False,
    expect: str | None = None,
    by: str | None = None,
    site: SiteFolder = None,
    **details: Any,
) -> TimetableChanges:
    """Correct the rule that `list_series` gives this `number`. `details` are those of `add_weekly`; None keeps one."""
    result = TimetableChanges()
    with _timetable_change(site, by, dry_run, expect, result) as change:
        stored_course = find_course(change.db, course)
        series = _find_series(change.db, stored_course, number)
        if series.rule is None:
            raise TallycamError("These lessons came from a calendar. Correct the calendar, and import it again.")
        rule = with_values(series.rule, **_parse_rule_details(**details))
        scope = ReplacementScope(rule.period, lambda row: row["id"] in series.lesson_ids, correct)
        TimetableReconciler(change, stored_course, scope, result).apply(rule.events(), rule.campus)
    return result


def delete_series(
    course: str, number: int, *, dry_run: bool = False, by: str | None = None, site: SiteFolder = None
) -> TimetableChanges:
    """Remove the unmarked lessons of a weekly rule, or all those from calendars, which can then be read afresh."""
    result = TimetableChanges()
    with _timetable_change(site, by, dry_run, None, result) as change:
        stored_course = find_course(change.db, course)
        series = _find_series(change.db, stored_course, number)
        TimetableReconciler(
            change, stored_course, ReplacementScope(ALWAYS, lambda row: row["id"] in series.lesson_ids), result
        ).apply([], None)
        if series.rule is None:
            change.db.execute(delete(deleted_lessons).filter_by(course_id=stored_course.id))
    return result


def list_series(course: str | None = None, *, site: SiteFolder = None) -> list[LessonSeries]:
    with reading(site) as db:
        return read_series(db, *lesson_filters(db, course, ALWAYS))


def _find_series(db: Connection, course: Course, number: int) -> LessonSeries:
    for series in read_series(db, lessons.c.course_id == course.id):
        if number in series.lesson_ids:
            return series
    raise TallycamError(
        Message(
            f"{course.code} has no rule {number}.",
            Hint(cli="`tallycam timetable list` gives their numbers.", web="Reload the page."),
        )
    )


def _parse_rule_details(**details: Any) -> dict[str, Any]:
    """Parse a rule's details as users write them, and leave out those that are None."""
    parsers: dict[str, Any] = {
        "days": parse_weekdays,
        "starts": parse_time_of_day,
        "first_day": parse_day,
        "last_day": parse_day,
        "skip": lambda days: frozenset(parse_day(day) for day in days if day),
        "title": lambda text: clean_text(text, "title"),
    }
    parsed = {
        name: parsers[name](value) if name in parsers else value for name, value in details.items() if value is not None
    }
    return {"weekdays" if name == "days" else name: value for name, value in parsed.items()}


@contextmanager
def _timetable_change(
    site: SiteFolder, by: str | None, dry_run: bool, expect: str | None, result: TimetableChanges, file: bytes = b""
) -> Iterator[Change]:
    with changing(site, by, dry_run=dry_run) as change:
        yield change
        result.preview = preview_digest(
            [result.added, result.changed, result.cancelled, result.removed, result.earlier], [file]
        )
        check_preview(expect, result.preview)
        if result.needs_answer and not dry_run:
            raise WouldDuplicateError(result.earlier)


def _skip_events(events: Iterable[CalendarEvent], reason: str) -> list[SkippedRow]:
    """One entry for each event of the file, however often it repeats."""
    first_events: dict[str, CalendarEvent] = {}
    for event in events:
        first_events.setdefault(event.series, event)
    return [SkippedRow(str(event), reason) for event in first_events.values()]


def _group_by_course(
    db: Connection, events: Sequence[CalendarEvent], result: TimetableChanges
) -> dict[int, list[CalendarEvent]]:
    """An event belongs to each course whose code is among its words, or to the only course with the same title."""

    def words(text: str | None) -> tuple[str, ...]:
        return tuple(re.findall(r"\w+", (text or "").casefold()))

    codes, titles = defaultdict(list), defaultdict(list)
    for row in db.execute(select(courses)):
        codes["".join(words(row.code))].append(row.id)
        titles[words(row.title)].append(row.id)

    @cache
    def find_courses(title: str | None, categories: str) -> set[int]:
        course_ids, event_words, start = set(), words(f"{title or ''} {categories}"), 0
        while start < len(event_words):  # The longest code wins, so that "CS101-B" is not also CS101.
            end = next((end for end in range(start + 5, start, -1) if "".join(event_words[start:end]) in codes), None)
            course_ids |= set(codes["".join(event_words[start:end])]) if end else set()
            start = end or start + 1
        title_matches = titles[words(title)] if title else []
        return course_ids or set(title_matches if len(title_matches) == 1 else ())

    by_course, unmatched_events = defaultdict(list), []
    for event in events:
        for course_id in find_courses(event.title, event.categories):
            by_course[course_id].append(event)
        if not find_courses(event.title, event.categories):
            unmatched_events.append(event)
    if unmatched_events:
        result.skipped += _skip_events(unmatched_events, "the event names no course")
        names = sorted({event.title or "(no title)" for event in unmatched_events})
        result.notices.append(f"Passed over events that name no course: {short_list(names)}")
    return by_course
