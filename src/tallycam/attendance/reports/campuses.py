"""Attendance across campuses."""

from datetime import date
from typing import TYPE_CHECKING

import numpy as np
from sqlalchemy import Connection, Table, select

from tallycam.attendance.clock import ALWAYS, Period
from tallycam.attendance.policy import read_policy
from tallycam.attendance.reports.rates import percent_axis, plot_by_day, rate
from tallycam.attendance.reports.risk import find_risks
from tallycam.attendance.reports.tallies import ABSENT, Numbers, read_tallies
from tallycam.output import report
from tallycam.output.report import Chart, Report
from tallycam.store.changes import reading
from tallycam.store.site import SiteFolder
from tallycam.store.tables import campuses, courses, people

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_LINES = 8


def campus_comparison(course: str | None = None, period: Period = ALWAYS, *, site: SiteFolder = None) -> Report:
    """Students count for their own campus or, if they have none, for their course's."""
    with reading(site) as db:
        tallies = read_tallies(db, course, period)
        risks = find_risks(db, tallies, read_policy(db))
        names = {0: "No campus"} | {row.id: row.code for row in db.execute(select(campuses))}
        own, of_course = _campus_ids(db, people), _campus_ids(db, courses)
    campus = np.where(own[tallies.person], own[tallies.person], of_course[tallies.course])
    endangered = {(int(own[one.person_id] or of_course[one.course_id]), one.person_id) for one in risks}
    monday = tallies.day - (tallies.day - 1) % 7
    rows, rates, weekly = [], {}, {}
    for campus_id in sorted(np.flatnonzero(np.bincount(campus)).tolist(), key=names.__getitem__):
        theirs, name = campus == campus_id, names[campus_id]
        present, late, absent = np.bincount(tallies.status[theirs], minlength=3).tolist()
        students = int(np.count_nonzero(np.bincount(tallies.person[theirs])))
        rates[name] = rate(present + late, absent) or 0.0
        rows.append(
            [
                name,
                students,
                present,
                late,
                absent,
                rate(present + late, absent),
                sum(its == campus_id for its, _ in endangered),
            ]
        )
        marked, missed = np.bincount(monday[theirs]), np.bincount(monday[theirs], tallies.status[theirs] == ABSENT)
        weekly[name] = [
            (date.fromordinal(day), 1 - missed[day] / marked[day]) for day in np.flatnonzero(marked).tolist()
        ]

    def bars(axes: "Axes") -> None:
        axes.bar_label(axes.barh(list(rates), list(rates.values()), height=0.6), fmt="{:.1%}", padding=4)
        axes.invert_yaxis()
        axes.grid(False)
        percent_axis(axes, "x")

    charts = [Chart("Attendance at each campus", bars, (9, 0.7 + 0.35 * len(rates)))] if rates else []
    if 0 < len(weekly) <= _MOST_LINES:
        charts.append(Chart("Attendance week by week", lambda axes: plot_by_day(axes, weekly)))
    absences = int((tallies.status == ABSENT).sum())
    return Report(
        "Attendance across campuses",
        {"Campuses": report.Table(("Campus", "Students", "Present", "Late", "Absent", "Rate", "At risk"), rows)},
        f"{course or 'All courses'} {period}".strip(),
        {"Campuses": len(rows), "Marks": len(tallies.status), "Rate": rate(len(tallies.status) - absences, absences)},
        charts=charts,
    )


def _campus_ids(db: Connection, table: Table) -> Numbers:
    """Indexed by the row's id; 0 for none."""
    rows = db.execute(select(table.c.id, table.c.campus_id)).all()
    ids = np.zeros(max((row.id for row in rows), default=0) + 1, np.int64)
    ids[[row.id for row in rows]] = [row.campus_id or 0 for row in rows]
    return ids
