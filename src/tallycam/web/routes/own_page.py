"""A student's own page, and signing in to it. No route here takes a person's id: the session says who it is."""

from typing import Annotated, Any

from fastapi import BackgroundTasks, Body, Query, Request, Response

from tallycam.attendance.students import access, links, own_record
from tallycam.attendance.students.own_record import OwnRecord
from tallycam.attendance.students.queries import query_mark
from tallycam.text import MAX_TEXT_LENGTH, clean_text
from tallycam.web.access import ANYONE, STUDENTS, CurrentSite, CurrentStudent, PathNumber, RoleRouter
from tallycam.web.middleware import STUDENT_COOKIE
from tallycam.web.rendering import ActionResult, render_page

public_pages, public_api = RoleRouter(ANYONE), RoleRouter(ANYONE, "A student's own page")
pages, api = RoleRouter(STUDENTS), RoleRouter(STUDENTS, "A student's own page")

PageNumber = Annotated[int, Query(ge=1, le=10_000)]
_DEVICE_COOKIE = "tallycam-device"  # It outlives a sign-out, so that the next student on this browser is noticed.
_DEVICE_COOKIE_S = 400 * 24 * 3600  # the most that browsers allow
_NO_TOKEN: dict[str, Any] = {"security": []}


@public_pages.get("/my/sign-in")
def student_sign_in_page(request: Request, site: CurrentSite) -> Response:
    return render_page(request, "student_sign_in", can_mail=links.can_mail_links(site))


@public_api.post("/my/sign-in", openapi_extra=_NO_TOKEN)
async def ask_for_link(
    who: Annotated[str, Body(embed=True, max_length=320)], request: Request, site: CurrentSite, tasks: BackgroundTasks
) -> ActionResult:
    """Mail a link to the student with this id or email address. The answer is the same whether there is one or not."""
    request.app.state.link_requests.record_request(request.client and request.client.host)
    # The work follows the answer, so that its duration reveals nothing either.
    tasks.add_task(links.mail_requested_link, site, clean_text(who, "id") or "")
    return ActionResult("", ["If that id or address is known here, a link is on its way. It can take a few minutes."])


@public_pages.get("/my/link")
def link_page(request: Request) -> Response:
    """It holds no data and changes nothing. Its button sends the secret that follows the link's `#`."""
    return render_page(request, "student_link")


@public_api.post("/my/link", openapi_extra=_NO_TOKEN)
def sign_in_with_link(
    secret: Annotated[str, Body(max_length=200)],
    request: Request,
    response: Response,
    site: CurrentSite,
    shared: Annotated[bool, Body()] = False,
) -> ActionResult:
    """Sets the student's cookie. On a `shared` computer the session lasts half an hour."""
    device_id = request.cookies.get(_DEVICE_COOKIE) or access.new_secret()
    lifetime = access.SHORT_SESSION_LIFETIME if shared else access.SESSION_LIFETIME
    session_secret = access.sign_in(site, secret, device_id, lifetime, request.cookies.get(STUDENT_COOKIE, ""))
    session_s = None if shared else int(lifetime.total_seconds())
    for name, value, age_s in (
        (STUDENT_COOKIE, session_secret, session_s),
        (_DEVICE_COOKIE, device_id, _DEVICE_COOKIE_S),
    ):
        response.set_cookie(name, value, age_s, httponly=True, samesite="lax", secure=request.url.scheme == "https")
    return ActionResult("", location="/my")


@pages.get("/my")
def own_page(
    request: Request,
    site: CurrentSite,
    student: CurrentStudent,
    course: str = "",
    absences: bool = False,
    page: PageNumber = 1,
) -> Response:
    record = read_own_record(site, student, course, absences, page)
    return render_page(request, "student_page", record=record, course=course, absences=absences, page=page)


@api.get("/api/my")
def read_own_record(
    site: CurrentSite, student: CurrentStudent, course: str = "", absences: bool = False, page: PageNumber = 1
) -> OwnRecord:
    """Your rates, marks, queries and consent. `course`, `absences` and `page` choose among the marks."""
    return own_record.read_own_record(site, student.person, course=course, only_absences=absences, page=page)


@api.post("/api/my/lessons/{lesson_id}/queries")
def add_query(
    lesson_id: PathNumber,
    text: Annotated[str, Body(embed=True, max_length=MAX_TEXT_LENGTH)],
    site: CurrentSite,
    student: CurrentStudent,
) -> ActionResult:
    query_mark(site, student.person, lesson_id, text)
    return ActionResult("Your query was sent. The answer will appear on this page.")


@api.delete("/api/my/consent")
def withdraw_own_consent(site: CurrentSite, student: CurrentStudent, tasks: BackgroundTasks) -> ActionResult:
    own_record.withdraw_own_consent(site, student.person)
    tasks.add_task(site.purge_expired)
    return ActionResult("Your consent is withdrawn, and your face data is erased.")


@api.post("/api/my/sign-out")
def sign_student_out(
    response: Response,
    site: CurrentSite,
    student: CurrentStudent,
    everywhere: Annotated[bool, Body(embed=True)] = False,
) -> ActionResult:
    """`everywhere` also revokes your links."""
    access.sign_out(site, student, everywhere=everywhere)
    response.delete_cookie(STUDENT_COOKIE)
    return ActionResult("You are signed out.", location="/my/sign-in")
