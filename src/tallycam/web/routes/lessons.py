"""The teacher's day: lessons, reviews and marks."""

from dataclasses import dataclass
from datetime import date, timedelta
from typing import Annotated, Literal

from fastapi import Body, Request, Response
from pydantic import BaseModel

from tallycam.admin.first_steps import read_attendance_steps
from tallycam.admin.samples.loading import read_samples
from tallycam.attendance.code_check_in.code_screen import is_open_for_check_in
from tallycam.attendance.code_check_in.doubts import list_doubtful_check_ins
from tallycam.attendance.lms.moodle.overview import read_moodle_reminders
from tallycam.attendance.marks import manual, overview, sheet_edits
from tallycam.attendance.marks.overview import LessonSummary
from tallycam.attendance.marks.sheet_edits import SheetEdit
from tallycam.attendance.marks.undo import undo_marks
from tallycam.attendance.marks.visits import list_lesson_visits
from tallycam.attendance.people.groups import list_group_names
from tallycam.attendance.roll.annotate import encode_face_crop
from tallycam.attendance.schedule.lessons import Lesson
from tallycam.attendance.students.query_evidence import list_lesson_queries, list_open_queries
from tallycam.clock import parse_day
from tallycam.store.rows import now
from tallycam.store.site import Site
from tallycam.store.templates import decode_jpeg
from tallycam.text import short_list
from tallycam.web.access import TEACHERS, CurrentSite, CurrentUser, OwnCourse, OwnLesson, RoleRouter
from tallycam.web.rendering import ActionResult, UndoRequest, render_page
from tallycam.web.sheet_page import select_sheet_page
from tallycam.web.transfers import jpeg_response
from tallycam.web.views import SheetView, build_sheet_view

pages, api = RoleRouter(TEACHERS), RoleRouter(TEACHERS, "Lessons")

_MAX_QUERIES_SHOWN = 6

Status = Literal["present", "late", "absent", "excused"]


class MarksForm(BaseModel):
    """The status `camera` restores the camera's mark. `rest` adds everyone who is still unmarked, or only those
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
    agenda = overview.read_agenda(site, user.visible_course_ids, parse_day(day) if day else None, q)
    neighbours = {"day_before": agenda.day - timedelta(days=1), "day_after": agenda.day + timedelta(days=1)}
    queries = list_open_queries(site, user.visible_course_ids, _MAX_QUERIES_SHOWN + 1)
    waiting = {"queries": queries[:_MAX_QUERIES_SHOWN], "has_more_queries": len(queries) > _MAX_QUERIES_SHOWN}
    moodle = read_moodle_reminders(site, user.visible_course_ids)
    steps = read_attendance_steps(site, user)
    first_steps = {"steps": steps, "samples": steps and read_samples(site, user)}
    return render_page(
        request, "today", **vars(agenda), **neighbours, **waiting, **first_steps, moodle=moodle, now=now()
    )


@pages.get("/lessons/{lesson_id}")
def lesson_page(request: Request, lesson: OwnLesson, site: CurrentSite, q: str = "", page: int = 1) -> Response:
    sheet, calls = read_lesson(lesson, site), overview.list_roll_calls(site, lesson)
    groups = {"groups": list_group_names(lesson.course, site=site), "visits": list_lesson_visits(lesson, site=site)}
    from_students = {
        "queries": list_lesson_queries(site, lesson),
        "doubtful_check_ins": list_doubtful_check_ins(site, lesson),
        "can_check_in": is_open_for_check_in(lesson, now()),
    }
    shown = select_sheet_page(sheet.marks, q, page)
    return render_page(
        request, "lesson", sheet=sheet, page=shown, calls=calls, zone=lesson.zone, **groups, **from_students
    )


@api.get("/api/lessons")
def list_lessons(
    site: CurrentSite, user: CurrentUser, day: date | None = None, q: str = "", limit: int = 1000
) -> list[LessonSummary]:
    """Your lessons on a day, by default today where each is held. `q` narrows them to a course's code or title."""
    return overview.list_day_lessons(site, user.visible_course_ids, day, q, limit)


