"""Courses: their details and their members."""

from dataclasses import dataclass

from fastapi import Request, Response
from pydantic import BaseModel
from sqlalchemy import select

from tallycam.attendance import courses as course_changes
from tallycam.attendance.clock import Period
from tallycam.attendance.codes import some
from tallycam.attendance.reports.lists import roster_list, student_count
from tallycam.attendance.timetable import list_series
from tallycam.edits import Expected
from tallycam.store.tables import courses, lessons
from tallycam.web.access import REGISTRARS, TEACHERS, Area, Me, OwnCourse, TheSite
from tallycam.web.rendering import Done, Question, address, page
from tallycam.web.searching import at_most, matching
from tallycam.web.views import LessonView, lesson_views, of_user

pages, api = Area(TEACHERS), Area(TEACHERS, "Courses")
registry = Area(REGISTRARS, "Courses")

_SHOWN = 120


@dataclass(frozen=True)
class CourseView:
    code: str
    title: str | None
    students: int


class CourseDetails(BaseModel):
    code: str
    add: bool = False
    new_code: str | None = None
    title: str | None = None
    campus: str | None = None
    expected: Expected = None


class Days(BaseModel):
    first_day: str | None = None
    last_day: str | None = None

    @property
    def period(self) -> Period:
        return Period.of(self.first_day, self.last_day)


class Joining(Days):
    people: list[str]


@pages.get("/courses")
def courses_page(request: Request, site: TheSite, user: Me, q: str = "") -> Response:
    found = list_courses(site, user, q, _SHOWN + 1)
    return page(request, "courses", courses=found[:_SHOWN], has_more=len(found) > _SHOWN)


@pages.get("/course")
def course_page(request: Request, course: OwnCourse, site: TheSite, user: Me) -> Response:
    table = roster_list(course.code, reasons=user.sees_all_courses, site=site).table
    roster = [dict(zip(table.header, row, strict=True)) for row in table.rows]
    with site.reading() as db:
        contents = course_changes.course_contents(db, course.id)
    timetable = {"lessons": course_lessons(course, site), "rules": list_series(course.code, site=site)}
    return page(request, "course", course=course, roster=roster, contents=contents, **timetable)


@api.get("/api/courses")
def list_courses(site: TheSite, user: Me, q: str = "", limit: int = 10_000) -> list[CourseView]:
    """Your courses. `q` is a part of a code or a title."""
    chosen = (of_user(user, courses.c.id), matching(q, *courses.c["code", "title"]))
    query = select(*courses.c["code", "title"], student_count()).where(*chosen).order_by(courses.c.code)
    with site.reading() as db:
        return [CourseView(row[0], row[1], row[2]) for row in db.execute(query.limit(at_most(limit)))]


@registry.post("/api/courses")
def set_course(details: CourseDetails, site: TheSite, user: Me) -> Done:
    """Add a course, or change its code, title or campus. With `add`, a course that exists is refused."""
    saved, notices = course_changes.set_course(
        details.code, **details.model_dump(exclude={"code"}), by=user.name, site=site
    )
    return Done(f"Saved {saved.code}.", notices, address("/course", course=saved.code))


@registry.get("/api/course/deletion")
def ask_before_deleting(course: OwnCourse, site: TheSite) -> Question:
    with site.reading() as db:
        contents = course_changes.course_contents(db, course.id)
    warning = f"Its marks ({contents.marks:,}) will be erased for good. Export the term first if you need them."
    details = [f"It has {contents}. The students stay on the site, with their portraits and other courses."]
    return Question(f"Delete {course}?", details, [warning] * bool(contents.marks))


@registry.delete("/api/course")
def delete_course(course: OwnCourse, site: TheSite, user: Me, with_marks: int = 0) -> Done:
    """Its lessons and roster go too. If it has marks, `with_marks` must be their number."""
    course_changes.delete_course(course.code, with_marks=with_marks, by=user.name, site=site)
    return Done(f"Deleted {course.code}.", location="/courses")


@api.get("/api/course/lessons")
def course_lessons(course: OwnCourse, site: TheSite) -> list[LessonView]:
    with site.reading() as db:
        return lesson_views(db, lessons.c.course_id == course.id)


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
