"""Courses: their details and their members."""

from dataclasses import dataclass

from fastapi import Request, Response
from pydantic import BaseModel
from sqlalchemy import select

from tallycam.attendance.people import courses as course_changes
from tallycam.attendance.reports.lists import roster_list, student_count
from tallycam.attendance.schedule.timetable import list_series
from tallycam.attendance.search import clamp_limit, search_condition
from tallycam.clock import Period
from tallycam.edits import ExpectedFields
from tallycam.store.tables import courses, lessons
from tallycam.text import short_list
from tallycam.web.access import REGISTRARS, TEACHERS, CurrentSite, CurrentUser, OwnCourse, RoleRouter
from tallycam.web.rendering import ActionResult, ConfirmationPrompt, build_url, render_page
from tallycam.web.views import LessonView, lesson_views, of_user

pages, api = RoleRouter(TEACHERS), RoleRouter(TEACHERS, "Courses")
registrar_api = RoleRouter(REGISTRARS, "Courses")

_MAX_COURSES_SHOWN = 120


@dataclass(frozen=True)
class CourseView:
    code: str
    title: str | None
    students: int


class CourseForm(BaseModel):
    code: str
    add: bool = False
    new_code: str | None = None
    title: str | None = None
    campus: str | None = None
    expected: ExpectedFields = None


class PeriodForm(BaseModel):
    first_day: str | None = None
    last_day: str | None = None

    @property
    def period(self) -> Period:
        return Period.parse(self.first_day, self.last_day)


class MembersForm(PeriodForm):
    people: list[str]


@pages.get("/courses")
def courses_page(request: Request, site: CurrentSite, user: CurrentUser, q: str = "") -> Response:
    found = list_courses(site, user, q, _MAX_COURSES_SHOWN + 1)
    return render_page(request, "courses", courses=found[:_MAX_COURSES_SHOWN], has_more=len(found) > _MAX_COURSES_SHOWN)


@pages.get("/course")
def course_page(request: Request, course: OwnCourse, site: CurrentSite, user: CurrentUser) -> Response:
    table = roster_list(course.code, reasons=user.sees_all_courses, site=site).table
    roster = [dict(zip(table.header, row, strict=True)) for row in table.rows]
    with site.reading() as db:
        contents = course_changes.count_course_contents(db, course.id)
    timetable = {"lessons": course_lessons(course, site), "rules": list_series(course.code, site=site)}
    return render_page(request, "course", course=course, roster=roster, contents=contents, **timetable)


@api.get("/api/courses")
def list_courses(site: CurrentSite, user: CurrentUser, q: str = "", limit: int = 10_000) -> list[CourseView]:
    """Your courses. `q` is a part of a code or a title."""
    chosen = (of_user(user, courses.c.id), search_condition(q, *courses.c["code", "title"]))
    query = select(*courses.c["code", "title"], student_count()).where(*chosen).order_by(courses.c.code)
    with site.reading() as db:
        return [CourseView(row[0], row[1], row[2]) for row in db.execute(query.limit(clamp_limit(limit)))]


@registrar_api.post("/api/courses")
def set_course(details: CourseForm, site: CurrentSite, user: CurrentUser) -> ActionResult:
    """Add a course, or change its code, title or campus. With `add`, a course that exists is refused."""
    saved, notices = course_changes.set_course(
        details.code, **details.model_dump(exclude={"code"}), by=user.name, site=site
    )
    return ActionResult(f"Saved {saved.code}.", notices, build_url("/course", course=saved.code))


@registrar_api.get("/api/course/deletion")
def ask_before_deleting(course: OwnCourse, site: CurrentSite) -> ConfirmationPrompt:
    with site.reading() as db:
        contents = course_changes.count_course_contents(db, course.id)
    warning = f"Its marks ({contents.marks:,}) will be erased for good. Export the term first if you need them."
    details = [f"It has {contents}. The students stay on the site, with their portraits and other courses."]
    return ConfirmationPrompt(f"Delete {course}?", details, [warning] * bool(contents.marks))


@registrar_api.delete("/api/course")
def delete_course(course: OwnCourse, site: CurrentSite, user: CurrentUser, with_marks: int = 0) -> ActionResult:
    """Its lessons and roster go too. If it has marks, `with_marks` must be their number."""
    course_changes.delete_course(course.code, with_marks=with_marks, by=user.name, site=site)
    return ActionResult(f"Deleted {course.code}.", location="/courses")


@api.get("/api/course/lessons")
def course_lessons(course: OwnCourse, site: CurrentSite) -> list[LessonView]:
    with site.reading() as db:
        return lesson_views(db, lessons.c.course_id == course.id)


@registrar_api.post("/api/course/members")
def join_course(course: OwnCourse, joining: MembersForm, site: CurrentSite, user: CurrentUser) -> ActionResult:
    """Put known people on the course, or change their dates."""
    course_changes.join_course(course.code, joining.people, period=joining.period, by=user.name, site=site)
    return ActionResult(f"On {course.code}: {short_list(joining.people)}.")


@registrar_api.delete("/api/course/members")
def leave_course(
    course: OwnCourse, person: str, site: CurrentSite, user: CurrentUser, last_day: str | None = None
) -> ActionResult:
    """Their marks stay."""
    course_changes.leave_course(course.code, [person], last_day=last_day, by=user.name, site=site)
    return ActionResult(f"Dropped {person} from {course.code}.")
