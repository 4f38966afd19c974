"""Reading which marks are final, and reading and storing how they compared with Moodle's."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields

from sqlalchemy import ColumnElement, Connection, delete, func, select

from tallycam.attendance.lms.moodle.comparison import Comparison, MarkState
from tallycam.attendance.marks.rules import MANUAL_STATUSES
from tallycam.output.report import ReportTable
from tallycam.store.moodle_tables import moodle_marks
from tallycam.store.rows import add_rows
from tallycam.store.tables import courses, lessons, marks

_COMPARISON_COLUMNS = moodle_marks.c[tuple(column.name for column in fields(Comparison))]


@dataclass
class LessonRecords:
    """One lesson's marks, by the person's row id."""

    statuses: dict[int, str] = field(default_factory=dict)  # the final marks
    in_review: set[int] = field(default_factory=set)  # Nothing is done about these until the review is answered.
    comparisons: dict[int, Comparison] = field(default_factory=dict)

    @property
    def person_ids(self) -> set[int]:
        return (self.statuses.keys() | self.comparisons.keys()) - self.in_review

    def count_changed(self) -> int:
        """The marks that are new, changed or taken back since they were last compared."""
        return sum(map(self._has_changed, self.person_ids))

    def count_waiting(self) -> int:
        """Those, and the marks whose sending was begun and not confirmed."""
        return sum(self._has_changed(key) or self.comparisons[key].is_unconfirmed for key in self.person_ids)

    def _has_changed(self, person_id: int) -> bool:
        before = self.comparisons.get(person_id)
        return before is None or before.status != self.statuses.get(person_id)


def read_records(db: Connection, *conditions: ColumnElement[bool]) -> dict[int, LessonRecords]:
    """By lesson id, for the lessons that fit the conditions and have marks, here or in Moodle."""
    records = dict[int, LessonRecords]()

    def of_lesson(lesson_id: int) -> LessonRecords:
        return records.get(lesson_id) or records.setdefault(lesson_id, LessonRecords())

    query = select(*marks.c["lesson_id", "person_id", "status", "queued"]).join(lessons)
    for lesson_id, person_id, status, is_queued in db.execute(
        query.where(*conditions, marks.c.counts, lessons.c.cancelled.is_(None))
    ).all():
        if is_queued:
            of_lesson(lesson_id).in_review.add(person_id)
        elif status in MANUAL_STATUSES:
            of_lesson(lesson_id).statuses[person_id] = status
    query = select(*moodle_marks.c["lesson_id", "person_id"], *_COMPARISON_COLUMNS).join(lessons)
    for lesson_id, person_id, *values in db.execute(query.where(*conditions)).all():
        of_lesson(lesson_id).comparisons[person_id] = Comparison(*values)
    return records


def write_comparisons(db: Connection, lesson_id: int, comparisons: Mapping[int, Comparison | None]) -> None:
    """By the person's row id. None deletes the stored one."""
    db.execute(delete(moodle_marks).filter_by(lesson_id=lesson_id).where(moodle_marks.c.person_id.in_(comparisons)))
    rows = [
        {"lesson_id": lesson_id, "person_id": person_id} | vars(comparison)
        for person_id, comparison in comparisons.items()
        if comparison
    ]
    add_rows(db, moodle_marks, rows)


def read_moodle_tables(db: Connection, person_id: int) -> dict[str, ReportTable]:
    """For the copy of everything that is held about a person. A table without rows is left out."""
    columns = moodle_marks.c["status", "state", "moodle_user_id", "moodle_status", "remark", "obstacle"]
    query = select(courses.c.code, lessons.c.day, *columns).select_from(moodle_marks.join(lessons).join(courses))
    rows = db.execute(query.where(moodle_marks.c.person_id == person_id).order_by(lessons.c.starts_at)).all()
    header = ("Course", "Day", "Mark", "State", "Moodle's user id", "Moodle's mark", "Remark", "Not sent because")
    return {"Marks in Moodle": ReportTable(header, rows)} if rows else {}


def count_agreed_and_waiting(db: Connection, *conditions: ColumnElement[bool]) -> tuple[int, int]:
    """Of the lessons' final marks: those that Moodle holds, and those that the next push looks at.

    A page shows these, so the database counts them: reading every mark of a large course would take too long.
    """
    is_same_mark = (moodle_marks.c.lesson_id == marks.c.lesson_id) & (moodle_marks.c.person_id == marks.c.person_id)
    is_current = moodle_marks.c.status == marks.c.status
    is_unconfirmed = (moodle_marks.c.state == MarkState.SENDING) & moodle_marks.c.obstacle.is_(None)
    query = select(
        func.count().filter(is_current, moodle_marks.c.state == MarkState.AGREED, moodle_marks.c.obstacle.is_(None)),
        func.count().filter(moodle_marks.c.status.is_distinct_from(marks.c.status) | is_unconfirmed),
    ).select_from(marks.join(lessons).outerjoin(moodle_marks, is_same_mark))
    is_final = (marks.c.counts, lessons.c.cancelled.is_(None), ~marks.c.queued, marks.c.status.in_(MANUAL_STATUSES))
    agreed, waiting = db.execute(query.where(*conditions, *is_final)).one()
    return agreed, waiting
