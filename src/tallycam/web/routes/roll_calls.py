"""Taking the roll from photos, and undoing or moving a roll call."""

from dataclasses import dataclass
from datetime import datetime
from typing import Annotated

from fastapi import Body, Form, HTTPException, UploadFile
from sqlalchemy import select

from tallycam.attendance import corrections
from tallycam.attendance.class_photos import class_photos
from tallycam.attendance.clock import parse_when
from tallycam.attendance.codes import some
from tallycam.attendance.lessons import lesson_near
from tallycam.attendance.move_preview import preview_move
from tallycam.attendance.roll import UNDATED, roll
from tallycam.errors import TallycamError
from tallycam.store.site import Site
from tallycam.store.tables import lessons
from tallycam.web.access import (
    MEGABYTE,
    TEACHERS,
    Area,
    Me,
    OwnCourse,
    OwnLesson,
    OwnRollCall,
    TheSite,
    own_course,
)
from tallycam.web.accounts import User
from tallycam.web.rendering import Done, Question
from tallycam.web.routes.lessons import time_of
from tallycam.web.transfers import received
from tallycam.web.views import PhotoView, photo_views
from tallycam.web.wording import all_for_browser

api, uploads = Area(TEACHERS, "Lessons"), Area(TEACHERS, "Lessons", 500 * MEGABYTE)


@dataclass
class RollTaken:
    message: str
    notices: list[str]
    advice: str | None  # that one of the notices which says why absences are unconfirmed
    location: str | None  # the lesson's page; none if nothing was recorded
    roll_call: int | None
    photos: list[PhotoView]  # They are kept only while a review is open, so this may be the only chance to see them.


@uploads.post("/api/lessons/{lesson_id}/roll")
def take_roll(
    lesson: OwnLesson,
    files: list[UploadFile],
    site: TheSite,
    user: Me,
    at: Annotated[str | None, Form()] = None,
    liveness: Annotated[bool, Form()] = False,
) -> RollTaken:
    """Take the roll from photos or clips. Their own time counts, else `at`, else the lesson's start."""
    when = time_of(lesson, site)
    if at and isinstance(given := parse_when(at), datetime):
        with site.reading() as db:
            when = given if lesson_near(db, lessons.c.course_id == lesson.course_id, given) == lesson else when
    return _roll(files, lesson.course, when, liveness, site, user)


@uploads.post("/api/course/roll")
def take_course_roll(
    course: OwnCourse,
    files: list[UploadFile],
    site: TheSite,
    user: Me,
    at: Annotated[str | None, Form()] = None,
    liveness: Annotated[bool, Form()] = False,
    new_lesson: Annotated[bool, Form()] = False,
) -> RollTaken:
    """For the lesson near `at`, or near the photos' own time. With `at=now`, photos without a time were just taken.

    A lesson is made if there is none. Where another lesson may be meant, the answer is 409 until `new_lesson` is set.
    """
    just_taken = at == "now"
    return _roll(files, course.code, None if just_taken else at, liveness, site, user, new_lesson, just_taken)


def _roll(
    files: list[UploadFile],
    course: str,
    at: datetime | str | None,
    liveness: bool,
    site: Site,
    user: User,
    new_lesson: bool = False,
    just_taken: bool = False,
) -> RollTaken:
    with received(site, files) as (_, paths):
        result = roll(
            paths,
            course=course,
            at=at,
            new_lesson=new_lesson,
            just_taken=just_taken,
            liveness=liveness,
            by=user.name,
            site=site,
        )
    if result.question:
        raise HTTPException(409, result.question)
    if result.roll_call is None:
        raise TallycamError(UNDATED)
    with site.reading() as db:
        lesson, _ = corrections.find_roll_call(db, result.roll_call)
    unmarked = f", {len(result.by_hand)} unmarked" * bool(result.by_hand)
    strangers = f", {result.unknown_faces} unknown in the picture" * bool(result.unknown_faces)
    return RollTaken(
        f"{len(result.present)} present, {len(result.review)} to review{unmarked}{strangers}.",
        all_for_browser(result.notices, site),
        result.advice,
        f"/lessons/{lesson.id}",
        result.roll_call,
        photo_views(result.photos, result.bearers, result.roll_call),
    )


@api.get("/api/lessons/{lesson_id}/roll-calls/{number}/photos")
def kept_photos(call: OwnRollCall, site: TheSite) -> list[PhotoView]:
    """A roll call's photos, while one of its reviews is open."""
    kept = class_photos(call, site=site)
    return photo_views(kept.photos, kept.bearers, call)


@api.delete("/api/lessons/{lesson_id}/roll-calls/{number}")
def undo_roll_call(lesson: OwnLesson, call: OwnRollCall, site: TheSite, user: Me) -> Done:
    corrections.undo_roll_call(call, by=user.name, site=site)
    with site.reading() as db:
        remains = db.scalar(select(lessons.c.id).filter_by(id=lesson.id))
    return Done("The roll call was undone.", location=f"/lessons/{lesson.id}" if remains else "/today")


@api.get("/api/lessons/{lesson_id}/roll-calls/{number}/move")
def ask_to_move(call: OwnRollCall, course: OwnCourse, site: TheSite, at: str | None = None) -> Question:
    """Where the roll call would move to, and whose marks would be lost."""
    move = preview_move(call, at, course.code, site=site)
    lost = f"These people are not on that roster, so the record of seeing them is lost: {some(map(str, move.lost))}."
    return Question(
        f"Move roll call {call} from {move.source} to {move.target}?",
        ["There is no lesson at that time yet."] if move.is_new_lesson else [],
        [lost] if move.lost else [],
    )


@api.post("/api/lessons/{lesson_id}/roll-calls/{number}/move")
def move_roll_call(
    call: OwnRollCall,
    site: TheSite,
    user: Me,
    course: Annotated[str, Body()],
    at: Annotated[str | None, Body()] = None,
) -> Done:
    with site.reading() as db:
        target = own_course(db, user, course)
    moved = corrections.move_roll_call(call, at, course=target.code, by=user.name, site=site)
    return Done(f"Moved to {moved}.", corrections.advice_after_move(call, site=site), location=f"/lessons/{moved.id}")
