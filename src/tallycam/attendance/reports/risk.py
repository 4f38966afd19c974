"""Students at risk, each with the reason."""

from collections import Counter
from dataclasses import dataclass, replace
from datetime import date, timedelta
from enum import StrEnum
from typing import Any

import numpy as np
from sqlalchemy import Connection, Select, exists, false, func, or_, select, union

from tallycam.attendance.marks.unfinished import possible_absence_conditions, read_unfinished
from tallycam.attendance.policy import Policy, read_policy
from tallycam.attendance.reports.mark_arrays import IntArray, MarkArrays, read_mark_arrays
from tallycam.attendance.rosters.stored_rows import select_by_values
from tallycam.attendance.schedule.lessons import in_period, lesson_filters
from tallycam.clock import ALWAYS, Period
from tallycam.output.charts import (
    Chart,
    ChartAxis,
    ChartSeries,
    SeriesStyle,
)
from tallycam.output.report import Report, ReportTable
from tallycam.output.tables import Share
from tallycam.store.changes import reading
from tallycam.store.rows import in_chunks, now
from tallycam.store.site import SiteFolder
from tallycam.store.tables import campuses, courses, lessons, marks, memberships, people

_MIN_LESSONS = 3  # With fewer, one absence is a low rate.
_RECENT_LESSONS = 4  # They are compared with at least as many earlier lessons.
_MIN_RATE_FALL = 0.4  # This is two absences in the last four, after nearly full attendance.
_MAX_BREAK = timedelta(weeks=6)  # A course with no lesson for this long counts as finished.


class RiskKind(StrEnum):
    LOW_RATE = "Low rate"
    RUN = "Run of absences"
    FALLING = "Falling trend"
    UNCONFIRMED = "Unconfirmed"


@dataclass(frozen=True)
class StudentRisk:
    course_id: int
    person_id: int
    attended: int
    lessons: int
    reasons: dict[RiskKind, str]  # each kind, with what was found


def finished_courses(db: Connection, course: str | None, period: Period) -> Select[Any]:
    """A query of the courses that ended long ago. It is empty if a course or a first day is asked for."""
    not_cancelled = lessons.c.cancelled.is_(None)
    marked_days = select(lessons.c.day).where(not_cancelled, exists().where(marks.c.lesson_id == lessons.c.id))
    marked_days = marked_days.where(in_period(lessons.c.day, period), lessons.c.day <= read_policy(db).today)
    latest = None if course or period.first_day else db.scalar(marked_days.order_by(lessons.c.day.desc()).limit(1))
    if latest is None:
        return select(lessons.c.course_id).where(false())
    by_course = select(lessons.c.course_id).where(not_cancelled).group_by(lessons.c.course_id)
    return by_course.having(func.max(lessons.c.day) < latest - _MAX_BREAK)


def find_risks(db: Connection, arrays: MarkArrays, policy: Policy) -> list[StudentRisk]:
    """Whoever has left a course is no longer at risk on it."""
    starts, ends = arrays.starts, arrays.ends
    total, attended, run = ends - starts, arrays.attended(starts, ends), arrays.trailing_absences()
    recent = arrays.attended(np.maximum(ends - _RECENT_LESSONS, starts), ends)
    before = (attended - recent) / np.maximum(total - _RECENT_LESSONS, 1)
    course_ids, person_ids = arrays.course[starts], arrays.person[starts]
    min_percent, max_run = _read_thresholds(db, course_ids, policy)
    low = (total >= _MIN_LESSONS) & (100 * attended < min_percent * total)
    falling = (total >= 2 * _RECENT_LESSONS) & (before - recent / _RECENT_LESSONS >= _MIN_RATE_FALL - 1e-9)
    long_run = run >= max_run
    leavers, risks = _find_leavers(db, arrays, policy.today), []
    for row in np.flatnonzero(low | falling | long_run).tolist():
        key, reasons = (int(course_ids[row]), int(person_ids[row])), {}
        if low[row]:
            reasons[RiskKind.LOW_RATE] = f"attended {attended[row]} of {total[row]}, under {min_percent[row]}%"
        if long_run[row]:
            reasons[RiskKind.RUN] = f"absent from the last {run[row]} lessons"
        if falling[row]:
            fall = f"down from {before[row]:.0%} to {recent[row] / _RECENT_LESSONS:.0%}"
            reasons[RiskKind.FALLING] = f"{fall} in the last {_RECENT_LESSONS} lessons"
        if key not in leavers:
            risks.append(StudentRisk(*key, int(attended[row]), int(total[row]), reasons))
    return risks


def _read_thresholds(db: Connection, course_ids: IntArray, policy: Policy) -> tuple[IntArray, IntArray]:
    """For each of the course ids, the lowest acceptable rate and the run of absences that is too long."""
    by_course = np.tile([policy.risk_percent, policy.risk_run], (int(course_ids.max(initial=0)) + 1, 1))
    query = select(*courses.c["id", "risk_percent", "risk_run"])
    query = query.where(courses.c.id.between(int(course_ids.min(initial=len(by_course))), len(by_course) - 1))
    for row in db.execute(query.where(courses.c.risk_percent.is_not(None) | courses.c.risk_run.is_not(None))):
        by_course[row.id] = row.risk_percent or policy.risk_percent, row.risk_run or policy.risk_run
    return by_course[course_ids, 0], by_course[course_ids, 1]


