"""Keeping marks in step with leave. It turns an absence or a missing mark into an excuse, and keeps what it replaced.

Someone who attended, or whose face is in review, keeps that mark.
"""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import (
    ColumnElement,
    Connection,
    FromClause,
    Row,
    delete,
    exists,
    insert,
    literal,
    select,
    tuple_,
    update,
)

from tallycam.store.expected import OWN_STATUS, describe_lesson, expects_member, has_roll_call
from tallycam.store.leave_tables import leaves
from tallycam.store.rows import in_chunks
from tallycam.store.tables import lessons, marks, memberships

EXCUSED_BY_LEAVE = ("absent", "by_hand")
_KEY = marks.c["lesson_id", "person_id"]


def covers_lesson(lesson_rows: FromClause = lessons) -> ColumnElement[bool]:
    """For a query of leave and lessons."""
    in_course = leaves.c.course_id.is_(None) | (leaves.c.course_id == lesson_rows.c.course_id)
    return in_course & lesson_rows.c.day.between(leaves.c.first_day, leaves.c.last_day)


def read_on_leave(db: Connection, lesson_id: int) -> set[int]:
    """Return the members of the lesson's course who are on leave for it."""
    query = select(leaves.c.person_id).select_from(lessons).join(memberships, expects_member())
    query = query.join(leaves, (leaves.c.person_id == memberships.c.person_id) & covers_lesson())
    return set(db.scalars(query.where(lessons.c.id == lesson_id)))


def apply_leave(db: Connection, among: ColumnElement[bool]) -> list[dict[str, object]]:
    """Update the marks of the memberships that fit `among`, and return the entries for the log."""
    if not db.scalar(select(exists(leaves.select()) | exists().where(marks.c.without_leave.is_not(None)))):
        return []
    covered = select(lessons.c.id, leaves.c.person_id).select_from(leaves)
    covered = covered.join(memberships, memberships.c.person_id == leaves.c.person_id)
    covered = covered.join(lessons, expects_member() & covers_lesson()).where(among).correlate(None)
    their_mark = (marks.c.lesson_id == lessons.c.id) & (marks.c.person_id == leaves.c.person_id)
    # Where a roll call gave someone no row, they joined afterwards, and the lesson does not count for them.
    missing = covered.where(~exists().where(their_mark), ~has_roll_call()).add_columns(literal("by_hand")).distinct()
    db.execute(insert(marks).from_select([*_KEY, marks.c.status], missing))
    excusing = update(marks).where(tuple_(*_KEY).in_(covered), marks.c.status.in_(EXCUSED_BY_LEAVE))
    excusing = excusing.values(status="excused", without_leave=marks.c.status).returning(*_KEY, OWN_STATUS)
    excused, restored = db.execute(excusing).all(), _restore_uncovered(db)
    return _describe(db, excused, "{} -> excused (leave)") + _describe(db, restored, "excused -> {} (no leave)")


def _restore_uncovered(db: Connection) -> list[Row[Any]]:
    """This takes no scope, since a dropped membership leaves no row, and an index finds all marks that leave made."""
    is_covered = exists().where(
        lessons.c.id == marks.c.lesson_id, leaves.c.person_id == marks.c.person_id, covers_lesson()
    )
    is_uncovered = marks.c.without_leave.is_not(None) & ~(marks.c.counts & is_covered)
    was_called = exists().where(lessons.c.id == marks.c.lesson_id, has_roll_call())
    deleting = delete(marks).where(is_uncovered, marks.c.without_leave == "by_hand", ~was_called)
    restoring = update(marks).where(is_uncovered).values(status=marks.c.without_leave, without_leave=None)
    return [*db.execute(deleting.returning(*_KEY, OWN_STATUS)), *db.execute(restoring.returning(*_KEY, OWN_STATUS))]


def _describe(db: Connection, changes: Sequence[Row[Any]], wording: str) -> list[dict[str, object]]:
    about = {
        lesson.id: describe_lesson(lesson)
        for chunk in in_chunks({change.lesson_id for change in changes})
        for lesson in db.execute(select(lessons).where(lessons.c.id.in_(chunk)))
    }
    return [
        {"action": "mark", "detail": wording.format(status.replace("by_hand", "no mark")), "person_id": person_id}
        | about[lesson_id]
        for lesson_id, person_id, status in sorted(map(tuple, changes))
    ]
