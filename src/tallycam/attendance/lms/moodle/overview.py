"""What has reached Moodle, what is waiting, and what needs a person. Nothing here calls Moodle."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import Connection, func, select, true

from tallycam.attendance.lms.moodle.comparison import MarkState, Obstacle
from tallycam.attendance.lms.moodle.conflicts import MoodleConflict, needs_attention, read_conflicts
from tallycam.attendance.lms.moodle.connection import MoodleConnection, read_connection
from tallycam.attendance.lms.moodle.links import LinkRow, find_link, read_link
from tallycam.attendance.lms.moodle.records import count_agreed_and_waiting
from tallycam.attendance.lms.moodle.session_links import SessionQuestion, needs_answer, read_questions
from tallycam.attendance.lms.moodle.statuses import StatusSet, read_status_sets
from tallycam.attendance.people.lookup import Course, Person
from tallycam.attendance.policy import read_policy
from tallycam.attendance.schedule.lessons import Lesson
from tallycam.store.changes import reading
from tallycam.store.moodle_tables import moodle_links, moodle_marks
from tallycam.store.rows import now
from tallycam.store.site import SiteFolder
from tallycam.store.tables import courses, lessons, people


@dataclass(frozen=True)
class CourseStatus:
    """One linked course, as of its last push."""

    course: str
    moodle_course: str
    activity: str
    url: str  # of the activity's page
    compared_at: datetime | None
    error: str | None
    in_moodle: int  # marks that are the same on both sides
    waiting: int  # final marks that the next push looks at
    conflicts: list[MoodleConflict]
    questions: list[SessionQuestion]
    unknown_people: list[Person]  # Their marks are not sent, because Moodle's course has nobody who is clearly they.
    marks_without_status: int
    status_sets: list[StatusSet]

    def as_json(self) -> dict[str, object]:
        def name_lesson(lesson: Lesson) -> dict[str, object]:
            return {"lesson": lesson.id, "starts_at": lesson.starts_at.isoformat(), "group": lesson.group}

        return vars(self) | {
            "compared_at": self.compared_at and self.compared_at.isoformat(),
            "conflicts": [
                {"key": conflict.key, "person": conflict.person.code, "name": conflict.person.name}
                | name_lesson(conflict.lesson)
                | {"status": conflict.status, "moodle_status": conflict.moodle_status, "remark": conflict.remark}
                for conflict in self.conflicts
            ],
            "questions": [
                name_lesson(question.lesson)
                | {"was_deleted": question.was_deleted, "choices": list(map(vars, question.choices))}
                for question in self.questions
            ],
            "unknown_people": [person.code for person in self.unknown_people],
            "status_sets": [
                {
                    "number": known.number,
                    "statuses": [status.model_dump() for status in known.statuses],
                    "acronyms": {mark: status.acronym for mark, status in known.by_mark.items()},
                }
                for known in self.status_sets
            ],
        }


@dataclass(frozen=True)
class LinkSummary:
    course: str
    moodle_course: str
    activity: str
    compared_at: datetime | None
    error: str | None
    conflicts: int
    not_sent: int  # marks that lack a user or a status in Moodle
    questions: int

    @property
    def needs_attention(self) -> bool:
        return bool(self.error or self.conflicts or self.not_sent or self.questions)

    def as_json(self) -> dict[str, object]:
        return vars(self) | {"compared_at": self.compared_at and self.compared_at.isoformat()}


@dataclass(frozen=True)
class MoodleReminders:
    """What the pages that people open anyway say about Moodle."""

    is_connected: bool
    is_paused: bool
    has_link: bool  # Any of the courses is linked.
    needing_attention: list[LinkSummary]


def read_moodle_reminders(site: SiteFolder, course_ids: Collection[int] | None) -> MoodleReminders:
    with reading(site) as db:
        if (connection := read_connection(db)) is None:
            return MoodleReminders(False, False, False, [])
        of_courses = true() if course_ids is None else moodle_links.c.course_id.in_(course_ids)
        has_link = db.scalar(select(moodle_links.c.course_id).where(of_courses).limit(1)) is not None
    open_links = list_links(course_ids, needing_attention=True, site=site) if has_link else []
    return MoodleReminders(True, connection.is_paused, has_link, open_links)


def moodle_connection(*, site: SiteFolder = None) -> MoodleConnection | None:
    with reading(site) as db:
        return read_connection(db)


def moodle_status(course: str, *, site: SiteFolder = None) -> CourseStatus:
    """A linked course's conflicts, and whatever else keeps its marks from Moodle."""
    with reading(site) as db:
        return _read_status(db, *find_link(db, course))


