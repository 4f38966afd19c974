"""Dated membership: the days on which someone owes a course their attendance."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime
from zoneinfo import ZoneInfo

from sqlalchemy import Connection, bindparam, delete, exists, func, select

from tallycam.attendance.marks.rules import TAKEN
from tallycam.clock import ALWAYS, Period, to_zone
from tallycam.store.changes import Change
from tallycam.store.evidence import delete_reviewed_photos
from tallycam.store.rows import add_rows, in_chunks, update_rows
from tallycam.store.tables import lessons, marks, memberships, roll_calls

MembershipKey = tuple[int, int]  # a course and a person


@dataclass(slots=True)
class Membership:
    periods: list[Period] = field(default_factory=list)  # in order
    listed: bool = False
    backdated_periods: Sequence[Period] = ()  # Lessons already held in these wait to be marked by hand.
    dropped: bool = False  # The last stay ended because they were taken off.

    def __str__(self) -> str:
        return ", ".join(str(stay) or "throughout" for stay in self.periods) or "never"


def periods_after_joining(stays: Sequence[Period], wanted: Period, last_held: date | None) -> list[Period]:
    """The stays of someone who is put on a course for `wanted`.

    Without a first day, a newcomer starts with the latest lesson held, whose roll may yet be taken again, and a
    member keeps their start. Someone who had left gets a new stay, and owes nothing for the time between.
    """
    start, end = wanted.first_day, wanted.last_day
    if start is None:
        begun = [stay for stay in stays if (stay.first_day or date.min) <= (end or date.max)]
        away = not begun or (end is None and (begun[-1].last_day or date.max) < (last_held or date.min))
        if not away:
            start = begun[-1].first_day
        elif last_held and last_held <= (end or date.max):
            start = last_held
    earlier = [stay for stay in stays if (stay.last_day or date.max) < (start or date.min)]
    return [*earlier, wanted if start == wanted.first_day else Period(start, end)]


def periods_after_leaving(stays: Sequence[Period], last_day: date | None) -> list[Period]:
    """The stays of someone who leaves after `last_day`, or before any lesson was held."""
    if last_day is None:
        return []
    begun = (stay for stay in stays if (stay.first_day or date.min) <= last_day)
    return [Period(stay.first_day, min(stay.last_day or last_day, last_day)) for stay in begun]


def merge_periods(stays: Collection[Period]) -> list[Period]:
    """The same days, in order and without overlaps."""
    result: list[Period] = []
    for stay in sorted(stays, key=lambda stay: stay.first_day or date.min):
        if result and (stay.first_day or date.min) <= (result[-1].last_day or date.max):
            ends = (result[-1].last_day, stay.last_day)
            result[-1] = Period(result[-1].first_day, max(ends, key=lambda day: day or date.max))
        else:
            result.append(stay)
    return result


def read_memberships(
    db: Connection, course_ids: Collection[int], person_id: int | None = None
) -> dict[MembershipKey, Membership]:
    found: dict[MembershipKey, Membership] = defaultdict(Membership)
    columns = memberships.c["course_id", "person_id", "first_day", "last_day", "listed", "dropped"]
    query = select(*columns).order_by(memberships.c.id)
    query = query if person_id is None else query.filter_by(person_id=person_id)
    for chunk in in_chunks(course_ids):
        rows = db.execute(query.where(memberships.c.course_id.in_(chunk)))
        for course, person, first_day, last_day, listed, dropped in rows:
            membership = found[course, person]
            membership.periods.append(Period(first_day, last_day) if first_day or last_day else ALWAYS)
            membership.listed |= listed
            membership.dropped = bool(dropped)
    return dict(found)


def read_last_held_days(db: Connection, course_ids: Collection[int]) -> dict[int, date]:
    """For each course that has begun, the day of the latest lesson at which attendance was taken."""
    marked = exists().where(marks.c.lesson_id == lessons.c.id, marks.c.status.in_(TAKEN))
    called = exists().where(roll_calls.c.lesson_id == lessons.c.id)
    query = select(lessons.c.course_id, func.max(lessons.c.day)).where(called | marked).group_by(lessons.c.course_id)
    rows = (row for chunk in in_chunks(course_ids) for row in db.execute(query.where(lessons.c.course_id.in_(chunk))))
    return {row[0]: row[1] for row in rows}


def write_memberships(change: Change, changed: Mapping[MembershipKey, Membership]) -> None:
    """Replace these people's stays, and make their marks count or not to match. No mark is deleted."""
    if not changed:
        return
    seat = (memberships.c.course_id == bindparam("course")) & (memberships.c.person_id == bindparam("person"))
    course_ids = {course for course, _ in changed}
    if change.db.scalar(select(memberships.c.id).limit(1)):
        change.db.execute(delete(memberships).where(seat), [{"course": c, "person": p} for c, p in changed])
    rows = [
        {
            "course_id": course,
            "person_id": person,
            "listed": membership.listed,
            "dropped": membership.dropped,
            **vars(stay),
        }
        for (course, person), membership in changed.items()
        for stay in membership.periods
    ]
    add_rows(change.db, memberships, rows)
    by_course: dict[int, dict[int, Membership]] = defaultdict(dict)
    for (course, person), membership in changed.items():
        by_course[course][person] = membership
    with_marks = select(lessons.c.course_id).where(exists().where(marks.c.lesson_id == lessons.c.id)).distinct()
    for chunk in in_chunks(course_ids):
        for course in change.db.scalars(with_marks.where(lessons.c.course_id.in_(chunk))).all():
            _update_counted_marks(change.db, course, by_course[course], change.at)
    delete_reviewed_photos(change.db)


def _update_counted_marks(db: Connection, course_id: int, changed: Mapping[int, Membership], now: datetime) -> None:
    """Someone who joins on the day of a roll call, or asks to start before it, gets an unmarked row in its lesson."""
    called = exists().where(roll_calls.c.lesson_id == lessons.c.id)
    held = db.execute(select(lessons.c.id, lessons.c.day, lessons.c.zone, called).filter_by(course_id=course_id)).all()
    today = {row.zone: to_zone(now, ZoneInfo(row.zone)).date() for row in held}
    query = select(*marks.c["lesson_id", "person_id", "counts"]).join(lessons).where(lessons.c.course_id == course_id)
    counted = {
        (lesson, person): counts
        for chunk in in_chunks(changed)
        for lesson, person, counts in db.execute(query.where(marks.c.person_id.in_(chunk)))
    }
    flipped, unmarked = [], []
    for person, membership in changed.items():
        for lesson, day, zone, was_called in held:
            key, owes = {"lesson_id": lesson, "person_id": person}, any(day in stay for stay in membership.periods)
            if counted.get((lesson, person), owes) != owes:
                flipped.append(key | {"counts": owes})
            elif was_called and owes and (lesson, person) not in counted:
                is_owed = day >= today[zone] or any(day in stay for stay in membership.backdated_periods)
                unmarked += [{**key, "status": "by_hand"}] * is_owed
    update_rows(db, marks, flipped)
    add_rows(db, marks, unmarked)
