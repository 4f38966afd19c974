"""Who is expected at a lesson: the course's members on that day or, at a group's lesson, those in the group."""

from sqlalchemy import Connection, select

from tallycam.attendance.people.lookup import Member, read_members
from tallycam.attendance.schedule.lessons import Lesson
from tallycam.store.expected import expects_member as expects_member
from tallycam.store.expected import expects_person as expects_person
from tallycam.store.expected import shows_roll_taken as shows_roll_taken
from tallycam.store.expected import was_held as was_held
from tallycam.store.tables import lessons, memberships


def read_expected(db: Connection, lesson: Lesson) -> dict[str, Member]:
    """The people who are expected at the lesson, by id."""
    return read_members(db, lesson.course_id, lesson.day, lesson.group_id)


def read_expected_ids(db: Connection, lesson: Lesson) -> set[int]:
    """The row ids of the same people, which are much quicker to read."""
    query = select(memberships.c.person_id).where(lessons.c.id == lesson.id, expects_member())
    return set(db.scalars(query))
