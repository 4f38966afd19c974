"""Courses: their members, their timetables and their files for an LMS."""

from dataclasses import dataclass
from typing import Annotated, Any

from fastapi import Form, Request, Response, UploadFile
from pydantic import BaseModel
from sqlalchemy import select

from tallycam.attendance import courses as course_changes
from tallycam.attendance import timetable
from tallycam.attendance.clock import Period
from tallycam.attendance.codes import some
from tallycam.attendance.lessons import add_lesson
from tallycam.attendance.reports.lists import roster_list, student_count
from tallycam.attendance.uploads import MAX_BYTES
from tallycam.store.tables import courses, lessons
from tallycam.web.access import REGISTRARS, TEACHERS, Area, Me, OwnCourse, TheSite
from tallycam.web.rendering import Done, address, page
from tallycam.web.searching import at_most, matching
from tallycam.web.transfers import received
from tallycam.web.views import LessonView, lesson_views, of_user
from tallycam.web.wording import all_for_browser

pages, api = Area(TEACHERS), Area(TEACHERS, "Courses")
registry, uploads = Area(REGISTRARS, "Courses"), Area(REGISTRARS, "Courses", MAX_BYTES)

_SHOWN = 120
OptionalText = Annotated[str | None, Form()]


@dataclass(frozen=True)
class CourseView:
    code: str
    title: str | None
    students: int


class CourseDetails(BaseModel):
    code: str
    title: str | None = None
    campus: str | None = None


class Days(BaseModel):
    first_day: str | None = None
    last_day: str | None = None

    @property
    def period(self) -> Period:
        return Period.of(self.first_day, self.last_day)


class Joining(Days):
    people: list[str]


class Held(BaseModel):
    minutes: int = 90
    room: str | None = None
    title: str | None = None


class NewLesson(Held):
    at: str


class Weekly(Held):
    days: list[str]
    starts: str
    first_day: str
    last_day: str
    every: int = 1
    skip: list[str] = []


@pages.get("/courses")
def courses_page(request: Request, site: TheSite, user: Me, q: str = "") -> Response:
    found = list_courses(site, user, q, _SHOWN + 1)
    return page(request, "courses", courses=found[:_SHOWN], has_more=len(found) > _SHOWN)


@pages.get("/course")
def course_page(request: Request, course: OwnCourse, site: TheSite, user: Me) -> Response:
    table = roster_list(course.code, reasons=user.sees_all_courses, site=site).table
    roster = [dict(zip(table.header, row, strict=True)) for row in table.rows]
    return page(request, "course", course=course, lessons=course_lessons(course, site), roster=roster)


@api.get("/api/courses")
def list_courses(site: TheSite, user: Me, q: str = "", limit: int = 10_000) -> list[CourseView]:
    """Your courses. `q` is a part of a code or a title."""
    chosen = (of_user(user, courses.c.id), matching(q, *courses.c["code", "title"]))
    query = select(*courses.c["code", "title"], student_count()).where(*chosen).order_by(courses.c.code)
    with site.reading() as db:
        return [CourseView(row[0], row[1], row[2]) for row in db.execute(query.limit(at_most(limit)))]


@registry.post("/api/courses")
def set_course(details: CourseDetails, site: TheSite, user: Me) -> Done:
    """Add a course, or change its title or campus."""
    course_changes.set_course(details.code, title=details.title, campus=details.campus, by=user.name, site=site)
    return Done(f"Saved {details.code}.", location=address("/course", course=details.code))


@api.get("/api/course/lessons")
def course_lessons(course: OwnCourse, site: TheSite) -> list[LessonView]:
    with site.reading() as db:
        return lesson_views(db, lessons.c.course_id == course.id)


@api.post("/api/course/lessons")
def add_one_lesson(course: OwnCourse, new: NewLesson, site: TheSite, user: Me) -> Done:
    lesson = add_lesson(course.code, **new.model_dump(), by=user.name, site=site)
    return Done(f"Added {lesson}.", location=f"/lessons/{lesson.id}")


@api.post("/api/course/weekly")
def add_weekly(course: OwnCourse, rule: Weekly, site: TheSite, user: Me) -> Done:
    return _timetabled(timetable.add_weekly(course.code, **rule.model_dump(), by=user.name, site=site), site)


@uploads.post("/api/timetable")
def import_timetable(
    file: UploadFile,
    site: TheSite,
    user: Me,
    course: OptionalText = None,
    match: OptionalText = None,
    campus: OptionalText = None,
    first_day: OptionalText = None,
    last_day: OptionalText = None,
    dry_run: Annotated[bool, Form()] = False,
) -> Done:
    """Read lessons from an iCalendar file. Without a course, each event must name its own."""
    chosen: dict[str, Any] = {
        "course": course,
        "match": match,
        "campus": campus,
        "period": Period.of(first_day, last_day),
    }
    with received(site, [file]) as (_, (path,)):
        changes = timetable.import_timetable(path, **chosen, dry_run=dry_run, by=user.name, site=site)
    return _timetabled(changes, site, dry_run)


def _timetabled(changes: timetable.TimetableChanges, site: TheSite, dry_run: bool = False) -> Done:
    kinds = {kind: getattr(changes, kind) for kind in ("added", "changed", "cancelled", "removed")}
    summary = ", ".join(f"{len(its):,} {kind}" for kind, its in kinds.items() if its) or "nothing to change"
    previewed = [f"Would be {kind}: {some(its, 6)}" for kind, its in kinds.items() if its and dry_run]
    notices = all_for_browser([*previewed, *changes.notices], site)
    return Done(f"{'Preview only. ' * dry_run}Lessons: {summary}.", notices)


@registry.post("/api/course/members")
def join_course(course: OwnCourse, joining: Joining, site: TheSite, user: Me) -> Done:
    """Put known people on the course, or change their dates."""
    course_changes.join_course(course.code, joining.people, period=joining.period, by=user.name, site=site)
    return Done(f"On {course.code}: {some(joining.people)}.")


@registry.delete("/api/course/members")
def leave_course(course: OwnCourse, person: str, site: TheSite, user: Me, last_day: str | None = None) -> Done:
    """Their marks stay."""
    course_changes.leave_course(course.code, [person], last_day=last_day, by=user.name, site=site)
    return Done(f"Dropped {person} from {course.code}.")
