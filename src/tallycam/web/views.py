"""Sheets and class photos in the form that the API sends them."""

import base64
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime

from tallycam.attendance.marks.overview import LessonSummary
from tallycam.attendance.marks.sheet import LessonSheet, Mark
from tallycam.attendance.roll.annotate import FaceLabel
from tallycam.store.evidence import ClassPhoto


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
    on_leave: bool  # They are excused because of their leave.
    by_code: bool  # They checked in from their own phone at `seen_at`.

    @classmethod
    def from_mark(cls, mark: Mark) -> "MarkView":
        return cls(
            id=mark.person.code,
            name=mark.person.name,
            status=mark.status,
            in_review=mark.queued,
            seen_at=mark.seen_at,
            score=mark.score,
            decided_by=mark.decided_by,
            note=mark.note,
            roll_call=mark.roll_call,
            evidence=mark.evidence,
            unconfirmed=mark.unconfirmed,
            on_leave=mark.on_leave,
            by_code=mark.is_code_check_in,
        )


@dataclass(frozen=True)
class SheetView:
    lesson: LessonSummary
    marks: list[MarkView]
    advice: list[str]  # why absences are unconfirmed, and what to do


@dataclass(frozen=True)
class FaceView:
    number: int
    box: list[float]  # left, top, right, bottom, in the photo's pixels
    people: list[str]  # the ids of the people that it may show
    sure: bool


@dataclass(frozen=True)
class PhotoView:
    jpeg: str  # in base 64
    roll_call: int | None
    faces: list[FaceView]


def build_sheet_view(sheet: LessonSheet, summary: LessonSummary) -> SheetView:
    return SheetView(summary, [MarkView.from_mark(mark) for mark in sheet.marks.values()], sheet.advice)


def build_photo_views(
    photos: Iterable[ClassPhoto], labels: Sequence[FaceLabel], roll_call: int | None
) -> list[PhotoView]:
    def face_view(number: int, box: list[float]) -> FaceView:
        candidates = [(person.code, sure) for face, person, sure in labels if face == number]
        return FaceView(number, box, [code for code, _ in candidates], any(sure for _, sure in candidates))

    return [
        PhotoView(base64.b64encode(photo.jpeg).decode(), roll_call, [face_view(*pair) for pair in photo.boxes.items()])
        for photo in photos
    ]
