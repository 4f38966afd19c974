"""Lessons, and finding the one that a time belongs to."""

import shlex
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

from sqlalchemy import ColumnElement, Connection, and_, select, true, update

from tallycam.attendance.people.lookup import Course, find_campus, find_course, find_group_id
from tallycam.attendance.people.places import ensure_room, find_or_add_campus
from tallycam.clock import ALWAYS, Period, When, parse_when, to_zone
from tallycam.errors import TallycamError
from tallycam.messages import Hint, Message
from tallycam.store.changes import Change, changing, reading
from tallycam.store.closures import BY_CLOSURE, hold_despite_closure
from tallycam.store.group_tables import course_groups
from tallycam.store.rows import add_row
from tallycam.store.site import SiteFolder
from tallycam.store.tables import campuses, courses, lessons, rooms
from tallycam.text import clean_text, short_list

MAX_LESSON_MINUTES = 24 * 60
DEFAULT_LESSON_MINUTES = 45
_EARLY = timedelta(minutes=30)
_OVERRUN = timedelta(minutes=15)
_CHANGEOVER = timedelta(minutes=15)  # An arrival this soon before the next lesson counts for that lesson.


class SeveralLessonsError(TallycamError):
    """A day or a time fits more than one lesson."""


@dataclass(frozen=True)
class Lesson:
    id: int
    course_id: int
    course: str
    starts_at: datetime  # in the lesson's own zone, as is the end
    ends_at: datetime
    zone: ZoneInfo
    room: str | None
    title: str | None
    cancelled: bool
    group_id: int | None = None  # the one group that it is for; otherwise the whole course
    group: str | None = None
    closed: bool = False  # It is cancelled because of a closure.

    @property
    def day(self) -> date:
        return self.starts_at.date()

    @property
    def label(self) -> str:
        return lesson_label(self.starts_at, self.group)

    def __str__(self) -> str:
        return f"{self.course} at {self.label}"

    def is_near(self, when: datetime, *, arriving: bool = False) -> bool:
        """A photo may be taken a little after the end. Someone who is `arriving` by then has missed the lesson."""
        return self.starts_at - _EARLY <= to_zone(when, self.zone) < self.ends_at + (not arriving) * _OVERRUN

    def is_in_future(self, now: datetime) -> bool:
        """Only days are compared, so that a site whose time zone is a few hours off can still mark today's lessons."""
        return self.day > now.astimezone(self.zone).date() and not self.is_near(now)

    def log(self, change: Change, action: str, detail: str, person_id: int | None = None) -> None:
        change.log(action, detail, person_id=person_id, course_id=self.course_id, lesson=self.label)


def lesson_label(starts_at: datetime, group: str | None) -> str:
    return f"{starts_at:%Y-%m-%d %H:%M}" + (f" ({group})" if group else "")


def lesson_options(course: str, starts_at: datetime, group: str | None) -> str:
    """The options that select a lesson on the command line."""
    options = ["--course", course, "--at", f"{starts_at:%Y-%m-%dT%H:%M}", *(["--group", group] if group else [])]
    return shlex.join(options)


def read_lessons(db: Connection, *conditions: ColumnElement[bool]) -> list[Lesson]:
    names = (courses.c.code.label("course"), rooms.c.code.label("room"), course_groups.c.name.label("group"))
    tables = lessons.join(courses).outerjoin(rooms).outerjoin(course_groups, course_groups.c.id == lessons.c.group_id)
    query = select(lessons, *names).select_from(tables).where(*conditions)
    result = []
    for row in db.execute(query.order_by(lessons.c.starts_at, lessons.c.id)):
        zone = ZoneInfo(row.zone)
        result.append(
            Lesson(
                id=row.id,
                course_id=row.course_id,
                course=row.course,
                starts_at=row.starts_at.astimezone(zone),
                ends_at=row.ends_at.astimezone(zone),
                zone=zone,
                room=row.room,
                title=row.title,
                cancelled=bool(row.cancelled),
                group_id=row.group_id,
                group=row.group,
                closed=row.cancelled == BY_CLOSURE,
            )
        )
    return result


def lesson_by_id(db: Connection, lesson_id: int) -> Lesson:
    return read_lessons(db, lessons.c.id == lesson_id)[0]


