"""What the traffic cameras have counted. Analysts see this, but no camera's picture."""

from typing import Annotated

from fastapi import Depends, Request, Response

from tallycam.admin.cameras import list_counting_cameras
from tallycam.live.counter.report import build_count_report
from tallycam.live.counter.results import camera_count
from tallycam.output.report import Report
from tallycam.web.access import ANALYSTS, CurrentSite, RoleRouter
from tallycam.web.rendering import render_page
from tallycam.web.report_responses import ReportFormat, render_report_part, report_download

pages, api = RoleRouter(ANALYSTS), RoleRouter(ANALYSTS, "Traffic")


def _build_report(
    name: str, site: CurrentSite, start: str = "", end: str = "", interval: str = "15m", table: str | None = None
) -> Report:
    return build_count_report(camera_count(name, start or None, end or None, interval=interval, site=site), table)


CounterReport = Annotated[Report, Depends(_build_report)]


@pages.get("/counter")
def counter_page(request: Request, name: str, start: str = "", end: str = "", interval: str = "15m") -> Response:
    return render_page(request, "counter", choice={"name": name, "start": start, "end": end, "interval": interval})


@pages.get("/counter/rows")
def counter_rows(request: Request, report: CounterReport) -> Response:
    return render_report_part(request, report, "/api/counter")


@api.get("/api/counters")
def list_counters(site: CurrentSite) -> list[str]:
    """The cameras that have counted anything."""
    return list_counting_cameras(site)


@api.get("/api/counter")
def read_counter(report: CounterReport, site: CurrentSite, format: ReportFormat = "json") -> Response:
    """By default, its last day of counting. Times that it missed are empty, never zero."""
    return report_download(report, format, site)
