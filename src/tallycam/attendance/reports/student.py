"""One student's history."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import date

from tallycam.attendance.clock import ALWAYS, Period
from tallycam.attendance.lessons import lessons_of
from tallycam.attendance.lookup import find_person
from tallycam.attendance.marks import ATTENDED
from tallycam.attendance.reports.course import MARK_HEADER, mark_cells
from tallycam.attendance.reports.rates import COUNT_HEADER, MOST_LINES, PAGE, counts, plot_by_day, rate, undecided
from tallycam.attendance.sheets import Mark, read_marks
from tallycam.output.report import Chart, Report, Table
from tallycam.store.changes import reading
from tallycam.store.site import SiteFolder
from tallycam.store.tables import lessons, marks


def student_history(
    person: str, course: str | None = None, period: Period = ALWAYS, *, site: SiteFolder = None
) -> Report:
    with reading(site) as db:
        who = find_person(db, person)
        counted = (marks.c.person_id == who.id, marks.c.counts, lessons.c.cancelled.is_(None))
        history = read_marks(db, *counted, *lessons_of(db, course, period))
    by_course = defaultdict(list)
    for mark in history:
        by_course[mark.lesson.course].append(mark)
    statuses = [mark.status for mark in history]
    charted = by_course if len(by_course) <= MOST_LINES else {"": history}
    lines = {code: _running_rate(its) for code, its in sorted(charted.items())}
    return Report(
        str(who),
        {
            "Lessons": Table(
                ("Lesson", "Course", *MARK_HEADER),
                [[one.lesson.starts_at, one.lesson.course, *mark_cells(one)] for one in history],
            ),
            "Courses": Table(
                ("Course", *COUNT_HEADER),
                [[code, *counts(one.status for one in by_course[code])] for code in sorted(by_course)],
            ),
        },
        f"Attendance {period}".strip(),
        dict(zip(COUNT_HEADER, counts(statuses), strict=True)),
        undecided(statuses),
        [Chart("Attendance so far, after each lesson", lambda axes: plot_by_day(axes, lines), (9, 2.4))]
        if history
        else [],
        PAGE,
    )


def _running_rate(history: Sequence[Mark]) -> Sequence[tuple[date, float | None]]:
    attended = absent = 0
    points = []
    for mark in history:
        attended, absent = attended + (mark.status in ATTENDED), absent + (mark.status == "absent")
        points.append((mark.lesson.day, rate(attended, absent)))
    return points
