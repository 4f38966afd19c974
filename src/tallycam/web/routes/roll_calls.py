"""Taking the roll from photos, and undoing or moving a roll call."""

from dataclasses import dataclass
from datetime import datetime
from typing import Annotated

from fastapi import Body, Form, HTTPException, UploadFile

from tallycam.admin.accounts import User
from tallycam.admin.permissions import find_own_course
from tallycam.attendance.marks import overview, roll_call_edits
from tallycam.attendance.marks.move_preview import preview_move
from tallycam.attendance.marks.sheet_edits import resolve_lesson_time
from tallycam.attendance.roll.class_photos import read_class_photos
from tallycam.attendance.roll.report import NO_CAPTURE_TIME_NOTICE
from tallycam.attendance.roll.take import roll
from tallycam.attendance.schedule.lessons import SeveralLessonsError
from tallycam.errors import TallycamError
from tallycam.messages import Hint, Message
from tallycam.store.site import Site
from tallycam.text import short_list
from tallycam.web.access import (
    MEGABYTE,
    TEACHERS,
    CurrentSite,
    CurrentUser,
    OwnCourse,
    OwnLesson,
    OwnRollCall,
    RoleRouter,
)
from tallycam.web.messages import page_texts
from tallycam.web.rendering import ActionResult, ConfirmationPrompt
from tallycam.web.transfers import saved_uploads
from tallycam.web.views import PhotoView, build_photo_views

api, uploads = RoleRouter(TEACHERS, "Lessons"), RoleRouter(TEACHERS, "Lessons", 500 * MEGABYTE)


@dataclass
class RollView:
    message: str
    notices: list[str]
    advice: str | None  # the notice that says why absences are unconfirmed
    location: str | None  # the lesson's page; none if nothing was recorded
    roll_call: int | None
    photos: list[PhotoView]  # They are kept only while a review is open, so this may be the only chance to see them.


@uploads.post("/api/lessons/{lesson_id}/roll")
def take_roll(
    lesson: OwnLesson,
    files: list[UploadFile],
    site: CurrentSite,
    user: CurrentUser,
    at: Annotated[str | None, Form()] = None,
    liveness: Annotated[bool, Form()] = False,
) -> RollView:
    """Take the roll from photos or clips. Their own time counts, else `at`, else the lesson's start."""
    return _take_roll(files, lesson.course, lesson.group, resolve_lesson_time(site, lesson, at), liveness, site, user)


@uploads.post("/api/course/roll")
def take_course_roll(
    course: OwnCourse,
    files: list[UploadFile],
    site: CurrentSite,
    user: CurrentUser,
    at: Annotated[str | None, Form()] = None,
    liveness: Annotated[bool, Form()] = False,
    new_lesson: Annotated[bool, Form()] = False,
    group: Annotated[str | None, Form()] = None,
) -> RollView:
    """For the lesson near `at`, or near the photos' own time. With `at=now`, photos without a time were just taken.

    A lesson is made if there is none. Where another lesson may be meant, the answer is 409 until `new_lesson` is set.
    """
    just_taken = at == "now"
    return _take_roll(
        files, course.code, group, None if just_taken else at, liveness, site, user, new_lesson, just_taken
    )


def _take_roll(
    files: list[UploadFile],
    course: str,
    group: str | None,
    at: datetime | str | None,
    liveness: bool,
    site: Site,
    user: User,
    new_lesson: bool = False,
    just_taken: bool = False,
) -> RollView:
    with saved_uploads(site, files) as (_, paths):
        result = roll(
            paths,
            course=course,
            at=at,
            group=group,
            new_lesson=new_lesson,
            just_taken=just_taken,
            liveness=liveness,
            by=user.name,
            site=site,
        )
    if result.question and result.group_choices:
        raise SeveralLessonsError(Message(result.question, Hint(web="Choose the group, and add the photo again.")))
    if result.question:
        raise HTTPException(409, result.question)
    if result.roll_call is None:
        raise TallycamError(NO_CAPTURE_TIME_NOTICE)
    lesson = overview.read_roll_call_lesson(site, result.roll_call)
    unmarked = f", {len(result.by_hand)} unmarked" * bool(result.by_hand)
    visitors = f", {len(result.visitors)} from other groups" * bool(result.visitors)
    strangers = f", {result.unknown_faces} unknown in the picture" * bool(result.unknown_faces)
    return RollView(
        f"{len(result.present)} present, {len(result.review)} to review{unmarked}{visitors}{strangers}.",
        page_texts(result.notices, site.folder),
        result.advice,
        f"/lessons/{lesson.id}",
        result.roll_call,
        build_photo_views(result.photos, result.face_labels, result.roll_call),
    )


@api.get("/api/lessons/{lesson_id}/roll-calls/{number}/photos")
def list_photos(call: OwnRollCall, site: CurrentSite) -> list[PhotoView]:
    """A roll call's photos, while one of its reviews is open."""
    stored = read_class_photos(call, site=site)
    return build_photo_views(stored.photos, stored.labels, call)


@api.delete("/api/lessons/{lesson_id}/roll-calls/{number}")
def undo_roll_call(lesson: OwnLesson, call: OwnRollCall, site: CurrentSite, user: CurrentUser) -> ActionResult:
    roll_call_edits.undo_roll_call(call, by=user.name, site=site)
    location = f"/lessons/{lesson.id}" if overview.lesson_exists(site, lesson) else "/today"
    return ActionResult("The roll call was undone.", location=location)


@api.get("/api/lessons/{lesson_id}/roll-calls/{number}/move")
def ask_to_move(
    call: OwnRollCall, course: OwnCourse, site: CurrentSite, at: str | None = None, group: str | None = None
) -> ConfirmationPrompt:
    """Where the roll call would move to, and whose marks would be lost."""
    move = preview_move(call, at, course.code, group, site=site)
    lost = (
        f"These people are not on that roster, so the record of seeing them is lost: {short_list(map(str, move.lost))}."
    )
    return ConfirmationPrompt(
        f"Move roll call {call} from {move.source} to {move.target}?",
        ["There is no lesson at that time yet."] if move.is_new_lesson else [],
        [lost] if move.lost else [],
    )


@api.post("/api/lessons/{lesson_id}/roll-calls/{number}/move")
def move_roll_call(
    call: OwnRollCall,
    site: CurrentSite,
    user: CurrentUser,
    course: Annotated[str, Body()],
    at: Annotated[str | None, Body()] = None,
    group: Annotated[str | None, Body()] = None,
) -> ActionResult:
    target = find_own_course(site, user, course)
    new_lesson = roll_call_edits.move_roll_call(call, at, course=target.code, group=group, by=user.name, site=site)
    return ActionResult(
        f"Moved to {new_lesson}.",
        roll_call_edits.explain_unmarked_after_move(call, site=site),
        location=f"/lessons/{new_lesson.id}",
    )
