"""A course's groups, and visits to another group's lesson."""

from dataclasses import dataclass
from datetime import datetime
from typing import Annotated

from fastapi import Body, Request, Response
from pydantic import BaseModel

from tallycam.attendance.marks import visits
from tallycam.attendance.people import groups
from tallycam.text import short_list
from tallycam.web.access import TEACHERS, CurrentSite, CurrentUser, OwnCourse, OwnLesson, RoleRouter
from tallycam.web.rendering import ActionResult, render_page

pages, api = RoleRouter(TEACHERS), RoleRouter(TEACHERS, "Groups")


class GroupMembersForm(BaseModel):
    """With `out_of`, they leave that group. Without a `first_day`, lessons that have been held are not affected."""

    group: str
    people: list[str] = []
    out_of: str | None = None
    first_day: str | None = None


class CreditForm(BaseModel):
    person: str
    instead_of: int | None = None  # the id of their own lesson; by default the one in the same week


@dataclass(frozen=True)
class GroupView:
    name: str
    members: list[str]
    lessons: int


@dataclass(frozen=True)
class VisitView:
    id: str
    name: str | None
    seen_at: datetime | None
    credited_to: int | None  # the id of their own lesson
    choices: list[int]


@pages.get("/course/groups")
def groups_page(request: Request, course: OwnCourse, site: CurrentSite) -> Response:
    listing, course_visits = groups.list_groups(course.code, site=site), visits.list_visits(course.code, site=site)
    return render_page(request, "groups", course=course, **vars(listing), visits=course_visits)


@api.get("/api/course/groups")
def list_groups(course: OwnCourse, site: CurrentSite) -> list[GroupView]:
    return [
        GroupView(group.name, [member.person.code for member in group.members], group.lessons)
        for group in groups.list_groups(course.code, site=site).groups
    ]


@api.post("/api/course/groups")
def add_to_group(course: OwnCourse, form: GroupMembersForm, site: CurrentSite, user: CurrentUser) -> ActionResult:
    """Make a group, or add or move students to one."""
    if form.out_of:
        groups.move_to_group(course.code, **form.model_dump(), by=user.name, site=site)
    else:
        groups.add_to_group(course.code, **form.model_dump(exclude={"out_of"}), by=user.name, site=site)
    return ActionResult(f"In {form.group}: {short_list(form.people)}." if form.people else f"Saved {form.group}.")


@api.patch("/api/course/groups")
def rename_group(
    course: OwnCourse, group: str, name: Annotated[str, Body(embed=True)], site: CurrentSite, user: CurrentUser
) -> ActionResult:
    groups.rename_group(course.code, group, name, by=user.name, site=site)
    return ActionResult(f"Saved {name}.")


@api.delete("/api/course/groups")
def delete_group(course: OwnCourse, group: str, site: CurrentSite, user: CurrentUser) -> ActionResult:
    """A group that has lessons is refused."""
    groups.delete_group(course.code, group, by=user.name, site=site)
    return ActionResult(f"Deleted {group}.")


@api.post("/api/course/groups/removals")
def remove_from_group(course: OwnCourse, form: GroupMembersForm, site: CurrentSite, user: CurrentUser) -> ActionResult:
    """Take students out of a group. They stay on the course, and their marks stay."""
    groups.remove_from_group(course.code, **form.model_dump(exclude={"out_of"}), by=user.name, site=site)
    return ActionResult(f"No longer in {form.group}: {short_list(form.people)}.")


@api.get("/api/lessons/{lesson_id}/visits")
def list_visits(lesson: OwnLesson, site: CurrentSite) -> list[VisitView]:
    """Students of other groups who were seen at this lesson, or credited for it."""
    return [
        VisitView(
            visit.person.code,
            visit.person.name,
            visit.seen_at,
            visit.credited_to.id if visit.credited_to else None,
            [own.id for own in visit.choices],
        )
        for visit in visits.list_lesson_visits(lesson, site=site)
    ]


@api.post("/api/lessons/{lesson_id}/visits")
def credit_visit(lesson: OwnLesson, form: CreditForm, site: CurrentSite, user: CurrentUser) -> ActionResult:
    """Count this lesson instead of one of the student's own. No camera need have seen them."""
    own = visits.credit_visit(lesson.course, lesson, **form.model_dump(), by=user.name, site=site)
    return ActionResult(f"Credited for {own.label}.")


@api.post("/api/lessons/{lesson_id}/visitors")
def add_visitor(
    lesson: OwnLesson, person: Annotated[str, Body(embed=True)], site: CurrentSite, user: CurrentUser
) -> ActionResult:
    """Record a visitor whom no camera saw. The visit then waits to be credited."""
    visits.add_visitor(lesson, person, by=user.name, site=site)
    return ActionResult("Added. Now say which of their own lessons this replaces.")


@api.delete("/api/lessons/{lesson_id}/visits")
def decline_visit(lesson: OwnLesson, person: str, site: CurrentSite, user: CurrentUser) -> ActionResult:
    """Give no credit, or take it back."""
    visits.decline_visit(lesson.course, lesson, person, by=user.name, site=site)
    return ActionResult("The visit is not credited.")
