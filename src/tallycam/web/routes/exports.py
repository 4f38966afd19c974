"""A course's marks as files: for Moodle, for Canvas and for Excel."""

import base64
from pathlib import Path
from typing import Annotated, Any, Literal

from fastapi import Body, Response
from fastapi.responses import JSONResponse

from tallycam.attendance.lms import export as lms
from tallycam.attendance.reports.course import lesson_sheet, term_grid
from tallycam.errors import TallycamError
from tallycam.store.site import Site
from tallycam.web.access import TEACHERS, CurrentSite, CurrentUser, OwnCourse, RoleRouter
from tallycam.web.messages import page_texts
from tallycam.web.routes.courses import PeriodForm
from tallycam.web.transfers import file_download, safe_file_name, scratch_folder

api = RoleRouter(TEACHERS, "Courses")

ExportTarget = Literal["moodle", "canvas", "excel"]


class ExportForm(PeriodForm):
    """One lesson `at` a time, or else the term. `total` is for Canvas alone, and Excel always has every mark.

    `cleared` says that the marks that the last export asked to have cleared in the LMS have been cleared.
    """

    at: str | None = None
    group: str | None = None
    changed: bool = False
    total: bool = False
    cleared: bool = False
    as_json: bool = False


@api.post("/api/course/exports/{target}", response_class=Response)
def export(
    course: OwnCourse, target: ExportTarget, site: CurrentSite, user: CurrentUser, form: Annotated[ExportForm, Body()]
) -> Response:
    """A CSV file, a zip for Moodle's term, or a workbook. The header `Tallycam-Notices` lists the first notices.

    With `as_json`, the answer has all the `notices`, and any `file` with its `name` and its `base64` content.
    """
    with scratch_folder(site) as folder:
        path, notices = _write_export(folder, course.code, target, form, user.name, site)
        notices = page_texts(notices, site.folder)
        if form.as_json:
            file = path and {"name": path.name, "base64": base64.b64encode(path.read_bytes()).decode()}
            return JSONResponse({"file": file, "notices": notices})
        if path is None:
            raise TallycamError("\n".join(notices))
        return file_download(path, notices=notices)


def _write_export(
    folder: Path, course: str, target: ExportTarget, form: ExportForm, by: str, site: Site
) -> tuple[Path | None, list[str]]:
    stem = safe_file_name(course[:40])
    if target == "excel":
        at, period, group = form.at, form.period, form.group
        report = (
            lesson_sheet(course, at, group=group, site=site)
            if at
            else term_grid(course, period, group=group, site=site)
        )
        report.write(path := folder / f"{stem} attendance.xlsx")
        return path, list(report.notices)
    options: dict[str, Any] = form.model_dump(include={"at", "group", "changed", "cleared"}) | {"period": form.period}
    if target == "moodle":
        out = folder if form.at else folder / f"{stem} moodle.zip"
        result = lms.export_moodle(course, out=out, by=by, site=site, **options)
    else:
        result = lms.export_canvas(course, total=form.total, out=folder, by=by, site=site, **options)
    return next(iter(result.written), None), result.notices
