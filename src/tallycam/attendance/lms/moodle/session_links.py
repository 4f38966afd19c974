"""Which session each lesson has in Moodle, and asking a user where that is not clear."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

from sqlalchemy import ColumnElement, Connection, delete, exists, select

from tallycam.attendance.lms.moodle.links import find_link
from tallycam.attendance.lms.moodle.service import Session
from tallycam.attendance.lms.moodle.session_matching import MoodleGroups, match_sessions
from tallycam.attendance.schedule.lessons import Lesson, read_lessons
from tallycam.errors import ConflictError
from tallycam.store.changes import changing
from tallycam.store.moodle_tables import moodle_marks, moodle_sessions
from tallycam.store.rows import add_rows
from tallycam.store.site import SiteFolder
from tallycam.store.tables import lessons, marks


class SessionState(StrEnum):
    LINKED = "linked"
    UNCLEAR = "unclear"  # Moodle has sessions on that day, and a user must say whether one is this lesson's.
    DELETED = "deleted"  # in Moodle, so it is created again only if a user says so
    TO_CREATE = "to_create"  # A user has said that it is none of the choices.


@dataclass(frozen=True)
class SessionChoice:
    id: int
    label: str


@dataclass(frozen=True)
class SessionQuestion:
    """A lesson whose marks wait until a user picks one of the `choices`, or asks for a new session."""

    lesson: Lesson
    was_deleted: bool
    choices: list[SessionChoice]

    @property
    def reason(self) -> str:
        if self.was_deleted:
            return "Its session was deleted in Moodle."
        return "Moodle has a session on that day that may be this lesson's."


def awaits_answer() -> ColumnElement[bool]:
    """For a query of lessons."""
    is_open = moodle_sessions.c.state.in_((SessionState.UNCLEAR, SessionState.DELETED))
    return lessons.c.id.in_(select(moodle_sessions.c.lesson_id).where(is_open).correlate(None))


def link_sessions(
    db: Connection,
    course_lessons: Sequence[Lesson],
    due_ids: Collection[int],
    sessions: Mapping[int, Session],
    groups: MoodleGroups,
) -> tuple[dict[int, Session], set[int]]:
    """Return the lessons' sessions, and the due lessons that need a new one. The other due ones get a question."""
    query = select(moodle_sessions).where(moodle_sessions.c.lesson_id.in_([lesson.id for lesson in course_lessons]))
    stored = {row.lesson_id: row for row in db.execute(query)}
    linked = {key: sessions[row.moodle_session_id] for key, row in stored.items() if row.moodle_session_id in sessions}
    declined = {
        key: [SessionChoice(**choice) for choice in row.choices]
        for key, row in stored.items()
        if row.state == SessionState.TO_CREATE
    }
    used_ids, to_create = {session.id for session in linked.values()}, set()
    # Lessons that are not due take part, so that their sessions are not given to others.
    matches = match_sessions(
        [lesson for lesson in course_lessons if lesson.id not in linked and not lesson.cancelled],
        [session for session in sessions.values() if session.id not in used_ids],
        groups,
        {key: {choice.id for choice in choices} for key, choices in declined.items()},
    )
    for lesson in course_lessons:
        if lesson.id in linked or lesson.id not in due_ids:
            continue
        state = stored[lesson.id].state if lesson.id in stored else None
        choices = [_describe_choice(lesson, session, groups) for session in matches.choices.get(lesson.id, ())]
        if session := matches.matched.get(lesson.id):
            linked[lesson.id] = session
            store_session(db, lesson.id, SessionState.LINKED, session.id)
        elif state in (SessionState.LINKED, SessionState.DELETED):
            store_session(db, lesson.id, SessionState.DELETED, choices=choices)
        elif choices:
            store_session(db, lesson.id, SessionState.UNCLEAR, choices=declined.get(lesson.id, []) + choices)
        else:
            to_create.add(lesson.id)
            db.execute(delete(moodle_sessions).filter_by(lesson_id=lesson.id, state=SessionState.UNCLEAR))
    return linked, to_create


def store_session(
    db: Connection,
    lesson_id: int,
    state: SessionState,
    session_id: int | None = None,
    choices: Sequence[SessionChoice] = (),
) -> None:
    """What was known of the lesson's marks in Moodle was about another session, so it is deleted."""
    for table in (moodle_sessions, moodle_marks):
        db.execute(delete(table).filter_by(lesson_id=lesson_id))
    if db.scalar(select(exists().where(lessons.c.id == lesson_id))):  # It may have been deleted during the push.
        row = {"state": state, "moodle_session_id": session_id, "choices": list(map(vars, choices))}
        add_rows(db, moodle_sessions, [{"lesson_id": lesson_id} | row])


def needs_answer() -> ColumnElement[bool]:
    """For a query of lessons: it has a question, and still has marks to send."""
    is_marked = exists().where(marks.c.lesson_id == lessons.c.id).correlate(lessons)
    return awaits_answer() & lessons.c.cancelled.is_(None) & is_marked


def read_questions(db: Connection, course_id: int) -> list[SessionQuestion]:
    conditions = (lessons.c.course_id == course_id, needs_answer())
    rows = {row.lesson_id: row for row in db.execute(select(moodle_sessions).join(lessons).where(*conditions))}
    return [
        SessionQuestion(
            lesson,
            rows[lesson.id].state == SessionState.DELETED,
            [SessionChoice(**choice) for choice in rows[lesson.id].choices],
        )
        for lesson in read_lessons(db, *conditions)
    ]


def choose_moodle_session(
    course: str, lesson_id: int, session_id: int | None, *, by: str | None = None, site: SiteFolder = None
) -> Lesson:
    """Answer a `SessionQuestion` with one of its choices, or with None to have a new session created."""
    with changing(site, by) as change:
        db, (stored_course, _) = change.db, find_link(change.db, course)
        questions = {question.lesson.id: question for question in read_questions(db, stored_course.id)}
        if (question := questions.get(lesson_id)) is None:
            raise ConflictError("That lesson is not waiting for a session to be chosen.")
        if session_id is None:
            store_session(db, lesson_id, SessionState.TO_CREATE, choices=question.choices)
        else:
            holders = select(lessons.c.id).join(moodle_sessions).where(lessons.c.course_id == stored_course.id)
            is_choice = session_id in {choice.id for choice in question.choices}
            if not is_choice or db.scalar(holders.where(moodle_sessions.c.moodle_session_id == session_id)):
                raise ConflictError("That session is not among this lesson's choices, or is now another lesson's.")
            store_session(db, lesson_id, SessionState.LINKED, session_id)
        question.lesson.log(change, "moodle", "a new session chosen" if session_id is None else "its session chosen")
        return question.lesson


def _describe_choice(lesson: Lesson, session: Session, groups: MoodleGroups) -> SessionChoice:
    start, count = datetime.fromtimestamp(session.sessdate, lesson.zone), len(session.attendance_log)
    details = (
        f"{start:%H:%M}",
        groups.names.get(session.groupid),
        f"{session.duration // 60} minutes",
        f"{count} marked",
    )
    return SessionChoice(session.id, ", ".join(filter(None, details)))
