"""Viewing a class photo while its reviews are open, and enrolling an unknown face from it."""

from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import numpy as np
from sqlalchemy import select

from tallycam.attendance.enrolment.consent import Consent
from tallycam.attendance.enrolment.enroll import Enrolment, enroll
from tallycam.attendance.marks.roll_call_edits import find_roll_call
from tallycam.attendance.marks.rules import ATTENDED
from tallycam.attendance.marks.visits import mark_newcomer
from tallycam.attendance.people.lookup import Person, find_person
from tallycam.attendance.roll.annotate import FaceLabel, caption_faces, write_photos
from tallycam.attendance.schedule.lessons import Lesson
from tallycam.clock import Period
from tallycam.errors import TallycamError
from tallycam.media.frame import Frame
from tallycam.media.photo import Photo
from tallycam.messages import Hint, Message
from tallycam.output.pictures import GREY, check_picture_format
from tallycam.progress import Progress, ignore_progress
from tallycam.settings import DEFAULT_DEVICE
from tallycam.store.changes import changing
from tallycam.store.evidence import ClassPhoto, read_photos
from tallycam.store.site import Site, SiteFolder
from tallycam.store.tables import findings, marks, people
from tallycam.store.templates import decode_jpeg

_CROP_MARGIN = 0.6  # of a face's size on each side, so that the detector finds it again


@dataclass(frozen=True)
class ReviewPhotos:
    lesson: Lesson
    photos: list[ClassPhoto]
    labels: list[FaceLabel]


def read_class_photos(roll_call: int, *, site: SiteFolder = None) -> ReviewPhotos:
    opened = Site.open(site)
    with opened.reading() as db:
        lesson, _ = find_roll_call(db, roll_call)
        if not (photos := read_photos(db, opened.vault, roll_call)):
            raise TallycamError(
                f"No photo of roll call {roll_call} is kept: one stays only while its reviews are open, "
                "and for a week at most."
            )
        their_mark = (marks.c.lesson_id == lesson.id) & (marks.c.person_id == people.c.id)
        query = select(
            *findings.c["face", "outcome"],
            *people.c["id", "code", "name"],
            *marks.c["status", "queued", "roll_call_id"],
        )
        query = query.select_from(findings.join(people).join(marks, their_mark))
        labels = []
        for row in db.execute(query.where(findings.c.roll_call_id == roll_call, findings.c.face.is_not(None))):
            is_confident = row.outcome == "present" or (row.roll_call_id == roll_call and row.status in ATTENDED)
            if is_confident or (row.queued and row.roll_call_id == roll_call):
                labels.append(FaceLabel(row.face, Person(row.id, row.code, row.name), is_confident))
        return ReviewPhotos(lesson, photos, labels)


def write_class_photos(roll_call: int, out: str | PathLike[str], *, site: SiteFolder = None) -> list[Path]:
    """Write the photos with names on the faces, and with numbers on those that have no confident match."""
    check_picture_format(Path(out))
    review = read_class_photos(roll_call, site=site)
    captions = {face: (f"#{face}", GREY) for photo in review.photos for face in photo.boxes}
    captions |= caption_faces(review.labels)
    confident_faces = {face for face, _, is_confident in review.labels if is_confident}
    for face in {face for face, *_ in review.labels} - confident_faces:
        captions[face] = (f"#{face} {captions[face][0]}", captions[face][1])
    return write_photos(Path(out), review.photos, captions)


def enroll_stranger(
    roll_call: int,
    face: int,
    person: str,
    *,
    consent: Consent | str,
    by: str | None = None,
    site: SiteFolder = None,
    device: str = DEFAULT_DEVICE,
    progress: Progress = ignore_progress,
) -> Enrolment:
    """Enrol a numbered face of a kept photo, and mark that person present. A portrait makes a better template."""
    opened = Site.open(site)
    review = read_class_photos(roll_call, site=opened)
    photo = next((photo for photo in review.photos if face in photo.boxes), None)
    if photo is None:
        raise TallycamError(
            Message(
                f"The photo of roll call {roll_call} has no face {face}.", Hint(cli="`review photo` shows the numbers.")
            )
        )
    if owner := next(
        (person for number, person, is_confident in review.labels if number == face and is_confident), None
    ):
        raise TallycamError(f"Face {face} is already marked as {owner}.")
    box = np.array(photo.boxes[face])
    margin = _CROP_MARGIN * (box[2:] - box[:2]).max() * np.array([-1, -1, 1, 1])
    left, top, right, bottom = (box + margin).clip(0).round().astype(int)
    pixels = np.ascontiguousarray(decode_jpeg(photo.jpeg)[top:bottom, left:right])
    result = enroll(
        Path(f"face {face} of roll call {roll_call}"),
        opener=lambda path: Photo(path, Frame(pixels)),
        person=person,
        consent=consent,
        course=review.lesson.course,
        period=Period(review.lesson.day),
        by=by,
        site=opened,
        device=device,
        progress=progress,
    )
    with changing(opened, by) as change:
        student = find_person(change.db, next(iter(result.enrolled)))
        mark_newcomer(change, review.lesson, student, f"enrolled from roll call {roll_call}")
    return result
