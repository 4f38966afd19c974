"""Who is expected at a lesson: the course's members on that day or, at a group's lesson, those in the group."""

from sqlalchemy import ColumnElement, Connection, FromClause, exists

from tallycam.attendance.marks.rules import TAKEN
from tallycam.attendance.people.lookup import Member, covers_day, read_members
from tallycam.attendance.schedule.lessons import Lesson
from tallycam.store.group_tables import group_members, visits
from tallycam.store.tables import lessons, marks, memberships, roll_calls


def read_expected(db: Connection, lesson: Lesson) -> dict[str, Member]:
    """The people who are expected at the lesson, by id."""
    return read_members(db, lesson.course_id, lesson.day, lesson.group_id)


def expects_member(lesson_rows: FromClause = lessons) -> ColumnElement[bool]:
    """For a query of lessons and memberships: the lesson expects that member."""
    in_group = exists().where(
        group_members.c.group_id == lesson_rows.c.group_id,
        group_members.c.person_id == memberships.c.person_id,
        covers_day(group_members, lesson_rows.c.day),
    )
    return (
        (memberships.c.course_id == lesson_rows.c.course_id)
        & covers_day(memberships, lesson_rows.c.day)
        & (lesson_rows.c.group_id.is_(None) | in_group.correlate_except(group_members))
    )


def expects_person(person_id: int | ColumnElement[int]) -> ColumnElement[bool]:
    """For a query of lessons: the lesson expects this person."""
    return exists().where(memberships.c.person_id == person_id, expects_member()).correlate_except(memberships)


def shows_roll_taken() -> ColumnElement[bool]:
    """For a query of marks: attendance was taken at the lesson. An excuse or a visit's credit may come in advance."""
    is_credit = exists().where(visits.c.own_lesson_id == marks.c.lesson_id, visits.c.person_id == marks.c.person_id)
    return marks.c.status.in_(TAKEN) & ~is_credit.correlate_except(visits)


def was_held() -> ColumnElement[bool]:
    """For a query of lessons: attendance was taken, by a camera or by hand."""
    has_roll_call = exists().where(roll_calls.c.lesson_id == lessons.c.id)
    return has_roll_call | exists().where(marks.c.lesson_id == lessons.c.id, shows_roll_taken())