@api.get("/api/lessons/{lesson_id}")
def read_lesson(lesson: OwnLesson, site: CurrentSite) -> SheetView:
    return build_sheet_view(*overview.read_sheet_with_summary(site, lesson))


@api.post("/api/course/roll-by-hand")
def start_roll_by_hand(
    course: OwnCourse, site: CurrentSite, user: CurrentUser, group: Annotated[str | None, Body(embed=True)] = None
) -> ActionResult:
    """The `location` of the lesson that is on now. One is made if there is none."""
    lesson = sheet_edits.start_roll_by_hand(site, course, group, by=user.name)
    return ActionResult(f"Mark {lesson} on its sheet.", location=f"/lessons/{lesson.id}")


@api.post("/api/lessons/{lesson_id}/marks")
def set_marks(lesson: OwnLesson, form: MarksForm, site: CurrentSite, user: CurrentUser) -> ChangedSheetView:
    """Mark people by hand. A camera never changes these marks."""
    edit = sheet_edits.mark_on_sheet(site, lesson, **form.model_dump(), by=user.name)
    return _changed_sheet_view(lesson, edit, form.status, site)


@api.post("/api/lessons/{lesson_id}/reviews")
def settle_review(
    lesson: OwnLesson,
    person: Annotated[str, Body()],
    status: Annotated[Status, Body()],
    site: CurrentSite,
    user: CurrentUser,
) -> ChangedSheetView:
    edit = sheet_edits.settle_on_sheet(site, lesson, person, status, by=user.name)
    return _changed_sheet_view(lesson, edit, status, site)


@api.post("/api/lessons/{lesson_id}/undo")
def undo(
    lesson: OwnLesson, token: Annotated[str, Body(embed=True)], site: CurrentSite, user: CurrentUser
) -> ActionResult:
    """Take back a change of marks, within an hour. Its answer's `undo` holds the token."""
    unchanged_ids = undo_marks(lesson, token, by=user.name, site=site)
    notice = f"These marks have been changed again since, and stay: {short_list(unchanged_ids)}"
    return ActionResult("Undone.", [notice] if unchanged_ids else [])


def _changed_sheet_view(lesson: Lesson, edit: SheetEdit, status: str, site: Site) -> ChangedSheetView:
    people, token = edit.people, edit.undo_token
    subject = (people[0].name or people[0].code) if len(people) == 1 else f"{len(people):,} people"
    message = f"{subject}: {'as the camera saw it' if status == manual.CAMERA else status}."
    undo_request = UndoRequest("POST", f"/api/lessons/{lesson.id}/undo", {"token": token}) if token else None
    sheet, codes = read_lesson(lesson, site), {person.code for person in people}
    if status == "absent" and any(mark.on_leave and mark.id in codes for mark in sheet.marks):
        message += " Whoever is on leave stays excused."
    return ChangedSheetView(**vars(sheet), message=message, undo=undo_request)


@api.get("/api/lessons/{lesson_id}/faces/{which}", response_class=Response)
def face(lesson: OwnLesson, which: Literal["seen", "portrait"], person: str, site: CurrentSite) -> Response:
    """The face that the camera saw, or the portrait that it was compared with."""
    evidence = sheet_edits.read_mark_evidence(site, lesson, person)
    if which == "seen":
        return jpeg_response(evidence.crop)
    # The portrait is cut as closely as the crop, so that the two can be compared.
    return jpeg_response(evidence.portrait and encode_face_crop(decode_jpeg(evidence.portrait)))


@api.put("/api/lessons/{lesson_id}/cancelled")
def set_cancelled(
    lesson: OwnLesson, cancelled: Annotated[bool, Body(embed=True)], site: CurrentSite, user: CurrentUser
) -> ActionResult:
    sheet_edits.set_cancelled(site, lesson, cancelled, by=user.name)
    undo_request = UndoRequest("PUT", f"/api/lessons/{lesson.id}/cancelled", {"cancelled": not cancelled})
    message = (
        "The lesson is cancelled, and does not count in attendance rates." if cancelled else "The lesson is restored."
    )
    return ActionResult(message, undo=undo_request)
