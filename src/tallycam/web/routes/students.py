"""What staff do for students' own pages: making and revoking links, and answering queries.

A link opens the marks of all its student's courses, and their consent, so teachers cannot make one.
"""

from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Literal

from fastapi import Body, Request, Response

from tallycam.attendance.students import queries
from tallycam.attendance.students.access import LINK_DAYS, revoke_student_access
from tallycam.attendance.students.links import StudentLinks, issue_student_links
from tallycam.attendance.students.query_evidence import list_open_queries
from tallycam.store.site import Site
from tallycam.web.access import (
    REGISTRARS,
    TEACHERS,
    CurrentSite,
    CurrentUser,
    OwnCourse,
    OwnLesson,
    PathNumber,
    RoleRouter,
)
from tallycam.web.rendering import ActionResult, IssuedSecret, absolute_url
from tallycam.web.transfers import file_download, scratch_folder
from tallycam.web.views import MarkView

links_api, queries_api = RoleRouter(REGISTRARS, "Students' links"), RoleRouter(TEACHERS, "Students' queries")

Days = Annotated[int, Body(embed=True)]


@dataclass(frozen=True)
class QueryView:
    number: int
    id: str
    name: str | None
    lesson_id: int
    course: str
    starts_at: datetime
    text: str
    asked_at: datetime
    mark: MarkView | None


@links_api.post("/api/course/student-links", response_class=Response)
def make_course_links(
    course: OwnCourse,
    request: Request,
    site: CurrentSite,
    user: CurrentUser,
    format: Annotated[Literal["html", "xlsx", "csv", "json"], Body()] = "html",
    days: Days = LINK_DAYS,
) -> Response:
    """A new link for each student on the course: as slips with QR codes (`html`), or as a table."""
    address = absolute_url(request, "")
    issued = issue_student_links(course=course.code, days=days, address=address, by=user.name, site=site)
    return _download(issued, f"{course.code} links", format, site)


@links_api.post("/api/person/student-link")
def make_link(id: str, request: Request, site: CurrentSite, user: CurrentUser, days: Days = LINK_DAYS) -> IssuedSecret:
    issued = issue_student_links(id, days=days, address=absolute_url(request, ""), by=user.name, site=site)
    return IssuedSecret(f"Give this link to {id} alone. It works until {issued.last_day}.", issued.links[0].url)


@links_api.post("/api/person/student-slip", response_class=Response)
def make_slip(id: str, request: Request, site: CurrentSite, user: CurrentUser, days: Days = LINK_DAYS) -> Response:
    issued = issue_student_links(id, days=days, address=absolute_url(request, ""), by=user.name, site=site)
    return _download(issued, f"{id} link", "html", site)


@links_api.delete("/api/person/student-access")
def revoke_access(id: str, site: CurrentSite, user: CurrentUser) -> ActionResult:
    revoke_student_access(id, by=user.name, site=site)
    return ActionResult("Their links are revoked, and they are signed out everywhere.")


def _download(issued: StudentLinks, name: str, format: str, site: Site) -> Response:
    with scratch_folder(site) as folder:
        issued.write(folder / f"links.{format}")
        return file_download(folder / f"links.{format}", f"{name}.{format}")


@queries_api.get("/api/queries")
def list_queries(site: CurrentSite, user: CurrentUser, limit: int = 100) -> list[QueryView]:
    """The open queries in your courses, oldest first."""
    return [
        QueryView(
            number=item.query.number,
            id=item.query.person.code,
            name=item.query.person.name,
            lesson_id=item.query.lesson.id,
            course=item.query.lesson.course,
            starts_at=item.query.lesson.starts_at,
            text=item.query.text,
            asked_at=item.query.asked_at,
            mark=MarkView.from_mark(item.mark) if item.mark else None,
        )
        for item in list_open_queries(site, user.visible_course_ids, limit)
    ]


@queries_api.post("/api/lessons/{lesson_id}/queries/{number}")
def answer_query(
    lesson: OwnLesson,
    number: PathNumber,
    site: CurrentSite,
    user: CurrentUser,
    status: Annotated[Literal["present", "late", "absent", "excused"] | None, Body()] = None,
    answer: Annotated[str | None, Body()] = None,
) -> ActionResult:
    """Without a `status` the mark stays, and the student needs an `answer`."""
    queries.check_lesson_query(site, lesson, number)
    query = queries.answer_query(number, status, answer=answer, by=user.name, site=site)
    return ActionResult(f"{query.person.name or query.person.code} can now read your answer.")
