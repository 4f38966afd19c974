"""Millions of marks as arrays, added up for each student on each course."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import ColumnElement, CompoundSelect, Connection, Select, Text, case, cast, func, select

from tallycam.attendance.schedule.lessons import lesson_filters
from tallycam.clock import Period
from tallycam.store.tables import lessons, marks

IntArray = NDArray[np.signedinteger[Any]]
PRESENT, LATE, ABSENT = range(3)
_CODES = {"present": PRESENT, "late": LATE, "absent": ABSENT}


@dataclass(frozen=True)
class MarkArrays:
    """The marks that count towards a rate, sorted by course, then person, then time."""

    course: IntArray
    person: IntArray
    day: IntArray  # as an ordinal
    status: IntArray

    @cached_property
    def starts(self) -> IntArray:
        """The index at which each student's marks on each course begin."""
        begins = np.ones(len(self.status), bool)
        begins[1:] = (self.course[1:] != self.course[:-1]) | (self.person[1:] != self.person[:-1])
        return np.flatnonzero(begins)

    @cached_property
    def ends(self) -> IntArray:
        return np.append(self.starts, len(self.status))[1:]

    @cached_property
    def _attended_before(self) -> IntArray:
        return np.cumsum(np.append(False, self.status != ABSENT), dtype=np.int32)

    def attended(self, starts: IntArray, ends: IntArray) -> IntArray:
        return self._attended_before[ends] - self._attended_before[starts]

    def trailing_absences(self) -> IntArray:
        """For each student and course, how many of its latest marks in a row are absences."""
        after_last_attended = np.searchsorted(self._attended_before, self._attended_before[self.ends])
        return self.ends - np.maximum(after_last_attended, self.starts)


def read_mark_arrays(
    db: Connection,
    course: str | None,
    period: Period,
    people: Collection[int] | CompoundSelect[Any] | None = None,
    *,
    without: Select[Any] | None = None,
    as_absent: ColumnElement[bool] | None = None,
) -> MarkArrays:
    """`without` selects the ids of courses to leave out, and `as_absent` undecided marks to count as absences."""
    code = case(_CODES, value=marks.c.status, else_=None if as_absent is None else case((as_absent, ABSENT)))
    # Fetching one string of numbers for each lesson is many times faster than one row for each mark.
    packed = cast(marks.c.person_id * len(_CODES) + code, Text)
    query = select(lessons.c.course_id, lessons.c.starts_at, lessons.c.day, func.aggregate_strings(packed, " "))
    query = query.join_from(lessons, marks).group_by(lessons.c.id)
    query = query.where(*lesson_filters(db, course, period), lessons.c.cancelled.is_(None), marks.c.counts)
    if without is not None:
        query = query.where(lessons.c.course_id.not_in(without))
    by_course = defaultdict(list)
    for course_id, starts_at, day, text in db.execute(
        query if people is None else query.where(marks.c.person_id.in_(people))
    ):
        if text:
            by_course[course_id].append((starts_at, day.toordinal(), np.fromstring(text, np.int32, sep=" ")))
    size, stop = (
        sum(len(packed_marks) for course_lessons in by_course.values() for *_, packed_marks in course_lessons),
        0,
    )
    arrays = MarkArrays(
        np.empty(size, np.int32), np.empty(size, np.int32), np.empty(size, np.int32), np.empty(size, np.int8)
    )
    for course_id in sorted(by_course):
        _, days, numbers = zip(*sorted(by_course.pop(course_id), key=lambda lesson: lesson[0]), strict=True)
        person, status = np.divmod(np.concatenate(numbers), len(_CODES))
        order = np.argsort(person, kind="stable")
        part = slice(stop, stop := stop + len(order))
        arrays.course[part], arrays.person[part], arrays.status[part] = course_id, person[order], status[order]
        arrays.day[part] = np.repeat(days, list(map(len, numbers)))[order]
    return arrays
