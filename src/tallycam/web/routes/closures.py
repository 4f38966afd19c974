"""Closing a campus, or the whole site, and reopening it."""

from typing import Annotated

from fastapi import Query, Request, Response
from pydantic import BaseModel

from tallycam.attendance.reports.lists import campus_list
from tallycam.attendance.schedule import closures
from tallycam.attendance.schedule.closures import Closure
from tallycam.web.access import REGISTRARS, CurrentSite, CurrentUser, PathNumber, RoleRouter
from tallycam.web.rendering import ActionResult, ConfirmationPrompt, render_page

pages, api = RoleRouter(REGISTRARS), RoleRouter(REGISTRARS, "Leave and closures")

_MAX_SHOWN = 40


class ClosureForm(BaseModel):
    """Without a `campus` the whole site closes, and without a `last_day` for one day."""

    campus: str | None = None
    first_day: str
    last_day: str | None = None
    title: str | None = None
    with_marks: bool = False  # whether to cancel lessons whose attendance has been taken


@pages.get("/closures")
def closures_page(request: Request, site: CurrentSite, all: bool = False) -> Response:
    listed = closures.list_closures(limit=None if all else _MAX_SHOWN, site=site)
    campuses = [row[0] for row in campus_list(site=site).table.rows]
    has_more = not all and len(listed) == _MAX_SHOWN
    return render_page(request, "closures", closures=listed, campuses=campuses, has_more=has_more)


@api.get("/api/closures")
def list_closures(site: CurrentSite) -> list[Closure]:
    return closures.list_closures(site=site)


@api.get("/api/closures/preview")
def ask_to_close(form: Annotated[ClosureForm, Query()], site: CurrentSite) -> ConfirmationPrompt:
    result = closures.close_campus(**form.model_dump(), dry_run=True, site=site)
    return ConfirmationPrompt(
        f"Close {result.closure}?", [f"Lessons to be cancelled: {result.lessons:,}.", *result.notices]
    )


@api.post("/api/closures")
def close_campus(form: ClosureForm, site: CurrentSite, user: CurrentUser) -> ActionResult:
    """It also cancels lessons that a timetable adds later. No mark is deleted."""
    result = closures.close_campus(**form.model_dump(), by=user.name, site=site)
    return ActionResult(f"Closed {result.closure}. Lessons cancelled: {result.lessons:,}.", result.notices)


@api.delete("/api/closures/{number}")
def reopen_campus(number: PathNumber, site: CurrentSite, user: CurrentUser) -> ActionResult:
    result = closures.reopen_campus(number, by=user.name, site=site)
    return ActionResult(f"Reopened {result.closure}. Lessons restored: {result.lessons:,}.")