def find_nearest_lesson(
    db: Connection, condition: ColumnElement[bool], when: date, *, arriving: bool = False
) -> Lesson | None:
    """The lesson going on at a time, else the nearest one close to it. A day alone finds that day's only lesson."""
    if not isinstance(when, datetime):
        day_lessons = read_lessons(db, condition, lessons.c.day == when)
        day_lessons = [lesson for lesson in day_lessons if not lesson.cancelled] or day_lessons
        if len(day_lessons) > 1:
            times = short_list(lesson.label.partition(" ")[2] for lesson in day_lessons)
            missing = "the time or the group" if any(lesson.group for lesson in day_lessons) else "the time"
            raise SeveralLessonsError(f"There are several lessons on {when}: {times}. Give {missing} too.")
        return day_lessons[0] if day_lessons else None

    def distance(lesson: Lesson) -> tuple[timedelta, bool, timedelta, bool]:
        moment = to_zone(when, lesson.zone)
        opens = lesson.starts_at - arriving * _CHANGEOVER
        outside = max(opens - moment, moment - lesson.ends_at + timedelta(seconds=1), timedelta())
        return outside, lesson.cancelled, abs(moment - opens), lesson.group_id is not None

    days = Period(when.date() - timedelta(days=2), when.date() + timedelta(days=2))
    candidates = [
        lesson
        for lesson in read_lessons(db, condition, in_period(lessons.c.day, days))
        if lesson.is_near(when, arriving=arriving)
    ]
    return min(candidates, key=distance, default=None)


def of_course(db: Connection, course: Course, group: str | None = None) -> ColumnElement[bool]:
    """For a query of lessons: all of a course's, or only those of one of its groups."""
    in_course = lessons.c.course_id == course.id
    return in_course & (lessons.c.group_id == find_group_id(db, course, group)) if group else in_course


def find_simultaneous(db: Connection, among: ColumnElement[bool], lesson: Lesson, when: date) -> list[Lesson]:
    """The lesson that is nearest to a time, and those of other groups that the time fits as well."""
    if lesson.group_id is None or not isinstance(when, datetime):
        return [lesson]
    moment = to_zone(when, lesson.zone)
    others = read_lessons(db, among, lessons.c.day == lesson.day, lessons.c.group_id != lesson.group_id)

    def fits(other: Lesson) -> bool:
        has_same_end = other.ends_at == lesson.ends_at <= moment
        is_running = other.starts_at <= moment < other.ends_at and moment != lesson.starts_at
        is_waiting = other.starts_at == lesson.starts_at >= moment
        return other.cancelled == lesson.cancelled and (has_same_end or is_running or is_waiting)

    return [lesson, *filter(fits, others)]


def find_only_lesson(db: Connection, among: ColumnElement[bool], when: date) -> Lesson | None:
    """The nearest lesson of a course. Raises `SeveralLessonsError` if several groups meet at that time."""
    lesson = find_nearest_lesson(db, among, when)
    if lesson and len(simultaneous := find_simultaneous(db, among, lesson, when)) > 1:
        raise SeveralLessonsError(
            Message(
                f"Several groups of {lesson.course} meet at that time: "
                f"{short_list(sorted(other.group or '' for other in simultaneous))}.",
                Hint(
                    cli="Choose one with --group.",
                    web="Choose the group, or open its lesson from the course's page.",
                    python="Choose one with `group`.",
                ),
            )
        )
    return lesson


def find_lesson(db: Connection, course: Course, at: When, group: str | None = None) -> Lesson:
    when, among = parse_when(at), of_course(db, course, group)
    if lesson := find_only_lesson(db, among, when):
        return lesson
    course_lessons = read_lessons(db, among)
    nearest = sorted(course_lessons, key=lambda lesson: abs(lesson.starts_at - to_zone(when, lesson.zone)))[:3]
    hint = f"The nearest: {', '.join(sorted({f'{near.starts_at:%Y-%m-%d %H:%M %Z}' for near in nearest}))}."
    time_text = when.isoformat(" ", "minutes") if isinstance(when, datetime) else when
    raise TallycamError(
        f"{group or course.code} has no lesson near {time_text}. {hint if nearest else 'It has none at all yet.'}"
    )


def find_or_add_lesson(change: Change, course: Course, when: date, group: str | None = None) -> Lesson:
    """The lesson near a time. If there is none, a lesson is added that starts then."""
    lesson = find_only_lesson(change.db, of_course(change.db, course, group), when)
    if lesson and lesson.cancelled:
        raise TallycamError(
            Message(
                f"{lesson} was cancelled{' by a closure' * lesson.closed}, so nobody was marked.",
                Hint(
                    cli="If it took place, first run "
                    f"`tallycam lesson restore {lesson_options(course.code, lesson.starts_at, lesson.group)}`.",
                    web="If it took place, restore it first.",
                ),
            )
        )
    if lesson is None:
        start, group_id = to_zone(when, course.zone), find_group_id(change.db, course, group)
        lesson = insert_lesson(change, course, start, course.zone, DEFAULT_LESSON_MINUTES, group_id=group_id)
    check_not_future(lesson, change.at)
    return lesson


def check_not_future(lesson: Lesson, now: datetime) -> None:
    if lesson.is_in_future(now):
        today = now.astimezone(lesson.zone).date()
        raise TallycamError(
            f"{lesson} has not taken place yet: today is {today} in {lesson.zone.key}. Only an excuse can be entered "
            "in advance. If this is from an earlier lesson, check its date and the camera's clock."
        )