def _unconfirmed_risks(
    db: Connection, course: str | None, period: Period, finished: Select[Any], confirmed_risks: list[StudentRisk]
) -> list[StudentRisk]:
    """The students who are at risk if their unanswered reviews and unconfirmed absences turn out to be absences."""
    undecided = possible_absence_conditions(now())
    person_query = select(marks.c.person_id).join(lessons).correlate(None)
    person_query = person_query.where(*lesson_filters(db, course, period), lessons.c.course_id.not_in(finished))
    person_ids = union(*(person_query.where(condition) for condition in undecided))
    if db.scalar(person_ids.limit(1)) is None:
        return []
    arrays = read_mark_arrays(db, course, period, person_ids, without=finished, as_absent=or_(*undecided))
    confirmed_keys = {(risk.course_id, risk.person_id) for risk in confirmed_risks}
    warning = "unconfirmed: if absent from the lessons that are still unmarked or in review"
    return [
        replace(risk, reasons={RiskKind.UNCONFIRMED: f"{warning}, {'; '.join(risk.reasons.values())}"})
        for risk in find_risks(db, arrays, read_policy(db))
        if (risk.course_id, risk.person_id) not in confirmed_keys
    ]


def _find_leavers(db: Connection, arrays: MarkArrays, today: date) -> set[tuple[int, int]]:
    """The students who left before their course's latest lesson, or were dropped after it while others stay."""
    latest = np.zeros(int(arrays.course.max(initial=0)) + 1, np.int64)
    np.maximum.at(latest, arrays.course[arrays.starts], arrays.day[arrays.ends - 1])
    course_id, last_day = memberships.c["course_id", "last_day"]
    last_lesson = select(func.max(lessons.c.day)).where(lessons.c.course_id == course_id).scalar_subquery()
    ended_query = select(course_id, memberships.c.person_id, func.max(last_day)).group_by(
        course_id, memberships.c.person_id
    )
    ended_query = ended_query.having(func.count() == func.count(last_day), func.max(last_day) <= last_lesson)
    running_query = select(course_id).where(last_day.is_(None) | (last_day > today)).distinct()
    leavers = set()
    for chunk in in_chunks(np.flatnonzero(latest).tolist()):
        running_ids = set(db.scalars(running_query.where(course_id.in_(chunk))))
        for course, person, left_on in db.execute(ended_query.where(course_id.in_(chunk))):
            if left_on.toordinal() < latest[course] + (course in running_ids):
                leavers.add((course, person))
    return leavers


def at_risk(course: str | None = None, period: Period = ALWAYS, *, site: SiteFolder = None) -> Report:
    """A row for each student and course with a low rate, a run of absences or a falling trend, worst first."""
    with reading(site) as db:
        finished = finished_courses(db, course, period)
        arrays, finished_count = read_mark_arrays(db, course, period, without=finished), len(db.scalars(finished).all())
        risks = find_risks(db, arrays, read_policy(db))
        risks += _unconfirmed_risks(db, course, period, finished, risks)
        unfinished = read_unfinished(db, *lesson_filters(db, course, period), lessons.c.course_id.not_in(finished))
        person_query = select(*people.c["id", "code", "name"], campuses.c.code).outerjoin(campuses)
        chunks = in_chunks({risk.person_id for risk in risks})
        person_cells = {
            row[0]: row[1:] for chunk in chunks for row in db.execute(person_query.where(people.c.id.in_(chunk)))
        }
        course_rows = select_by_values(db, courses, ("id", "code"), "id", {risk.course_id for risk in risks})
        codes = {row["id"]: row["code"] for row in course_rows}
    risks.sort(key=lambda risk: (risk.attended / risk.lessons, person_cells[risk.person_id][0], codes[risk.course_id]))
    rows = [
        [
            *person_cells[risk.person_id],
            codes[risk.course_id],
            Share(risk.attended / risk.lessons),
            "; ".join(risk.reasons.values()),
        ]
        for risk in risks
    ]
    scope = f"Current courses ({finished_count:,} finished left out)" if finished_count else course or "All courses"
    kinds = Counter(kind.value for risk in risks for kind in risk.reasons)

    return Report(
        "Students at risk",
        {"At risk": ReportTable(("Id", "Name", "Campus", "Course", "Rate", "Reason"), rows)},
        f"{scope} {period}".strip(),
        {
            "Students": len(np.unique(arrays.person[arrays.starts])),
            "At risk": len({risk.person_id for risk in risks}),
            **kinds,
        },
        [f"Unfinished registers: {len(unfinished):,}. Their undecided marks may hide absences."] * bool(unfinished),
        [_chart_rate_histogram(arrays)] if len(arrays.starts) else [],
    )


def _chart_rate_histogram(arrays: MarkArrays) -> Chart:
    tenths = np.minimum(10 * arrays.attended(arrays.starts, arrays.ends) // (arrays.ends - arrays.starts), 9)
    students = np.bincount(tenths, minlength=10).tolist()
    ticks = {float(tenth): f"{10 * tenth}-{10 * tenth + 9 + (tenth == 9)}%" for tenth in range(10)}
    return Chart(
        "Students by their attendance, counted once for each course",
        [ChartSeries(SeriesStyle.COLUMNS, range(10), students, labels=[f"{count:,}" for count in students])],
        ChartAxis(limits=(-0.6, 9.6), ticks=ticks),
        ChartAxis(ticks={}, is_count=True),
        size_pt=(648, 160),
    )
