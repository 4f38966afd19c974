"""Moodle's web service: connecting, linking a course, pulling its roster, pushing marks and settling conflicts."""

from collections.abc import Sequence
from typing import Annotated

from fastapi import Form, Request, Response
from pydantic import BaseModel, SecretStr

from tallycam.attendance.lms.moodle import links, overview
from tallycam.attendance.lms.moodle.conflicts import Keep, settle_moodle_conflicts
from tallycam.attendance.lms.moodle.connection import PAUSED, connect_moodle
from tallycam.attendance.lms.moodle.pull import pull_moodle
from tallycam.attendance.lms.moodle.push import push_moodle, try_push_moodle
from tallycam.attendance.lms.moodle.service import FUNCTIONS
from tallycam.attendance.lms.moodle.session_links import choose_moodle_session
from tallycam.attendance.lms.moodle.statuses import MARKS, choose_moodle_statuses
from tallycam.attendance.people.lookup import Course
from tallycam.attendance.rosters.changes import RosterChanges
from tallycam.store.site import Site
from tallycam.tabular.table import Reading
from tallycam.web.access import ADMINS, REGISTRARS, TEACHERS, CurrentSite, CurrentUser, OwnCourse, RoleRouter
from tallycam.web.messages import page_texts
from tallycam.web.rendering import ActionResult, build_url, render_page

pages, api = RoleRouter(TEACHERS), RoleRouter(TEACHERS, "Moodle")
registrar_pages, registrar_api = RoleRouter(REGISTRARS), RoleRouter(REGISTRARS, "Moodle")
admin_api = RoleRouter(ADMINS, "Moodle")

_PUSH_TIME_LIMIT_S = 15  # The server's own job sends whatever is left.
_MAX_ROWS_SHOWN = 100


class ConnectionForm(BaseModel):
    address: str
    token: SecretStr


class LinkForm(BaseModel):
    course: str
    moodle_course: str | None = None  # its short name, its ID number or its page's address; by default the code
    activity: str | None = None  # its name or its page's address, if there are several


class PullForm(BaseModel):
    course: str | None = None  # by default, every linked course
    include: list[str] = []  # the roles of students
    exclude: list[str] = []  # and those of others
    drop: bool | None = None  # whether members whom Moodle does not list are taken off
    dry_run: bool = False
    expect: str | None = None  # a dry run's `preview`


class SettlementForm(BaseModel):
    keep: Keep
    keys: list[str]  # of the conflicts, from the course's status


class SessionForm(BaseModel):
    lesson: int
    session: int | None = None  # one of the question's choices; without it, a new session is created


class StatusesForm(BaseModel):
    """The acronyms in Moodle."""

    status_set: int = 1
    present: str
    late: str
    excused: str
    absent: str


@registrar_pages.get("/moodle")
def moodle_page(request: Request, site: CurrentSite, q: str = "") -> Response:
    linked = overview.list_links(search=q, site=site)
    values = {"links": linked[:_MAX_ROWS_SHOWN], "link_count": len(linked), "functions": FUNCTIONS, "paused": PAUSED}
    return render_page(request, "moodle", connection=overview.moodle_connection(site=site), **values)


@registrar_pages.get("/moodle/roster")
def pull_page(request: Request) -> Response:
    return render_page(request, "moodle_roster")


@pages.get("/course/moodle")
def course_page(request: Request, course: OwnCourse, site: CurrentSite) -> Response:
    values = {"status": overview.find_moodle_status(course, site=site), "marks": MARKS, "max_rows": _MAX_ROWS_SHOWN}
    connection = overview.moodle_connection(site=site)
    return render_page(request, "moodle_course", course=course, connection=connection, paused=PAUSED, **values)


@admin_api.put("/api/settings/moodle")
def connect(form: ConnectionForm, site: CurrentSite, user: CurrentUser) -> ActionResult:
    """Check a web-service token and store it. It is never shown again."""
    connection = connect_moodle(form.address, form.token.get_secret_value(), by=user.name, site=site)
    return ActionResult(f"Connected to {connection.site_name}.")


