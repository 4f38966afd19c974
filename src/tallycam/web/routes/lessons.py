"""The teacher's day: lessons, reviews and marks."""

from dataclasses import dataclass
from datetime import date, datetime, timedelta
from typing import Annotated, Literal

from fastapi import Body, HTTPException, Request, Response
from pydantic import BaseModel
from sqlalchemy import exists, select

from tallycam.attendance.marks import manual, review
from tallycam.attendance.marks.sheet import LessonSheet, Mark, read_sheet
from tallycam.attendance.marks.undo import UndoToken, undo_marks, undoable
from tallycam.attendance.marks.unfinished import find_latest_unfinished
from tallycam.attendance.people.lookup import Person, course_by_id
from tallycam.attendance.policy import read_policy
from tallycam.attendance.roll.annotate import encode_face_crop
from tallycam.attendance.schedule.lesson_zones import is_today, today_for_courses
from tallycam.attendance.schedule.lessons import Lesson, cancel_lesson, find_lesson, find_or_add_lesson
from tallycam.attendance.search import clamp_limit, search_condition
from tallycam.clock import parse_day
from tallycam.errors import TallycamError
from tallycam.store.changes import changing
from tallycam.store.rows import now
from tallycam.store.site import Site
from tallycam.store.tables import courses, lessons, photos, roll_calls
from tallycam.store.templates import decode_jpeg
from tallycam.text import short_list
from tallycam.web.access import TEACHERS, CurrentSite, CurrentUser, OwnCourse, OwnLesson, RoleRouter
from tallycam.web.rendering import ActionResult, UndoRequest, render_page
from tallycam.web.routes.courses import list_courses
from tallycam.web.transfers import jpeg_response
from tallycam.web.views import LessonView, SheetView, lesson_views, of_user, sheet_view

pages, api = RoleRouter(TEACHERS), RoleRouter(TEACHERS, "Lessons")

Status = Literal["present", "late", "absent", "excused"]
_LESSONS_SHOWN, _COURSES_SHOWN = 60, 12
_REMINDED = timedelta(weeks=4)  # of unmarked students, and for ever of reviews


class MarksForm(BaseModel):
    """The status `camera` takes a decision back. `rest` adds everyone who is still unmarked, or only those
    of them who are `among` some ids. Without a `note` a mark keeps its own, and "" clears it.
    """

    status: Status | Literal["camera"]
    people: list[str] = []
    rest: bool = False
    among: list[str] | None = None
    note: str | None = None


@dataclass(frozen=True)
class ChangedSheetView(SheetView):
    message: str
    undo: UndoRequest | None


@pages.get("/today")
def today_page(request: Request, site: CurrentSite, user: CurrentUser, day: str = "", q: str = "") -> Response:
    with site.reading() as db:
        today = today_for_courses(db, read_policy(db).zone, of_user(user, courses.c.id))
        shown = parse_day(day) if day else today
        others = (
            of_user(user, lessons.c.course_id),
            lessons.c.day != shown if day else ~is_today(db),
            lessons.c.day <= today + timedelta(days=1),
        )
        waiting = lesson_views(
            db, lessons.c.id.in_(find_latest_unfinished(db, today - _REMINDED, _COURSES_SHOWN, *others))
        )
    found = list_lessons(site, user, shown if day else None, q, _LESSONS_SHOWN + 1)
    own = list_courses(site, user, limit=_COURSES_SHOWN + 1)
    timetabled = {lesson.course for lesson in found}
    return render_page(
        request,
        "today",
        day=shown,
        is_today=shown == today,
        around=(shown - timedelta(days=1), shown + timedelta(days=1)),
        now=now(),
        lessons=found[:_LESSONS_SHOWN],
        has_more=len(found) > _LESSONS_SHOWN,
        waiting=waiting,
        has_courses=bool(own),
        others=[view for view in own if view.code not in timetabled] if len(own) <= _COURSES_SHOWN else [],
    )


@pages.get("/lessons/{lesson_id}")
def lesson_page(request: Request, lesson: OwnLesson, site: CurrentSite) -> Response:
    kept = exists().where(photos.c.roll_call_id == roll_calls.c.id).label("kept")
    with site.reading() as db:
        calls = db.execute(select(roll_calls, kept).filter_by(lesson_id=lesson.id).order_by(roll_calls.c.id)).all()
    return render_page(request, "lesson", sheet=read_lesson(lesson, site), calls=calls, zone=lesson.zone)


@api.get("/api/lessons")
def list_lessons(
    site: CurrentSite, user: CurrentUser, day: date | None = None, q: str = "", limit: int = 1000
) -> list[LessonView]:
    """Your lessons on a day, by default today where each is held. `q` narrows them to a course's code or title."""
    with site.reading() as db:
        named = search_condition(q, *courses.c["code", "title"])
        chosen = select(lessons.c.id).join(courses).where(of_user(user, lessons.c.course_id), named)
        chosen = chosen.where(lessons.c.day == day if day else is_today(db)).order_by(*lessons.c["starts_at", "id"])
        return lesson_views(db, lessons.c.id.in_(db.scalars(chosen.limit(min(clamp_limit(limit), 10_000))).all()))


