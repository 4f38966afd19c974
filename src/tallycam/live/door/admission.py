"""Whether a face is that of someone on a door's allow-list."""

from dataclasses import dataclass

from sqlalchemy import Connection

from tallycam.attendance.people.lookup import Person, find_person
from tallycam.attendance.roll.matching import present_threshold
from tallycam.attendance.roll.single_face import identify_face
from tallycam.boxes import Floats
from tallycam.faces.recogniser import Recogniser
from tallycam.store.templates import Gallery

STRANGER_RATE = 1e-6  # The manual states a higher rate, because that is the lowest that the data can confirm.


@dataclass(frozen=True)
class DoorMatch:
    person: Person
    score: float


def identify_at_door(db: Connection, gallery: Gallery, recogniser: Recogniser, templates: Floats) -> DoorMatch | None:
    """A door has no review, so it refuses a twin and any face that matches two people."""
    match = identify_face(templates, gallery, recogniser, present_threshold(STRANGER_RATE, len(gallery.people)))
    return DoorMatch(find_person(db, match.code), match.score) if match else None
