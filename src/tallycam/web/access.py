"""Who may call what. Every route belongs to an `Area`, so none can be added without saying who it is for."""

from collections.abc import Callable, Coroutine
from inspect import iscoroutinefunction
from typing import Annotated, Any

from fastapi import APIRouter, Depends, HTTPException, Path, Request, Response
from fastapi.routing import APIRoute
from sqlalchemy import Connection, select
from starlette.types import Message

from tallycam.attendance.codes import clean_code
from tallycam.attendance.lessons import Lesson, read_lessons
from tallycam.attendance.lookup import Course, find_course, row_id
from tallycam.store.site import Site
from tallycam.store.tables import courses, lessons, roll_calls
from tallycam.web.accounts import ROLES, User
from tallycam.web.turns import choose_queue, in_turn

ANYONE = ("anyone",)
ADMINS = ("admin",)
REGISTRARS = (*ADMINS, "registrar")
TEACHERS = (*REGISTRARS, "teacher")
ANALYSTS = (*ADMINS, "analyst")
STAFF = tuple(ROLES)
KIOSKS = ("kiosk",)
MEGABYTE = 2**20


class Area(APIRouter):
    """Routes for some `roles`. The role and the size are checked before any of the body is read.

    Where more than a megabyte may be sent, requests with files are worked on in turn.
    """

    def __init__(self, roles: tuple[str, ...], tag: str | None = None, max_bytes: int = MEGABYTE) -> None:
        class Guarded(APIRoute):
            def __init__(self, path: str, endpoint: Callable[..., Any], **options: Any) -> None:
                takes_turns = max_bytes > MEGABYTE and not iscoroutinefunction(endpoint)
                super().__init__(path, in_turn(endpoint) if takes_turns else endpoint, **options)

            def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
                handle = super().get_route_handler()

                async def guarded(request: Request) -> Response:
                    _admit(request.state.user, roles)
                    choose_queue(request)
                    return await handle(_limited(request, max_bytes))

                return guarded

        # An area without a tag holds pages, which are no part of the API.
        super().__init__(route_class=Guarded, tags=[tag] if tag else None, include_in_schema=bool(tag))
        self.roles = roles


def _admit(user: User | None, roles: tuple[str, ...]) -> None:
    if roles != ANYONE:
        if user is None:
            raise HTTPException(401, "Sign in first.")
        if user.role not in roles:
            raise HTTPException(403, f"It needs another role than yours, which is {user.role}.")


def _limited(request: Request, max_bytes: int) -> Request:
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


TheSite = Annotated[Site, Depends(_site)]
Me = Annotated[User, Depends(_user)]
Number = Annotated[int, Path(ge=0, lt=2**31)]


def not_theirs() -> HTTPException:
    """The same whether it exists or not."""
    return HTTPException(403, "This belongs to none of your courses.")


def own_course(db: Connection, user: User, code: str) -> Course:
    if not user.may_see(row_id(db, courses, clean_code(code, "course"))):
        raise not_theirs()
    return find_course(db, code)


def _own_lesson(lesson_id: Number, site: TheSite, user: Me) -> Lesson:
    with site.reading() as db:
        found = read_lessons(db, lessons.c.id == lesson_id)
    if not user.may_see(found[0].course_id if found else None):
        raise not_theirs()
    if not found:
        raise HTTPException(404, "There is no such lesson.")
    return found[0]


def _own_course(course: str, site: TheSite, user: Me) -> Course:
    with site.reading() as db:
        return own_course(db, user, course)


OwnLesson = Annotated[Lesson, Depends(_own_lesson)]
OwnCourse = Annotated[Course, Depends(_own_course)]


def _own_roll_call(lesson: OwnLesson, number: Number, site: TheSite) -> int:
    with site.reading() as db:
        if not db.scalar(select(roll_calls.c.id).filter_by(id=number, lesson_id=lesson.id)):
            raise HTTPException(404, "This lesson has no such roll call.")
    return number


OwnRollCall = Annotated[int, Depends(_own_roll_call)]