@admin_api.delete("/api/settings/moodle")
def disconnect(site: CurrentSite, user: CurrentUser) -> ActionResult:
    """Delete the token and every course's link."""
    links.disconnect_moodle(by=user.name, site=site)
    return ActionResult("Disconnected. Delete the token in Moodle too.")


@registrar_api.get("/api/moodle/links")
def list_links(site: CurrentSite) -> list[overview.LinkSummary]:
    return overview.list_links(site=site)


@registrar_api.post("/api/moodle/links")
def link(form: LinkForm, site: CurrentSite, user: CurrentUser) -> ActionResult:
    """Link a course, which is added if it is new."""
    linked = links.link_moodle(form.course, form.moodle_course, activity=form.activity, by=user.name, site=site)
    return ActionResult(str(linked), location=build_url("/course/moodle", course=linked.course))


@registrar_api.delete("/api/course/moodle")
def unlink(course: OwnCourse, site: CurrentSite, user: CurrentUser) -> ActionResult:
    links.unlink_moodle(course.code, by=user.name, site=site)
    return ActionResult(f"{course.code} is no longer linked. Its marks stay, here and in Moodle.")


@registrar_api.post("/api/moodle/roster")
def pull(form: Annotated[PullForm, Form()], site: CurrentSite, user: CurrentUser) -> RosterChanges:
    """Import students and groups from Moodle, as `/api/roster` imports a file."""
    reading = Reading(include=form.include, exclude=form.exclude)
    changes = pull_moodle(
        form.course, drop=form.drop, dry_run=form.dry_run, expect=form.expect, reading=reading, by=user.name, site=site
    )
    changes.notices = page_texts(changes.notices, site.folder)
    return changes


@api.get("/api/course/moodle")
def read_status(course: OwnCourse, site: CurrentSite) -> dict[str, object]:
    """What has reached Moodle, and the conflicts and questions that keep other marks from it."""
    return overview.moodle_status(course.code, site=site).as_json()


@api.post("/api/course/moodle/push")
def push(course: OwnCourse, site: CurrentSite, user: CurrentUser) -> ActionResult:
    """Compare the course with Moodle now, and send its final marks."""
    (result,) = push_moodle(course.code, time_limit_s=_PUSH_TIME_LIMIT_S, by=user.name, site=site)
    return ActionResult(str(result), result.notices)


@api.post("/api/course/moodle/conflicts")
def settle(form: SettlementForm, course: OwnCourse, site: CurrentSite, user: CurrentUser) -> ActionResult:
    """Nothing is settled if any of the conflicts has changed since its key was read."""
    settlement = settle_moodle_conflicts(course.code, form.keep, form.keys, by=user.name, site=site)
    if form.keep == Keep.TALLYCAM:
        return _push_after("Settled.", course, site, user.name, settlement.notices)
    return ActionResult("Settled.", settlement.notices)


@api.post("/api/course/moodle/sessions")
def choose_session(form: SessionForm, course: OwnCourse, site: CurrentSite, user: CurrentUser) -> ActionResult:
    choose_moodle_session(course.code, form.lesson, form.session, by=user.name, site=site)
    return _push_after("Saved.", course, site, user.name)


@api.put("/api/course/moodle/statuses")
def choose_statuses(form: StatusesForm, course: OwnCourse, site: CurrentSite, user: CurrentUser) -> ActionResult:
    acronyms = [getattr(form, mark) for mark in MARKS]
    choose_moodle_statuses(course.code, acronyms, status_set=form.status_set, by=user.name, site=site)
    return _push_after("Saved.", course, site, user.name)


def _push_after(message: str, course: Course, site: Site, by: str, notices: Sequence[str] = ()) -> ActionResult:
    result = try_push_moodle(course.code, time_limit_s=_PUSH_TIME_LIMIT_S, by=by, site=site)
    return ActionResult(f"{message} {result}", [*notices, *result.notices])
