"""Students who come to another group's lesson.

A camera's sighting of a visitor is a mark that does not count. A teacher then credits it to one of the student's own
lessons, or declines it.
"""

from dataclasses import dataclass
from datetime import datetime, timedelta

from sqlalchemy import ColumnElement, Connection, delete, exists, select

from tallycam.attendance.marks.credits import withdraw_answer, write_credit
from tallycam.attendance.marks.manual import set_marks
from tallycam.attendance.marks.rules import ATTENDED
from tallycam.attendance.marks.sheet import Mark, read_marks
from tallycam.attendance.people.expected import expects_person, read_expected
from tallycam.attendance.people.group_membership import group_kind
from tallycam.attendance.people.groups import change_groups, find_students
from tallycam.attendance.people.lookup import Person, course_by_id, covers_day, find_course, read_members
from tallycam.attendance.schedule.lessons import (
    Lesson,
    check_not_future,
    find_lesson,
    find_nearest_lesson,
    lesson_by_id,
    read_lessons,
)
from tallycam.clock import When, parse_when
from tallycam.errors import TallycamError
from tallycam.messages import Hint, Message
from tallycam.store.changes import Change, changing, reading
from tallycam.store.group_tables import visits
from tallycam.store.rows import add_rows
from tallycam.store.site import SiteFolder
from tallycam.store.tables import crops, findings, lessons, marks, memberships, people, roll_calls
from tallycam.text import short_list

_MAX_DISTANCE = timedelta(days=14)  # between a visit and the lesson that it replaces; some groups meet fortnightly


@dataclass(frozen=True)
class OwnLesson:
    lesson: Lesson
    status: str | None


@dataclass(frozen=True)
class Visit:
    lesson: Lesson
    person: Person
    seen_at: datetime | None = None
    credited_to: Lesson | None = None
    choices: tuple[Lesson, ...] = ()  # their own lessons that it could be credited to, the likeliest first
    suggested: Lesson | None = None  # the choice that is clearly meant
    has_own_lessons: bool = True


def list_visits(course: str, *, site: SiteFolder = None) -> list[Visit]:
    """A course's visits that wait for an answer, and those that were credited."""
    with reading(site) as db:
        return read_visits(db, lessons.c.course_id == find_course(db, course).id)


def list_lesson_visits(lesson: Lesson, *, site: SiteFolder = None) -> list[Visit]:
    if lesson.group_id is None:
        return []
    with reading(site) as db:
        return read_visits(db, lessons.c.id == lesson.id)


def read_visits(db: Connection, among: ColumnElement[bool]) -> list[Visit]:
    """The open and the credited visits to the lessons that fit a condition."""
    result = []
    for mark in read_open_visits(db, among):
        own = _read_own_lessons(db, mark.lesson, mark.person)
        choices = tuple(option.lesson for option in own if option.status not in ATTENDED)
        result.append(
            Visit(mark.lesson, mark.person, mark.seen_at, None, choices, _suggest(mark.lesson, own), bool(own))
        )
    query = select(*visits.c["lesson_id", "own_lesson_id"], *people.c["id", "code", "name"]).join_from(visits, people)
    query = query.join(lessons, lessons.c.id == visits.c.lesson_id).where(among, visits.c.own_lesson_id.is_not(None))
    for visited_id, own_id, *person in db.execute(query).all():
        result.append(Visit(lesson_by_id(db, visited_id), Person(*person), credited_to=lesson_by_id(db, own_id)))
    return sorted(result, key=lambda visit: (visit.lesson.starts_at, visit.lesson.id, visit.person.code))


