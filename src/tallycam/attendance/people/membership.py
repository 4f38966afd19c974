"""Course membership: the periods in which a course's lessons count for a student."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime
from zoneinfo import ZoneInfo

from sqlalchemy import Connection, bindparam, delete, exists, func, select

from tallycam.attendance.people.expected import was_held
from tallycam.clock import ALWAYS, Period, to_zone
from tallycam.store.changes import Change
from tallycam.store.evidence import delete_reviewed_photos
from tallycam.store.group_tables import course_groups, group_members
from tallycam.store.rows import add_rows, in_chunks, update_rows
from tallycam.store.tables import lessons, marks, memberships, roll_calls

MembershipKey = tuple[int, int]  # the row ids of a course and a person


@dataclass(slots=True)
class Membership:
    periods: list[Period] = field(default_factory=list)  # in order
    listed: bool = False  # An imported roster has listed them.
    backdated_periods: Sequence[Period] = ()  # Past lessons in these periods are left to mark by hand.
    dropped: bool = False  # The last period ended because they were removed from the course.

    def __str__(self) -> str:
        return ", ".join(str(period) or "throughout" for period in self.periods) or "never"


def periods_after_joining(periods: Sequence[Period], requested: Period, last_held: date | None) -> list[Period]:
    """The periods of someone who is added to a course for `wanted`.

    Without a first day, a newcomer starts with the latest lesson held, whose roll may yet be taken again, and a
    member keeps their start. Someone who had left gets a new period, and the lessons in between do not count.
    """
    start, end = requested.first_day, requested.last_day
    if start is None:
        begun_periods = [period for period in periods if (period.first_day or date.min) <= (end or date.max)]
        is_new_period = not begun_periods or (
            end is None and (begun_periods[-1].last_day or date.max) < (last_held or date.min)
        )
        if not is_new_period:
            start = begun_periods[-1].first_day
        elif last_held and last_held <= (end or date.max):
            start = last_held
    earlier_periods = [period for period in periods if (period.last_day or date.max) < (start or date.min)]
    return [*earlier_periods, requested if start == requested.first_day else Period(start, end)]


def periods_after_leaving(periods: Sequence[Period], last_day: date | None) -> list[Period]:
    """The periods of someone who leaves after `last_day`, or before any lesson was held."""
    if last_day is None:
        return []
    begun_periods = (period for period in periods if (period.first_day or date.min) <= last_day)
    return [Period(period.first_day, min(period.last_day or last_day, last_day)) for period in begun_periods]


def merge_periods(periods: Collection[Period]) -> list[Period]:
    """The same days, in order and without overlaps."""
    result: list[Period] = []
    for period in sorted(periods, key=lambda period: period.first_day or date.min):
        if result and (period.first_day or date.min) <= (result[-1].last_day or date.max):
            ends = (result[-1].last_day, period.last_day)
            result[-1] = Period(result[-1].first_day, max(ends, key=lambda day: day or date.max))
        else:
            result.append(period)
    return result


def read_memberships(
    db: Connection, course_ids: Collection[int], person_id: int | None = None
) -> dict[MembershipKey, Membership]:
    by_key: dict[MembershipKey, Membership] = defaultdict(Membership)
    columns = memberships.c["course_id", "person_id", "first_day", "last_day", "listed", "dropped"]
    query = select(*columns).order_by(memberships.c.id)
    query = query if person_id is None else query.filter_by(person_id=person_id)
    for chunk in in_chunks(course_ids):
        rows = db.execute(query.where(memberships.c.course_id.in_(chunk)))
        for course, person, first_day, last_day, listed, dropped in rows:
            membership = by_key[course, person]
            membership.periods.append(Period(first_day, last_day) if first_day or last_day else ALWAYS)
            membership.listed |= listed
            membership.dropped = bool(dropped)
    return dict(by_key)


def read_last_held_days(db: Connection, course_ids: Collection[int]) -> dict[int, date]:
    """For each course that has begun, the day of the latest lesson at which attendance was taken."""
    query = select(lessons.c.course_id, func.max(lessons.c.day)).where(was_held()).group_by(lessons.c.course_id)
    rows = (row for chunk in in_chunks(course_ids) for row in db.execute(query.where(lessons.c.course_id.in_(chunk))))
    return {row[0]: row[1] for row in rows}


def write_memberships(change: Change, updates: Mapping[MembershipKey, Membership]) -> None:
    """Replace these people's periods, and update which of their marks count. No mark is deleted."""
    if not updates:
        return
    matches_key = (memberships.c.course_id == bindparam("course")) & (memberships.c.person_id == bindparam("person"))
    course_ids = {course for course, _ in updates}
    if change.db.scalar(select(memberships.c.id).limit(1)):
        change.db.execute(
            delete(memberships).where(matches_key), [{"course": course, "person": person} for course, person in updates]
        )
    rows = [
        {
            "course_id": course,
            "person_id": person,
            "listed": membership.listed,
            "dropped": membership.dropped,
            **vars(period),
        }
        for (course, person), membership in updates.items()
        for period in membership.periods
    ]
    add_rows(change.db, memberships, rows)
    by_course: dict[int, dict[int, Membership]] = defaultdict(dict)
    for (course, person), membership in updates.items():
        by_course[course][person] = membership
    with_marks = select(lessons.c.course_id).where(exists().where(marks.c.lesson_id == lessons.c.id)).distinct()
    for chunk in in_chunks(course_ids):
        for course in change.db.scalars(with_marks.where(lessons.c.course_id.in_(chunk))).all():
            update_counted_marks(change.db, course, by_course[course], change.at, {})
    delete_reviewed_photos(change.db)


