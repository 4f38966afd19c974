"""Leave: excusing someone for a range of days, in one course or in all. `store/leave.py` applies it to the marks."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import date, datetime

from sqlalchemy import ColumnElement, Connection, delete, exists, func, select, update

from tallycam.attendance.marks.rules import ATTENDED
from tallycam.attendance.people.lookup import Codes, Course, Person, find_course, find_people, find_person
from tallycam.clock import ALWAYS, Day, Period, parse_day
from tallycam.errors import NotFoundError, TallycamError
from tallycam.messages import Hint, Message
from tallycam.output.report import Report, ReportTable
from tallycam.store.changes import Change, changing
from tallycam.store.leave import apply_leave, covers_lesson
from tallycam.store.leave_tables import leaves
from tallycam.store.retention import check_not_erased
from tallycam.store.rows import add_row
from tallycam.store.site import Site, SiteFolder
from tallycam.store.tables import courses, lessons, marks, memberships, people
from tallycam.store.vault import Vault
from tallycam.text import clean_text

MAX_LEAVE_DAYS = 731  # A longer range is far more likely to be a mistyped year.


@dataclass(frozen=True)
class Leave:
    number: int
    person: Person
    course: str | None  # None for every course
    first_day: date
    last_day: date
    reason: str | None  # Only registrars and the person may see it.
    given_by: str | None
    given_at: datetime | None
    excused: int  # the number of lessons that it excuses now
    attended: int  # the number of its lessons to which they came anyway

    def __str__(self) -> str:
        return f"{self.person} {Period(self.first_day, self.last_day)}, in {self.course or 'every course'}"

    @property
    def effect(self) -> str:
        return f"Lessons excused so far: {self.excused}." + f" Attended anyway: {self.attended}." * bool(self.attended)


def give_leave(
    people: Codes,
    first_day: Day,
    last_day: Day,
    *,
    course: str | None = None,
    reason: str | None = None,
    by: str | None = None,
    site: SiteFolder = None,
) -> list[Leave]:
    """Excuse people from every lesson on these days, including lessons and courses that are added later.

    Absences become excuses, and whoever attends is present. Giving the same leave again changes only its reason.
    """
    first = parse_day(first_day)
    period, reason = _check_length(first, parse_day(last_day)), clean_text(reason, "reason")
    with changing(site, by) as change:
        db = change.db
        check_not_erased(db, first)
        if not (students := find_people(db, people)):
            raise TallycamError("Say whom to excuse: give their ids.")
        stored_course = find_course(db, course) if course else None
        numbers = [_save_leave(change, student, stored_course, period, reason) for student in students]
        change.entries += apply_leave(db, memberships.c.person_id.in_([student.id for student in students]))
        return read_leave(db, change.vault, leaves.c.id.in_(numbers))


def _save_leave(change: Change, person: Person, course: Course | None, period: Period, reason: str | None) -> int:
    db = change.db
    if course and not db.scalar(select(exists().where(_is_member(person, course)))):
        raise TallycamError(f"{person} is not on {course.code}. Add them to it, or give leave in every course.")
    key = {"person_id": person.id, "course_id": course and course.id, **vars(period)}
    number: int | None = db.scalar(select(leaves.c.id).filter_by(**key))
    if number is None:
        number = add_row(db, leaves, **key, given_by=change.by, given_at=change.at)
        change.log("leave", f"{number} given {period}", person_id=person.id, course_id=course.id if course else None)
    if reason:
        sealed = change.vault.seal(reason.encode(), "leave")
        db.execute(update(leaves).filter_by(id=number).values(sealed_reason=sealed))
    return number


def _is_member(person: Person, course: Course) -> ColumnElement[bool]:
    return (memberships.c.person_id == person.id) & (memberships.c.course_id == course.id)


def take_back_leave(number: int, *, by: str | None = None, site: SiteFolder = None) -> Leave:
    """Delete a leave with its reason. Its marks become what they would have been without it."""
    with changing(site, by) as change:
        leave = _find_leave(change, number)
        change.db.execute(delete(leaves).filter_by(id=number))
        change.log("leave", f"{number} taken back", person_id=leave.person.id)
        return leave


def end_leave(number: int, last_day: Day, *, by: str | None = None, site: SiteFolder = None) -> Leave:
    """Give a leave an earlier or a later last day."""
    with changing(site, by) as change:
        leave, last = _find_leave(change, number), parse_day(last_day)
        period = _check_length(leave.first_day, last)
        change.db.execute(update(leaves).filter_by(id=number).values(last_day=last))
        change.log("leave", f"{number} now runs {period}", person_id=leave.person.id)
        change.entries += apply_leave(change.db, memberships.c.person_id == leave.person.id)
        return _find_leave(change, number)


def _check_length(first_day: date, last_day: date) -> Period:
    period = Period(first_day, last_day)
    if (last_day - first_day).days >= MAX_LEAVE_DAYS:
        raise TallycamError(f"Leave {period} would last more than two years. Check the days.")
    return period


def _find_leave(change: Change, number: int) -> Leave:
    if 0 < number < 2**31 and (matches := read_leave(change.db, change.vault, leaves.c.id == number)):
        return matches[0]
    hint = Hint(cli="`tallycam leave list` shows their numbers.", web="Reload the page.")
    raise NotFoundError(Message(f"There is no leave {number}.", hint))


def list_leave(
    person: str | None = None,
    period: Period = ALWAYS,
    *,
    course: str | None = None,
    limit: int | None = None,
    site: SiteFolder = None,
) -> list[Leave]:
    """The leave that touches a period, latest first. With a `course`, that of its members which applies to it."""
    opened = Site.open(site)
    with opened.reading() as db:
        conditions = [
            leaves.c.last_day >= (period.first_day or date.min),
            leaves.c.first_day <= (period.last_day or date.max),
        ]
        if person:
            conditions.append(leaves.c.person_id == find_person(db, person).id)
        if course:
            course_id = find_course(db, course).id
            conditions.append(func.coalesce(leaves.c.course_id, course_id) == course_id)
            conditions.append(leaves.c.person_id.in_(select(memberships.c.person_id).filter_by(course_id=course_id)))
        return read_leave(db, opened.vault, *conditions, limit=limit)


def read_leave(db: Connection, vault: Vault, *conditions: ColumnElement[bool], limit: int | None = None) -> list[Leave]:
    def count_marks(condition: ColumnElement[bool]) -> ColumnElement[int]:
        query = select(func.count()).select_from(marks.join(lessons)).correlate(leaves)
        counted = (marks.c.person_id == leaves.c.person_id, marks.c.counts, lessons.c.cancelled.is_(None))
        return query.where(*counted, covers_lesson(), condition).scalar_subquery()

    order = (leaves.c.first_day.desc(), leaves.c.id.desc())
    chosen = select(leaves.c.id).where(*conditions).order_by(*order).limit(limit).correlate(None)
    query = select(
        leaves,
        *people.c["code", "name"],
        courses.c.code.label("course"),
        count_marks(marks.c.without_leave.is_not(None)).label("excused"),
        count_marks(marks.c.status.in_(ATTENDED)).label("attended"),
    ).select_from(leaves.join(people).outerjoin(courses, courses.c.id == leaves.c.course_id))
    return [
        Leave(
            number=row.id,
            person=Person(row.person_id, row.code, row.name),
            course=row.course,
            first_day=row.first_day,
            last_day=row.last_day,
            reason=row.sealed_reason and vault.open(row.sealed_reason, "leave").decode(),
            given_by=row.given_by,
            given_at=row.given_at,
            excused=row.excused,
            attended=row.attended,
        )
        for row in db.execute(query.where(leaves.c.id.in_(chosen)).order_by(*order))
    ]


def leave_report(listed: Collection[Leave]) -> Report:
    header = ("Number", "Id", "Name", "From", "To", "Course", "Excused", "Attended", "Reason", "Given by")
    rows = [
        [
            *(leave.number, leave.person.code, leave.person.name, leave.first_day, leave.last_day),
            *(leave.course, leave.excused, leave.attended, leave.reason, leave.given_by),
        ]
        for leave in listed
    ]
    return Report("Leave", {"Leave": ReportTable(header, rows)})
