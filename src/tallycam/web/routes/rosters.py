"""Previewing and importing a roster."""

from typing import Annotated, Any

from fastapi import Form, Request, Response, UploadFile
from pydantic import BaseModel

from tallycam.admin.roster_import import import_roster
from tallycam.attendance.rosters.changes import RosterChanges
from tallycam.input_files import MAX_BYTES
from tallycam.tabular.table import Reading, parse_column_options
from tallycam.web.access import REGISTRARS, CurrentSite, CurrentUser, RoleRouter
from tallycam.web.messages import page_texts
from tallycam.web.rendering import render_page
from tallycam.web.transfers import saved_uploads

pages, uploads = RoleRouter(REGISTRARS), RoleRouter(REGISTRARS, "People", MAX_BYTES)


class SpreadsheetForm(BaseModel):
    file: UploadFile
    course: str | None = None
    column: list[str] = []  # each as MEANING=HEADER
    sheet: str | None = None
    encoding: str | None = None
    day_first: bool | None = None
    fill_down: bool = False  # A blank course cell means the course above it.
    include: list[str] = []  # the statuses and roles of current students
    exclude: list[str] = []  # and those of others

    @property
    def reading(self) -> Reading:
        choices = (self.sheet, self.encoding, self.day_first, self.fill_down, self.include, self.exclude)
        return Reading(parse_column_options(self.column), *choices)


class RosterForm(SpreadsheetForm):
    drop: bool | None = None  # whether members whom the file leaves out are taken off
    dry_run: bool = False
    expect: str | None = None  # a dry run's `preview`


@pages.get("/roster")
def roster_page(request: Request) -> Response:
    return render_page(request, "roster")


@uploads.post("/api/roster")
def import_roster_file(form: Annotated[RosterForm, Form()], site: CurrentSite, user: CurrentUser) -> RosterChanges:
    """A CSV, XLSX, XLS or ODS file, or a OneRoster zip. It goes in whole or not at all; `dry_run` is the preview.

    Send the preview's `preview` as `expect`, and nothing is imported unless the result is the same.
    """
    options: dict[str, Any] = form.model_dump(include={"course", "drop", "dry_run", "expect"})
    with saved_uploads(site, [form.file]) as (_, (path,)):
        changes = import_roster(path, **options, reading=form.reading, by=user.name, site=site)
    changes.notices = page_texts(changes.notices, site.folder)
    return changes
