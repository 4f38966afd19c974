"""Millions of marks as arrays, added up for each student on each course."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection, Text, case, cast, func, select

from tallycam.attendance.clock import Period
from tallycam.attendance.lessons import lessons_of
from tallycam.store.tables import lessons, marks

Numbers = NDArray[np.int64]
PRESENT, LATE, ABSENT = range(3)
_CODES = {"present": PRESENT, "late": LATE, "absent": ABSENT}


@dataclass(frozen=True)
class Tallies:
    """The marks that count towards a rate, by course, then person, then time. A seat is a person on a course."""

    course: Numbers
    person: Numbers
    day: Numbers  # as an ordinal
    status: Numbers

    @cached_property
    def starts(self) -> Numbers:
        """Where each seat's marks begin."""
        return np.flatnonzero(np.diff(self.course, prepend=-1) | np.diff(self.person, prepend=-1))

    @cached_property
    def ends(self) -> Numbers:
        return np.append(self.starts, len(self.status))[1:]

    @cached_property
    def _attended_before(self) -> Numbers:
        return np.concatenate([[0], np.cumsum(self.status != ABSENT)])

    def attended(self, starts: Numbers, ends: Numbers) -> Numbers:
        return self._attended_before[ends] - self._attended_before[starts]

    def closing_absences(self) -> Numbers:
        """For each seat, how many of its latest marks in a row are absences."""
        after_last_attended = np.searchsorted(self._attended_before, self._attended_before[self.ends])
        return self.ends - np.maximum(after_last_attended, self.starts)


def read_tallies(db: Connection, course: str | None, period: Period) -> Tallies:
    # One string of numbers a lesson crosses into Python many times faster than one row a mark.
    packed = cast(marks.c.person_id * len(_CODES) + case(_CODES, value=marks.c.status), Text)
    its_marks = select(func.aggregate_strings(packed, " ")).where(marks.c.lesson_id == lessons.c.id, marks.c.counts)
    query = select(lessons.c.course_id, lessons.c.day, its_marks.scalar_subquery())
    query = query.where(*lessons_of(db, course, period), lessons.c.cancelled.is_(None)).order_by(lessons.c.starts_at)
    rows = [
        (course_id, day.toordinal(), np.fromstring(text, np.int64, sep=" "))
        for course_id, day, text in db.execute(query)
        if text
    ]
    sizes = [len(row[2]) for row in rows]
    courses, days = (np.repeat(np.array([row[column] for row in rows], np.int64), sizes) for column in (0, 1))
    people, statuses = np.divmod(np.concatenate([np.zeros(0, np.int64), *(row[2] for row in rows)]), len(_CODES))
    order = np.argsort(courses << 32 | people, kind="stable")
    return Tallies(courses[order], people[order], days[order], statuses[order])
