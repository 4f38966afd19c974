"""Correcting and deleting one lesson. Neither loses a mark."""

from datetime import datetime

from sqlalchemy import Connection, delete, select, update

from tallycam.attendance.marks.credits import withdraw_outdated_credits
from tallycam.attendance.marks.record import refresh_marks
from tallycam.attendance.marks.verdicts import refresh_verdicts
from tallycam.attendance.people.expected import read_expected
from tallycam.attendance.people.lookup import course_by_id, find_course, find_group_id
from tallycam.attendance.schedule.lessons import (
    Lesson,
    check_start_free,
    find_lesson,
    lesson_by_id,
    lesson_duration,
    read_lessons,
    resolve_room_and_zone,
    time_columns,
)
from tallycam.attendance.schedule.weekly_rules import weekly_start_time
from tallycam.clock import When, parse_when, to_zone
from tallycam.errors import TallycamError
from tallycam.store.changes import Change, changing
from tallycam.store.closures import hold_despite_closure
from tallycam.store.expected import has_marks
from tallycam.store.rows import add_row
from tallycam.store.site import SiteFolder
from tallycam.store.tables import campuses, deleted_lessons, lessons, marks
from tallycam.text import clean_text

_ORIGIN_COLUMNS = ("course_id", "series", "occurrence", "starts_at", "title", "group_id")


def change_lesson(
    course: str,
    at: When | Lesson,
    *,
    group: str | None = None,
    starts: When | None = None,
    minutes: int | None = None,
    room: str | None = None,
    title: str | None = None,
    new_group: str | None = None,
    by: str | None = None,
    site: SiteFolder = None,
) -> Lesson:
    """Change what is given; an empty `room` or `title` removes it. Its marks stay, and no timetable changes it back.

    `group` selects among lessons at the same time. `new_group` gives it to another group or, if empty, to everyone.
    """
    with changing(site, by) as change:
        db, old = change.db, _resolve_lesson(change.db, course, at, group)
        is_this_lesson = lessons.c.id == old.id
        when = old.starts_at if starts is None else parse_when(starts)
        start = to_zone(when if isinstance(when, datetime) else datetime.combine(when, old.starts_at.time()), old.zone)
        if start.date() != old.day and read_lessons(db, is_this_lesson, has_marks()):
            raise TallycamError(
                f"{old} has marks, so it can be moved only within its day. Add a lesson on the other day, move any "
                "roll call to it, and cancel this one."
            )
        stored_course = course_by_id(db, old.course_id)
        group_id = old.group_id if new_group is None else find_group_id(db, stored_course, new_group)
        check_start_free(db, old.course_id, group_id, start, old.id)
        length = old.ends_at - old.starts_at if minutes is None else lesson_duration(minutes)
        values = time_columns(start, length, old.zone) | {"group_id": group_id}
        if room is not None and (room or None) != old.room:
            campus = db.scalar(
                select(campuses.c.code).join(lessons, lessons.c.campus_id == campuses.c.id).where(is_this_lesson)
            )
            values["room_id"], _ = resolve_room_and_zone(change, stored_course, room, campus)
        if title is not None:
            values["title"] = clean_text(title, "title")
        db.execute(update(lessons).where(is_this_lesson).values(values))
        if start.date() != old.day:
            hold_despite_closure(db, old.id)
        if (new := lesson_by_id(db, old.id)) != old:
            db.execute(update(lessons).where(is_this_lesson).values(edited=True))
            new.log(change, "lesson", f"changed by hand; it was {old.label} to {old.ends_at:%H:%M}")
        if new.group_id != old.group_id:
            _recount_marks(change, new)
        return new


def _recount_marks(change: Change, lesson: Lesson) -> None:
    """The marks of those who are no longer expected stop counting, and those who now are expected are unmarked."""
    marked_ids = change.db.scalars(select(marks.c.person_id).filter_by(lesson_id=lesson.id)).all()
    expected_ids = (member.id for member in read_expected(change.db, lesson).values())
    refresh_verdicts(change.db, lesson)
    refresh_marks(change, lesson, {*marked_ids, *expected_ids}, "group changed")
    withdraw_outdated_credits(change, lesson.course_id)


def delete_lesson(
    course: str, at: When | Lesson, *, group: str | None = None, by: str | None = None, site: SiteFolder = None
) -> Lesson:
    """Only a lesson with no marks can be deleted. Its calendar does not bring it back."""
    with changing(site, by) as change:
        lesson = _resolve_lesson(change.db, course, at, group)
        is_this_lesson = lessons.c.id == lesson.id
        origin = change.db.execute(select(*lessons.c[_ORIGIN_COLUMNS]).where(is_this_lesson)).one()
        if not change.db.execute(delete(lessons).where(is_this_lesson, ~has_marks())).rowcount:
            raise TallycamError(
                f"{lesson} has marks, so it was not deleted. Cancel it instead: it then does not count, but "
                "keeps its marks."
            )
        if origin.series and not weekly_start_time(origin.series):
            add_row(change.db, deleted_lessons, **origin._asdict())
        lesson.log(change, "lesson", "deleted")
        return lesson


def _resolve_lesson(db: Connection, course: str, at: When | Lesson, group: str | None) -> Lesson:
    if not isinstance(at, Lesson):
        return find_lesson(db, find_course(db, course), at, group)
    if not (matches := read_lessons(db, lessons.c.id == at.id)):
        raise TallycamError(f"{at} has been deleted.")
    return matches[0]
