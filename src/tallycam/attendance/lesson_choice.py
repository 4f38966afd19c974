"""Which lesson a photo belongs to, when none is close to its time."""

from datetime import date, datetime, timedelta
from zoneinfo import ZoneInfo

from sqlalchemy import Connection, update

from tallycam.attendance.clock import Period, day_of, in_zone
from tallycam.attendance.lessons import Lesson, lesson_by_id, lesson_near, lesson_to_mark, read_lessons
from tallycam.attendance.lookup import Course, members
from tallycam.errors import TallycamError
from tallycam.store.changes import Change
from tallycam.store.tables import lessons

_MAY_OVERRUN = timedelta(minutes=75)  # Nobody has said how long a lesson made on the spot is: two hours may be one.
_TIMETABLE_REACH = timedelta(days=7)
_LATECOMERS = 0.2  # of the roster. More faces may be the class at its next lesson.


class WhichLessonError(TallycamError):
    """The time may mean a lesson that exists or a new one, and only a person knows which."""


def zone_on(db: Connection, course: Course, when: date | None) -> ZoneInfo:
    """That of the course's lessons on that day, which may be held on another campus than its own."""
    held = read_lessons(db, lessons.c.course_id == course.id, lessons.c.day == day_of(when)) if when else []
    return held[0].zone if held else course.zone


def question_future(change: Change, course: Course, taken_at: date) -> None:
    """A photo that dates itself to a later day comes from a camera whose clock is wrong."""
    day, today = in_zone(taken_at, course.zone).date(), in_zone(change.at, course.zone).date()
    lesson = lesson_near(change.db, lessons.c.course_id == course.id, taken_at)
    if lesson.lies_ahead(change.at) if lesson else day > today:
        raise WhichLessonError(
            f"Nothing was recorded: the photo is dated {day}, which has not taken place yet. "
            "Check the camera's clock. Which lesson does it show?"
        )


def choose_lesson(
    change: Change, course: Course, when: date, faces: int, *, new_lesson: bool, off_timetable_on: date | None
) -> Lesson:
    """The lesson near a time. A new one is made only where that is surely meant, or `new_lesson` says so."""
    db, its_lessons = change.db, lessons.c.course_id == course.id
    moment = in_zone(when, course.zone)
    lies_ahead = moment.date() > in_zone(change.at, course.zone).date()  # That is refused, and needs no question.
    if new_lesson or lies_ahead or lesson_near(db, its_lessons, when):
        return lesson_to_mark(change, course, when)
    days = Period(moment.date() - _TIMETABLE_REACH, moment.date() + _TIMETABLE_REACH)
    around = (its_lessons, days.holds(lessons.c.day), lessons.c.cancelled.is_(None))
    nearest = sorted(read_lessons(db, *around), key=lambda lesson: _distance(lesson, moment))
    is_close = bool(nearest) and isinstance(when, datetime) and _distance(nearest[0], moment) <= _MAY_OVERRUN
    if is_close and faces <= max(1, _LATECOMERS * len(members(db, course.id, nearest[0].day))):
        lesson = extended_to(change, nearest[0], moment)
        if lesson.is_near(moment):
            return lesson
    if is_close or (moment.date() != off_timetable_on and read_lessons(db, *around, lessons.c.series != "")):
        shown = f"{moment:%A %Y-%m-%d %H:%M}" if isinstance(when, datetime) else f"{moment:%A %Y-%m-%d}"
        raise WhichLessonError(
            f"Nothing was recorded: {course.code} has no lesson on {shown}. "
            f"Is this the lesson of {nearest[0].starts_at:%A} {nearest[0].label}, or an extra lesson?"
        )
    return lesson_to_mark(change, course, when)


def extended_to(change: Change, lesson: Lesson, when: datetime) -> Lesson:
    """A lesson that was made on the spot grows to hold a photo taken somewhat after its end."""
    moment = in_zone(when, lesson.zone)
    if lesson.is_near(moment) or not timedelta() < moment - lesson.ends_at <= _MAY_OVERRUN:
        return lesson
    if _is_on_the_spot(change.db, lesson) and not lesson_near(change.db, lessons.c.course_id == lesson.course_id, when):
        change.db.execute(update(lessons).filter_by(id=lesson.id).values(ends_at=moment))
        lesson.log(change, "lesson", f"extended to {moment:%H:%M}")
    return lesson_by_id(change.db, lesson.id)


def _is_on_the_spot(db: Connection, lesson: Lesson) -> bool:
    return bool(read_lessons(db, lessons.c.id == lesson.id, lessons.c.series.is_(None)))


def _distance(lesson: Lesson, moment: datetime) -> timedelta:
    return max(lesson.starts_at - moment, moment - lesson.ends_at)