def time_columns(starts_at: datetime, length: timedelta, zone: ZoneInfo) -> dict[str, object]:
    """The values of a lesson's time columns."""
    start = to_zone(starts_at, zone)
    utc = start.astimezone(UTC)
    return {"starts_at": utc, "ends_at": utc + length, "zone": zone.key, "day": start.date()}


def lesson_duration(minutes: int) -> timedelta:
    if not 0 < minutes <= MAX_LESSON_MINUTES:
        raise TallycamError(f"A lesson lasts from 1 to {MAX_LESSON_MINUTES} minutes, not {minutes}.")
    return timedelta(minutes=minutes)


def resolve_room_and_zone(
    change: Change, course: Course, room: str | None, campus: str | None
) -> tuple[int | None, ZoneInfo | None]:
    """The room's row id, and the zone of the named campus, or else of the course's or the room's campus."""
    campus_id = find_or_add_campus(change, campus) if campus else course.campus_id
    room_id = ensure_room(change, room, campus_id) if room else None
    campus_id = campus_id or change.db.scalar(select(rooms.c.campus_id).filter_by(id=room_id))
    zone = change.db.scalar(select(campuses.c.zone).filter_by(id=campus_id))
    return room_id, ZoneInfo(zone) if zone else None


def insert_lesson(
    change: Change, course: Course, start: datetime, zone: ZoneInfo, minutes: int, **extra_columns: object
) -> Lesson:
    columns = time_columns(start.replace(microsecond=0), lesson_duration(minutes), zone)
    lesson = lesson_by_id(change.db, add_row(change.db, lessons, course_id=course.id, **columns, **extra_columns))
    hold_despite_closure(change.db, lesson.id)
    lesson.log(change, "lesson", "added")
    return lesson


def check_start_free(
    db: Connection, course_id: int, group_id: int | None, start: datetime, own_id: int | None = None
) -> None:
    """Two groups may start at once, but one group, or the whole course, has one lesson at a time."""
    for other in read_lessons(db, lessons.c.course_id == course_id, lessons.c.starts_at == start):
        if other.id != own_id and other.group_id == group_id:
            raise TallycamError(f"There already is a lesson of {other}.")


def add_lesson(
    course: str,
    at: When,
    *,
    minutes: int = 90,
    room: str | None = None,
    campus: str | None = None,
    title: str | None = None,
    group: str | None = None,
    by: str | None = None,
    site: SiteFolder = None,
) -> Lesson:
    """Add a single lesson, for the whole course or for one `group`, even if it is close to another."""
    with changing(site, by) as change:
        stored_course = find_course(change.db, course)
        room_id, zone = resolve_room_and_zone(change, stored_course, room, campus)
        zone = zone or stored_course.zone
        start = to_zone(when := parse_when(at), zone)
        group_id = find_group_id(change.db, stored_course, group)
        check_start_free(change.db, stored_course.id, group_id, start)
        extra_columns = {
            "group_id": group_id,
            "room_id": room_id,
            "campus_id": find_campus(change.db, campus) if campus else None,
            "local_time": not (isinstance(when, datetime) and when.tzinfo),
            "title": clean_text(title, "title"),
            "series": "",
        }
        return insert_lesson(change, stored_course, start, zone, minutes, **extra_columns)


def cancel_lesson(
    course: str,
    at: When,
    *,
    group: str | None = None,
    cancelled: bool = True,
    by: str | None = None,
    site: SiteFolder = None,
) -> Lesson:
    """A cancelled lesson keeps its marks, and counts against nobody until it is restored with `cancelled=False`."""
    with changing(site, by) as change:
        stored_course, when = find_course(change.db, course), parse_when(at)
        is_cancelled = of_course(change.db, stored_course, group) & lessons.c.cancelled.is_not(None)
        # The replacement of a lesson that is to be restored may lie close by.
        to_restore = None if cancelled else find_only_lesson(change.db, is_cancelled, when)
        lesson = to_restore or find_lesson(change.db, stored_course, when, group)
        if lesson.cancelled != cancelled or lesson.closed:  # One that is cancelled by hand stays so on reopening.
            change.db.execute(update(lessons).filter_by(id=lesson.id).values(cancelled="hand" if cancelled else None))
            if not cancelled:
                hold_despite_closure(change.db, lesson.id)
            lesson.log(change, "lesson", "cancelled" if cancelled else "restored")
        return lesson_by_id(change.db, lesson.id)


def list_lessons(course: str | None = None, period: Period = ALWAYS, *, site: SiteFolder = None) -> list[Lesson]:
    with reading(site) as db:
        return read_lessons(db, *lesson_filters(db, course, period))


def in_period(day: ColumnElement[date], period: Period) -> ColumnElement[bool]:
    first, last = period.first_day, period.last_day
    return and_(day >= first if first else true(), day <= last if last else true())


def lesson_filters(db: Connection, course: str | None, period: Period) -> list[ColumnElement[bool]]:
    """Conditions for one course's lessons in a period, or every course's."""
    return [in_period(lessons.c.day, period), *([lessons.c.course_id == find_course(db, course).id] if course else [])]
