"""What a student sees of their own record.

It leaves out pictures, since a wrongly matched face is someone else's, and staff's notes, which may name others.
"""

from collections import Counter, defaultdict
from dataclasses import dataclass
from datetime import date, datetime, timedelta

from sqlalchemy import ColumnElement, Connection, func, select

from tallycam.attendance.enrolment.consent import record_withdrawal
from tallycam.attendance.marks.rules import ATTENDED, CODE_CHECK_IN
from tallycam.attendance.marks.sheet import Mark, read_marks
from tallycam.attendance.people.lookup import Person, has_face
from tallycam.attendance.reports.rates import count_statuses
from tallycam.attendance.students.access import STUDENT, read_student_access
from tallycam.attendance.students.queries import MAX_QUERIES_PER_MARK, MarkQuery, read_queries
from tallycam.errors import ConflictError
from tallycam.store.rows import now
from tallycam.store.site import Site
from tallycam.store.student_tables import mark_queries
from tallycam.store.tables import consents, courses, lessons, marks, people

MARKS_PER_PAGE = 40
_LOOK_AHEAD = timedelta(hours=1)  # A roll may be taken before the start. Leave for later days is not listed yet.
_SEEN_BY = {
    "roll": "Recognised in a photo",
    "door": "Recognised at the door",
    "kiosk": "Checked in at the kiosk",
    CODE_CHECK_IN: "Checked in by code",
}


@dataclass(frozen=True)
class OwnCourse:
    code: str
    title: str | None
    present: int
    late: int
    absent: int
    excused: int
    rate: float | None  # from 0 to 1


@dataclass(frozen=True)
class OwnQuery:
    course: str
    starts_at: datetime
    status: str
    text: str
    asked_at: datetime
    answer: str | None
    new_status: str | None
    answered_at: datetime | None


@dataclass(frozen=True)
class OwnMark:
    lesson_id: int
    course: str
    starts_at: datetime
    status: str
    how: str
    can_query: bool


@dataclass(frozen=True)
class OwnConsent:
    state: str  # active, withdrawn or expired
    purpose: str
    given_on: date
    by_guardian: bool
    last_day: date
    learning: bool
    has_face: bool


@dataclass(frozen=True)
class OwnRecord:
    id: str
    name: str | None
    courses: list[OwnCourse]
    marks: list[OwnMark]  # one page of them, the latest first
    has_older_marks: bool
    queries: list[OwnQuery]  # the latest first
    consent: OwnConsent | None
    sessions: int


def read_own_record(
    site: Site, student: Person, *, course: str = "", only_absences: bool = False, page: int = 1
) -> OwnRecord:
    counted = (marks.c.person_id == student.id, marks.c.counts, lessons.c.cancelled.is_(None))
    with site.reading() as db:
        own_courses = _read_courses(db, *counted)
        listed = select(marks.c.lesson_id).select_from(marks.join(lessons).join(courses))
        listed = listed.where(*counted, lessons.c.starts_at < now() + _LOOK_AHEAD)
        if any(own_course.code == course for own_course in own_courses):
            listed = listed.where(courses.c.code == course)
        if only_absences:
            listed = listed.where(marks.c.status == "absent")
        listed = listed.order_by(lessons.c.starts_at.desc(), lessons.c.id.desc())
        lesson_ids = db.scalars(listed.offset((page - 1) * MARKS_PER_PAGE).limit(MARKS_PER_PAGE + 1)).all()
        page_marks = read_marks(db, *counted, marks.c.lesson_id.in_(lesson_ids[:MARKS_PER_PAGE]))
        queries = read_queries(db, mark_queries.c.person_id == student.id)
        return OwnRecord(
            id=student.code,
            name=student.name,
            courses=own_courses,
            marks=[_own_mark(mark, queries) for mark in reversed(page_marks)],
            has_older_marks=len(lesson_ids) > MARKS_PER_PAGE,
            queries=[_own_query(query) for query in reversed(queries)],
            consent=_read_consent(db, student),
            sessions=read_student_access(db, student.id).sessions,
        )


def withdraw_own_consent(site: Site, student: Person) -> None:
    with site.reading() as db:
        consent = _read_consent(db, student)
    if consent is None or consent.state != "active":
        raise ConflictError("You have no consent to withdraw, and no face data of yours is kept.")
    record_withdrawal(site, student.code, note="on their own page", by=STUDENT)


def explain_mark(mark: Mark) -> str:
    """How the mark was made, in words for its student."""
    if mark.on_leave:
        return "On leave"
    if mark.queued:
        return "The teacher has not checked this yet"
    if mark.decided_by:
        return "Marked by staff"
    if mark.status in ATTENDED and mark.seen_at and mark.roll_call_kind:
        return f"{_SEEN_BY[mark.roll_call_kind]} at {mark.seen_at:%H:%M}"
    if mark.status == "absent":
        return "Did not check in at the kiosk" if mark.roll_call_kind == "kiosk" else "Not recognised in the photo"
    return "This does not count against you"


def _own_mark(mark: Mark, queries: list[MarkQuery]) -> OwnMark:
    lesson = mark.lesson
    earlier = [query for query in queries if query.lesson.id == lesson.id]
    can_query = len(earlier) < MAX_QUERIES_PER_MARK and not any(query.is_open for query in earlier)
    return OwnMark(lesson.id, lesson.course, lesson.starts_at, mark.status, explain_mark(mark), can_query)


def _own_query(query: MarkQuery) -> OwnQuery:
    return OwnQuery(
        course=query.lesson.course,
        starts_at=query.lesson.starts_at,
        status=query.status,
        text=query.text,
        asked_at=query.asked_at,
        answer=query.answer,
        new_status=query.new_status,
        answered_at=query.answered_at,
    )


def _read_courses(db: Connection, *conditions: ColumnElement[bool]) -> list[OwnCourse]:
    """The course with the latest lesson comes first."""
    groups = (*courses.c["code", "title"], marks.c.status)
    query = select(*groups, func.count().label("total")).select_from(marks.join(lessons).join(courses))
    query = query.where(*conditions).group_by(*groups).order_by(func.max(lessons.c.day).desc(), *groups)
    statuses = defaultdict[tuple[str, str | None], Counter[str]](Counter)
    for row in db.execute(query):
        statuses[row.code, row.title][row.status] = row.total
    return [OwnCourse(code, title, *count_statuses(counts.elements())) for (code, title), counts in statuses.items()]


def _read_consent(db: Connection, student: Person) -> OwnConsent | None:
    query = select(consents, has_face().label("has_face")).join(people).where(people.c.id == student.id)
    # After a merge, the consent in force need not be the latest row.
    row = db.execute(query.order_by(consents.c.ended_at.is_not(None), consents.c.id.desc()).limit(1)).first()
    if row is None:
        return None
    state = "expired" if row.state == "active" and row.expires_at <= now() else row.state
    return OwnConsent(
        state, row.purpose, row.given_on, bool(row.given_by), row.last_day, bool(row.learning), row.has_face
    )
