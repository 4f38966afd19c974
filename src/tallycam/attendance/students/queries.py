"""A student's query about a mark, and the teacher's answer."""

from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import ColumnElement, Connection, func, select, update

from tallycam.attendance.mail.queue import MailText, queue_mail
from tallycam.attendance.mail.settings import MailKind
from tallycam.attendance.marks.manual import set_marks
from tallycam.attendance.marks.rules import MANUAL_STATUSES
from tallycam.attendance.marks.sheet import read_marks
from tallycam.attendance.people.lookup import Person, find_course
from tallycam.attendance.policy import read_policy
from tallycam.attendance.schedule.lessons import Lesson, read_lessons
from tallycam.attendance.students.access import STUDENT
from tallycam.errors import ConflictError, NotFoundError, TallycamError
from tallycam.output.report import Report, ReportTable
from tallycam.store.changes import Change, changing, reading
from tallycam.store.rows import add_row
from tallycam.store.site import Site, SiteFolder
from tallycam.store.student_tables import mark_queries
from tallycam.store.tables import lessons, marks, people
from tallycam.text import clean_text

MAX_QUERIES_PER_MARK = 3
_MAX_OPEN_QUERIES = 30  # for one student
IS_OPEN = mark_queries.c.answered_at.is_(None)


@dataclass(frozen=True)
class MarkQuery:
    number: int
    person: Person
    lesson: Lesson
    status: str  # the mark when it was queried
    text: str
    asked_at: datetime
    answer: str | None
    new_status: str | None  # the mark after the answer
    answered_by: str | None
    answered_at: datetime | None

    @property
    def is_open(self) -> bool:
        return self.answered_at is None


def query_mark(site: Site, student: Person, lesson_id: int, text: str) -> None:
    """Ask the lesson's teacher to look at the student's own mark."""
    if not (reason := clean_text(text, "query")):
        raise TallycamError("Say what is wrong with the mark.")
    with changing(site, STUDENT) as change:
        db, is_own = change.db, mark_queries.c.person_id == student.id
        is_own_mark = (marks.c.person_id == student.id) & (marks.c.lesson_id == lesson_id) & marks.c.counts
        if not (own_marks := read_marks(db, is_own_mark, lessons.c.cancelled.is_(None))):
            raise NotFoundError("You have no mark for this lesson.")
        earlier = read_queries(db, is_own, mark_queries.c.lesson_id == lesson_id)
        if any(query.is_open for query in earlier):
            raise ConflictError("You have already queried this mark. The answer will appear on your page.")
        if len(earlier) >= MAX_QUERIES_PER_MARK:
            raise ConflictError(f"A mark can be queried {MAX_QUERIES_PER_MARK} times. Speak to the registrar.")
        if db.execute(select(func.count()).where(is_own, IS_OPEN)).scalar_one() >= _MAX_OPEN_QUERIES:
            raise ConflictError(f"{_MAX_OPEN_QUERIES} of your queries are waiting. Speak to the registrar.")
        columns = {"status": own_marks[0].status, "text": reason, "asked_at": change.at}
        number = add_row(db, mark_queries, person_id=student.id, lesson_id=lesson_id, **columns)
        own_marks[0].lesson.log(change, "query", f"{number} asked", student.id)


def answer_query(
    number: int,
    status: str | None = None,
    *,
    answer: str | None = None,
    by: str | None = None,
    site: SiteFolder = None,
) -> MarkQuery:
    """Answer a query, and give the mark a new `status` if one is named. A mark that stays needs an `answer`."""
    reply = clean_text(answer, "answer")
    if status is not None and status not in MANUAL_STATUSES:
        raise TallycamError(f"A mark is one of {', '.join(MANUAL_STATUSES)}; not {status!r}.")
    with changing(site, by) as change:
        db, query = change.db, _find_query(change.db, number)
        if not query.is_open:
            raise ConflictError(f"{query.answered_by} has already answered this query.")
        if status:
            set_marks(change, query.lesson, [query.person], status, None)
        new_status = db.scalar(select(marks.c.status).filter_by(lesson_id=query.lesson.id, person_id=query.person.id))
        if new_status == query.status and not reply:
            raise TallycamError("Write an answer that tells the student why the mark stays.")
        columns = {"answer": reply, "new_status": new_status, "answered_by": change.by, "answered_at": change.at}
        db.execute(update(mark_queries).filter_by(id=number).values(columns))
        query.lesson.log(change, "query", f"{number} answered", query.person.id)
        _mail_notice(change, query)
        return _find_query(db, number)


def list_queries(course: str | None = None, *, answered: bool = False, site: SiteFolder = None) -> list[MarkQuery]:
    """The open queries, oldest first. `answered` adds the others."""
    with reading(site) as db:
        in_course = [lessons.c.course_id == find_course(db, course).id] if course else []
        return read_queries(db, *in_course, *([] if answered else [IS_OPEN]))


def check_lesson_query(site: Site, lesson: Lesson, number: int) -> None:
    with site.reading() as db:
        if db.scalar(select(mark_queries.c.id).filter_by(id=number, lesson_id=lesson.id)) is None:
            raise NotFoundError("This lesson has no such query.")


def build_query_report(queries: list[MarkQuery]) -> Report:
    header = ("Number", "Id", "Name", "Course", "Lesson", "Mark", "Query", "Answer", "New mark", "Answered by")
    rows = [
        [
            *(query.number, query.person.code, query.person.name, query.lesson.course, query.lesson.starts_at),
            *(query.status, query.text, query.answer, query.new_status, query.answered_by),
        ]
        for query in queries
    ]
    return Report("Queries", {"Queries": ReportTable(header, rows)})


def read_queries(db: Connection, *conditions: ColumnElement[bool], limit: int | None = None) -> list[MarkQuery]:
    """Oldest first. The conditions may refer to queries and lessons."""
    query = select(mark_queries, *people.c["code", "name"]).select_from(mark_queries.join(people).join(lessons))
    query = query.where(*conditions).order_by(mark_queries.c.id).limit(limit)
    if not (rows := db.execute(query).all()):
        return []
    lesson_ids = query.with_only_columns(mark_queries.c.lesson_id).correlate(None)
    by_id = {lesson.id: lesson for lesson in read_lessons(db, lessons.c.id.in_(lesson_ids))}
    return [
        MarkQuery(
            number=row.id,
            person=Person(row.person_id, row.code, row.name),
            lesson=by_id[row.lesson_id],
            status=row.status,
            text=row.text,
            asked_at=row.asked_at.astimezone(by_id[row.lesson_id].zone),
            answer=row.answer,
            new_status=row.new_status,
            answered_by=row.answered_by,
            answered_at=row.answered_at and row.answered_at.astimezone(by_id[row.lesson_id].zone),
        )
        for row in rows
    ]


def _find_query(db: Connection, number: int) -> MarkQuery:
    if not (0 < number < 2**31 and (queries := read_queries(db, mark_queries.c.id == number))):
        raise NotFoundError(f"There is no query {number}.")
    return queries[0]


def _mail_notice(change: Change, query: MarkQuery) -> None:
    """The answer itself stays on the student's page, since it may mention their health."""
    address = read_policy(change.db).public_address
    body = f"Your query about {query.lesson} has been answered. Read the answer on your page.\n\n{address}/my\n"
    if address:
        text = MailText(f"Your query about {query.lesson.course} has been answered", body)
        queue_mail(change, query.person.id, MailKind.REPLY, query.asked_at.isoformat(), text)
