"""The periods in which a group's lessons count for a student, and the days on which a change takes effect."""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from datetime import date, timedelta
from functools import cache, lru_cache, partial

from sqlalchemy import Connection, bindparam, delete, func, select

from tallycam.attendance.marks.credits import withdraw_outdated_credits
from tallycam.attendance.people.expected import was_held
from tallycam.attendance.people.membership import (
    Membership,
    merge_periods,
    periods_after_leaving,
    read_memberships,
    update_counted_marks,
)
from tallycam.clock import Period
from tallycam.store.changes import Change
from tallycam.store.group_tables import course_groups, group_members
from tallycam.store.rows import add_rows, in_chunks
from tallycam.store.tables import lessons, marks

StudentGroups = dict[int, Membership]  # one student's groups in one course, by the group's row id
StudentKey = tuple[int, int]  # the row ids of a course and a person
_DAY = timedelta(days=1)
_TIME_WORD = re.compile(r"(mon|tues?|wed(nes)?|thu(rs?)?|fri|sat(ur)?|sun)(day)?|[ap]m|morning|afternoon|evening")
_ACTIVITIES = {"lab", "laboratory", "practical", "seminar", "tutorial", "workshop", "lecture"}


@lru_cache(4096)
def group_kind(name: str) -> tuple[str, ...]:
    """What parallel groups have in common: Lab A, Lab 2 and Monday lab are of one kind, and Seminar A of another."""
    words = re.findall(r"[^\W\d_]+|\d+", name.casefold())
    names_activity = not _ACTIVITIES.isdisjoint(words)  # Otherwise a letter may name it, as in L1 and S1.
    common = [
        word
        for place, word in enumerate(words, 1)
        if not (word.isdigit() or _TIME_WORD.fullmatch(word))
        and not (len(word) == 1 and (names_activity or place == len(words)))
    ]
    return tuple(common if common != words or _ACTIVITIES.intersection(words[-1:]) else words[:-1])


def read_student_groups(
    db: Connection, course_ids: Collection[int], person_id: int | None = None
) -> defaultdict[StudentKey, StudentGroups]:
    columns = group_members.c["person_id", "group_id", "first_day", "last_day", "listed"]
    query = select(course_groups.c.course_id, *columns).join(group_members).order_by(group_members.c.id)
    query = query if person_id is None else query.where(group_members.c.person_id == person_id)
    result = defaultdict[StudentKey, StudentGroups](dict)
    for chunk in in_chunks(course_ids):
        for course, person, group, first, last, listed in db.execute(query.where(course_groups.c.course_id.in_(chunk))):
            result[course, person].setdefault(group, Membership(listed=listed)).periods.append(Period(first, last))
    return result


def current_groups(groups: StudentGroups) -> set[int]:
    """The groups that the student has not left."""
    return {group for group, member in groups.items() if member.periods and member.periods[-1].last_day is None}


