"""Keeping lessons in step with closures. A closure cancels a lesson unless its attendance has been taken."""

from sqlalchemy import ColumnElement, Connection, exists, func, select, update

from tallycam.store.expected import describe_lesson, was_held
from tallycam.store.leave_tables import closures
from tallycam.store.tables import courses, lessons, rooms

BY_CLOSURE = "closure"  # in `lessons.cancelled`
CANCELLED_DETAIL = "cancelled by a closure"  # in the log


def lesson_campus() -> ColumnElement[int]:
    """For a query of lessons: the campus that was named for it, or else its room's, or else its course's."""
    of_room = select(rooms.c.campus_id).where(rooms.c.id == lessons.c.room_id).correlate(lessons)
    of_course = select(courses.c.campus_id).where(courses.c.id == lessons.c.course_id).correlate(lessons)
    return func.coalesce(lessons.c.campus_id, of_room.scalar_subquery(), of_course.scalar_subquery())


def covers_lesson() -> ColumnElement[bool]:
    """For a query of closures and lessons."""
    on_campus = closures.c.campus_id.is_(None) | (closures.c.campus_id == lesson_campus())
    return lessons.c.day.between(closures.c.first_day, closures.c.last_day) & on_campus


def _is_closed() -> ColumnElement[bool]:
    return exists().where(covers_lesson()).correlate(lessons)


def hold_despite_closure(db: Connection, lesson_id: int) -> None:
    """Someone who adds, moves or restores one lesson by hand means it to take place, even on a closed day."""
    db.execute(update(lessons).filter_by(id=lesson_id).values(despite_closure=_is_closed()))


def apply_closures(
    db: Connection, among: ColumnElement[bool], *, even_if_held: bool = False
) -> list[dict[str, object]]:
    """Cancel or restore the lessons that fit `among`, and return the entries for the log."""
    in_closure = (lessons.c.cancelled == BY_CLOSURE) | lessons.c.despite_closure
    if not db.scalar(select(exists(closures.select()) | exists().where(among, in_closure))):
        return []
    changing = update(lessons).where(among)
    is_open = lessons.c.cancelled.is_(None) & lessons.c.despite_closure.is_not(True)
    cancelling = changing.where(is_open, _is_closed(), *([] if even_if_held else [~was_held()]))
    restoring = changing.where(lessons.c.cancelled == BY_CLOSURE, ~_is_closed())
    db.execute(changing.where(lessons.c.despite_closure, ~_is_closed()).values(despite_closure=None))
    statements = {
        CANCELLED_DETAIL: cancelling.values(cancelled=BY_CLOSURE),
        "restored, as its campus is open": restoring.values(cancelled=None),
    }
    return [
        {"action": "lesson", "detail": detail, "person_id": None} | describe_lesson(lesson)
        for detail, statement in statements.items()
        for lesson in db.execute(statement.returning(*lessons.c["course_id", "starts_at", "zone"])).all()
    ]
