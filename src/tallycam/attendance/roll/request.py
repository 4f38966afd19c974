"""What a roll call is asked to do, checked before any file is read."""

from dataclasses import dataclass
from datetime import date
from zoneinfo import ZoneInfo

from sqlalchemy import Connection, select

from tallycam.attendance.people.lookup import (
    Course,
    find_course,
    find_group_id,
    has_face,
)
from tallycam.attendance.schedule.lessons import read_lessons
from tallycam.clock import When, parse_when, to_date
from tallycam.errors import TallycamError
from tallycam.messages import Hint, Message
from tallycam.store.site import Site
from tallycam.store.tables import lessons, memberships, people


@dataclass(frozen=True)
class RollRequest:
    """The options of `roll`, with the course looked up and the time parsed."""

    course: Course | None
    zone: ZoneInfo | None  # of the course's lessons
    at: date | None
    new_lesson: bool
    just_taken: bool
    stranger_rate: float
    group: str | None = None


def check_request(
    site: Site,
    course_code: str | None,
    at: When | None,
    new_lesson: bool,
    just_taken: bool,
    stranger_rate: float,
    group: str | None = None,
) -> RollRequest:
    when = None if at is None else parse_when(at)
    with site.reading() as db:
        course = None if course_code is None else find_course(db, course_code)
        if group and not (course and find_group_id(db, course, group)):
            raise TallycamError(Message("Name the group's course too.", Hint(cli="Add --course.")))
        anyone = select(memberships).filter_by(course_id=course.id) if course else select(people).where(has_face())
        if not db.scalar(select(anyone.exists())):
            raise TallycamError(
                Message(
                    f"Nobody is enrolled in {course_code or site.folder}.",
                    Hint(
                        cli="Run `tallycam enroll` first.",
                        web="Import a roster and enrol some portraits first.",
                        python="Call `enroll` first.",
                    ),
                )
            )
        zone = _find_zone(db, course, when) if course else None
    return RollRequest(course, zone, when, new_lesson, just_taken, stranger_rate, group)


def _find_zone(db: Connection, course: Course, when: date | None) -> ZoneInfo:
    """The time zone of the course's lessons on that day, which may be held on another campus."""
    that_day = read_lessons(db, lessons.c.course_id == course.id, lessons.c.day == to_date(when)) if when else []
    return that_day[0].zone if that_day else course.zone
