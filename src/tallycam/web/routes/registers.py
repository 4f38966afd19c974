"""The registrar's overview of registers that were not taken or not finished."""

from typing import Annotated

from fastapi import Depends, Request, Response

from tallycam.attendance.marks.registers import RegisterOverview, read_open_registers, register_report
from tallycam.clock import Period
from tallycam.web.access import REGISTRARS, CurrentSite, RoleRouter
from tallycam.web.rendering import render_page
from tallycam.web.report_responses import ReportFormat, report_download

pages, api = RoleRouter(REGISTRARS), RoleRouter(REGISTRARS, "Reports")


def _read_overview(
    site: CurrentSite, first_day: str = "", last_day: str = "", course: str = "", teacher: str = "", campus: str = ""
) -> RegisterOverview:
    period = Period.parse(first_day or None, last_day or None)
    return read_open_registers(period, course=course, teacher=teacher, campus=campus, site=site)


RequestedOverview = Annotated[RegisterOverview, Depends(_read_overview)]


@pages.get("/registers")
def registers_page(request: Request, overview: RequestedOverview) -> Response:
    return render_page(request, "registers", **vars(overview))


@api.get("/api/registers")
def read_registers(overview: RequestedOverview, site: CurrentSite, format: ReportFormat = "json") -> Response:
    """Without a `first_day`, it covers two weeks."""
    return report_download(register_report(overview), format, site)
