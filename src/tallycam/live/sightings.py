"""What a camera saw, and recording it: at once, or days later in a register that has changed meanwhile."""

import uuid
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime, timedelta
from typing import Annotated, Literal, Self

from pydantic import AwareDatetime, BaseModel, ConfigDict, Field
from sqlalchemy import ColumnElement, Connection, select

from tallycam.attendance.absence import UNMEASURED, PhotoQuality
from tallycam.attendance.check_in import record_check_in
from tallycam.attendance.judging import record_search
from tallycam.attendance.lessons import Lesson, lesson_near
from tallycam.attendance.lookup import Person, has_face, members
from tallycam.attendance.register import Call, Finding, late_after, open_roll_call
from tallycam.store.changes import Change
from tallycam.store.tables import consents, lessons, people, roll_calls

Number = Annotated[int, Field(ge=0, lt=2**31)]
Text = Annotated[str, Field(max_length=500, pattern=r"^[^\x00]*$")]
Time = Annotated[AwareDatetime, Field(gt=datetime(2000, 1, 1, tzinfo=UTC), lt=datetime(2200, 1, 1, tzinfo=UTC))]
Ticket = tuple[Number, Time]
"""A person, as the id and the time of their consent: it follows a merge or a new id, and can be nobody else's."""

_FIRST_ROUND = timedelta(minutes=3)  # A camera that joins a lesson midway gets this long before anyone is late.
_MAX_PEOPLE = 10_000


class Message(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False, ser_json_bytes="base64", val_json_bytes="base64")


class Seen(Message):
    ticket: Ticket
    outcome: Literal["present", "review"]
    score: float
    seen_at: Time
    face: Number | None = None
    crop: bytes | None = Field(default=None, max_length=2**17)


class _Sighting(Message):
    id: uuid.UUID = Field(default_factory=uuid.uuid4)
    camera: Text
    at: Time
    room_id: Number | None
    models: dict[Text, Text] = Field(max_length=20)
    seen: list[Seen] = Field(max_length=_MAX_PEOPLE)

    def without_crops(self) -> Self:
        return self.model_copy(update={"seen": [one.model_copy(update={"crop": None}) for one in self.seen]})


class Look(_Sighting):
    """All that a room's camera has made of a lesson so far."""

    room_id: Number
    course_id: Number
    lesson_at: Time
    missed: list[Ticket] = Field(max_length=_MAX_PEOPLE)
    nearest_scores: list[float | None] = Field(default=[], max_length=_MAX_PEOPLE)  # of the missed, in order
    quality: PhotoQuality = UNMEASURED


class Attempt(_Sighting):
    """At a door. Whoever was admitted is `seen`."""

    outcome: Text


Sighting = Look | Attempt


def seen_and_missed(db: Connection, findings: Mapping[int, Finding]) -> tuple[list[Seen], dict[Ticket, float | None]]:
    """From findings by person. Those who were missed come with their nearest scores."""
    theirs = select(consents).where(consents.c.person_id.in_(findings), consents.c.ended_at.is_(None))
    sought = [((row.id, row.recorded_at), findings[row.person_id]) for row in db.execute(theirs)]
    seen = [Seen(ticket=ticket, **vars(one)) for ticket, one in sought if one.seen_at]
    return seen, {ticket: finding.score for ticket, finding in sought if finding.outcome == "absent"}


def record(change: Change, sighting: Sighting) -> bool:
    """Returns whether it was news. A mark by hand stands, as it does against any roll call."""
    if isinstance(sighting, Look):
        return _record_look(change, sighting)
    _record_attempt(change, sighting)
    return True


def _record_look(change: Change, look: Look) -> bool:
    db = change.db
    here = (lessons.c.course_id == look.course_id) & (lessons.c.room_id == look.room_id)
    lesson = lesson_near(db, here, look.lesson_at)
    if lesson is None or not lesson.is_near(look.at):
        change.log("camera", "its marks were not taken: their lesson has since been moved or removed")
        return False
    roster = {member.id: member for member in members(db, lesson.course_id, lesson.day).values()}
    new = dict.fromkeys(roster, Finding("by_hand"))
    holders = _holders(db, [*look.missed, *(one.ticket for one in look.seen)], _still_enrolled())
    ids = {ticket: who.id for ticket, who in holders.items() if who.id in roster and not roster[who.id].by_hand}
    nearest = dict(zip(look.missed, look.nearest_scores, strict=False))
    new |= {ids[ticket]: Finding("absent", nearest.get(ticket)) for ticket in look.missed if ticket in ids}
    # A doubtful face is shown under everyone whose it might be, and so may be that of someone erased since.
    erased_faces = {one.face for one in look.seen if one.ticket not in holders}
    for one in sorted(look.seen, key=lambda one: (one.outcome == "present", one.score)):
        if one.ticket in ids:
            crop = None if one.face in erased_faces else one.crop
            new[ids[one.ticket]] = Finding(one.outcome, one.score, one.seen_at, one.face, crop)
    if not any(finding.seen_at for finding in new.values()):
        return False  # The class may have gone elsewhere, and there is nothing to ask the teacher.
    roll_call_id = _roll_call(change, lesson, Call(look.at, "roll", look.models))
    return record_search(change, lesson, roll_call_id, new, look.quality)


def _roll_call(change: Change, lesson: Lesson, call: Call) -> int:
    """A lesson's looks make two roll calls: those in the grace period, and the rest, which find who was late."""
    ours = select(roll_calls).filter_by(lesson_id=lesson.id, kind="roll", taken_by=change.by)
    calls = change.db.execute(ours.order_by(roll_calls.c.id)).all()
    if len(calls) > 1 or (
        calls and call.taken_at <= max(late_after(change.db, lesson), calls[0].taken_at + _FIRST_ROUND)
    ):
        return int(calls[-1].id)
    return open_roll_call(change, lesson, call)


def _record_attempt(change: Change, attempt: Attempt) -> None:
    db, seen = change.db, attempt.seen[0] if attempt.seen else None
    who = _holders(db, [seen.ticket]).get(seen.ticket) if seen else None
    change.log("door", f"{attempt.camera}: {attempt.outcome}", person_id=who.id if who else None)
    if seen and who and attempt.room_id is not None and _holders(db, [seen.ticket], _still_enrolled()):
        call = Call(seen.seen_at, "door", attempt.models, "challenge")
        record_check_in(
            change,
            who,
            seen.seen_at,
            room_id=attempt.room_id,
            course_id=None,
            call=call,
            score=seen.score,
            crop=seen.crop,
        )


def _holders(db: Connection, wanted: Iterable[Ticket], *conditions: ColumnElement[bool]) -> dict[Ticket, Person]:
    query = select(consents.c.id, consents.c.recorded_at, *people.c["id", "code", "name"]).join(people)
    rows = db.execute(query.where(consents.c.id.in_({number for number, _ in wanted}), *conditions))
    return {(number, at): Person(*person) for number, at, *person in rows}


def _still_enrolled() -> ColumnElement[bool]:
    return (consents.c.state != "withdrawn") & has_face()
