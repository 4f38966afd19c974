"""Who may call what. Every route belongs to a `RoleRouter`, so none can be added without its roles."""

from collections.abc import Callable, Coroutine
from inspect import iscoroutinefunction
from typing import Annotated, Any

from fastapi import APIRouter, Depends, HTTPException, Path, Request, Response
from fastapi.routing import APIRoute
from starlette.types import Message

from tallycam.admin.accounts import ROLES, User
from tallycam.admin.permissions import find_own_course, find_own_lesson
from tallycam.attendance.marks.overview import check_roll_call
from tallycam.attendance.people.lookup import Course
from tallycam.attendance.schedule.lessons import Lesson
from tallycam.attendance.students.access import StudentSession
from tallycam.store.site import Site
from tallycam.web.upload_queue import choose_queue, with_upload_queue

ANYONE = ("anyone",)
ADMINS = ("admin",)
REGISTRARS = (*ADMINS, "registrar")
TEACHERS = (*REGISTRARS, "teacher")
ANALYSTS = (*ADMINS, "analyst")
ORGANISERS = (*REGISTRARS, "analyst")  # They set up courses or studies.
STAFF = tuple(ROLES)
KIOSKS = ("kiosk",)
STUDENTS = ("student",)  # A student is no `User`, so their cookie opens no other route.
MEGABYTE = 2**20


class RoleRouter(APIRouter):
    """Routes for some `roles`. The role and the size are checked before any of the body is read.

    Where more than a megabyte may be sent, requests with files are queued and handled one at a time.
    """

    def __init__(self, roles: tuple[str, ...], tag: str | None = None, max_bytes: int = MEGABYTE) -> None:
        class CheckedRoute(APIRoute):
            def __init__(self, path: str, endpoint: Callable[..., Any], **options: Any) -> None:
                is_queued = max_bytes > MEGABYTE and not iscoroutinefunction(endpoint)
                super().__init__(path, with_upload_queue(endpoint) if is_queued else endpoint, **options)

            def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
                handle = super().get_route_handler()

                async def check_and_handle(request: Request) -> Response:
                    _check_role(request, roles)
                    choose_queue(request)
                    return await handle(_limit_body_size(request, max_bytes))

                return check_and_handle

        # A router without a tag holds pages, which are no part of the API.
        super().__init__(route_class=CheckedRoute, tags=[tag] if tag else None, include_in_schema=bool(tag))
        self.roles = roles


def _check_role(request: Request, roles: tuple[str, ...]) -> None:
    user: User | None = request.state.user
    if roles != ANYONE and not (roles == STUDENTS and request.state.student):
        if user is None:
            raise HTTPException(401, "Sign in first.")
        if user.role not in roles:
            raise HTTPException(403, f"It needs another role than yours, which is {user.role}.")


def _limit_body_size(request: Request, max_bytes: int) -> Request:
    too_large = HTTPException(413, f"This is more than the limit of {max_bytes // MEGABYTE:,} MB.")
    if int(request.headers.get("content-length", 0)) > max_bytes:
        raise too_large
    received_bytes = 0

    async def receive() -> Message:
        nonlocal received_bytes
        message = await request.receive()
        received_bytes += len(message.get("body", b""))
        if received_bytes > max_bytes:
            raise too_large
        return message

    return Request(request.scope, receive)


async def _site(request: Request) -> Site:
    site: Site = request.app.state.site
    return site


async def _user(request: Request) -> User:
    user: User = request.state.user
    return user


async def _student(request: Request) -> StudentSession:
    student: StudentSession = request.state.student
    return student


CurrentSite = Annotated[Site, Depends(_site)]
CurrentUser = Annotated[User, Depends(_user)]
CurrentStudent = Annotated[StudentSession, Depends(_student)]
PathNumber = Annotated[int, Path(ge=0, lt=2**31)]


def _own_lesson(lesson_id: PathNumber, site: CurrentSite, user: CurrentUser) -> Lesson:
    return find_own_lesson(site, user, lesson_id)


def _own_course(course: str, site: CurrentSite, user: CurrentUser) -> Course:
    return find_own_course(site, user, course)


OwnLesson = Annotated[Lesson, Depends(_own_lesson)]
OwnCourse = Annotated[Course, Depends(_own_course)]


def _own_roll_call(lesson: OwnLesson, number: PathNumber, site: CurrentSite) -> int:
    check_roll_call(site, lesson, number)
    return number


OwnRollCall = Annotated[int, Depends(_own_roll_call)]
