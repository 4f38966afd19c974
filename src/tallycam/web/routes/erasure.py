"""Erasing in bulk: a list of leavers, and marks that are older than the retention period."""

from typing import Annotated

from fastapi import Body, Form, Request, Response, UploadFile
from pydantic import BaseModel

from tallycam.admin import retention
from tallycam.admin.leavers import ErasedPeople, forget_people
from tallycam.tabular.table import Reading, parse_column_options
from tallycam.web.access import ADMINS, MEGABYTE, REGISTRARS, CurrentSite, CurrentUser, RoleRouter
from tallycam.web.rendering import ActionResult, ConfirmationPrompt, render_page
from tallycam.web.transfers import saved_uploads

pages, api = RoleRouter(REGISTRARS), RoleRouter(REGISTRARS, "People")
uploads = RoleRouter(REGISTRARS, "People", 20 * MEGABYTE)
admin_pages, admin_api = RoleRouter(ADMINS), RoleRouter(ADMINS, "Settings")


class LeaversForm(BaseModel):
    ids: str = ""  # on lines or between commas
    file: UploadFile | None = None
    column: list[str] = []  # each as MEANING=HEADER
    sheet: str | None = None
    encoding: str | None = None


class ErasureForm(BaseModel):
    ids: list[str]
    expect: str  # the preview's `preview`


@pages.get("/leavers")
def leavers_page(request: Request) -> Response:
    return render_page(request, "leavers")


@uploads.post("/api/leavers/preview")
def preview_leavers(form: Annotated[LeaversForm, Form()], site: CurrentSite) -> ErasedPeople:
    """Whom a list names. Nothing is erased."""
    reading = Reading(parse_column_options(form.column), form.sheet, form.encoding)
    with saved_uploads(site, [form.file] if form.file else []) as (_, paths):
        return forget_people(form.ids, file=next(iter(paths), None), reading=reading, dry_run=True, site=site)


@api.post("/api/leavers/erase")
def erase_leavers(form: ErasureForm, site: CurrentSite, user: CurrentUser) -> ActionResult:
    """Erase the people of a preview for good. If an id has changed hands since, the answer is 409."""
    result = forget_people(form.ids, expect=form.expect, by=user.name, site=site)
    return ActionResult(f"Erased {result}.", result.notices)


@admin_pages.get("/settings/retention")
def retention_page(request: Request, site: CurrentSite) -> Response:
    days = retention.read_retention(site=site)
    return render_page(request, "retention", days=days, description=retention.describe_retention(days))


@admin_api.get("/api/settings/retention/preview")
def ask_to_set_retention(days: int, site: CurrentSite) -> ConfirmationPrompt:
    """What a period of this many days would erase now."""
    old_marks = retention.set_retention(days, dry_run=True, site=site)
    details = ["From then on, marks are erased as they reach that age."]
    if old_marks.is_empty:
        return ConfirmationPrompt(f"Keep marks for {days:,} days?", [old_marks.preview, *details])
    return ConfirmationPrompt(f"Keep marks for {days:,} days?", details, [old_marks.preview])


@admin_api.put("/api/settings/retention")
def set_retention(
    days: Annotated[int, Body()], site: CurrentSite, user: CurrentUser, anyway: Annotated[bool, Body()] = False
) -> ActionResult:
    """If that would erase anything now, the answer is 409 unless you say `anyway`."""
    old_marks = retention.set_retention(days, anyway=anyway, by=user.name, site=site)
    notices = [] if old_marks.is_empty else ["The older marks will be erased within ten minutes."]
    return ActionResult(retention.describe_retention(days), notices)


@admin_api.delete("/api/settings/retention")
def remove_retention(site: CurrentSite, user: CurrentUser) -> ActionResult:
    retention.set_retention(None, by=user.name, site=site)
    return ActionResult(retention.describe_retention(None))
