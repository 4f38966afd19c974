"""Courses: their details and their members."""

from fastapi import Request, Response
from pydantic import BaseModel

from tallycam.attendance.lms.moodle.overview import read_moodle_reminders
from tallycam.attendance.marks.overview import LessonSummary, list_course_lessons
from tallycam.attendance.people import courses, directory
from tallycam.attendance.people.directory import CourseSummary
from tallycam.attendance.people.groups import list_group_names
from tallycam.attendance.people.thresholds import read_thresholds
from tallycam.attendance.reports.lists import roster_list
from tallycam.attendance.schedule.timetable import list_series
from tallycam.clock import Period
from tallycam.edits import ExpectedFields
from tallycam.text import short_list
from tallycam.web.access import REGISTRARS, TEACHERS, CurrentSite, CurrentUser, OwnCourse, RoleRouter
from tallycam.web.rendering import ActionResult, ConfirmationPrompt, build_url, render_page

pages, api = RoleRouter(TEACHERS), RoleRouter(TEACHERS, "Courses")
registrar_api = RoleRouter(REGISTRARS, "Courses")

_MAX_COURSES_SHOWN = 120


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
    matches = list_courses(site, user, q, _MAX_COURSES_SHOWN + 1)
    return render_page(
        request, "courses", courses=matches[:_MAX_COURSES_SHOWN], has_more=len(matches) > _MAX_COURSES_SHOWN
    )


@pages.get("/course")
def course_page(request: Request, course: OwnCourse, site: CurrentSite, user: CurrentUser) -> Response:
    table = roster_list(course.code, reasons=user.sees_all_courses, site=site).table
    roster = [dict(zip(table.header, row, strict=True)) for row in table.rows]
    contents = directory.read_course_contents(site, course)
    groups = list_group_names(course.code, site=site)
    timetable = {
        "groups": groups,
        "lessons": course_lessons(course, site),
        "rules": list_series(course.code, site=site),
    }
    return render_page(
        request,
        "course",
        course=course,
        roster=roster,
        contents=contents,
        moodle=read_moodle_reminders(site, [course.id]),
        thresholds=read_thresholds(course.code, site=site),
        **timetable,
    )


@api.get("/api/courses")
def list_courses(site: CurrentSite, user: CurrentUser, q: str = "", limit: int = 10_000) -> list[CourseSummary]:
    """Your courses. `q` is a part of a code or a title."""
    return directory.search_courses(site, user.visible_course_ids, q, limit)


@registrar_api.post("/api/courses")
def set_course(form: CourseForm, site: CurrentSite, user: CurrentUser) -> ActionResult:
    """Add a course, or change its code, title or campus. With `add`, a course that exists is refused."""
    course, notices = courses.set_course(form.code, **form.model_dump(exclude={"code"}), by=user.name, site=site)
    return ActionResult(f"Saved {course.code}.", notices, build_url("/course", course=course.code))


@registrar_api.get("/api/course/deletion")
def ask_before_deleting(course: OwnCourse, site: CurrentSite) -> ConfirmationPrompt:
    contents = directory.read_course_contents(site, course)
    warning = f"Its marks ({contents.marks:,}) will be erased for good. Export the term first if you need them."
    details = [f"It has {contents}. The students stay on the site, with their portraits and other courses."]
    return ConfirmationPrompt(f"Delete {course}?", details, [warning] * bool(contents.marks))


@registrar_api.delete("/api/course")
def delete_course(course: OwnCourse, site: CurrentSite, user: CurrentUser, with_marks: int = 0) -> ActionResult:
    """Its lessons and roster go too. If it has marks, `with_marks` must be their number."""
    courses.delete_course(course.code, with_marks=with_marks, by=user.name, site=site)
    return ActionResult(f"Deleted {course.code}.", location="/courses")


@api.get("/api/course/lessons")
def course_lessons(course: OwnCourse, site: CurrentSite) -> list[LessonSummary]:
    return list_course_lessons(site, course)


@registrar_api.post("/api/course/members")
def join_course(course: OwnCourse, form: MembersForm, site: CurrentSite, user: CurrentUser) -> ActionResult:
    """Put known people on the course, or change their dates."""
    courses.join_course(course.code, form.people, period=form.period, by=user.name, site=site)
    return ActionResult(f"On {course.code}: {short_list(form.people)}.")


@registrar_api.delete("/api/course/members")
def leave_course(
    course: OwnCourse, person: str, site: CurrentSite, user: CurrentUser, last_day: str | None = None
) -> ActionResult:
    """Their marks stay."""
    courses.leave_course(course.code, [person], last_day=last_day, by=user.name, site=site)
    return ActionResult(f"Dropped {person} from {course.code}.")
