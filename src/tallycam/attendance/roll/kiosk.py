"""Identifying the face that has passed a kiosk's challenge, among those who have a lesson there now."""

import itertools
from dataclasses import dataclass
from datetime import datetime, timedelta

from sqlalchemy import Connection

from tallycam.attendance.face_models import FaceModels
from tallycam.attendance.marks.record import RollCallInfo
from tallycam.attendance.marks.sheet import Mark
from tallycam.attendance.people.expected import read_expected
from tallycam.attendance.people.lookup import find_course, read_members
from tallycam.attendance.people.places import find_room
from tallycam.attendance.roll.annotate import encode_face_crop
from tallycam.attendance.roll.check_in import check_in, record_turned_away
from tallycam.attendance.roll.matching import KIOSK_STRANGER_RATE, present_threshold
from tallycam.attendance.roll.single_face import identify_face, score_face
from tallycam.attendance.schedule.lessons import Lesson, in_period, read_lessons
from tallycam.boxes import Floats, Pixels
from tallycam.clock import Period
from tallycam.faces.recogniser import SAME_PERSON_SCORE
from tallycam.store.changes import changing
from tallycam.store.site import Site
from tallycam.store.tables import lessons
from tallycam.store.templates import Gallery, load_gallery
from tallycam.text import index_by_loose_code, loose_id, normalise_text

_MIN_LEAD = 1.5  # over anyone else who also passes
_LIKELY_RATE = 0.02  # The stranger rate at which a failed attempt is taken to be probably a person's own.


@dataclass(frozen=True)
class KioskPlace:
    """Where a kiosk stands: in a room, or with a course, or both."""

    room: str | None = None
    campus: str | None = None
    course: str | None = None

    def lessons_near(self, db: Connection, when: datetime) -> list[Lesson]:
        days = Period(when.date() - timedelta(days=2), when.date() + timedelta(days=2))
        conditions = [in_period(lessons.c.day, days), lessons.c.cancelled.is_(None)]
        conditions += [lessons.c.room_id == find_room(db, self.room, self.campus)] if self.room else []
        conditions += [lessons.c.course_id == find_course(db, self.course).id] if self.course else []
        return [lesson for lesson in read_lessons(db, *conditions) if lesson.is_near(when, arriving=True)]


def check_in_face(
    crop: Pixels, when: datetime, place: KioskPlace, models: FaceModels, *, claimed: str | None, by: str, site: Site
) -> Mark | None:
    """Mark the person whom this aligned crop matches. With a `claimed` id, it is compared with that person alone."""
    with site.reading() as db:
        gallery = _load_faces(db, site, place.lessons_near(db, when), with_visitors=True)
    if claimed is not None:
        gallery = gallery.subset(_resolve_claimed_id(gallery, claimed))
    min_score = present_threshold(KIOSK_STRANGER_RATE, len(gallery.people)) if claimed is None else SAME_PERSON_SCORE
    templates = models.recogniser.portrait_templates(crop[None])
    match = identify_face(templates, gallery, models.recogniser, min_score, _MIN_LEAD)
    if match is None:
        return None
    return check_in(
        match.code,
        when,
        **vars(place),
        score=match.score,
        crop=encode_face_crop(crop),
        models=models.hashes,
        liveness="challenge",
        by=by,
        site=site,
    )


def record_failed_attempt(
    crop: Pixels | None,
    when: datetime,
    place: KioskPlace,
    models: FaceModels,
    *,
    claimed: str | None,
    by: str,
    site: Site,
) -> None:
    """Prevent an absence for those whom a failed attempt's face or id suggests, or else for everyone expected."""
    with site.reading() as db:
        gallery = _load_faces(db, site, place.lessons_near(db, when), with_visitors=False)
    likely_codes = _resolve_claimed_id(gallery, claimed or "")
    if crop is not None and gallery.people:
        scores = score_face(models.recogniser.portrait_templates(crop[None]), gallery, models.recogniser)
        is_similar = scores >= present_threshold(_LIKELY_RATE, len(gallery.people))
        likely_codes.update(itertools.compress(gallery.people, is_similar))
    with changing(site, by) as change:
        for lesson in place.lessons_near(change.db, when):
            record_turned_away(
                change, lesson, RollCallInfo(when, "kiosk", models.hashes, "challenge"), likely_codes or gallery.people
            )


def _resolve_claimed_id(gallery: Gallery, claimed: str) -> set[str]:
    """The id that was typed, if it is in the gallery."""
    code = normalise_text(claimed)
    person_code = code if code in gallery.people else index_by_loose_code(gallery.people).get(loose_id(code))
    return {person_code} if person_code else set()


def _load_faces(db: Connection, site: Site, nearby_lessons: list[Lesson], *, with_visitors: bool) -> Gallery:
    """The faces of those who are expected and, `with_visitors`, of their courses' other groups."""
    faces: dict[str, tuple[Floats, str | None]] = {}
    for lesson in nearby_lessons:
        students = read_members(db, lesson.course_id, lesson.day) if with_visitors else read_expected(db, lesson)
        codes = {code for code, member in students.items() if not member.by_hand}
        gallery = load_gallery(db, site.vault, lesson.course_id).subset(codes)
        faces |= zip(gallery.people, zip(gallery.templates, gallery.twins, strict=True), strict=True)
    return Gallery(list(faces), [templates for templates, _ in faces.values()], [twins for _, twins in faces.values()])