class GroupMover:
    """Plans changes of group in some courses.

    Without a first day, a change takes effect after the lessons that have been held: the student keeps their marks in
    the old group, and the new group's earlier lessons do not count.
    """

    def __init__(self, db: Connection, course_ids: Collection[int]) -> None:
        query = (
            select(lessons.c.course_id, lessons.c.group_id, func.max(lessons.c.day))
            .where(was_held())
            .group_by(*lessons.c["course_id", "group_id"])
        )
        self._lesson_days = cache(partial(_read_lesson_days, db))
        self._group_held, self._course_held = dict[int, date](), dict[int, date]()
        for chunk in in_chunks(course_ids):
            for course, group, day in db.execute(query.where(lessons.c.course_id.in_(chunk))):
                self._course_held[course] = max(day, self._course_held.get(course, day))
                self._group_held |= {group: day} if group else {}

    def plan(
        self,
        course_id: int,
        stored: StudentGroups,
        joining: Collection[int],
        leaving: Collection[int],
        first_day: date | None = None,
    ) -> StudentGroups:
        """The memberships that change. `first_day` is the first on which the change applies."""
        changed, earliest_starts = StudentGroups(), []
        for group in leaving:
            last_day = first_day - _DAY if first_day else self._last_day_in(course_id, group)
            changed[group] = replace(stored[group], periods=periods_after_leaving(stored[group].periods, last_day))
            earliest_starts += [last_day + _DAY] if last_day else []
        for group in joining:
            before = stored.get(group, Membership())
            if first_day:
                periods = [*periods_after_leaving(before.periods, first_day - _DAY), Period(first_day)]
                changed[group] = Membership(_join_adjacent(periods), before.listed, [Period(first_day)])
            elif group not in current_groups(stored):
                starts = earliest_starts + ([held + _DAY] if (held := self._group_held.get(group)) else [])
                starts += [day for old in leaving if (day := self._monday_after_repeat(course_id, old, group))]
                start = max(*starts, self._course_held[course_id]) if starts else None
                changed[group] = Membership(_join_adjacent([*before.periods, Period(start)]), before.listed)
        return changed

    def _monday_after_repeat(self, course_id: int, old_group: int, new_group: int) -> date | None:
        """Someone who has had this week's lab on Monday is not absent from the new group's on Wednesday."""
        if (held := self._group_held.get(old_group)) is None:
            return None
        monday = held + timedelta(days=7 - held.weekday())
        old_next, new_next = (
            min((day for day in self._lesson_days(course_id, group) if day > held), default=None)
            for group in (old_group, new_group)
        )
        return monday if old_next and new_next and new_next < monday <= old_next else None

    def _last_day_in(self, course_id: int, group_id: int) -> date | None:
        """A group's lesson whose roll is taken late still counts, if the course has met on a later day."""
        held = self._group_held.get(group_id)
        return held and max(held, self._course_held[course_id] - _DAY)


def _read_lesson_days(db: Connection, course_id: int, group_id: int) -> Sequence[date]:
    return db.scalars(select(lessons.c.day).filter_by(course_id=course_id, group_id=group_id, cancelled=None)).all()


def _join_adjacent(periods: list[Period]) -> list[Period]:
    """Someone who returns the day after leaving has never left."""
    *earlier, latest = merge_periods(periods)
    if earlier and latest.first_day and earlier[-1].last_day == latest.first_day - _DAY:
        return [*earlier[:-1], Period(earlier[-1].first_day, latest.last_day)]
    return [*earlier, latest]


def write_student_groups(change: Change, updates: Mapping[StudentKey, StudentGroups]) -> None:
    """Replace the periods in the given groups, and update which marks count. No mark is deleted."""
    db, members = change.db, group_members.c
    by_key = {(group, person): member for (_, person), groups in updates.items() for group, member in groups.items()}
    if not by_key:
        return
    old_rows = delete(group_members).where(members.group_id == bindparam("of"), members.person_id == bindparam("who"))
    if db.scalar(select(members.id).limit(1)):
        db.execute(old_rows, [{"of": group, "who": person} for group, person in by_key])
    rows = [
        {"group_id": group, "person_id": person, "listed": member.listed, **vars(period)}
        for (group, person), member in by_key.items()
        for period in member.periods
    ]
    add_rows(db, group_members, rows)
    with_marks = select(lessons.c.course_id).where(lessons.c.group_id.is_not(None)).distinct()
    with_marks = with_marks.where(select(marks).where(marks.c.lesson_id == lessons.c.id).exists())
    for chunk in in_chunks({course for course, _ in updates}):
        for course in db.scalars(with_marks.where(lessons.c.course_id.in_(chunk))).all():
            students = {key[1]: member for key, member in read_memberships(db, [course]).items() if updates.get(key)}
            backdated = {
                (group, person): member.backdated_periods
                for person in students
                for group, member in updates[course, person].items()
            }
            update_counted_marks(db, course, students, change.at, backdated)
            withdraw_outdated_credits(change, course)
