"""The register as the API and the pages show it."""

import base64
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import ColumnElement, Connection, func, select, true

from tallycam.admin.accounts import User
from tallycam.attendance.marks.sheet import LessonSheet, Mark
from tallycam.attendance.marks.unfinished import read_unfinished
from tallycam.attendance.roll.annotate import FaceLabel
from tallycam.attendance.schedule.lessons import Lesson, read_lessons
from tallycam.store.evidence import ClassPhoto
from tallycam.store.tables import courses, lessons, marks


@dataclass(frozen=True)
class LessonView:
    id: int
    course: str
    course_title: str | None
    title: str | None
    room: str | None
    starts_at: datetime
    ends_at: datetime
    cancelled: bool
    marks: dict[str, int]  # how many of each
    reviews: int  # that are open
    unfinished: bool  # The roll has been begun, but someone is unmarked or a review is open.


@dataclass(frozen=True)
class MarkView:
    id: str
    name: str | None
    status: str
    in_review: bool
    seen_at: datetime | None
    score: float | None
    decided_by: str | None
    note: str | None
    roll_call: int | None
    evidence: str | None  # for an absence
    unconfirmed: bool  # not found, on evidence too weak to make them absent

    @classmethod
    def of(cls, mark: Mark) -> "MarkView":
        evidence = (
            mark.seen_at,
            mark.score,
            mark.decided_by,
            mark.note,
            mark.roll_call,
            mark.evidence,
            mark.unconfirmed,
        )
        return cls(mark.person.code, mark.person.name, mark.status, mark.queued, *evidence)


@dataclass(frozen=True)
class SheetView:
    lesson: LessonView
    marks: list[MarkView]
    advice: list[str]  # why absences are unconfirmed, and what to do


@dataclass(frozen=True)
class FaceView:
    number: int
    box: list[float]  # left, top, right, bottom, in the photo's pixels
    people: list[str]  # the ids of those whose it may be
    sure: bool


@dataclass(frozen=True)
class PhotoView:
    jpeg: str  # in base 64
    roll_call: int | None
    faces: list[FaceView]


def of_user(user: User, course_id: ColumnElement[int]) -> ColumnElement[bool]:
    return true() if user.sees_all_courses else course_id.in_(user.course_ids)


def lesson_views(db: Connection, *conditions: ColumnElement[bool]) -> list[LessonView]:
    kinds = marks.c["lesson_id", "status", "queued"]
    query = select(*kinds, func.count().label("many")).join(lessons).where(*conditions, marks.c.counts)
    counts, reviews = defaultdict[int, Counter[str]](Counter), Counter[int]()
    for row in db.execute(query.group_by(*kinds)):
        counts[row.lesson_id][row.status] += row.many
        reviews[row.lesson_id] += row.many * row.queued
    unfinished = read_unfinished(db, *conditions)
    for lesson_id, waiting in unfinished.items():
        counts[lesson_id] |= Counter(by_hand=waiting.unmarked)
    named = db.execute(select(courses.c.id, courses.c.title).join(lessons).where(*conditions))
    titles = {row.id: row.title for row in named}
    return [
        LessonView(
            *(
                lesson.id,
                lesson.course,
                titles[lesson.course_id],
                lesson.title,
                lesson.room,
                lesson.starts_at,
                lesson.ends_at,
            ),
            *(lesson.cancelled, dict(counts[lesson.id]), reviews[lesson.id], lesson.id in unfinished),
        )
        for lesson in read_lessons(db, *conditions)
    ]


def lesson_view(db: Connection, lesson: Lesson) -> LessonView:
    return lesson_views(db, lessons.c.id == lesson.id)[0]


def sheet_view(db: Connection, sheet: LessonSheet) -> SheetView:
    return SheetView(lesson_view(db, sheet.lesson), [MarkView.of(mark) for mark in sheet.marks.values()], sheet.advice)


def build_photo_views(
    photos: Iterable[ClassPhoto], bearers: Sequence[FaceLabel], roll_call: int | None
) -> list[PhotoView]:
    def face(number: int, box: list[float]) -> FaceView:
        its = [(person.code, sure) for face, person, sure in bearers if face == number]
        return FaceView(number, box, [code for code, _ in its], any(sure for _, sure in its))

    return [
        PhotoView(base64.b64encode(photo.jpeg).decode(), roll_call, [face(*pair) for pair in photo.boxes.items()])
        for photo in photos
    ]
