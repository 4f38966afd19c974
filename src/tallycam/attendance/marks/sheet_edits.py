"""Changes that a teacher makes on the sheet of one lesson, which is given itself and not found by a time."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime

from tallycam.attendance.marks.manual import set_marks
from tallycam.attendance.marks.review import ReviewEvidence, read_evidence
from tallycam.attendance.marks.sheet import LessonSheet, Mark, read_marks, read_sheet
from tallycam.attendance.marks.undo import undoable
from tallycam.attendance.people.lookup import Course, Person, course_by_id
from tallycam.attendance.schedule.lessons import (
    Lesson,
    cancel_lesson,
    find_lesson,
    find_nearest_lesson,
    find_or_add_lesson,
    of_course,
)
from tallycam.clock import parse_when
from tallycam.errors import ConflictError, NotFoundError, TallycamError
from tallycam.store.changes import changing
from tallycam.store.rows import now
from tallycam.store.site import Site
from tallycam.store.tables import marks
from tallycam.store.tables import people as people_table


@dataclass(frozen=True)
class SheetEdit:
    people: list[Person]
    undo_token: str | None  # for `undo_marks`; None if no decision changed


def start_roll_by_hand(site: Site, course: Course, group: str | None = None, *, by: str) -> Lesson:
    """Returns the lesson that is on now, which is added if there is none."""
    with changing(site, by) as change:
        return find_or_add_lesson(change, course, now(), group)


def mark_on_sheet(
    site: Site,
    lesson: Lesson,
    status: str,
    people: Sequence[str] = (),
    *,
    rest: bool = False,
    among: Collection[str] | None = None,
    note: str | None = None,
    by: str,
) -> SheetEdit:
    """`rest` adds everyone who is still unmarked, or only those of them whose ids are in `among`."""
    if not (people or rest):
        raise TallycamError("Say whom to mark: choose them, or everyone still unmarked.")
    with undoable(site, by, lesson) as (change, token):
        sheet = read_sheet(change.db, lesson)
        students = [_find_mark(sheet, code).person for code in people]
        if rest:
            codes = sheet.marks.keys() if among is None else set(among)
            students += [person for person in sheet.unmarked if person.code in codes and person not in students]
        set_marks(change, lesson, students, status, note)
    return SheetEdit(students, token.text)


def settle_on_sheet(site: Site, lesson: Lesson, person: str, status: str, *, by: str) -> SheetEdit:
    """Answer a person's open review."""
    with undoable(site, by, lesson) as (change, token):
        mark = _find_mark(read_sheet(change.db, lesson), person)
        if not mark.queued or lesson.cancelled:
            raise ConflictError("This review has been settled already.")
        set_marks(change, lesson, [mark.person], status, None, settles=True)
    return SheetEdit([mark.person], token.text)


def read_mark_evidence(site: Site, lesson: Lesson, person: str) -> ReviewEvidence:
    with site.reading() as db:
        stored = read_marks(db, marks.c.lesson_id == lesson.id, people_table.c.code == person)
        mark = stored[0] if stored and stored[0].is_visit else _find_mark(read_sheet(db, lesson), person)
    return read_evidence([mark], site=site)[0]


def set_cancelled(site: Site, lesson: Lesson, cancelled: bool, *, by: str) -> None:
    at = lesson.starts_at if lesson.cancelled else resolve_lesson_time(site, lesson)
    if cancelled != lesson.cancelled:
        cancel_lesson(lesson.course, at, group=lesson.group, cancelled=cancelled, by=by, site=site)


def resolve_lesson_time(site: Site, lesson: Lesson, preferred: str | None = None) -> datetime:
    """A time that selects this lesson and no other of its group: the `preferred` one if it does, or else the start."""
    with site.reading() as db:
        course = course_by_id(db, lesson.course_id)
        if find_lesson(db, course, lesson.starts_at, lesson.group).id != lesson.id:
            raise ConflictError(f"{lesson.course} has another lesson at this very time. Use that one.")
        when = parse_when(preferred) if preferred else None
        if isinstance(when, datetime) and find_nearest_lesson(db, of_course(db, course, lesson.group), when) == lesson:
            return when
    return lesson.starts_at


def _find_mark(sheet: LessonSheet, code: str) -> Mark:
    """The error does not reveal whether someone outside the lesson has this id."""
    if code not in sheet.marks:
        raise NotFoundError(f"Nobody with the id {code!r} is on this lesson's roster.")
    return sheet.marks[code]
