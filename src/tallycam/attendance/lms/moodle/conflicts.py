"""Marks that differ between here and Moodle, and that only a person may settle."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from enum import StrEnum

from sqlalchemy import ColumnElement, Connection, literal_column, select

from tallycam.attendance.import_preview import preview_digest
from tallycam.attendance.lms.moodle.comparison import Comparison, MarkState
from tallycam.attendance.lms.moodle.links import LinkRow, find_link
from tallycam.attendance.lms.moodle.records import read_records, write_comparisons
from tallycam.attendance.lms.moodle.statuses import MARKS, read_status_sets
from tallycam.attendance.marks.manual import set_marks
from tallycam.attendance.people.expected import read_expected
from tallycam.attendance.people.lookup import Codes, Person, find_people
from tallycam.attendance.schedule.lessons import Lesson, find_lesson, read_lessons
from tallycam.clock import When
from tallycam.errors import ConflictError, NotFoundError, TallycamError
from tallycam.store.changes import Change, changing, reading
from tallycam.store.moodle_tables import NEEDS_ATTENTION, moodle_marks
from tallycam.store.site import SiteFolder
from tallycam.store.tables import lessons, people
from tallycam.text import short_list


class Keep(StrEnum):
    TALLYCAM = "tallycam"
    MOODLE = "moodle"
    BOTH = "both"  # Each side keeps its own.


@dataclass(frozen=True)
class MoodleConflict:
    lesson: Lesson
    person: Person
    status: str | None  # here; None if the mark was taken back after it was sent
    moodle_status: str | None  # as Moodle describes it; None if the mark was removed there
    moodle_mark: str | None  # the mark that this status stands for, if any
    remark: str | None
    comparison: Comparison = field(repr=False)

    @property
    def key(self) -> str:
        """Names the conflict as it is now, so that settling it overwrites nothing that the user has not seen."""
        return preview_digest(
            [self.lesson.id, self.person.id, self.status, self.comparison.moodle_status_id, self.remark]
        )


@dataclass
class Settlement:
    settled: int = 0
    notices: list[str] = field(default_factory=list)


def needs_attention() -> ColumnElement[bool]:
    """For a query of `moodle_marks`: it is a conflict, or cannot be sent."""
    return literal_column(f"({NEEDS_ATTENTION})")


def read_conflicts(db: Connection, link: LinkRow) -> list[MoodleConflict]:
    """In order of time, then of id."""
    query = select(moodle_marks.c.lesson_id, *people.c["id", "code", "name"]).join(lessons).join(people)
    query = query.where(lessons.c.course_id == link.course_id, needs_attention())
    by_lesson = defaultdict(list)
    for lesson_id, *details in db.execute(
        query.where(moodle_marks.c.state == MarkState.CONFLICT).order_by(people.c.code)
    ):
        by_lesson[lesson_id].append(Person(*details))
    if not by_lesson:
        return []
    marks_by_status = {
        status_set.by_mark[mark].id: mark
        for status_set in read_status_sets(db, link)
        for mark in reversed(MARKS)  # Where late is sent as present, that status means present.
        if mark in status_set.by_mark
    }
    records, conflicts = read_records(db, lessons.c.id.in_(by_lesson)), []
    for lesson in read_lessons(db, lessons.c.id.in_(by_lesson)):
        for person in by_lesson[lesson.id]:
            seen, status = records[lesson.id].comparisons[person.id], records[lesson.id].statuses.get(person.id)
            moodle_mark = marks_by_status.get(seen.moodle_status_id or 0)
            # If the mark here has changed since, the next push says whether they still differ.
            if status == seen.status:
                conflicts.append(
                    MoodleConflict(lesson, person, status, seen.moodle_status, moodle_mark, seen.remark, seen)
                )
    return conflicts


def find_conflicts(
    course: str, people: Codes = (), at: When | None = None, group: str | None = None, *, site: SiteFolder = None
) -> list[MoodleConflict]:
    """The course's conflicts: only those of these people, and of the lesson near `at`, if they are given."""
    with reading(site) as db:
        stored_course, link = find_link(db, course)
        person_ids = {person.id for person in find_people(db, people)}
        lesson = None if at is None else find_lesson(db, stored_course, at, group)
        conflicts = [
            conflict
            for conflict in read_conflicts(db, link)
            if (not person_ids or conflict.person.id in person_ids) and (not lesson or conflict.lesson.id == lesson.id)
        ]
    if not conflicts:
        raise NotFoundError("There is no such conflict.")
    return conflicts


