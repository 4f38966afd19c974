"""What the traffic cameras have counted. Analysts see this, but no camera's picture."""

from typing import Annotated

from fastapi import Depends, Request, Response
from sqlalchemy import select

from tallycam.live.counter.report import count_report
from tallycam.live.counter.results import camera_count
from tallycam.output.report import Report
from tallycam.store.camera_tables import setups
from tallycam.web.access import ANALYSTS, Area, TheSite
from tallycam.web.rendering import page
from tallycam.web.reporting import Format, report_file, report_part

pages, api = Area(ANALYSTS), Area(ANALYSTS, "Traffic")


def _report(
    name: str, site: TheSite, start: str = "", end: str = "", interval: str = "15m", table: str | None = None
) -> Report:
    return count_report(camera_count(name, start or None, end or None, interval=interval, site=site), table)


TheReport = Annotated[Report, Depends(_report)]


@pages.get("/counter")
def counter_page(request: Request, name: str, start: str = "", end: str = "", interval: str = "15m") -> Response:
    return page(request, "counter", choice={"name": name, "start": start, "end": end, "interval": interval})


@pages.get("/counter/rows")
def counter_rows(request: Request, report: TheReport) -> Response:
    return report_part(request, report, "/api/counter")


@api.get("/api/counters")
def list_counters(site: TheSite) -> list[str]:
    """The cameras that have counted anything."""
    with site.reading() as db:
        return list(db.scalars(select(setups.c.camera).distinct().order_by(setups.c.camera)))


@api.get("/api/counter")
def read_counter(report: TheReport, site: TheSite, format: Format = "json") -> Response:
    """By default, its last day of counting. Times that it missed are empty, never zero."""
    return report_file(report, format, site)
