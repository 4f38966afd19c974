"""A course's own thresholds, for the list of students at risk and for warnings."""

from dataclasses import dataclass

from sqlalchemy import select, update

from tallycam.attendance.people.lookup import find_course
from tallycam.attendance.policy import read_policy, setting_label
from tallycam.store.changes import changing, reading
from tallycam.store.site import SiteFolder
from tallycam.store.tables import courses


@dataclass(frozen=True)
class Thresholds:
    risk_percent: int | None  # None where the site's setting applies
    risk_run: int | None
    site_risk_percent: int
    site_risk_run: int


def read_thresholds(course: str, *, site: SiteFolder = None) -> Thresholds:
    with reading(site) as db:
        query = select(*courses.c["risk_percent", "risk_run"]).filter_by(id=find_course(db, course).id)
        row, policy = db.execute(query).one(), read_policy(db)
        return Thresholds(row.risk_percent, row.risk_run, policy.risk_percent, policy.risk_run)


def set_thresholds(
    course: str,
    *,
    risk_percent: int | None = None,
    risk_run: int | None = None,
    by: str | None = None,
    site: SiteFolder = None,
) -> None:
    """Set the course's lowest acceptable rate and its run of absences. One that is left out follows the site's."""
    values = {"risk_percent": risk_percent, "risk_run": risk_run}
    with changing(site, by) as change:
        course_id, policy = find_course(change.db, course).id, read_policy(change.db)
        for name, value in values.items():
            if value is not None:
                policy.with_setting(name, str(value))  # A course has the same limits as the site.
        change.db.execute(update(courses).filter_by(id=course_id).values(values))
        detail = ", ".join(f"{setting_label(name)} = {value or 'as the site'}" for name, value in values.items())
        change.log("course", detail, course_id=course_id)
