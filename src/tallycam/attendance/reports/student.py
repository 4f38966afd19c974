"""One student's history."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import date

from tallycam.attendance.marks.rules import ATTENDED
from tallycam.attendance.marks.sheet import Mark, read_marks
from tallycam.attendance.people.lookup import find_person
from tallycam.attendance.reports.course import MARK_HEADER, mark_cells
from tallycam.attendance.reports.rates import (
    COUNT_HEADER,
    MARKS_TEMPLATE,
    MAX_CHART_LINES,
    attendance_rate,
    chart_rates_by_day,
    count_statuses,
    undecided_notices,
)
from tallycam.attendance.schedule.lessons import lesson_filters
from tallycam.clock import ALWAYS, Period
from tallycam.output.report import Report, ReportTable
from tallycam.store.changes import reading
from tallycam.store.site import SiteFolder
from tallycam.store.tables import lessons, marks


def student_history(
    person: str, course: str | None = None, period: Period = ALWAYS, *, site: SiteFolder = None
) -> Report:
    with reading(site) as db:
        student = find_person(db, person)
        filters = (marks.c.person_id == student.id, marks.c.counts, lessons.c.cancelled.is_(None))
        history = read_marks(db, *filters, *lesson_filters(db, course, period))
    by_course = defaultdict(list)
    for mark in history:
        by_course[mark.lesson.course].append(mark)
    statuses = [mark.status for mark in history]
    chart_marks = by_course if len(by_course) <= MAX_CHART_LINES else {"": history}
    lines = {code: _running_rate(course_marks) for code, course_marks in sorted(chart_marks.items())}
    return Report(
        str(student),
        {
            "Lessons": ReportTable(
                ("Lesson", "Course", *MARK_HEADER),
                [[mark.lesson.starts_at, mark.lesson.course, *mark_cells(mark)] for mark in history],
            ),
            "Courses": ReportTable(
                ("Course", *COUNT_HEADER),
                [[code, *count_statuses(mark.status for mark in by_course[code])] for code in sorted(by_course)],
            ),
        },
        f"Attendance {period}".strip(),
        dict(zip(COUNT_HEADER, count_statuses(statuses), strict=True)),
        undecided_notices(statuses),
        [chart_rates_by_day("Attendance so far, after each lesson", lines, height_pt=170)] if history else [],
        MARKS_TEMPLATE,
    )


def _running_rate(history: Sequence[Mark]) -> Sequence[tuple[date, float | None]]:
    attended = absent = 0
    points = []
    for mark in history:
        attended, absent = attended + (mark.status in ATTENDED), absent + (mark.status == "absent")
        points.append((mark.lesson.day, attendance_rate(attended, absent)))
    return points
