"""Lessons with the totals of their marks: a day's agenda, a course's lessons and a lesson's roll calls."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from datetime import date, datetime, timedelta

from sqlalchemy import ColumnElement, Connection, exists, func, select

from tallycam.attendance.marks.roll_call_edits import find_roll_call
from tallycam.attendance.marks.sheet import LessonSheet, read_sheet
from tallycam.attendance.marks.unfinished import find_latest_unfinished, read_unfinished
from tallycam.attendance.marks.visits import read_open_visits
from tallycam.attendance.people.directory import CourseSummary, search_courses
from tallycam.attendance.people.lookup import Course
from tallycam.attendance.policy import read_policy
from tallycam.attendance.schedule.lesson_zones import is_today, today_for_courses
from tallycam.attendance.schedule.lessons import Lesson, read_lessons
from tallycam.attendance.search import CourseScope, clamp_limit, in_scope, search_condition
from tallycam.errors import NotFoundError
from tallycam.store.site import Site
from tallycam.store.tables import courses, lessons, marks, photos, roll_calls

_MAX_LESSONS = 10_000
_MAX_AGENDA_LESSONS, _MAX_UNFINISHED_LESSONS, _MAX_AGENDA_COURSES = 60, 12, 12
_UNMARKED_REMINDER_PERIOD = timedelta(weeks=4)  # Lessons with open reviews are listed however old they are.


@dataclass(frozen=True)
class LessonSummary:
    id: int
    course: str
    course_title: str | None
    title: str | None
    group: str | None
    room: str | None
    starts_at: datetime
    ends_at: datetime
    cancelled: bool
    closed: bool  # It is cancelled because of a closure.
    marks: dict[str, int]  # the number of marks with each status
    reviews: int  # the number of open reviews
    visitors: int  # the number of students from other groups who wait to be credited
    unfinished: bool  # The roll has been begun, but someone is unmarked or a review is open.


@dataclass(frozen=True)
class Agenda:
    """What a teacher has to do on one day."""

    day: date
    is_today: bool
    lessons: list[LessonSummary]
    has_more_lessons: bool
    unfinished_lessons: list[LessonSummary]  # from other days
    has_courses: bool
    unscheduled_courses: list[CourseSummary]  # It is empty for a user who has very many courses.


@dataclass(frozen=True)
class RollCallSummary:
    id: int
    kind: str
    taken_at: datetime
    taken_by: str
    liveness: str
    has_photos: bool


def read_agenda(site: Site, scope: CourseScope, day: date | None = None, search: str = "") -> Agenda:
    """Without a `day`, it lists the lessons for which it is today where they are held."""
    with site.reading() as db:
        today = today_for_courses(db, read_policy(db).zone, in_scope(courses.c.id, scope))
        on_other_days = (
            in_scope(lessons.c.course_id, scope),
            lessons.c.day != day if day else ~is_today(db),
            lessons.c.day <= today + timedelta(days=1),
        )
        since = today - _UNMARKED_REMINDER_PERIOD
        unfinished_ids = find_latest_unfinished(db, since, _MAX_UNFINISHED_LESSONS, *on_other_days)
        unfinished_lessons = _summarise_lessons(db, lessons.c.id.in_(unfinished_ids))
    day_lessons = list_day_lessons(site, scope, day, search, _MAX_AGENDA_LESSONS + 1)
    own_courses = search_courses(site, scope, limit=_MAX_AGENDA_COURSES + 1)
    scheduled_codes = {lesson.course for lesson in day_lessons}
    unscheduled_courses = [course for course in own_courses if course.code not in scheduled_codes]
    return Agenda(
        day=day or today,
        is_today=day in (None, today),
        lessons=day_lessons[:_MAX_AGENDA_LESSONS],
        has_more_lessons=len(day_lessons) > _MAX_AGENDA_LESSONS,
        unfinished_lessons=unfinished_lessons,
        has_courses=bool(own_courses),
        unscheduled_courses=unscheduled_courses if len(own_courses) <= _MAX_AGENDA_COURSES else [],
    )


def list_day_lessons(site: Site, scope: CourseScope, day: date | None, search: str, limit: int) -> list[LessonSummary]:
    with site.reading() as db:
        query = select(lessons.c.id).join(courses).order_by(*lessons.c["starts_at", "id"])
        query = query.where(
            in_scope(lessons.c.course_id, scope),
            search_condition(search, *courses.c["code", "title"]),
            lessons.c.day == day if day else is_today(db),
        )
        lesson_ids = db.scalars(query.limit(min(clamp_limit(limit), _MAX_LESSONS))).all()
        return _summarise_lessons(db, lessons.c.id.in_(lesson_ids))


def list_course_lessons(site: Site, course: Course) -> list[LessonSummary]:
    with site.reading() as db:
        return _summarise_lessons(db, lessons.c.course_id == course.id)


def read_sheet_with_summary(site: Site, lesson: Lesson) -> tuple[LessonSheet, LessonSummary]:
    with site.reading() as db:
        return read_sheet(db, lesson), _summarise_lessons(db, lessons.c.id == lesson.id)[0]


def lesson_exists(site: Site, lesson: Lesson) -> bool:
    with site.reading() as db:
        return db.scalar(select(lessons.c.id).filter_by(id=lesson.id)) is not None


def list_roll_calls(site: Site, lesson: Lesson) -> list[RollCallSummary]:
    has_photos = exists().where(photos.c.roll_call_id == roll_calls.c.id).label("has_photos")
    query = select(*roll_calls.c["id", "kind", "taken_at", "taken_by", "liveness"], has_photos)
    with site.reading() as db:
        rows = db.execute(query.where(roll_calls.c.lesson_id == lesson.id).order_by(roll_calls.c.id))
        return [RollCallSummary(**row) for row in rows.mappings()]


def check_roll_call(site: Site, lesson: Lesson, number: int) -> None:
    with site.reading() as db:
        if not db.scalar(select(roll_calls.c.id).filter_by(id=number, lesson_id=lesson.id)):
            raise NotFoundError("This lesson has no such roll call.")


def read_roll_call_lesson(site: Site, number: int) -> Lesson:
    with site.reading() as db:
        return find_roll_call(db, number)[0]


def _summarise_lessons(db: Connection, condition: ColumnElement[bool]) -> list[LessonSummary]:
    group_columns = marks.c["lesson_id", "status", "queued"]
    query = select(*group_columns, func.count().label("total")).join(lessons).where(condition, marks.c.counts)
    status_counts, review_counts = defaultdict[int, Counter[str]](Counter), Counter[int]()
    for row in db.execute(query.group_by(*group_columns)):
        status_counts[row.lesson_id][row.status] += row.total
        review_counts[row.lesson_id] += row.total * row.queued
    unfinished = read_unfinished(db, condition)
    for lesson_id, register in unfinished.items():
        status_counts[lesson_id] |= Counter(by_hand=register.unmarked)
    visitor_counts = Counter(mark.lesson.id for mark in read_open_visits(db, condition))
    course_rows = db.execute(select(courses.c.id, courses.c.title).join(lessons).where(condition))
    course_titles = {row.id: row.title for row in course_rows}
    return [
        LessonSummary(
            id=lesson.id,
            course=lesson.course,
            course_title=course_titles[lesson.course_id],
            title=lesson.title,
            group=lesson.group,
            room=lesson.room,
            starts_at=lesson.starts_at,
            ends_at=lesson.ends_at,
            cancelled=lesson.cancelled,
            closed=lesson.closed,
            marks=dict(status_counts[lesson.id]),
            reviews=review_counts[lesson.id],
            visitors=visitor_counts[lesson.id],
            unfinished=lesson.id in unfinished,
        )
        for lesson in read_lessons(db, condition)
    ]