def read_open_visits(db: Connection, among: ColumnElement[bool]) -> list[Mark]:
    """Where two groups share a room, someone who is present at their own lesson is no visitor at the other."""
    if not db.scalar(select(lessons.c.id).where(among, lessons.c.group_id.is_not(None)).limit(1)):
        return []
    is_answered = exists().where(visits.c.lesson_id == lessons.c.id, visits.c.person_id == marks.c.person_id)
    is_on_course = exists().where(
        memberships.c.course_id == lessons.c.course_id,
        memberships.c.person_id == marks.c.person_id,
        covers_day(memberships, lessons.c.day),
    )
    own_lessons, own_marks = lessons.alias(), marks.alias()
    is_at_own_lesson = exists().where(
        own_lessons.c.course_id == lessons.c.course_id,
        own_lessons.c.day == lessons.c.day,
        own_lessons.c.starts_at < lessons.c.ends_at,
        own_lessons.c.ends_at > lessons.c.starts_at,
        own_marks.c.lesson_id == own_lessons.c.id,
        own_marks.c.person_id == marks.c.person_id,
        own_marks.c.counts,
        own_marks.c.status.in_(ATTENDED),
    )
    is_visit = ~marks.c.counts & marks.c.status.in_(ATTENDED) & lessons.c.group_id.is_not(None)
    return read_marks(db, among, lessons.c.cancelled.is_(None), is_visit, is_on_course, ~is_answered, ~is_at_own_lesson)


def credit_visit(
    course: str,
    at: When | Lesson,
    person: str,
    *,
    group: str | None = None,
    instead_of: When | int | None = None,
    by: str | None = None,
    site: SiteFolder = None,
) -> Lesson:
    """Count a visit to the lesson near `at` as attendance at the student's own lesson, which is returned.

    That is their group's lesson in the same week, unless `instead_of` gives another's time or id. It may still be
    to come.
    """
    with changing(site, by) as change:
        db = change.db
        visited, student = _find_visit(db, course, at, group, person)
        check_not_future(visited, change.at)
        withdraw_answer(change, visited, student.id)
        own = _choose_own_lesson(db, visited, student, instead_of)
        _open_visit(change, visited, student)
        seen_as = db.scalar(select(marks.c.status).filter_by(lesson_id=visited.id, person_id=student.id))
        write_credit(change, visited, student, own, "late" if seen_as == "late" else "present")
        return own


def decline_visit(
    course: str,
    at: When | Lesson,
    person: str,
    *,
    group: str | None = None,
    by: str | None = None,
    site: SiteFolder = None,
) -> None:
    """Give no credit for a visit, or take it back. The sighting is erased, since it may show someone else."""
    with changing(site, by) as change:
        db = change.db
        visited, student = _find_visit(db, course, at, group, person)
        withdraw_answer(change, visited, student.id)
        lesson_calls = select(roll_calls.c.id).filter_by(lesson_id=visited.id)
        for table in (findings, crops):
            db.execute(delete(table).filter_by(person_id=student.id).where(table.c.roll_call_id.in_(lesson_calls)))
        db.execute(delete(marks).filter_by(lesson_id=visited.id, person_id=student.id))
        add_rows(db, visits, [{"lesson_id": visited.id, "person_id": student.id}])
        visited.log(change, "mark", "visit not credited", student.id)


def add_visitor(lesson: Lesson, person: str, *, by: str | None = None, site: SiteFolder = None) -> None:
    """Record by hand what a camera would: the visit then waits to be credited."""
    with changing(site, by) as change:
        _, student = _find_visit(change.db, lesson.course, lesson, None, person)
        check_not_future(lesson, change.at)
        _open_visit(change, lesson, student)


def _open_visit(change: Change, lesson: Lesson, student: Person) -> None:
    db, key = change.db, {"lesson_id": lesson.id, "person_id": student.id}
    db.execute(delete(visits).filter_by(**key, own_lesson_id=None))
    if db.scalar(select(marks.c.status).filter_by(**key)) not in ATTENDED:
        db.execute(delete(marks).filter_by(**key))
        add_rows(db, marks, [key | {"status": "present", "counts": False, "decided_by": change.by}])
        lesson.log(change, "mark", "visit from another group (by hand)", student.id)


def mark_newcomer(change: Change, lesson: Lesson, student: Person, note: str) -> None:
    """Mark a student present. At another group's lesson that is a visit, unless they have no group."""
    if student.code not in read_expected(change.db, lesson) and lesson.group_id:
        if any(_is_parallel(lesson, option.lesson) for option in _read_own_lessons(change.db, lesson, student)):
            _open_visit(change, lesson, student)
            return
        change_groups(change, course_by_id(change.db, lesson.course_id), [student], lesson.group_id, None, lesson.day)
    set_marks(change, lesson, [student], "present", note)


