"""The teacher's day: lessons, roll calls, reviews and marks."""

from dataclasses import dataclass
from datetime import date, datetime, timedelta
from typing import Annotated, Literal

from fastapi import Body, Form, HTTPException, Request, Response, UploadFile
from pydantic import BaseModel
from sqlalchemy import exists, select

from tallycam.attendance import corrections, review
from tallycam.attendance.class_photos import class_photos
from tallycam.attendance.clock import parse_day, parse_when
from tallycam.attendance.lessons import Lesson, cancel_lesson, find_lesson, lesson_near
from tallycam.attendance.lookup import course_by_id
from tallycam.attendance.policy import read_policy
from tallycam.attendance.roll import roll
from tallycam.attendance.roll_pictures import small_jpeg
from tallycam.attendance.sheets import Mark, read_sheet
from tallycam.errors import TallycamError
from tallycam.store.rows import now
from tallycam.store.site import Site
from tallycam.store.tables import courses, lessons, marks, photos, roll_calls
from tallycam.store.templates import from_jpeg
from tallycam.web.access import MEGABYTE, TEACHERS, Area, Me, Number, OwnCourse, OwnLesson, TheSite, own_course
from tallycam.web.accounts import User
from tallycam.web.rendering import Done, page
from tallycam.web.routes.courses import list_courses
from tallycam.web.transfers import picture, received
from tallycam.web.views import LessonView, PhotoView, SheetView, lesson_views, of_user, photo_views, sheet_view
from tallycam.web.wording import all_for_browser

pages, api, uploads = Area(TEACHERS), Area(TEACHERS, "Lessons"), Area(TEACHERS, "Lessons", 500 * MEGABYTE)

Status = Literal["present", "late", "absent", "excused"]
_LESSONS_SHOWN, _COURSES_SHOWN = 60, 12


class Marking(BaseModel):
    """The status `camera` takes a decision back. `rest` adds everyone who is still unmarked."""

    status: Status | Literal["camera"]
    people: list[str] = []
    rest: bool = False
    note: str | None = None


@dataclass
class RollTaken:
    message: str
    notices: list[str]
    location: str | None  # the lesson's page; none if nothing was recorded
    roll_call: int | None
    photos: list[PhotoView]  # They are kept only while a review is open, so this may be the only chance to see them.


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
        named = courses.c.code.icontains(q, autoescape=True) | courses.c.title.icontains(q, autoescape=True)
        chosen = select(lessons.c.id).join(courses).where(of_user(user, lessons.c.course_id), named)
        chosen = chosen.where(lessons.c.day == (day or read_policy(db).today)).order_by(lessons.c.starts_at)
        return lesson_views(db, lessons.c.id.in_(db.scalars(chosen.limit(min(max(limit, 0), 10_000))).all()))


@api.get("/api/lessons/{lesson_id}")
def read_lesson(lesson: OwnLesson, site: TheSite) -> SheetView:
    with site.reading() as db:
        return sheet_view(db, read_sheet(db, lesson))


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
) -> RollTaken:
    """For the lesson near `at` (which may be `now`) or near the photos' own time. One is made if there is none."""
    return _roll(files, course.code, at, liveness, site, user)


def _roll(
    files: list[UploadFile], course: str, at: datetime | str | None, liveness: bool, site: Site, user: User
) -> RollTaken:
    with received(site, files) as (_, paths):
        result = roll(paths, course=course, at=at, liveness=liveness, by=user.name, site=site)
    if result.roll_call is None:
        raise TallycamError(result.notices[-1])
    with site.reading() as db:
        lesson, _ = corrections.find_roll_call(db, result.roll_call)
    strangers = f", {result.unknown_faces} unknown in the picture" * bool(result.unknown_faces)
    return RollTaken(
        f"{len(result.present)} present, {len(result.review)} to review{strangers}.",
        all_for_browser(result.notices, site),
        f"/lessons/{lesson.id}",
        result.roll_call,
        photo_views(result.photos, result.bearers, result.roll_call),
    )


@api.post("/api/lessons/{lesson_id}/marks")
def set_marks(lesson: OwnLesson, marking: Marking, site: TheSite, user: Me) -> SheetView:
    """Mark people by hand. No camera changes that."""
    _marks_of(lesson, site, *marking.people)
    where = (lesson.course, time_of(lesson, site))
    how = {"rest": marking.rest, "note": marking.note, "by": user.name, "site": site}
    corrections.mark(*where, marking.status, marking.people, **how)  # type: ignore[arg-type]
    return read_lesson(lesson, site)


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


@api.get("/api/lessons/{lesson_id}/roll-calls/{number}/photos")
def kept_photos(lesson: OwnLesson, number: Number, site: TheSite) -> list[PhotoView]:
    """A roll call's photos, while one of its reviews is open."""
    kept = class_photos(own_roll_call(lesson, number, site), site=site)
    return photo_views(kept.photos, kept.bearers, number)


@api.delete("/api/lessons/{lesson_id}/roll-calls/{number}")
def undo_roll_call(lesson: OwnLesson, number: Number, site: TheSite, user: Me) -> Done:
    corrections.undo_roll_call(own_roll_call(lesson, number, site), by=user.name, site=site)
    with site.reading() as db:
        remains = db.scalar(select(lessons.c.id).filter_by(id=lesson.id))
    return Done("The roll call was undone.", location=f"/lessons/{lesson.id}" if remains else "/today")


@api.post("/api/lessons/{lesson_id}/roll-calls/{number}/move")
def move_roll_call(
    lesson: OwnLesson,
    number: Number,
    site: TheSite,
    user: Me,
    course: Annotated[str, Body()],
    at: Annotated[str | None, Body()] = None,
) -> Done:
    with site.reading() as db:
        target = own_course(db, user, course)
    moved = corrections.move_roll_call(
        own_roll_call(lesson, number, site), at, course=target.code, by=user.name, site=site
    )
    return Done(f"Moved to {moved}.", location=f"/lessons/{moved.id}")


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


def own_roll_call(lesson: Lesson, number: int, site: Site) -> int:
    with site.reading() as db:
        if not db.scalar(select(roll_calls.c.id).filter_by(id=number, lesson_id=lesson.id)):
            raise HTTPException(404, "This lesson has no such roll call.")
    return number


def _marks_of(lesson: Lesson, site: Site, *people: str) -> list[Mark]:
    """It says nothing of anyone outside the lesson, not even that they exist."""
    with site.reading() as db:
        found = read_sheet(db, lesson).marks
    if (outsider := next((code for code in people if code not in found), None)) is not None:
        raise HTTPException(404, f"Nobody with the id {outsider!r} is on this lesson's roster.")
    return [found[code] for code in people]
