"""A course's timetable: calendars, weekly rules and single lessons, and correcting each."""

from dataclasses import dataclass, field
from typing import Annotated, Any

from fastapi import Form
from pydantic import BaseModel, Field

from tallycam.attendance.schedule import lesson_edits, timetable
from tallycam.attendance.schedule.lessons import add_lesson
from tallycam.attendance.schedule.reconcile import TimetableChanges
from tallycam.clock import Period
from tallycam.input_files import MAX_BYTES
from tallycam.text import short_list
from tallycam.web.access import (
    REGISTRARS,
    TEACHERS,
    CurrentSite,
    CurrentUser,
    OwnCourse,
    OwnLesson,
    PathNumber,
    RoleRouter,
)
from tallycam.web.messages import page_texts
from tallycam.web.rendering import ActionResult, ConfirmationPrompt
from tallycam.web.routes.rosters import SpreadsheetForm
from tallycam.web.transfers import saved_uploads

api, uploads = RoleRouter(TEACHERS, "Courses"), RoleRouter(REGISTRARS, "Courses", MAX_BYTES)


@dataclass
class TimetableResult(ActionResult):
    changes: TimetableChanges = field(default_factory=TimetableChanges)


class TimetableChangeForm(BaseModel):
    """`correct` says whether the new lessons replace the `earlier` ones. `expect` takes a dry run's `preview`."""

    correct: bool | None = None
    dry_run: bool = False
    expect: str | None = None


class LessonDetailsForm(BaseModel):
    minutes: int = 90
    group: str | None = None
    room: str | None = None
    title: str | None = None


class NewLessonForm(LessonDetailsForm):
    at: str


class LessonEditForm(BaseModel):
    new_group: str | None = Field(None, alias="group")  # "" for the whole course
    starts: str | None = None
    minutes: int | None = None
    room: str | None = None
    title: str | None = None


class WeeklyRuleForm(LessonDetailsForm, TimetableChangeForm):
    days: list[str]
    starts: str
    first_day: str
    last_day: str
    every: int = 1
    skip: list[str] = []


class TimetableFileForm(SpreadsheetForm, TimetableChangeForm):
    group: str | None = None
    match: str | None = None
    campus: str | None = None
    first_day: str | None = None
    last_day: str | None = None


@api.post("/api/course/lessons")
def add_single_lesson(course: OwnCourse, form: NewLessonForm, site: CurrentSite, user: CurrentUser) -> ActionResult:
    lesson = add_lesson(course.code, **form.model_dump(), by=user.name, site=site)
    return ActionResult(f"Added {lesson}.", location=f"/lessons/{lesson.id}")


@api.patch("/api/lessons/{lesson_id}")
def change_lesson(lesson: OwnLesson, form: LessonEditForm, site: CurrentSite, user: CurrentUser) -> ActionResult:
    """Its marks stay, and no timetable changes it back."""
    changed_lesson = lesson_edits.change_lesson(lesson.course, lesson, **form.model_dump(), by=user.name, site=site)
    return ActionResult(f"Saved {changed_lesson}.")


@api.delete("/api/lessons/{lesson_id}")
def delete_lesson(lesson: OwnLesson, site: CurrentSite, user: CurrentUser) -> ActionResult:
    """A lesson that has marks is refused."""
    return ActionResult(f"Deleted {lesson_edits.delete_lesson(lesson.course, lesson, by=user.name, site=site)}.")


@api.post("/api/course/weekly")
def add_weekly(course: OwnCourse, rule: WeeklyRuleForm, site: CurrentSite, user: CurrentUser) -> TimetableResult:
    changes = timetable.add_weekly(course.code, **rule.model_dump(), by=user.name, site=site)
    return _timetable_result(changes, site, rule.dry_run)


@api.put("/api/course/weekly/{number}")
def change_weekly(
    course: OwnCourse, number: PathNumber, rule: WeeklyRuleForm, site: CurrentSite, user: CurrentUser
) -> TimetableResult:
    """`number` is the id of any of the rule's lessons. Those whose roll was taken stay as they are."""
    changes = timetable.change_weekly(course.code, number, **rule.model_dump(), by=user.name, site=site)
    return _timetable_result(changes, site, rule.dry_run)


@api.get("/api/course/weekly/{number}/deletion")
def ask_before_deleting(
    course: OwnCourse, number: PathNumber, site: CurrentSite, user: CurrentUser
) -> ConfirmationPrompt:
    changes = timetable.delete_series(course.code, number, dry_run=True, by=user.name, site=site)
    count = len(changes.removed)
    details = [short_list(changes.removed, 6)] * bool(count) + changes.notices
    return ConfirmationPrompt(f"Delete {count:,} lesson{'s' * (count != 1)}?", details)


@api.delete("/api/course/weekly/{number}")
def delete_series(course: OwnCourse, number: PathNumber, site: CurrentSite, user: CurrentUser) -> TimetableResult:
    """Remove the unmarked lessons of the rule that gave this lesson or, if a calendar did, of every calendar."""
    return _timetable_result(timetable.delete_series(course.code, number, by=user.name, site=site), site, dry_run=False)


@uploads.post("/api/timetable")
def import_timetable(
    form: Annotated[TimetableFileForm, Form()], site: CurrentSite, user: CurrentUser
) -> TimetableResult:
    """Read lessons from an iCalendar file or a spreadsheet. Without a course, each event or row must name its own."""
    options: dict[str, Any] = form.model_dump(
        include={"course", "group", "match", "campus", *TimetableChangeForm.model_fields}
    )
    with saved_uploads(site, [form.file]) as (_, (path,)):
        period = Period.parse(form.first_day, form.last_day)
        changes = timetable.import_timetable(
            path, **options, period=period, reading=form.reading, by=user.name, site=site
        )
    return _timetable_result(changes, site, form.dry_run)


def _timetable_result(changes: TimetableChanges, site: CurrentSite, dry_run: bool) -> TimetableResult:
    lessons_by_change = {kind: getattr(changes, kind) for kind in ("added", "changed", "cancelled", "removed")}
    summary = (
        ", ".join(f"{len(lessons):,} {kind}" for kind, lessons in lessons_by_change.items() if lessons)
        or "nothing to change"
    )
    changes.notices = page_texts(changes.notices, site.folder)
    return TimetableResult(f"{'Preview only. ' * dry_run}Lessons: {summary}.", changes.notices, changes=changes)
