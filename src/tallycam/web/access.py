"""Who may call what. Every route belongs to an `Area`, so none can be added without saying who it is for."""

from collections.abc import Callable, Coroutine
from inspect import iscoroutinefunction
from typing import Annotated, Any

from fastapi import APIRouter, Depends, HTTPException, Path, Request, Response
from fastapi.routing import APIRoute
from sqlalchemy import Connection, select
from starlette.types import Message

from tallycam.admin.accounts import ROLES, User
from tallycam.attendance.people.lookup import Course, find_course, find_row_id
from tallycam.attendance.schedule.lessons import Lesson, read_lessons
from tallycam.store.site import Site
from tallycam.store.tables import courses, lessons, roll_calls
from tallycam.text import clean_code
from tallycam.web.upload_queue import choose_queue, with_upload_queue

ANYONE = ("anyone",)
ADMINS = ("admin",)
REGISTRARS = (*ADMINS, "registrar")
TEACHERS = (*REGISTRARS, "teacher")
ANALYSTS = (*ADMINS, "analyst")
STAFF = tuple(ROLES)
KIOSKS = ("kiosk",)
MEGABYTE = 2**20


class RoleRouter(APIRouter):
    """Routes for some `roles`. The role and the size are checked before any of the body is read.

    Where more than a megabyte may be sent, requests with files are worked on in turn.
    """

    def __init__(self, roles: tuple[str, ...], tag: str | None = None, max_bytes: int = MEGABYTE) -> None:
        class Guarded(APIRoute):
            def __init__(self, path: str, endpoint: Callable[..., Any], **options: Any) -> None:
                takes_turns = max_bytes > MEGABYTE and not iscoroutinefunction(endpoint)
                super().__init__(path, with_upload_queue(endpoint) if takes_turns else endpoint, **options)

            def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
                handle = super().get_route_handler()

                async def guarded(request: Request) -> Response:
                    _check_role(request.state.user, roles)
                    choose_queue(request)
                    return await handle(_limit_body_size(request, max_bytes))

                return guarded

        # An area without a tag holds pages, which are no part of the API.
        super().__init__(route_class=Guarded, tags=[tag] if tag else None, include_in_schema=bool(tag))
        self.roles = roles


def _check_role(user: User | None, roles: tuple[str, ...]) -> None:
    if roles != ANYONE:
        if user is None:
            raise HTTPException(401, "Sign in first.")
        if user.role not in roles:
            raise HTTPException(403, f"It needs another role than yours, which is {user.role}.")


def _limit_body_size(request: Request, max_bytes: int) -> Request:
    too_large = HTTPException(413, f"This is more than the limit of {max_bytes // MEGABYTE:,} MB.")
    if int(request.headers.get("content-length", 0)) > max_bytes:
        raise too_large
    received = 0

    async def receive() -> Message:
        nonlocal received
        message = await request.receive()
        received += len(message.get("body", b""))
        if received > max_bytes:
            raise too_large
        return message

    return Request(request.scope, receive)


async def _site(request: Request) -> Site:
    site: Site = request.app.state.site
    return site


async def _user(request: Request) -> User:
    user: User = request.state.user
    return user


CurrentSite = Annotated[Site, Depends(_site)]
CurrentUser = Annotated[User, Depends(_user)]
PathNumber = Annotated[int, Path(ge=0, lt=2**31)]


def course_forbidden() -> HTTPException:
    """The same whether it exists or not."""
    return HTTPException(403, "This belongs to none of your courses.")


def find_own_course(db: Connection, user: User, code: str) -> Course:
    if not user.may_see(find_row_id(db, courses, clean_code(code, "course"))):
        raise course_forbidden()
    return find_course(db, code)


def _own_lesson(lesson_id: PathNumber, site: CurrentSite, user: CurrentUser) -> Lesson:
    with site.reading() as db:
        found = read_lessons(db, lessons.c.id == lesson_id)
    if not user.may_see(found[0].course_id if found else None):
        raise course_forbidden()
    if not found:
        raise HTTPException(404, "There is no such lesson.")
    return found[0]


def _own_course(course: str, site: CurrentSite, user: CurrentUser) -> Course:
    with site.reading() as db:
        return find_own_course(db, user, course)


OwnLesson = Annotated[Lesson, Depends(_own_lesson)]
OwnCourse = Annotated[Course, Depends(_own_course)]


def _own_roll_call(lesson: OwnLesson, number: PathNumber, site: CurrentSite) -> int:
    with site.reading() as db:
        if not db.scalar(select(roll_calls.c.id).filter_by(id=number, lesson_id=lesson.id)):
            raise HTTPException(404, "This lesson has no such roll call.")
    return number


OwnRollCall = Annotated[int, Depends(_own_roll_call)]
