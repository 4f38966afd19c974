"""Reading a lesson's marks, with their evidence."""

from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import ColumnElement, Connection, exists, select

from tallycam.attendance.marks.absence import AbsenceVerdict
from tallycam.attendance.marks.absence_messages import TURNED_AWAY, describe_evidence, explain_unmarked
from tallycam.attendance.marks.rules import ATTENDED, CODE_CHECK_IN, NOT_FOUND
from tallycam.attendance.people.expected import read_expected
from tallycam.attendance.people.lookup import Person, find_course
from tallycam.attendance.schedule.lessons import Lesson, find_lesson, read_lessons
from tallycam.clock import When
from tallycam.store.changes import reading
from tallycam.store.rows import in_chunks
from tallycam.store.site import SiteFolder
from tallycam.store.tables import findings, lessons, marks, people, roll_calls


@dataclass(frozen=True)
class Mark:
    lesson: Lesson
    person: Person
    status: str
    queued: bool = False  # Someone should look at the evidence.
    roll_call: int | None = None
    score: float | None = None  # standard deviations above a stranger's; if they were not found, the nearest face's
    seen_at: datetime | None = None
    decided_by: str | None = None  # None if the camera decided
    note: str | None = None
    verdict: AbsenceVerdict | None = None  # on the roll call that looked for them and did not find them
    turned_away: bool = False  # They may have tried the kiosk and failed.
    is_visit: bool = False  # They came to another group's lesson, so this mark does not count.
    roll_call_kind: str | None = None  # roll (a photo), door, kiosk or code
    on_leave: bool = False  # They are excused because of their leave.

    @property
    def is_code_check_in(self) -> bool:
        """`seen_at` is when they checked in from their own phone."""
        return self.roll_call_kind == CODE_CHECK_IN and self.seen_at is not None

    @property
    def unconfirmed(self) -> bool:
        """They were looked for and not found, but a person must still confirm the absence."""
        return self.status == "by_hand" and self.verdict is not None

    @property
    def evidence(self) -> str | None:
        """For an absence: how many faces were seen, the photo's quality, and the nearest score."""
        return describe_evidence(self.verdict, self.score) if self.verdict and self.status == "absent" else None


@dataclass(frozen=True)
class LessonSheet:
    lesson: Lesson
    marks: dict[str, Mark]  # by id, for everyone on the lesson's roster

    def having(self, *statuses: str) -> list[str]:
        return [person for person, mark in self.marks.items() if mark.status in statuses]

    @property
    def unmarked(self) -> list[Person]:
        return [mark.person for mark in self.marks.values() if mark.status == "by_hand"]

    @property
    def advice(self) -> list[str]:
        """Why some absences are unconfirmed, and what to do."""
        reasons = (
            [TURNED_AWAY] if mark.turned_away else explain_unmarked(mark.verdict)
            for mark in self.marks.values()
            if mark.verdict and mark.unconfirmed
        )
        return list(dict.fromkeys(sentence for sentences in reasons for sentence in sentences))


def sheet(course: str, at: When, *, group: str | None = None, site: SiteFolder = None) -> LessonSheet:
    """Everyone's mark for the course's lesson near `at`."""
    with reading(site) as db:
        return read_sheet(db, find_lesson(db, find_course(db, course), at, group))


def read_sheet(db: Connection, lesson: Lesson) -> LessonSheet:
    by_code = {mark.person.code: mark for mark in read_marks(db, marks.c.lesson_id == lesson.id, marks.c.counts)}
    if not db.scalar(select(exists().where(roll_calls.c.lesson_id == lesson.id))):
        roster = read_expected(db, lesson)
        by_code = {code: by_code.get(code) or Mark(lesson, member, "by_hand") for code, member in roster.items()}
    return LessonSheet(lesson, by_code)


def read_marks(db: Connection, *conditions: ColumnElement[bool]) -> list[Mark]:
    """In order of time, then of id. The conditions may refer to marks, lessons and people."""
    evidence = (findings.c.roll_call_id == marks.c.roll_call_id) & (findings.c.person_id == marks.c.person_id)
    query = select(marks, people.c.code, people.c.name, *findings.c["outcome", "score", "seen_at"]).where(*conditions)
    kind = select(roll_calls.c.kind).where(roll_calls.c.id == marks.c.roll_call_id).correlate(marks)
    query = query.add_columns(kind.label("roll_call_kind"))
    rows = db.execute(query.select_from(marks.join(lessons).join(people).outerjoin(findings, evidence))).all()
    chunks = in_chunks({row.lesson_id for row in rows})
    by_id = {lesson.id: lesson for chunk in chunks for lesson in read_lessons(db, lessons.c.id.in_(chunk))}
    not_found_outcomes = {*NOT_FOUND, "rejected"}
    verdicts = _read_verdicts(db, {row.roll_call_id for row in rows if row.outcome in not_found_outcomes})
    result = [
        Mark(
            by_id[row.lesson_id],
            Person(row.person_id, row.code, row.name),
            row.status,
            row.queued,
            row.roll_call_id,
            row.score,
            row.seen_at and row.seen_at.astimezone(by_id[row.lesson_id].zone),
            row.decided_by,
            row.note,
            verdicts.get(row.roll_call_id) if row.outcome in not_found_outcomes else None,
            row.outcome == "turned_away",
            is_visit=not row.counts and row.status in ATTENDED and by_id[row.lesson_id].group_id is not None,
            roll_call_kind=row.roll_call_kind,
            on_leave=row.without_leave is not None,
        )
        for row in rows
    ]
    return sorted(result, key=lambda mark: (mark.lesson.starts_at, mark.lesson.id, mark.person.code))


def _read_verdicts(db: Connection, roll_call_ids: set[int]) -> dict[int, AbsenceVerdict]:
    query = select(*roll_calls.c["id", "verdict"])
    rows = (row for chunk in in_chunks(roll_call_ids) for row in db.execute(query.where(roll_calls.c.id.in_(chunk))))
    return {row.id: AbsenceVerdict.from_json(row.verdict) for row in rows if row.verdict}
