"""The mail settings, and the thresholds at which a course's students are at risk and are warned."""

from typing import Annotated

from fastapi import Body, Request, Response
from pydantic import BaseModel

from tallycam.attendance.mail import setup
from tallycam.attendance.mail.history import MailStatus, read_mail_status
from tallycam.attendance.people import thresholds
from tallycam.web.access import ADMINS, TEACHERS, CurrentSite, CurrentUser, OwnCourse, RoleRouter
from tallycam.web.rendering import ActionResult, render_page

pages, api, course_api = RoleRouter(ADMINS), RoleRouter(ADMINS, "Administration"), RoleRouter(TEACHERS, "Courses")


class MailForm(BaseModel):
    """All the settings. Without a password, the stored one is kept."""

    host: str
    sender: str
    port: int | None = None
    security: str = "starttls"
    username: str = ""
    password: str | None = None
    certificate: str = ""
    absences: bool = False
    warnings: bool = False
    reminders: bool = False


class ThresholdsForm(BaseModel):
    """A threshold that is left out follows the site's."""

    risk_percent: int | None = None
    risk_run: int | None = None


@pages.get("/settings/mail")
def mail_page(request: Request, site: CurrentSite) -> Response:
    return render_page(request, "mail", mail=read_mail(site), paused_notice=setup.PAUSED)


@api.get("/api/settings/mail")
def read_mail(site: CurrentSite) -> MailStatus:
    return read_mail_status(site=site)


@api.put("/api/settings/mail")
def set_up_mail(form: MailForm, site: CurrentSite, user: CurrentUser) -> ActionResult:
    return ActionResult("Saved the mail settings.", setup.set_up_mail(**form.model_dump(), by=user.name, site=site))


@api.delete("/api/settings/mail")
def switch_off_mail(site: CurrentSite, user: CurrentUser) -> ActionResult:
    setup.switch_off_mail(by=user.name, site=site)
    return ActionResult("Mail is off.")


@api.post("/api/settings/mail/test")
def send_test_mail(address: Annotated[str, Body(embed=True)], site: CurrentSite) -> ActionResult:
    setup.send_test_mail(address, site=site)
    return ActionResult(f"The server accepted a message for {address}.")


@course_api.get("/api/course/thresholds")
def read_thresholds(course: OwnCourse, site: CurrentSite) -> thresholds.Thresholds:
    return thresholds.read_thresholds(course.code, site=site)


@course_api.put("/api/course/thresholds")
def set_thresholds(course: OwnCourse, form: ThresholdsForm, site: CurrentSite, user: CurrentUser) -> ActionResult:
    thresholds.set_thresholds(course.code, **form.model_dump(), by=user.name, site=site)
    return ActionResult(f"Saved the thresholds of {course.code}.")
