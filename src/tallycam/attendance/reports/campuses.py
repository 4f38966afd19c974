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
        arrays = read_mark_arrays(db, course, period)
        finished_ids = set(db.scalars(finished_courses(db, course, period)))
        risks = [risk for risk in find_risks(db, arrays, read_policy(db)) if risk.course_id not in finished_ids]
        names = {0: "No campus"} | {row.id: row.code for row in db.execute(select(campuses))}
        person_campus = _campus_ids(db, people, arrays.person[arrays.starts])
        course_campus = _campus_ids(db, courses, arrays.course[arrays.starts])
    campus = np.where(person_campus[arrays.person], person_campus[arrays.person], course_campus[arrays.course])
    at_risk_keys = {
        (int(person_campus[risk.person_id] or course_campus[risk.course_id]), risk.person_id) for risk in risks
    }
    first_week = (int(arrays.day.min(initial=date.max.toordinal())) - 1) // 7  # Day 1 was a Monday.
    rows, rates, weekly = [], {}, {}
    for campus_id in sorted(np.unique(campus[arrays.starts]).tolist(), key=names.__getitem__):
        in_campus, name = campus == campus_id, names[campus_id]
        present, late, absent = np.bincount(arrays.status[in_campus], minlength=3).tolist()
        students = int(np.count_nonzero(np.bincount(arrays.person[in_campus])))
        rates[name] = attendance_rate(present + late, absent) or 0.0
        at_risk = sum(risk_campus_id == campus_id for risk_campus_id, _ in at_risk_keys)
        rows.append([name, students, present, late, absent, attendance_rate(present + late, absent), at_risk])
        week = (arrays.day[in_campus] - 1) // 7 - first_week
        mark_counts, absence_counts = np.bincount(week), np.bincount(week, arrays.status[in_campus] == ABSENT)
        weekly[name] = [
            (date.fromordinal(7 * (first_week + offset) + 1), 1 - absence_counts[offset] / mark_counts[offset])
            for offset in np.flatnonzero(mark_counts).tolist()
        ]

    charts = [_chart_campus_rates(rates)] if rates else []
    if 0 < len(weekly) <= MAX_CHART_LINES:
        charts.append(chart_rates_by_day("Attendance week by week", weekly))
    absences = int((arrays.status == ABSENT).sum())
    return Report(
        "Attendance across campuses",
        {"Campuses": report.ReportTable(("Campus", "Students", "Present", "Late", "Absent", "Rate", "At risk"), rows)},
        f"{course or 'All courses'} {period}".strip(),
        {
            "Campuses": len(rows),
            "Marks": len(arrays.status),
            "Rate": attendance_rate(len(arrays.status) - absences, absences),
        },
        charts=charts,
    )


def _campus_ids(db: Connection, table: Table, row_ids: IntArray) -> IntArray:
    """Indexed by the row's id; 0 for none."""
    rows = select_by_values(db, table, ("id", "campus_id"), "id", np.unique(row_ids).tolist())
    ids = np.zeros(int(row_ids.max(initial=0)) + 1, np.int32)
    ids[[row["id"] for row in rows]] = [row["campus_id"] or 0 for row in rows]
    return ids


def _chart_campus_rates(rates: dict[str, float]) -> Chart:
    labels = [f"{rate:.1%}" for rate in rates.values()]
    bars = ChartSeries(SeriesStyle.ROWS, list(rates.values()), range(len(rates)), labels=labels)
    campus_axis = ChartAxis(limits=(len(rates) - 0.5, -0.5), ticks=dict(enumerate(rates)))
    return Chart("Attendance at each campus", [bars], percent_axis(), campus_axis, size_pt=(648, 40 + 25 * len(rates)))
