"""A course's lessons from a calendar or a weekly rule. Either can be applied again when it changes."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime, time, timedelta
from functools import cache
from os import PathLike
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

from sqlalchemy import Connection, delete, exists, select

from tallycam.attendance.calendars import Event, named_zone, read_calendar
from tallycam.attendance.clock import ALWAYS, Day, Period, parse_day
from tallycam.attendance.codes import clean_text, some
from tallycam.attendance.courses import ensure_course
from tallycam.attendance.lessons import checked_length, place, timing
from tallycam.attendance.lookup import Course, course_by_id
from tallycam.attendance.policy import settings
from tallycam.errors import FileError, TallycamError
from tallycam.store.changes import Change, changing
from tallycam.store.rows import add_rows, in_chunks, update_rows
from tallycam.store.site import Site, SiteFolder
from tallycam.store.tables import courses, lessons, marks

_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_MAX_RULE_DAYS = 2 * 366
_ARRIVAL = timedelta(minutes=15)
_WEEKLY = "weekly "  # How a rule's series begins; a calendar's is its UID.


@dataclass
class TimetableChanges:
    """Lessons, each as its course and its start."""

    added: list[str] = field(default_factory=list)
    changed: list[str] = field(default_factory=list)
    cancelled: list[str] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)
    unchanged: int = 0
    notices: list[str] = field(default_factory=list)


def import_timetable(
    path: str | PathLike[str],
    *,
    course: str | None = None,
    match: str | None = None,
    campus: str | None = None,
    period: Period = ALWAYS,
    replace: bool = False,
    dry_run: bool = False,
    by: str | None = None,
    site: SiteFolder = None,
) -> TimetableChanges:
    """Read lessons from an iCalendar file, whole or not at all.

    With a `course`, every event is its lesson, or every one whose title holds `match`. Without, each event goes to
    the courses that it names. They are held on `campus`, else on the course's. `replace` also removes the unmarked
    lessons that came from other calendars. A lesson with marks is never moved, cancelled or removed.
    """
    opened = Site.of(site)
    calendar = read_calendar(Path(path), period, settings(site=opened).today)
    events = [one for one in calendar.events if not match or match.casefold() in (one.title or "").casefold()]
    if not events:
        wanted = f" with {match!r} in its title" if match else ""
        raise FileError(Path(path), f"holds no lesson{wanted} {calendar.period}. {' '.join(calendar.notices)}".strip())
    result = TimetableChanges(notices=calendar.notices)
    with changing(opened, by, dry_run=dry_run) as change:
        by_course = {ensure_course(change, course).id: events} if course else _by_course(change.db, events, result)
        if not by_course:
            raise FileError(Path(path), "names none of this site's courses in its events' titles; give --course")
        series = calendar.series - {one.series for one in calendar.events}.difference(one.series for one in events)
        covers = (lambda name: not name.startswith(_WEEKLY)) if replace else series.__contains__
        for course_id, its_events in by_course.items():
            _apply(change, course_by_id(change.db, course_id), its_events, campus, covers, calendar.period, result)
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
    dry_run: bool = False,
    by: str | None = None,
    site: SiteFolder = None,
) -> TimetableChanges:
    """Lessons at one local time on the named weekdays, in every week or every second, third and so on.

    `replace` also removes the unmarked lessons that other weekly rules gave the course between these days.
    """
    period, length = Period.of(first_day, last_day), checked_length(minutes)
    first, span = parse_day(first_day), (parse_day(last_day) - parse_day(first_day)).days
    if span > _MAX_RULE_DAYS or every < 1:
        raise TallycamError("A weekly rule runs for two years at most, and repeats every 1 or more weeks.")
    clock, weekdays, holidays = _clock(starts), {_weekday(name) for name in days}, set(map(parse_day, skip))
    series = {weekday: f"{_WEEKLY}{_WEEKDAYS[weekday]} {clock:%H:%M}" for weekday in weekdays}
    events = [
        Event(
            series[day.weekday()],
            day.isoformat(),
            datetime.combine(day, clock),
            length,
            clean_text(title, "title"),
            room,
        )
        for offset in range(span + 1)
        if (day := first + timedelta(days=offset)).weekday() in weekdays
        and offset // 7 % every == 0
        and day not in holidays
    ]
    if not events:
        raise TallycamError(f"That rule gives no lesson {period}.")
    result = TimetableChanges()
    with changing(site, by, dry_run=dry_run) as change:
        covers = (lambda name: name.startswith(_WEEKLY)) if replace else set(series.values()).__contains__
        _apply(change, ensure_course(change, course), events, campus, covers, period, result)
    return result


def _clock(starts: time | str) -> time:
    try:
        return starts if isinstance(starts, time) else datetime.strptime(starts.strip(), "%H:%M").time()
    except ValueError:
        raise TallycamError(f"{starts!r} is not a time of day. Write it as 09:00 or 14:30.") from None


def _weekday(name: str) -> int:
    found = [number for number, day in enumerate(_WEEKDAYS) if day.startswith(name.strip().lower())]
    if len(found) != 1:
        raise TallycamError(f"{name!r} is not a day of the week. Write mon, tue, wed, thu, fri, sat or sun.")
    return found[0]


def _by_course(db: Connection, events: Sequence[Event], result: TimetableChanges) -> dict[int, list[Event]]:
    """An event belongs to each course whose code is among its words, or to the one whose title it bears."""

    def words(text: str | None) -> tuple[str, ...]:
        return tuple(re.findall(r"\w+", (text or "").casefold()))

    codes, titles = defaultdict(list), defaultdict(list)
    for row in db.execute(select(courses)):
        codes["".join(words(row.code))].append(row.id)
        titles[words(row.title)].append(row.id)

    @cache
    def owners(title: str | None, categories: str) -> set[int]:
        found, said, start = set(), words(f"{title or ''} {categories}"), 0
        while start < len(said):  # The longest code wins, so that "CS101-B" is not also CS101.
            end = next((end for end in range(start + 5, start, -1) if "".join(said[start:end]) in codes), None)
            found |= set(codes["".join(said[start:end])]) if end else set()
            start = end or start + 1
        namesakes = titles[words(title)] if title else []
        return found or set(namesakes if len(namesakes) == 1 else ())

    by_course, unclaimed = defaultdict(list), set()
    for event in events:
        for course_id in owners(event.title, event.categories):
            by_course[course_id].append(event)
        unclaimed |= set() if owners(event.title, event.categories) else {event.title or "(no title)"}
    if unclaimed:
        result.notices.append(f"Passed over events that name no course: {some(sorted(unclaimed))}")
    return by_course


def _apply(
    change: Change,
    course: Course,
    events: Sequence[Event],
    campus: str | None,
    covers: Callable[[str], bool],
    period: Period,
    result: TimetableChanges,
) -> None:
    """Bring the course's lessons in `period` into line with the events: all there are, in the series it `covers`."""
    db, of_course = change.db, lessons.c.course_id == course.id
    query = select(lessons, exists().where(marks.c.lesson_id == lessons.c.id).label("marked")).where(of_course)
    known = {row["id"]: row for row in db.execute(query).mappings()}
    by_key = {(row["series"], row["occurrence"]): row for row in known.values()}
    wanted = _wanted(change, course, events, campus)
    claimed = {by_key[key]["id"] for key in wanted if key in by_key}
    by_start = {row["starts_at"]: row for row in known.values() if row["id"] not in claimed}
    spot = [row for row in known.values() if row["series"] is None]
    added, updated = [], []

    def note(changes: list[str], what: str, row: Any) -> None:
        label = f"{row['starts_at'].astimezone(ZoneInfo(row['zone'])):%Y-%m-%d %H:%M}"
        changes.append(f"{course.code} at {label}")
        change.log("lesson", f"{what} by the timetable", course_id=course.id, lesson=label)

    for key, new in wanted.items():
        old = by_key.get(key) or by_start.get(new["starts_at"]) or _made_on_the_spot(new, spot, claimed)
        if old is None or (old["id"] in claimed and key not in by_key):
            added.append(new | {"course_id": course.id})
            note(result.cancelled if new["cancelled"] else result.added, "added", new)
            continue
        claimed.add(old["id"])
        new = new | {"cancelled": "hand"} if old["cancelled"] == "hand" else new
        moved = key in by_key and new["starts_at"] != old["starts_at"]
        if all(old[name] == value for name, value in new.items()):
            result.unchanged += 1
        elif old["marked"] and (moved or (new["cancelled"] and not old["cancelled"])):
            result.notices.append(f"{course.code} on {old['day']} has marks, so it was neither moved nor cancelled.")
        else:
            updated.append(new | {"id": old["id"]})
            off = new["cancelled"] and not old["cancelled"]
            note(result.cancelled if off else result.changed, "cancelled" if off else "changed", new)
    gone = []
    for row in known.values():
        if row["id"] not in claimed and row["day"] in period and row["series"] and covers(row["series"]):
            if row["marked"]:
                result.notices.append(f"{course.code} on {row['day']} has marks, so it was not removed.")
            else:
                gone.append(row["id"])
                note(result.removed, "removed", row)
    for chunk in in_chunks(gone):
        db.execute(delete(lessons).where(lessons.c.id.in_(chunk)))
    update_rows(db, lessons, updated)
    add_rows(db, lessons, added)


