"""Bringing a course up to date: past marks from a sheet, and the photos of several lessons at once."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import Form, Request, Response, UploadFile
from pydantic import BaseModel

from tallycam.attendance.mark_sheets.grid import parse_meanings
from tallycam.attendance.mark_sheets.importing import MarkSheetChanges, import_mark_sheet
from tallycam.attendance.marks.overview import read_roll_call_lesson
from tallycam.attendance.roll.by_lesson import roll_by_lesson
from tallycam.input_files import MAX_BYTES
from tallycam.tabular.table import Reading, parse_column_options
from tallycam.web.access import MEGABYTE, TEACHERS, CurrentSite, CurrentUser, OwnCourse, RoleRouter
from tallycam.web.messages import page_texts
from tallycam.web.rendering import render_page
from tallycam.web.transfers import saved_uploads

pages = RoleRouter(TEACHERS)
sheet_uploads, photo_uploads = (
    RoleRouter(TEACHERS, "Courses", MAX_BYTES),
    RoleRouter(TEACHERS, "Lessons", 500 * MEGABYTE),
)


class MarkSheetForm(BaseModel):
    file: UploadFile
    meaning: list[str] = []  # each as TEXT=MARK
    column: list[str] = []  # each as MEANING=HEADER
    sheet: str | None = None
    encoding: str | None = None
    day_first: bool | None = None
    replace: bool = False
    dry_run: bool = False
    expect: str | None = None  # a dry run's `preview`


@dataclass(frozen=True)
class LessonRollView:
    lesson: str
    location: str
    message: str
    files: list[str]
    notices: list[str]


@dataclass(frozen=True)
class LessonRollsView:
    rolls: list[LessonRollView]
    unused: list[str]  # each file with its reason


@pages.get("/course/catch-up")
def catch_up_page(request: Request, course: OwnCourse) -> Response:
    return render_page(request, "catch_up", course=course)


@sheet_uploads.post("/api/course/mark-sheet")
def import_marks(
    course: OwnCourse, form: Annotated[MarkSheetForm, Form()], site: CurrentSite, user: CurrentUser
) -> MarkSheetChanges:
    """A grid of students and days, or Moodle's attendance export. `dry_run` is the preview."""
    with saved_uploads(site, [form.file]) as (_, (path,)):
        changes = import_mark_sheet(
            path,
            course=course.code,
            replace=form.replace,
            meanings=parse_meanings(form.meaning),
            reading=Reading(parse_column_options(form.column), form.sheet, form.encoding, form.day_first),
            dry_run=form.dry_run,
            expect=form.expect,
            by=user.name,
            site=site,
        )
    changes.notices = page_texts(changes.notices, site.folder)
    return changes


@photo_uploads.post("/api/course/rolls")
def take_rolls(
    course: OwnCourse,
    files: list[UploadFile],
    site: CurrentSite,
    user: CurrentUser,
    new_lesson: Annotated[bool, Form()] = False,
) -> LessonRollsView:
    """Each photo or clip goes to the lesson at its own time. `new_lesson` adds lessons that the timetable lacks."""
    with saved_uploads(site, files) as (_, paths):
        result = roll_by_lesson(paths, course=course.code, new_lesson=new_lesson, by=user.name, site=site)
    views = []
    for taken in result.rolls:
        lesson = read_roll_call_lesson(site, taken.roll_call or 0)
        counts = {
            "present": taken.present,
            "absent": taken.absent,
            "to review": taken.review,
            "unmarked": taken.by_hand,
        }
        views.append(
            LessonRollView(
                f"{lesson.starts_at:%a} {lesson.label}",
                f"/lessons/{lesson.id}",
                ", ".join(f"{len(people)} {label}" for label, people in counts.items() if people),
                [path.name for path in result.files[taken.roll_call or 0]],
                page_texts((notice for notice in taken.notices if notice != taken.advice), site.folder),
            )
        )
    return LessonRollsView(views, page_texts((error.message for error in result.unused), site.folder))
