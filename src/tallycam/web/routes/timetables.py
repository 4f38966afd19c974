"""A course's timetable: calendars, weekly rules and single lessons, and correcting each."""

from dataclasses import dataclass, field
from typing import Annotated, Any

from fastapi import Form, UploadFile
from pydantic import BaseModel

from tallycam.attendance import lesson_edits, timetable
from tallycam.attendance.clock import Period
from tallycam.attendance.codes import some
from tallycam.attendance.lessons import add_lesson
from tallycam.attendance.timetable_changes import TimetableChanges
from tallycam.attendance.uploads import MAX_BYTES
from tallycam.web.access import REGISTRARS, TEACHERS, Area, Me, Number, OwnCourse, OwnLesson, TheSite
from tallycam.web.rendering import Done, Question
from tallycam.web.transfers import received
from tallycam.web.wording import all_for_browser

api, uploads = Area(TEACHERS, "Courses"), Area(REGISTRARS, "Courses", MAX_BYTES)


@dataclass
class Timetabled(Done):
    changes: TimetableChanges = field(default_factory=TimetableChanges)


class Applying(BaseModel):
    """`correct` says whether the new lessons replace the `earlier` ones. `expect` takes a dry run's `preview`."""

    correct: bool | None = None
    dry_run: bool = False
    expect: str | None = None


class Held(BaseModel):
    minutes: int = 90
    room: str | None = None
    title: str | None = None


class NewLesson(Held):
    at: str


class LessonEdit(BaseModel):
    starts: str | None = None
    minutes: int | None = None
    room: str | None = None
    title: str | None = None


class Weekly(Held, Applying):
    days: list[str]
    starts: str
    first_day: str
    last_day: str
    every: int = 1
    skip: list[str] = []


class CalendarFile(Applying):
    file: UploadFile
    course: str | None = None
    match: str | None = None
    campus: str | None = None
    first_day: str | None = None
    last_day: str | None = None


@api.post("/api/course/lessons")
def add_one_lesson(course: OwnCourse, new: NewLesson, site: TheSite, user: Me) -> Done:
    lesson = add_lesson(course.code, **new.model_dump(), by=user.name, site=site)
    return Done(f"Added {lesson}.", location=f"/lessons/{lesson.id}")


@api.patch("/api/lessons/{lesson_id}")
def change_lesson(lesson: OwnLesson, edit: LessonEdit, site: TheSite, user: Me) -> Done:
    """Its marks stay, and no timetable changes it back."""
    saved = lesson_edits.change_lesson(lesson.course, lesson, **edit.model_dump(), by=user.name, site=site)
    return Done(f"Saved {saved}.")


@api.delete("/api/lessons/{lesson_id}")
def delete_lesson(lesson: OwnLesson, site: TheSite, user: Me) -> Done:
    """A lesson that has marks is refused."""
    return Done(f"Deleted {lesson_edits.delete_lesson(lesson.course, lesson, by=user.name, site=site)}.")


@api.post("/api/course/weekly")
def add_weekly(course: OwnCourse, rule: Weekly, site: TheSite, user: Me) -> Timetabled:
    changes = timetable.add_weekly(course.code, **rule.model_dump(), by=user.name, site=site)
    return _timetabled(changes, site, rule.dry_run)


@api.put("/api/course/weekly/{number}")
def change_weekly(course: OwnCourse, number: Number, rule: Weekly, site: TheSite, user: Me) -> Timetabled:
    """`number` is the id of any of the rule's lessons. Those whose roll was taken stay as they are."""
    changes = timetable.change_weekly(course.code, number, **rule.model_dump(), by=user.name, site=site)
    return _timetabled(changes, site, rule.dry_run)


@api.get("/api/course/weekly/{number}/deletion")
def ask_before_deleting(course: OwnCourse, number: Number, site: TheSite, user: Me) -> Question:
    changes = timetable.delete_series(course.code, number, dry_run=True, by=user.name, site=site)
    count = len(changes.removed)
    details = [some(changes.removed, 6)] * bool(count) + changes.notices
    return Question(f"Delete {count:,} lesson{'s' * (count != 1)}?", details)


@api.delete("/api/course/weekly/{number}")
def delete_series(course: OwnCourse, number: Number, site: TheSite, user: Me) -> Timetabled:
    """Remove the unmarked lessons of the rule that gave this lesson or, if a calendar did, of every calendar."""
    return _timetabled(timetable.delete_series(course.code, number, by=user.name, site=site), site, dry_run=False)


@uploads.post("/api/timetable")
def import_timetable(sent: Annotated[CalendarFile, Form()], site: TheSite, user: Me) -> Timetabled:
    """Read lessons from an iCalendar file. Without a course, each event must name its own."""
    how: dict[str, Any] = sent.model_dump(exclude={"file", "first_day", "last_day"})
    with received(site, [sent.file]) as (_, (path,)):
        period = Period.of(sent.first_day, sent.last_day)
        changes = timetable.import_timetable(path, **how, period=period, by=user.name, site=site)
    return _timetabled(changes, site, sent.dry_run)


def _timetabled(changes: TimetableChanges, site: TheSite, dry_run: bool) -> Timetabled:
    kinds = {kind: getattr(changes, kind) for kind in ("added", "changed", "cancelled", "removed")}
    summary = ", ".join(f"{len(its):,} {kind}" for kind, its in kinds.items() if its) or "nothing to change"
    changes.notices = all_for_browser(changes.notices, site)
    return Timetabled(f"{'Preview only. ' * dry_run}Lessons: {summary}.", changes.notices, changes=changes)