def _wanted(
    change: Change, course: Course, events: Sequence[Event], campus: str | None
) -> dict[tuple[str, str], dict[str, Any]]:
    """The events as rows. A campus's zone comes first, then the one that the event names, then the site's."""
    where = cache(lambda room: place(change, course, room, campus))
    rows, taken = {}, set()
    for event in sorted(events, key=lambda event: (event.cancelled, event.series)):
        room_id, zone = where(event.room)
        zone = zone or named_zone(event.starts_at) or course.zone
        row = timing(event.starts_at, event.length, zone) | {
            "series": event.series,
            "occurrence": event.occurrence,
            "room_id": room_id,
            "title": event.title,
            "cancelled": "timetable" if event.cancelled else None,
        }
        if row["starts_at"] not in taken:  # One roster cannot be at two lessons at once.
            taken.add(row["starts_at"])
            rows[event.series, event.occurrence] = row
    return rows


def _made_on_the_spot(new: dict[str, Any], spot: Iterable[Any], claimed: Collection[int]) -> Any:
    """A roll call taken before the timetable came belongs to the lesson that was going on."""
    near = (row for row in spot if row["id"] not in claimed and not new["cancelled"])
    return next((row for row in near if new["starts_at"] - _ARRIVAL <= row["starts_at"] < new["ends_at"]), None)
