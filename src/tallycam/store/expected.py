"""Conditions for queries: whom a lesson expects, and whether its attendance has been taken."""

from datetime import date
from typing import Any
from zoneinfo import ZoneInfo

from sqlalchemy import ColumnElement, FromClause, Row, Table, exists, func

from tallycam.store.group_tables import group_members, visits
from tallycam.store.moodle_tables import moodle_marks
from tallycam.store.tables import exported, lessons, marks, memberships, roll_calls

OWN_STATUS = func.coalesce(marks.c.without_leave, marks.c.status)  # what a camera or a person gave, whatever the leave
_TAKEN = ("present", "late", "absent", "review")


def covers_day(periods: Table, day: date | ColumnElement[date]) -> ColumnElement[bool]:
    """For a query of a course's or a group's members: the row's period includes the day."""
    first, last = periods.c["first_day", "last_day"]
    return (first.is_(None) | (first <= day)) & (last.is_(None) | (last >= day))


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
    return OWN_STATUS.in_(_TAKEN) & ~is_credit.correlate_except(visits)


def was_held() -> ColumnElement[bool]:
    """For a query of lessons: attendance was taken, by a camera or by hand."""
    return has_roll_call() | exists().where(marks.c.lesson_id == lessons.c.id, shows_roll_taken()).correlate_except(
        marks
    )


def has_roll_call() -> ColumnElement[bool]:
    """For a query of lessons."""
    return exists().where(roll_calls.c.lesson_id == lessons.c.id).correlate_except(roll_calls)


def has_unmarked_member() -> ColumnElement[bool]:
    """For a query of lessons: it expects someone who has no mark, not even an excuse."""
    has_mark = exists().where(marks.c.lesson_id == lessons.c.id, marks.c.person_id == memberships.c.person_id)
    return exists().where(expects_member(), ~has_mark.correlate_except(marks)).correlate(lessons)


def is_recorded() -> ColumnElement[bool]:
    """For a query of marks: it holds more than leave, which would make it again."""
    return marks.c.without_leave.is_distinct_from("by_hand")


def has_marks() -> ColumnElement[bool]:
    """For a query of lessons: whether deleting one would lose anything that was recorded."""
    has_mark = exists().where(marks.c.lesson_id == lessons.c.id, is_recorded())
    was_exported, was_pushed = (exists().where(table.c.lesson_id == lessons.c.id) for table in (exported, moodle_marks))
    return has_mark | has_roll_call() | was_exported | was_pushed


def describe_lesson(lesson: Row[Any]) -> dict[str, object]:
    """Return the columns by which a log entry names a lesson."""
    return {
        "course_id": lesson.course_id,
        "lesson": f"{lesson.starts_at.astimezone(ZoneInfo(lesson.zone)):%Y-%m-%d %H:%M}",
    }
