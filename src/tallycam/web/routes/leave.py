"""Leave. Its reasons are private, so teachers see only that someone is excused."""

from typing import Annotated

from fastapi import Body, Request, Response
from pydantic import BaseModel

from tallycam.attendance.marks import leave
from tallycam.attendance.marks.leave import Leave
from tallycam.attendance.people.directory import read_person
from tallycam.attendance.policy import read_settings
from tallycam.clock import ALWAYS, Period
from tallycam.web.access import REGISTRARS, CurrentSite, CurrentUser, PathNumber, RoleRouter
from tallycam.web.rendering import ActionResult, build_url, render_page

pages, api = RoleRouter(REGISTRARS), RoleRouter(REGISTRARS, "Leave and closures")

_MAX_SHOWN = 50


class LeaveForm(BaseModel):
    """Without a `course`, it applies to every course."""

    person: str
    first_day: str
    last_day: str
    course: str | None = None
    reason: str | None = None


@pages.get("/leave")
def leave_page(request: Request, site: CurrentSite, person: str = "") -> Response:
    period = ALWAYS if person else Period(read_settings(site=site).today)
    listed = leave.list_leave(person, period, limit=_MAX_SHOWN + 1, site=site)
    student = read_person(person, site=site) if person else None
    return render_page(request, "leave", listed=listed[:_MAX_SHOWN], has_more=len(listed) > _MAX_SHOWN, student=student)


@api.get("/api/leave")
def list_leave(
    site: CurrentSite,
    person: str | None = None,
    course: str | None = None,
    first_day: str | None = None,
    last_day: str | None = None,
) -> list[Leave]:
    return leave.list_leave(person, Period.parse(first_day, last_day), course=course, site=site)


@api.post("/api/leave")
def give_leave(form: LeaveForm, site: CurrentSite, user: CurrentUser) -> ActionResult:
    """It also covers lessons and courses that are added later."""
    [given] = leave.give_leave(form.person, **form.model_dump(exclude={"person"}), by=user.name, site=site)
    return ActionResult(f"Excused {given}. {given.effect}", location=build_url("/leave", person=given.person.code))


@api.patch("/api/leave/{number}")
def end_leave(
    number: PathNumber, last_day: Annotated[str, Body(embed=True)], site: CurrentSite, user: CurrentUser
) -> ActionResult:
    return ActionResult(f"The leave is now for {leave.end_leave(number, last_day, by=user.name, site=site)}.")


@api.delete("/api/leave/{number}")
def take_back_leave(number: PathNumber, site: CurrentSite, user: CurrentUser) -> ActionResult:
    """Its marks become what they would have been without it."""
    return ActionResult(f"Took back the leave of {leave.take_back_leave(number, by=user.name, site=site)}.")
