"""Checking in by code: the screen in the room, and the student's phone."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import datetime
from typing import Annotated

from fastapi import Body, Request, Response

from tallycam.attendance.code_check_in import code_screen
from tallycam.attendance.code_check_in.check_in import check_in_by_code
from tallycam.attendance.code_check_in.code_screen import CodeScreen
from tallycam.attendance.code_check_in.doubts import CheckInDoubt, list_doubtful_check_ins
from tallycam.output.qr import qr_data_url
from tallycam.web.access import STUDENTS, TEACHERS, CurrentSite, CurrentStudent, CurrentUser, OwnLesson, RoleRouter
from tallycam.web.rendering import ActionResult, absolute_url, render_page

teacher_pages, teacher_api = RoleRouter(TEACHERS), RoleRouter(TEACHERS, "Checking in by code")
student_pages, student_api = RoleRouter(STUDENTS), RoleRouter(STUDENTS, "Checking in by code")

# Writers take turns anyway. Without their own queue, a lecture's check-ins would occupy every thread of the server,
# and the code on the screen would stop changing.
_CHECK_IN_QUEUE = ThreadPoolExecutor(1, "check-in")


@dataclass(frozen=True)
class CodeScreenView(CodeScreen):
    qr_code: str  # a data URL


@dataclass(frozen=True)
class DoubtView:
    id: str
    name: str | None
    doubts: list[CheckInDoubt]


@dataclass(frozen=True)
class CheckInResult:
    course: str
    starts_at: datetime
    status: str
    decided_by_staff: bool  # A check-in does not change such a mark.
    is_visit: bool  # It is another group's lesson, which counts only if the teacher credits it.


@teacher_api.post("/api/lessons/{lesson_id}/check-in")
def start_check_in(lesson: OwnLesson, site: CurrentSite, user: CurrentUser) -> ActionResult:
    code_screen.start_code_check_in(site, lesson, by=user.name)
    return ActionResult("", location=f"/lessons/{lesson.id}/check-in")


@teacher_pages.get("/lessons/{lesson_id}/check-in")
def screen_page(request: Request, lesson: OwnLesson) -> Response:
    return render_page(request, "code_screen", lesson=lesson)


@teacher_api.get("/api/lessons/{lesson_id}/check-in")
def read_screen(request: Request, lesson: OwnLesson, site: CurrentSite) -> CodeScreenView:
    """The code to show now. Ask again after `changes_in_s`."""
    screen = code_screen.read_code_screen(site, lesson, absolute_url(request, ""))
    return CodeScreenView(**vars(screen), qr_code=qr_data_url(screen.url))


@teacher_api.post("/api/lessons/{lesson_id}/check-in/on-time")
def count_as_on_time(lesson: OwnLesson, site: CurrentSite, user: CurrentUser) -> ActionResult:
    """Nobody is late who has checked in, or does so in the next three minutes."""
    late_after = code_screen.count_as_on_time(site, lesson, by=user.name)
    return ActionResult(f"Check-ins count as on time until {late_after:%H:%M}.")


@teacher_api.get("/api/lessons/{lesson_id}/check-in/doubts")
def list_doubts(lesson: OwnLesson, site: CurrentSite) -> list[DoubtView]:
    """The check-ins that look suspicious, until their marks are decided by hand."""
    doubtful = list_doubtful_check_ins(site, lesson)
    return [DoubtView(check_in.person.code, check_in.person.name, check_in.doubts) for check_in in doubtful]


@student_pages.get("/my/check-in")
def check_in_page(request: Request, student: CurrentStudent) -> Response:
    """The QR code leads here. The page's script sends the code that follows the `#`."""
    return render_page(request, "student_check_in", student=student.person)


@student_api.post("/api/my/check-in")
async def check_in(
    code: Annotated[str, Body(embed=True, max_length=40)], request: Request, site: CurrentSite, student: CurrentStudent
) -> CheckInResult:
    # Guesses are counted by student and not by address, which a whole lecture may share.
    guesses = request.app.state.guesses_by_student
    guesses.record_attempt(student.person.id)
    address = request.client.host if request.client else ""
    queued = _CHECK_IN_QUEUE.submit(check_in_by_code, site, student, code, address, request.state.received_at)
    mark = await asyncio.wrap_future(queued)
    guesses.reset(student.person.id, only_last=True)
    return CheckInResult(
        mark.lesson.course, mark.lesson.starts_at, mark.status, mark.decided_by is not None, mark.is_visit
    )
