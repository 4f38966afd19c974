"""Lessons from a calendar, a spreadsheet or a weekly rule. Each can be applied again, corrected or deleted."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace as with_values
from datetime import time
from os import PathLike
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, delete

from tallycam.attendance.import_preview import check_preview, preview_digest
from tallycam.attendance.people.courses import ensure_course
from tallycam.attendance.people.lookup import (
    Course,
    course_by_id,
    find_course,
    find_row_id,
    match_group,
    read_group_names,
)
from tallycam.attendance.policy import read_settings
from tallycam.attendance.schedule.closures import cancel_closed_lessons
from tallycam.attendance.schedule.conflicts import LessonRow
from tallycam.attendance.schedule.event_matching import skip_events, split_by_course, split_by_group
from tallycam.attendance.schedule.ical import CalendarEvent, read_calendar
from tallycam.attendance.schedule.lessons import lesson_filters
from tallycam.attendance.schedule.reconcile import (
    ReplacementScope,
    TimetableChanges,
    TimetableReconciler,
    WouldDuplicateError,
)
from tallycam.attendance.schedule.spreadsheet import is_calendar, read_timetable_table
from tallycam.attendance.schedule.weekly_rules import (
    LessonSeries,
    WeeklyRule,
    parse_weekdays,
    read_series,
    weekly_start_time,
    without_group,
)
from tallycam.clock import ALWAYS, Day, Period, parse_day, parse_time_of_day
from tallycam.errors import FileError, TallycamError
from tallycam.input_files import read_bytes
from tallycam.messages import Hint, Message, join_messages
from tallycam.store.changes import Change, changing
from tallycam.store.site import Site, SiteFolder
from tallycam.store.tables import courses, deleted_lessons, lessons
from tallycam.tabular.table import Reading
from tallycam.text import clean_code, clean_text, short_list


def import_timetable(
    path: str | PathLike[str],
    *,
    course: str | None = None,
    group: str | None = None,
    match: str | None = None,
    campus: str | None = None,
    period: Period = ALWAYS,
    reading: Reading | None = None,
    replace: bool = False,
    correct: bool | None = None,
    dry_run: bool = False,
    expect: str | None = None,
    by: str | None = None,
    site: SiteFolder = None,
) -> TimetableChanges:
    """Import the lessons of an iCalendar file or a spreadsheet in one transaction.

    With a `course`, every event is its lesson, or every one whose title holds `match`. Without, each event goes to
    the courses that it names. They are held on `campus`, else on the course's. `replace` also removes the unmarked
    lessons that came from other calendars, and `correct` only those that the new ones overlap or repeat. Where there
    are such lessons and `correct` is None, it raises `WouldDuplicateError`. A lesson with marks is never removed.
    With a dry run's `preview` as `expect`, the import is refused unless it does exactly the same.

    A lesson is for the group that its row or its event's title names, or else for `group`, or else for the whole
    course. A spreadsheet's rows that give a day of the week are repeated throughout `period`.
    """
    open_site = Site.open(site)
    content, course = read_bytes(Path(path)), course and clean_code(course, "course")
    if from_calendar := is_calendar(Path(path), content):
        calendar = read_calendar(Path(path), period, read_settings(site=open_site).today)
    else:
        calendar = read_timetable_table(Path(path), content, course, period, reading or Reading())
    result = TimetableChanges(notices=calendar.notices, skipped=calendar.skipped)
    events, unmatched = list[CalendarEvent](), list[CalendarEvent]()
    for event in calendar.events:
        (events if not match or match.casefold() in (event.title or "").casefold() else unmatched).append(event)
    if not events:
        title_filter = f" with {match!r} in its title" if match else ""
        reason = f"holds no lesson{title_filter} {calendar.period}".strip()
        raise FileError(Path(path), join_messages(" ", [f"{reason}.", *calendar.notices]))
    result.skipped += skip_events(unmatched, f"the title does not hold {match!r}")
    series = calendar.series - {event.series for event in unmatched}.difference(event.series for event in events)

    def replaces(row: LessonRow) -> bool:
        is_replaced = not weekly_start_time(row["series"]) if replace else without_group(row["series"]) in series
        return row["day"] in calendar.period and is_replaced

    with _timetable_change(open_site, by, dry_run, expect, result, content) as change:
        if course:
            by_course = {ensure_course(change, course).id: events}
        elif from_calendar:
            by_course = split_by_course(change.db, events, result)
        else:
            by_course = _split_by_stated_course(change, events, result.notices)
        if not by_course:
            raise FileError(
                Path(path),
                Message(
                    "names none of this site's courses in its events' titles",
                    Hint(cli="Give --course", web="Import it from a course's page", python="Give `course`"),
                ),
            )
        for course_id, course_events in by_course.items():
            stored_course = course_by_id(change.db, course_id)
            named = split_by_group(change.db, course_id, course_events) if from_calendar else course_events
            scope = ReplacementScope(calendar.period, replaces, correct)
            if group:
                named = [event if event.group else with_values(event, group=group) for event in named]
                scope = _limit_to_groups(change.db, stored_course, scope, {event.group for event in named})
            TimetableReconciler(change, stored_course, scope, result).apply(named, campus)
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
    group: str | None = None,
    replace: bool = False,
    correct: bool | None = None,
    dry_run: bool = False,
    expect: str | None = None,
    by: str | None = None,
    site: SiteFolder = None,
) -> TimetableChanges:
    """Lessons at one local time on the named weekdays, in every week or every second, third and so on.

    With a `group`, they are for that group alone, and other groups' lessons are left as they are.

    `replace` also removes the unmarked lessons that other weekly rules gave the course between these days.
    `correct` and `expect` are as for `import_timetable`.
    """
    rule_details = _parse_rule_details(
        days=days, starts=starts, first_day=first_day, last_day=last_day, skip=skip, title=title
    )
    rule, result = (
        WeeklyRule(**rule_details, minutes=minutes, every=every, room=room, campus=campus, group=group),
        TimetableChanges(),
    )
    events, holidays = rule.events(), {day.isoformat() for day in rule.skip.intersection(rule.dates())}

    def replaces(row: LessonRow) -> bool:
        start_time = weekly_start_time(row["series"])
        is_holiday = start_time == f"{rule.starts:%H:%M}" and row["occurrence"] in holidays
        return is_holiday or (replace and start_time is not None and row["day"] in rule.period)

    with _timetable_change(site, by, dry_run, expect, result) as change:
        stored_course = ensure_course(change, course)
        scope = _limit_to_groups(change.db, stored_course, ReplacementScope(rule.period, replaces, correct), {group})
        TimetableReconciler(change, stored_course, scope, result).apply(events, campus)
    return result


def _limit_to_groups(
    db: Connection, course: Course, scope: ReplacementScope, groups: set[str | None]
) -> ReplacementScope:
    """Only the lessons of these groups are replaced without asking. None stands for the whole course."""
    names = read_group_names(db, course.id)
    group_ids = {(match_group(names, name) or 0) if name else None for name in groups}
    return with_values(scope, replaces=lambda row: row["group_id"] in group_ids and scope.replaces(row))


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
            raise TallycamError(
                "These lessons came from a calendar or a spreadsheet. Correct the file, and import it again."
            )
        rule = with_values(series.rule, **_parse_rule_details(**details))
        scope = ReplacementScope(rule.period, lambda row: row["id"] in series.lesson_ids, correct)
        TimetableReconciler(change, stored_course, scope, result).apply(rule.events(), rule.campus)
    return result


def delete_series(
    course: str, number: int, *, dry_run: bool = False, by: str | None = None, site: SiteFolder = None
) -> TimetableChanges:
    """Remove the unmarked lessons of a weekly rule, or all those from files, which can then be read afresh."""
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
    with Site.open(site).reading() as db:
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
        result.notices += cancel_closed_lessons(change)
        result.preview = preview_digest(
            [result.added, result.changed, result.cancelled, result.removed, result.earlier], [file]
        )
        check_preview(expect, result.preview)
        if result.needs_answer and not dry_run:
            raise WouldDuplicateError(result.earlier)


def _split_by_stated_course(
    change: Change, events: list[CalendarEvent], notices: list[str]
) -> dict[int, list[CalendarEvent]]:
    """A spreadsheet may come before the roster, so its courses are added if they are new."""
    codes = sorted({event.course or "" for event in events})
    if new_codes := [code for code in codes if find_row_id(change.db, courses, code) is None]:
        notices.append(f"New courses, which have no students yet: {short_list(new_codes)}.")
    course_ids, by_course = {code: ensure_course(change, code).id for code in codes}, defaultdict(list)
    for event in events:
        by_course[course_ids[event.course or ""]].append(event)
    return by_course
