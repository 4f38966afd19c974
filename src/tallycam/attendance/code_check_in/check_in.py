"""The student's side of checking in by code."""

from datetime import datetime, timedelta

from sqlalchemy import exists, select

from tallycam.attendance.code_check_in.code_screen import is_open_for_check_in
from tallycam.attendance.code_check_in.codes import is_valid_code
from tallycam.attendance.marks.record import PersonFinding, add_findings
from tallycam.attendance.marks.rules import CODE_CHECK_IN
from tallycam.attendance.marks.sheet import Mark, read_marks
from tallycam.attendance.people.lookup import read_members
from tallycam.attendance.schedule.lessons import Lesson, read_lessons
from tallycam.attendance.students.access import STUDENT, StudentSession
from tallycam.errors import ConflictError, TallycamError
from tallycam.store.changes import Change, changing
from tallycam.store.rows import add_row
from tallycam.store.site import Site
from tallycam.store.student_tables import code_check_ins, student_tokens
from tallycam.store.tables import lessons, marks, memberships, roll_calls

_NEARBY = timedelta(days=2)  # This covers every time zone and the longest lesson.


class WrongCodeError(TallycamError):
    """The code fits none of the student's lessons now."""

    def __init__(self) -> None:
        super().__init__(
            "This code is wrong, has changed or is for a course that you are not on. Use the one on the screen now."
        )


class DeviceUsedError(ConflictError):
    """The device has checked in another student for the lesson."""


def check_in_by_code(site: Site, session: StudentSession, code: str, address: str, received_at: datetime) -> Mark:
    """Mark the student present, or late after the grace period. Sending a code again changes nothing.

    The code and the lateness are judged at `received_at`, so waiting for the database costs the student nothing.
    """
    roll_call_id = _match_code(site, session, code, received_at)
    with changing(site, STUDENT) as change:
        lesson, person_id = _find_lesson(change, session, roll_call_id), session.person.id
        if is_accepted := _record_device(change, lesson, roll_call_id, session, address, received_at):
            add_findings(change, lesson, roll_call_id, {person_id: PersonFinding("present", seen_at=received_at)})
        own_marks = read_marks(change.db, marks.c.lesson_id == lesson.id, marks.c.person_id == person_id)
    if not is_accepted:  # This is raised after the commit, so that the teacher sees the attempt.
        raise DeviceUsedError(
            "This device has already checked in someone else for this lesson. Use your own, or ask the teacher to "
            "mark you."
        )
    return own_marks[0]


def _match_code(site: Site, session: StudentSession, code: str, at: datetime) -> int:
    """Return the roll call whose code this is. A wrong code does not take the write lock."""
    own_courses = select(memberships.c.course_id).filter_by(person_id=session.person.id)
    is_nearby = lessons.c.course_id.in_(own_courses) & lessons.c.day.between(at.date() - _NEARBY, at.date() + _NEARBY)
    query = select(*roll_calls.c["id", "lesson_id"]).filter_by(kind=CODE_CHECK_IN).join(lessons).where(is_nearby)
    with site.reading() as db:
        for call in db.execute(query).all():
            if is_valid_code(site.vault, call.id, code, at) and is_open_for_check_in(
                read_lessons(db, lessons.c.id == call.lesson_id)[0], at
            ):
                return int(call.id)
    raise WrongCodeError


def _find_lesson(change: Change, session: StudentSession, roll_call_id: int) -> Lesson:
    lesson_id = select(roll_calls.c.lesson_id).filter_by(id=roll_call_id).scalar_subquery()
    for lesson in read_lessons(change.db, lessons.c.id == lesson_id):
        if session.person.code in read_members(change.db, lesson.course_id, lesson.day):  # also of another group
            return lesson
    raise ConflictError("You are not on this lesson's list. Ask the teacher to mark you.")


def _record_device(
    change: Change, lesson: Lesson, roll_call_id: int, session: StudentSession, address: str, at: datetime
) -> bool:
    """Record where the check-in came from. Returns False if the device has checked in someone else for the lesson."""
    db, columns = change.db, code_check_ins.c
    is_own, is_this_device = columns.person_id == session.person.id, columns.device == session.device
    in_lesson = columns.roll_call_id.in_(select(roll_calls.c.id).filter_by(lesson_id=lesson.id))
    other_sessions = exists().where(
        student_tokens.c.device == session.device, student_tokens.c.person_id != session.person.id
    )
    facts = db.execute(
        select(
            exists().where(is_this_device, ~is_own, in_lesson, ~columns.refused).label("is_used"),
            exists().where(is_this_device, is_own, columns.roll_call_id == roll_call_id).label("is_repeat"),
            exists().where(is_own, ~columns.refused).label("has_checked_in_before"),
            exists().where(is_this_device, is_own).label("is_known_device"),
            (exists().where(is_this_device, ~is_own) | other_sessions).label("is_shared"),
        )
    ).one()
    if not facts.is_repeat:
        add_row(
            db,
            code_check_ins,
            person_id=session.person.id,
            roll_call_id=roll_call_id,
            at=at,
            device=session.device,
            network=change.vault.digest(f"network {roll_call_id} {address}"),
            refused=facts.is_used,
            new_device=facts.has_checked_in_before and not facts.is_known_device,
            shared_device=facts.is_shared,
        )
    return not facts.is_used