@api.get("/api/lessons/{lesson_id}")
def read_lesson(lesson: OwnLesson, site: CurrentSite) -> SheetView:
    with site.reading() as db:
        return sheet_view(db, read_sheet(db, lesson))


@api.post("/api/course/roll-by-hand")
def start_roll_by_hand(course: OwnCourse, site: CurrentSite, user: CurrentUser) -> ActionResult:
    """The `location` of the lesson that is on now. One is made if there is none."""
    with changing(site, user.name) as change:
        lesson = find_or_add_lesson(change, course, now())
    return ActionResult(f"Mark {lesson} on its sheet.", location=f"/lessons/{lesson.id}")


@api.post("/api/lessons/{lesson_id}/marks")
def set_marks(lesson: OwnLesson, marking: MarksForm, site: CurrentSite, user: CurrentUser) -> ChangedSheetView:
    """Mark people by hand. No camera changes that."""
    if not (marking.people or marking.rest):
        raise TallycamError("Say whom to mark: choose them, or everyone still unmarked.")
    with undoable(site, user.name, lesson) as (change, token):
        sheet = read_sheet(change.db, lesson)
        chosen = [mark.person for mark in _marks_of(sheet, *marking.people)]
        if marking.rest:
            shown = sheet.marks.keys() if marking.among is None else set(marking.among)
            chosen += [person for person in sheet.unmarked if person.code in shown and person not in chosen]
        manual.set_marks(change, lesson, chosen, marking.status, marking.note)
    return _changed_sheet_view(lesson, chosen, marking.status, token, site)


@api.post("/api/lessons/{lesson_id}/reviews")
def settle_review(
    lesson: OwnLesson,
    person: Annotated[str, Body()],
    status: Annotated[Status, Body()],
    site: CurrentSite,
    user: CurrentUser,
) -> ChangedSheetView:
    with undoable(site, user.name, lesson) as (change, token):
        (mark,) = _marks_of(read_sheet(change.db, lesson), person)
        if not mark.queued or lesson.cancelled:
            raise HTTPException(409, "This review has been settled already.")
        manual.set_marks(change, lesson, [mark.person], status, None, settles=True)
    return _changed_sheet_view(lesson, [mark.person], status, token, site)


@api.post("/api/lessons/{lesson_id}/undo")
def undo(
    lesson: OwnLesson, token: Annotated[str, Body(embed=True)], site: CurrentSite, user: CurrentUser
) -> ActionResult:
    """Take back a change of marks, within an hour. Its answer's `undo` holds the token."""
    kept = undo_marks(lesson, token, by=user.name, site=site)
    return ActionResult(
        "Undone.", [f"These marks have been changed again since, and stay: {short_list(kept)}"] if kept else []
    )


def _changed_sheet_view(
    lesson: Lesson, people: list[Person], status: str, token: UndoToken, site: Site
) -> ChangedSheetView:
    who = (people[0].name or people[0].code) if len(people) == 1 else f"{len(people):,} people"
    message = f"{who}: {'as the camera saw it' if status == manual.CAMERA else status}."
    back = UndoRequest("POST", f"/api/lessons/{lesson.id}/undo", {"token": token.text}) if token.text else None
    return ChangedSheetView(**vars(read_lesson(lesson, site)), message=message, undo=back)


@api.get("/api/lessons/{lesson_id}/faces/{which}", response_class=Response)
def face(lesson: OwnLesson, which: Literal["seen", "portrait"], person: str, site: CurrentSite) -> Response:
    """The face that the camera saw, or the portrait that it was compared with."""
    with site.reading() as db:
        sheet = read_sheet(db, lesson)
    (found,) = review.read_evidence(_marks_of(sheet, person), site=site)
    # The portrait is cut as closely as the crop, so that the two can be compared.
    return jpeg_response(
        found.crop if which == "seen" else found.portrait and encode_face_crop(decode_jpeg(found.portrait))
    )


@api.put("/api/lessons/{lesson_id}/cancelled")
def set_cancelled(
    lesson: OwnLesson, cancelled: Annotated[bool, Body(embed=True)], site: CurrentSite, user: CurrentUser
) -> ActionResult:
    at = lesson.starts_at if lesson.cancelled else time_of(lesson, site)
    if cancelled != lesson.cancelled:
        cancel_lesson(lesson.course, at, cancelled=cancelled, by=user.name, site=site)
    back = UndoRequest("PUT", f"/api/lessons/{lesson.id}/cancelled", {"cancelled": not cancelled})
    message = "The lesson is cancelled, and counts against nobody." if cancelled else "The lesson is restored."
    return ActionResult(message, undo=back)


def time_of(lesson: Lesson, site: Site) -> datetime:
    """The register knows a lesson by its course and time. That must not lead to another one."""
    with site.reading() as db:
        if find_lesson(db, course_by_id(db, lesson.course_id), lesson.starts_at).id != lesson.id:
            raise HTTPException(409, f"{lesson.course} has another lesson at this very time. Use that one.")
    return lesson.starts_at


def _marks_of(sheet: LessonSheet, *people: str) -> list[Mark]:
    """It says nothing of anyone outside the lesson, not even that they exist."""
    if (outsider := next((code for code in people if code not in sheet.marks), None)) is not None:
        raise HTTPException(404, f"Nobody with the id {outsider!r} is on this lesson's roster.")
    return [sheet.marks[code] for code in people]
