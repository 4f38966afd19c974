"""The teacher's day: lessons, reviews and marks."""

from datetime import date, datetime, timedelta
from typing import Annotated, Literal

from fastapi import Body, HTTPException, Request, Response
from pydantic import BaseModel
from sqlalchemy import exists, select

from tallycam.attendance import corrections, review
from tallycam.attendance.clock import parse_day
from tallycam.attendance.lessons import Lesson, cancel_lesson, find_lesson
from tallycam.attendance.lookup import course_by_id
from tallycam.attendance.policy import read_policy
from tallycam.attendance.roll_pictures import small_jpeg
from tallycam.attendance.sheets import Mark, read_sheet
from tallycam.store.rows import now
from tallycam.store.site import Site
from tallycam.store.tables import courses, lessons, marks, photos, roll_calls
from tallycam.store.templates import from_jpeg
from tallycam.web.access import TEACHERS, Area, Me, OwnLesson, TheSite
from tallycam.web.rendering import Done, page
from tallycam.web.routes.courses import list_courses
from tallycam.web.searching import at_most, matching
from tallycam.web.transfers import picture
from tallycam.web.views import LessonView, SheetView, lesson_views, of_user, sheet_view

pages, api = Area(TEACHERS), Area(TEACHERS, "Lessons")

Status = Literal["present", "late", "absent", "excused"]
_LESSONS_SHOWN, _COURSES_SHOWN = 60, 12


class Marking(BaseModel):
    """The status `camera` takes a decision back. `rest` adds everyone who is still unmarked."""

    status: Status | Literal["camera"]
    people: list[str] = []
    rest: bool = False
    note: str | None = None


@pages.get("/today")
def today_page(request: Request, site: TheSite, user: Me, day: str = "", q: str = "") -> Response:
    with site.reading() as db:
        today = read_policy(db).today
        shown = parse_day(day) if day else today
        queued = select(marks.c.lesson_id).where(marks.c.queued, marks.c.counts)
        open_reviews = (lessons.c.id.in_(queued), lessons.c.day != shown, lessons.c.cancelled.is_(None))
        latest = select(lessons.c.id).where(of_user(user, lessons.c.course_id), *open_reviews)
        latest = latest.order_by(lessons.c.starts_at.desc()).limit(_COURSES_SHOWN)
        waiting = lesson_views(db, lessons.c.id.in_(db.scalars(latest).all()))
    found = list_lessons(site, user, shown, q, _LESSONS_SHOWN + 1)
    own = list_courses(site, user, limit=_COURSES_SHOWN + 1)
    timetabled = {lesson.course for lesson in found}
    return page(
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
        others=[one for one in own if one.code not in timetabled] if len(own) <= _COURSES_SHOWN else [],
    )


@pages.get("/lessons/{lesson_id}")
def lesson_page(request: Request, lesson: OwnLesson, site: TheSite) -> Response:
    kept = exists().where(photos.c.roll_call_id == roll_calls.c.id).label("kept")
    with site.reading() as db:
        calls = db.execute(select(roll_calls, kept).filter_by(lesson_id=lesson.id).order_by(roll_calls.c.id)).all()
    return page(request, "lesson", sheet=read_lesson(lesson, site), calls=calls, zone=lesson.zone)


@api.get("/api/lessons")
def list_lessons(site: TheSite, user: Me, day: date | None = None, q: str = "", limit: int = 1000) -> list[LessonView]:
    """Your lessons on a day, by default today. `q` narrows them to a course's code or title."""
    with site.reading() as db:
        named = matching(q, *courses.c["code", "title"])
        chosen = select(lessons.c.id).join(courses).where(of_user(user, lessons.c.course_id), named)
        chosen = chosen.where(lessons.c.day == (day or read_policy(db).today)).order_by(*lessons.c["starts_at", "id"])
        return lesson_views(db, lessons.c.id.in_(db.scalars(chosen.limit(min(at_most(limit), 10_000))).all()))


@api.get("/api/lessons/{lesson_id}")
def read_lesson(lesson: OwnLesson, site: TheSite) -> SheetView:
    with site.reading() as db:
        return sheet_view(db, read_sheet(db, lesson))


@api.post("/api/lessons/{lesson_id}/marks")
def set_marks(lesson: OwnLesson, marking: Marking, site: TheSite, user: Me) -> SheetView:
    """Mark people by hand. No camera changes that."""
    _marks_of(lesson, site, *marking.people)
    sheet = corrections.mark(lesson.course, time_of(lesson, site), **marking.model_dump(), by=user.name, site=site)
    with site.reading() as db:
        return sheet_view(db, sheet)


@api.post("/api/lessons/{lesson_id}/reviews")
def settle_review(
    lesson: OwnLesson, person: Annotated[str, Body()], status: Annotated[Status, Body()], site: TheSite, user: Me
) -> SheetView:
    if not _marks_of(lesson, site, person)[0].queued:
        raise HTTPException(409, "This review has been settled already.")
    review.settle(person, status, course=lesson.course, at=time_of(lesson, site), by=user.name, site=site)
    return read_lesson(lesson, site)


@api.get("/api/lessons/{lesson_id}/faces/{which}", response_class=Response)
def face(lesson: OwnLesson, which: Literal["seen", "portrait"], person: str, site: TheSite) -> Response:
    """The face that the camera saw, or the portrait that it was compared with."""
    (found,) = review.evidence(_marks_of(lesson, site, person), site=site)
    # The portrait is cut as closely as the crop, so that the two can be compared.
    return picture(found.crop if which == "seen" else found.portrait and small_jpeg(from_jpeg(found.portrait)))


@api.put("/api/lessons/{lesson_id}/cancelled")
def set_cancelled(lesson: OwnLesson, cancelled: Annotated[bool, Body(embed=True)], site: TheSite, user: Me) -> Done:
    at = lesson.starts_at if lesson.cancelled else time_of(lesson, site)
    if cancelled != lesson.cancelled:
        cancel_lesson(lesson.course, at, cancelled=cancelled, by=user.name, site=site)
    return Done("The lesson is cancelled, and counts against nobody." if cancelled else "The lesson is restored.")


def time_of(lesson: Lesson, site: Site) -> datetime:
    """The register knows a lesson by its course and time. That must not lead to another one."""
    with site.reading() as db:
        if find_lesson(db, course_by_id(db, lesson.course_id), lesson.starts_at).id != lesson.id:
            raise HTTPException(409, f"{lesson.course} has another lesson at this very time. Use that one.")
    return lesson.starts_at


def _marks_of(lesson: Lesson, site: Site, *people: str) -> list[Mark]:
    """It says nothing of anyone outside the lesson, not even that they exist."""
    with site.reading() as db:
        found = read_sheet(db, lesson).marks
    if (outsider := next((code for code in people if code not in found), None)) is not None:
        raise HTTPException(404, f"Nobody with the id {outsider!r} is on this lesson's roster.")
    return [found[code] for code in people]