def _read_group_periods(db: Connection, course_id: int) -> dict[tuple[int, int], list[Period]]:
    """By the row ids of the group and the person."""
    periods = defaultdict(list)
    for row in db.execute(select(group_members).join(course_groups).where(course_groups.c.course_id == course_id)):
        periods[row.group_id, row.person_id].append(Period(row.first_day, row.last_day))
    return periods


def update_counted_marks(
    db: Connection,
    course_id: int,
    updates: Mapping[int, Membership],
    now: datetime,
    backdated_in_groups: Mapping[tuple[int, int], Sequence[Period]],
) -> None:
    """Someone who joins on the day of a roll call, or asks to start before it, gets an unmarked row in its lesson.

    `backdated_in_groups` is keyed by the row ids of a group and a person.
    """
    group_periods = _read_group_periods(db, course_id)
    has_roll_call = exists().where(roll_calls.c.lesson_id == lessons.c.id)
    lesson_rows = db.execute(
        select(lessons.c.id, lessons.c.day, lessons.c.zone, lessons.c.group_id, has_roll_call).filter_by(
            course_id=course_id
        )
    ).all()
    today = {row.zone: to_zone(now, ZoneInfo(row.zone)).date() for row in lesson_rows}
    query = select(*marks.c["lesson_id", "person_id", "counts"]).join(lessons).where(lessons.c.course_id == course_id)
    stored_counts = {
        (lesson, person): counts
        for chunk in in_chunks(updates)
        for lesson, person, counts in db.execute(query.where(marks.c.person_id.in_(chunk)))
    }
    changed_marks, new_marks = [], []
    for person, membership in updates.items():
        for lesson, day, zone, group, had_roll_call in lesson_rows:
            key = {"lesson_id": lesson, "person_id": person}
            is_in_group = group is None or any(day in period for period in group_periods.get((group, person), ()))
            is_member = is_in_group and any(day in period for period in membership.periods)
            if stored_counts.get((lesson, person), is_member) != is_member:
                changed_marks.append(key | {"counts": is_member})
            elif had_roll_call and is_member and (lesson, person) not in stored_counts:
                backdated = (*membership.backdated_periods, *backdated_in_groups.get((group, person), ()))
                needs_mark = day >= today[zone] or any(day in period for period in backdated)
                new_marks += [{**key, "status": "by_hand"}] * needs_mark
    update_rows(db, marks, changed_marks)
    add_rows(db, marks, new_marks)