def _find_visit(db: Connection, course: str, at: When | Lesson, group: str | None, code: str) -> tuple[Lesson, Person]:
    stored_course = find_course(db, course)
    lesson = at if isinstance(at, Lesson) else find_lesson(db, stored_course, at, group)
    (student,) = find_students(db, stored_course, code)
    if student.code in read_expected(db, lesson):
        raise TallycamError(f"{student} is expected at {lesson}, so they are not a visitor. Mark them there as usual.")
    if student.code not in read_members(db, lesson.course_id, lesson.day):
        raise TallycamError(f"{student} is not on {lesson.course} on {lesson.day}.")
    if lesson.cancelled:
        raise TallycamError(f"{lesson} was cancelled. If it took place, restore it first.")
    return lesson, student


def _is_parallel(first: Lesson, second: Lesson) -> bool:
    return group_kind(first.group or "") == group_kind(second.group or "")


def _read_own_lessons(db: Connection, visited: Lesson, student: Person) -> list[OwnLesson]:
    """Their groups' lessons near the visit, the likeliest first."""
    nearby = read_lessons(
        db,
        lessons.c.course_id == visited.course_id,
        lessons.c.day.between(visited.day - _MAX_DISTANCE, visited.day + _MAX_DISTANCE),
        lessons.c.group_id.is_not(None),
        lessons.c.cancelled.is_(None),
        expects_person(student.id),
    )
    query = select(marks).filter_by(person_id=student.id).where(marks.c.lesson_id.in_([own.id for own in nearby]))
    statuses = {row.lesson_id: row.status for row in db.execute(query)}
    nearby.sort(key=lambda own: (*_mismatches(visited, own), abs(own.starts_at - visited.starts_at)))
    return [OwnLesson(own, statuses.get(own.id)) for own in nearby]


def _mismatches(visited: Lesson, own: Lesson) -> tuple[bool, bool, bool]:
    """Whether the kind of group, the week and the title differ."""
    in_other_week = own.day.isocalendar()[:2] != visited.day.isocalendar()[:2]
    return not _is_parallel(visited, own), in_other_week, own.title != visited.title


def _suggest(visited: Lesson, own: list[OwnLesson]) -> Lesson | None:
    """The one lesson of a parallel group in the same week, unless they have attended it."""
    if not own or any((best := _mismatches(visited, own[0].lesson))[:2]):
        return None
    equals = [option for option in own if _mismatches(visited, option.lesson) == best]
    missed = [option.lesson for option in equals if option.status not in ATTENDED]
    return missed[0] if len(equals) == len(missed) == 1 else None


def _choose_own_lesson(db: Connection, visited: Lesson, student: Person, instead_of: When | int | None) -> Lesson:
    own = _read_own_lessons(db, visited, student)
    if not own:
        raise TallycamError(
            f"{student} has no group lesson of their own within two weeks of {visited.day}, so there is nothing to "
            f"credit. If they belong in {visited.group}, add them to it from that day."
        )
    if instead_of is None:
        chosen = _suggest(visited, own)
    elif isinstance(instead_of, int):
        chosen = next((option.lesson for option in own if option.lesson.id == instead_of), None)
    else:
        chosen = find_nearest_lesson(db, lessons.c.id.in_([option.lesson.id for option in own]), parse_when(instead_of))
    choices = [option.lesson for option in own if option.status not in ATTENDED]
    if chosen in choices and chosen:
        return chosen
    attended = [option.lesson for option in own if option.status in ATTENDED]
    counted = chosen or (own[0].lesson if instead_of is None else None)
    cause = f"{student} has already attended {counted.label}." if counted and counted in attended else ""
    raise TallycamError(
        Message(
            f"Nothing was credited. {cause or f'It is not clear which lesson of {student} this visit replaces.'} "
            f"It could replace: {short_list((lesson.label for lesson in choices), 6) or 'none'}.",
            Hint(cli="Choose one with --instead-of.", web="Choose one.", python="Choose one with `instead_of`."),
        )
    )
