"""What the traffic cameras have counted. Analysts see this, but no camera's picture."""

from typing import Annotated

from fastapi import Depends, Request, Response

from tallycam.admin.cameras import list_counting_cameras
from tallycam.live import config
from tallycam.live.counter.report import build_count_report, put_latest_first
from tallycam.live.counter.results import camera_count
from tallycam.output.report import Report
from tallycam.store.rows import now
from tallycam.web.access import ANALYSTS, CurrentSite, RoleRouter
from tallycam.web.rendering import render_page
from tallycam.web.report_responses import ReportFormat, render_report_part, report_download

pages, api = RoleRouter(ANALYSTS), RoleRouter(ANALYSTS, "Traffic")


def _build_report(
    name: str,
    site: CurrentSite,
    start: str = "",
    end: str = "",
    interval: str = "15m",
    table: str | None = None,
    today: bool = False,
) -> Report:
    until = end or (now() if today else None)
    return build_count_report(camera_count(name, start or None, until, interval=interval, site=site), table)


CounterReport = Annotated[Report, Depends(_build_report)]


@pages.get("/counter")
def counter_page(
    request: Request, name: str, site: CurrentSite, start: str = "", end: str = "", interval: str = "15m"
) -> Response:
    """A camera that has been removed opens at its last day of counting, and any other at the present."""
    exists = any(camera.name == name for camera in config.list_cameras(site=site))
    choice = {"name": name, "start": start, "end": end, "interval": interval, "today": exists and not (start or end)}
    return render_page(request, "counter", choice=choice, exists=exists)


@pages.get("/counter/rows")
def counter_rows(request: Request, report: CounterReport, today: bool = False) -> Response:
    return render_report_part(request, put_latest_first(report) if today else report, "/api/counter")


@api.get("/api/counters")
def list_counters(site: CurrentSite) -> list[str]:
    """The cameras that have counted anything."""
    return list_counting_cameras(site)


@api.get("/api/counter")
def read_counter(report: CounterReport, site: CurrentSite, format: ReportFormat = "json") -> Response:
    """By default its last day of counting, or `today` so far. Times that it missed are empty, never zero."""
    return report_download(report, format, site)
