"""Whether a face is that of someone on a door's allow-list."""

from dataclasses import dataclass

from sqlalchemy import Connection

from tallycam.attendance.people.lookup import Person, find_person
from tallycam.attendance.roll.matching import present_threshold
from tallycam.boxes import Floats
from tallycam.faces.recogniser import Recogniser
from tallycam.store.templates import Gallery

STRANGER_RATE = 1e-6  # Far below the rate that the manual states, which is the lowest that the data can confirm.


@dataclass(frozen=True)
class DoorMatch:
    person: Person
    score: float


def identify_at_door(db: Connection, gallery: Gallery, recogniser: Recogniser, templates: Floats) -> DoorMatch | None:
    """A door can ask nobody, so it refuses a twin, and a face that fits two people."""
    if not gallery.people:
        return None
    scores = recogniser.fit(gallery.templates).scores([templates])[0]
    best = int(scores.argmax())
    if (scores >= present_threshold(STRANGER_RATE, len(scores))).sum() != 1 or gallery.twins[best]:
        return None
    return DoorMatch(find_person(db, gallery.people[best]), round(float(scores[best]), 2))
