"""Any report, as a part of a page or as a file."""

from typing import Literal

from fastapi import Request, Response
from fastapi.responses import JSONResponse

from tallycam.output.report import Report
from tallycam.store.site import Site
from tallycam.web.rendering import render_page
from tallycam.web.transfers import file_download, scratch_folder

ReportFormat = Literal["json", "csv", "xlsx", "html"]
_ROWS_PER_PART = 150


def render_report_part(request: Request, report: Report, api_path: str) -> Response:
    """The rows that the query's `part` asks for. `api_path` gives the same report as a file."""
    query = dict(request.query_params)
    part = query.pop("part", "")
    first = int(part) * _ROWS_PER_PART if part.isdecimal() and len(part) < 9 else 0
    charts = [] if first else report.render_charts()
    paging = {
        "first": first,
        "size": _ROWS_PER_PART,
        "longest": max(len(table.rows) for table in report.tables.values()),
    }
    return render_page(
        request, "report_rows", api_path=api_path, report=report, charts=charts, report_query=query, **paging
    )


def report_download(report: Report, format: ReportFormat, site: Site) -> Response:
    if format == "json":
        return JSONResponse(report.as_json())
    with scratch_folder(site) as folder:
        report.write(folder / f"report.{format}")
        return file_download(folder / f"report.{format}", f"{report.title[:100]}.{format}")
