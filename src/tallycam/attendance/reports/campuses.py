"""Attendance across campuses."""

from datetime import date

import numpy as np
from sqlalchemy import Connection, Table, select

from tallycam.attendance.policy import read_policy
from tallycam.attendance.reports.mark_arrays import ABSENT, IntArray, read_mark_arrays
from tallycam.attendance.reports.rates import MAX_CHART_LINES, attendance_rate, chart_rates_by_day
from tallycam.attendance.reports.risk import find_risks, finished_courses
from tallycam.attendance.rosters.stored_rows import select_by_values
from tallycam.clock import ALWAYS, Period
from tallycam.output import report
from tallycam.output.charts import (
    Chart,
    ChartAxis,
    ChartSeries,
    SeriesStyle,
    percent_axis,
)
from tallycam.output.report import Report
from tallycam.store.changes import reading
from tallycam.store.site import SiteFolder
from tallycam.store.tables import campuses, courses, people


def campus_comparison(course: str | None = None, period: Period = ALWAYS, *, site: SiteFolder = None) -> Report:
    """Students count for their own campus or, if they have none, for their course's."""
    with reading(site) as db:
        tallies = read_mark_arrays(db, course, period)
        finished = set(db.scalars(finished_courses(db, course, period)))
        risks = [risk for risk in find_risks(db, tallies, read_policy(db)) if risk.course_id not in finished]
        names = {0: "No campus"} | {row.id: row.code for row in db.execute(select(campuses))}
        own = _campus_ids(db, people, tallies.person[tallies.starts])
        of_course = _campus_ids(db, courses, tallies.course[tallies.starts])
    campus = np.where(own[tallies.person], own[tallies.person], of_course[tallies.course])
    endangered = {(int(own[risk.person_id] or of_course[risk.course_id]), risk.person_id) for risk in risks}
    first_week = (int(tallies.day.min(initial=date.max.toordinal())) - 1) // 7  # Day 1 was a Monday.
    rows, rates, weekly = [], {}, {}
    for campus_id in sorted(np.unique(campus[tallies.starts]).tolist(), key=names.__getitem__):
        theirs, name = campus == campus_id, names[campus_id]
        present, late, absent = np.bincount(tallies.status[theirs], minlength=3).tolist()
        students = int(np.count_nonzero(np.bincount(tallies.person[theirs])))
        rates[name] = attendance_rate(present + late, absent) or 0.0
        at_risk = sum(its == campus_id for its, _ in endangered)
        rows.append([name, students, present, late, absent, attendance_rate(present + late, absent), at_risk])
        week = (tallies.day[theirs] - 1) // 7 - first_week
        marked, missed = np.bincount(week), np.bincount(week, tallies.status[theirs] == ABSENT)
        weekly[name] = [
            (date.fromordinal(7 * (first_week + one) + 1), 1 - missed[one] / marked[one])
            for one in np.flatnonzero(marked).tolist()
        ]

    charts = [_chart_campus_rates(rates)] if rates else []
    if 0 < len(weekly) <= MAX_CHART_LINES:
        charts.append(chart_rates_by_day("Attendance week by week", weekly))
    absences = int((tallies.status == ABSENT).sum())
    return Report(
        "Attendance across campuses",
        {"Campuses": report.ReportTable(("Campus", "Students", "Present", "Late", "Absent", "Rate", "At risk"), rows)},
        f"{course or 'All courses'} {period}".strip(),
        {
            "Campuses": len(rows),
            "Marks": len(tallies.status),
            "Rate": attendance_rate(len(tallies.status) - absences, absences),
        },
        charts=charts,
    )


def _campus_ids(db: Connection, table: Table, wanted: IntArray) -> IntArray:
    """Indexed by the row's id; 0 for none."""
    rows = select_by_values(db, table, ("id", "campus_id"), "id", np.unique(wanted).tolist())
    ids = np.zeros(int(wanted.max(initial=0)) + 1, np.int32)
    ids[[row["id"] for row in rows]] = [row["campus_id"] or 0 for row in rows]
    return ids


def _chart_campus_rates(rates: dict[str, float]) -> Chart:
    labels = [f"{rate:.1%}" for rate in rates.values()]
    bars = ChartSeries(SeriesStyle.ROWS, list(rates.values()), range(len(rates)), labels=labels)
    campus_axis = ChartAxis(limits=(len(rates) - 0.5, -0.5), ticks=dict(enumerate(rates)))
    return Chart("Attendance at each campus", [bars], percent_axis(), campus_axis, size_pt=(648, 40 + 25 * len(rates)))