def settle_moodle_conflicts(
    course: str, keep: Keep | str, keys: Collection[str], *, by: str | None = None, site: SiteFolder = None
) -> Settlement:
    """Settle the conflicts with these keys: all of them, or none if any has changed.

    "moodle" marks the student by hand, with any remark as the note. "tallycam" lets the next push replace Moodle's
    mark, unless that has changed again; a remark stays. "both" leaves them different.
    """
    if keep not in set(Keep):
        raise TallycamError(f"Keep one of {', '.join(Keep)}; not {keep!r}.")
    with changing(site, by) as change:
        current = {conflict.key: conflict for conflict in read_conflicts(change.db, find_link(change.db, course)[1])}
        if not current.keys() >= set(keys):
            raise ConflictError(
                "Nothing was settled, because a mark has changed or been settled meanwhile. Look again."
            )
        by_lesson, left_different = defaultdict(list), []
        for key in dict.fromkeys(keys):
            by_lesson[current[key].lesson].append(current[key])
        for lesson, conflicts in by_lesson.items():
            left_different += _settle_lesson(change, lesson, conflicts, Keep(keep))
    return Settlement(len(set(keys)), _explain_left_different(left_different, Keep(keep)))


def _settle_lesson(
    change: Change, lesson: Lesson, conflicts: Collection[MoodleConflict], keep: Keep
) -> list[MoodleConflict]:
    """Returns the conflicts whose marks stay different."""
    expected = {} if lesson.cancelled else read_expected(change.db, lesson)
    to_mark = defaultdict(list)
    for conflict in conflicts:
        if keep == Keep.MOODLE and conflict.moodle_mark and conflict.person.code in expected:
            to_mark[conflict.moodle_mark, conflict.remark or "as in Moodle"].append(conflict.person)
    for (status, note), marked in to_mark.items():
        set_marks(change, lesson, marked, status, note)
    # Leave turns an absence into an excuse, which must not then replace the mark that was to be kept.
    statuses = read_records(change.db, lessons.c.id == lesson.id)[lesson.id].statuses
    comparisons, left_different = {}, []
    for conflict in conflicts:
        person = conflict.person
        seen = replace(conflict.comparison, status=statuses.get(person.id), moodle_status=None)
        if keep == Keep.TALLYCAM and conflict.status:
            comparisons[person.id], outcome = replace(seen, state=MarkState.SENDING), "the mark here is to be sent"
        elif keep == Keep.MOODLE and conflict.moodle_mark and conflict.moodle_mark == seen.status:
            comparisons[person.id], outcome = replace(seen, state=MarkState.AGREED), "Moodle's mark is taken"
        else:
            comparisons[person.id], outcome = replace(seen, state=MarkState.LEFT_DIFFERENT), "they stay different"
            left_different.append(conflict)
        sides = f"{conflict.status or 'no mark'} here, {conflict.moodle_status or 'no mark'} in Moodle"
        lesson.log(change, "moodle", f"conflict ({sides}): {outcome}", person.id)
    write_comparisons(change.db, lesson.id, comparisons)
    return left_different


def _explain_left_different(conflicts: list[MoodleConflict], keep: Keep) -> list[str]:
    if not conflicts or keep == Keep.BOTH:
        return []
    labels = short_list(f"{conflict.person} on {conflict.lesson.label}" for conflict in conflicts)
    if keep == Keep.TALLYCAM:
        return [f"Moodle's web service cannot remove a mark. Change these, or delete their session, there: {labels}."]
    causes = "Moodle's status matches no mark here, or the student was on leave or not expected"
    return [f"These stay different, as {causes}: {labels}."]