def find_moodle_status(course: Course, *, site: SiteFolder = None) -> CourseStatus | None:
    """None if the course is not linked."""
    with reading(site) as db:
        link = read_link(db, course.id)
        return _read_status(db, course, link) if link else None


def _read_status(db: Connection, course: Course, link: LinkRow) -> CourseStatus:
    of_course, connection = lessons.c.course_id == course.id, read_connection(db)
    query = select(moodle_marks.c.obstacle, *people.c["id", "code", "name"], func.count()).join(lessons).join(people)
    query = query.where(of_course, needs_attention()).group_by(moodle_marks.c.obstacle, people.c.id)
    held = db.execute(query.order_by(people.c.code)).all()
    return CourseStatus(
        course.code,
        link.moodle_course,
        link.activity,
        f"{connection and connection.address}/mod/attendance/view.php?id={link.moodle_module_id}",
        link.compared_at and link.compared_at.astimezone(course.zone),
        link.error,
        *count_agreed_and_waiting(db, of_course, lessons.c.starts_at <= now()),
        read_conflicts(db, link),
        read_questions(db, course.id),
        [Person(row.id, row.code, row.name) for row in held if row.obstacle == Obstacle.NO_USER],
        sum(row[-1] for row in held if row.obstacle == Obstacle.NO_STATUS),
        read_status_sets(db, link),
    )


def list_links(
    course_ids: Collection[int] | None = None,
    *,
    needing_attention: bool = False,
    search: str = "",
    site: SiteFolder = None,
) -> list[LinkSummary]:
    """Every linked course, or those among `course_ids`. Those that need attention come first."""
    with reading(site) as db:
        if read_connection(db) is None:
            return []
        of_courses = true() if course_ids is None else lessons.c.course_id.in_(course_ids)
        is_conflict = (moodle_marks.c.state == MarkState.CONFLICT).label("is_conflict")
        open_marks = select(moodle_marks.c.lesson_id, is_conflict, func.count().label("count")).where(needs_attention())
        if course_ids is not None:
            open_marks = open_marks.where(moodle_marks.c.lesson_id.in_(select(lessons.c.id).where(of_courses)))
        by_lesson = open_marks.group_by(moodle_marks.c.lesson_id, moodle_marks.c.state).subquery()
        counts = select(lessons.c.course_id, *by_lesson.c["is_conflict", "count"]).join_from(by_lesson, lessons)
        conflicts, not_sent = Counter[int](), Counter[int]()
        for course_id, in_conflict, count in db.execute(counts):
            (conflicts if in_conflict else not_sent)[course_id] += count
        questions = Counter(db.scalars(select(lessons.c.course_id).where(of_courses, needs_answer())))
        link = moodle_links.c
        query = select(*courses.c["id", "code"], *link["moodle_course", "activity", "compared_at", "error"])
        query = query.join(moodle_links).where(true() if course_ids is None else courses.c.id.in_(course_ids))
        if needing_attention:
            query = query.where(link.error.is_not(None) | link.course_id.in_({*conflicts, *not_sent, *questions}))
        rows, zone = db.execute(query.order_by(courses.c.code)).all(), read_policy(db).zone
    summaries = [
        LinkSummary(
            code, name, activity, at and at.astimezone(zone), error, conflicts[key], not_sent[key], questions[key]
        )
        for key, code, name, activity, at, error in rows
        if search.casefold() in f"{code} {name}".casefold()
    ]
    return sorted(summaries, key=lambda summary: not summary.needs_attention)
