"""What a camera saw, and how it is recorded: at once, or days later in a register that has changed meanwhile.

Campus boxes send these models as JSON, so the names of their fields must not change.
"""

import uuid
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime, timedelta
from typing import Annotated, Literal, Self

from pydantic import AwareDatetime, BaseModel, ConfigDict, Field
from sqlalchemy import ColumnElement, Connection, select

from tallycam.attendance.marks.absence import UNMEASURED, PhotoQuality
from tallycam.attendance.marks.record import PersonFinding, RollCallInfo, grace_period_end, open_roll_call
from tallycam.attendance.marks.verdicts import record_findings
from tallycam.attendance.people.expected import read_expected
from tallycam.attendance.people.lookup import Person, has_face, read_members
from tallycam.attendance.roll.check_in import record_check_in
from tallycam.attendance.schedule.lessons import Lesson, find_nearest_lesson
from tallycam.store.changes import Change
from tallycam.store.tables import consents, lessons, people, roll_calls

BoundedInt = Annotated[int, Field(ge=0, lt=2**31)]
BoundedText = Annotated[str, Field(max_length=500, pattern=r"^[^\x00]*$")]
BoundedTime = Annotated[AwareDatetime, Field(gt=datetime(2000, 1, 1, tzinfo=UTC), lt=datetime(2200, 1, 1, tzinfo=UTC))]
ConsentRef = tuple[BoundedInt, BoundedTime]
"""A person, identified by the id and time of their consent. This survives a merge or a new id, and is never reused."""

_MIN_FIRST_ROLL_CALL = timedelta(minutes=3)  # A camera that joins a lesson midway gets this long before anyone is late.
_MAX_PEOPLE = 10_000


class CampusMessage(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False, ser_json_bytes="base64", val_json_bytes="base64")


class SeenPerson(CampusMessage):
    ticket: ConsentRef  # Released boxes send and queue it under this name.
    outcome: Literal["present", "review"]
    score: float
    seen_at: BoundedTime
    face: BoundedInt | None = None
    crop: bytes | None = Field(default=None, max_length=2**17)


class _Sighting(CampusMessage):
    id: uuid.UUID = Field(default_factory=uuid.uuid4)
    camera: BoundedText
    at: BoundedTime
    room_id: BoundedInt | None
    models: dict[BoundedText, BoundedText] = Field(max_length=20)
    seen: list[SeenPerson] = Field(max_length=_MAX_PEOPLE)

    def without_crops(self) -> Self:
        return self.model_copy(update={"seen": [person.model_copy(update={"crop": None}) for person in self.seen]})


class RoomSighting(_Sighting):
    """Everything that a room camera has found in a lesson so far."""

    room_id: BoundedInt
    course_id: BoundedInt
    group_id: BoundedInt | None = None
    lesson_at: BoundedTime
    missed: list[ConsentRef] = Field(max_length=_MAX_PEOPLE)
    nearest_scores: list[float | None] = Field(default=[], max_length=_MAX_PEOPLE)  # in the order of `missed`
    quality: PhotoQuality = UNMEASURED


class DoorAttempt(_Sighting):
    """An attempt at a door. `seen` holds the person who was admitted, if anyone was."""

    outcome: BoundedText


Sighting = RoomSighting | DoorAttempt


def split_findings(
    db: Connection, findings: Mapping[int, PersonFinding]
) -> tuple[list[SeenPerson], dict[ConsentRef, float | None]]:
    """Split findings, keyed by person, into the people who were seen and the nearest scores of those who were not."""
    active_consents = select(consents).where(consents.c.person_id.in_(findings), consents.c.ended_at.is_(None))
    findings_by_ref = [((row.id, row.recorded_at), findings[row.person_id]) for row in db.execute(active_consents)]
    seen = [
        SeenPerson(ticket=consent_ref, **vars(finding)) for consent_ref, finding in findings_by_ref if finding.seen_at
    ]
    return seen, {consent_ref: finding.score for consent_ref, finding in findings_by_ref if finding.outcome == "absent"}


def record_sighting(change: Change, sighting: Sighting) -> bool:
    """Return whether the sighting changed anything. Like any roll call, it never overrides a manual mark."""
    if isinstance(sighting, RoomSighting):
        return _record_room_sighting(change, sighting)
    _record_attempt(change, sighting)
    return True


def _record_room_sighting(change: Change, sighting: RoomSighting) -> bool:
    db = change.db
    in_room = (lessons.c.course_id == sighting.course_id) & (lessons.c.room_id == sighting.room_id)
    # The lesson may have been given to another group since, and an older box names no group.
    lesson = find_nearest_lesson(db, in_room & (lessons.c.group_id == sighting.group_id), sighting.lesson_at)
    if lesson is None or lesson.starts_at != sighting.lesson_at:
        lesson = find_nearest_lesson(db, in_room, sighting.lesson_at)
    if lesson is None or not lesson.is_near(sighting.at):
        change.log("camera", "its marks were not taken: their lesson has since been moved or removed")
        return False
    roster = {member.id: member for member in read_expected(db, lesson).values()}
    findings = dict.fromkeys(roster, PersonFinding("by_hand"))
    # Of the course's other students, only a confident sighting is kept. It is a visit.
    confident_refs = {person.ticket for person in sighting.seen if person.outcome == "present"}
    students = {member.id: member for member in read_members(db, lesson.course_id, lesson.day).values()}
    people_by_ref = _find_people(
        db, [*sighting.missed, *(person.ticket for person in sighting.seen)], _still_enrolled()
    )
    person_ids = {
        consent_ref: holder.id
        for consent_ref, holder in people_by_ref.items()
        if holder.id in (students if consent_ref in confident_refs else roster) and not students[holder.id].by_hand
    }
    nearest = dict(zip(sighting.missed, sighting.nearest_scores, strict=False))
    findings |= {
        person_ids[consent_ref]: PersonFinding("absent", nearest.get(consent_ref))
        for consent_ref in sighting.missed
        if consent_ref in person_ids
    }
    # An uncertain face is stored under every candidate, so it may belong to someone who has since been erased.
    erased_faces = {person.face for person in sighting.seen if person.ticket not in people_by_ref}
    for person in sorted(sighting.seen, key=lambda person: (person.outcome == "present", person.score)):
        if person.ticket in person_ids:
            crop = None if person.face in erased_faces else person.crop
            findings[person_ids[person.ticket]] = PersonFinding(
                person.outcome, person.score, person.seen_at, person.face, crop
            )
    if not any(finding.seen_at for finding in findings.values()):
        return False  # The class may have gone elsewhere, and there is nothing to ask the teacher.
    roll_call_id = _find_or_open_roll_call(change, lesson, RollCallInfo(sighting.at, "roll", sighting.models))
    return record_findings(change, lesson, roll_call_id, findings, sighting.quality)


def _find_or_open_roll_call(change: Change, lesson: Lesson, call: RollCallInfo) -> int:
    """A lesson's scans make two roll calls: one for the grace period, and one after it that finds who was late."""
    camera_calls = select(roll_calls).filter_by(lesson_id=lesson.id, kind="roll", taken_by=change.by)
    calls = change.db.execute(camera_calls.order_by(roll_calls.c.id)).all()
    if len(calls) > 1 or (
        calls and call.taken_at <= max(grace_period_end(change.db, lesson), calls[0].taken_at + _MIN_FIRST_ROLL_CALL)
    ):
        return int(calls[-1].id)
    return open_roll_call(change, lesson, call)


def _record_attempt(change: Change, attempt: DoorAttempt) -> None:
    db, seen = change.db, attempt.seen[0] if attempt.seen else None
    person = _find_people(db, [seen.ticket]).get(seen.ticket) if seen else None
    change.log("door", f"{attempt.camera}: {attempt.outcome}", person_id=person.id if person else None)
    if seen and person and attempt.room_id is not None and _find_people(db, [seen.ticket], _still_enrolled()):
        call = RollCallInfo(seen.seen_at, "door", attempt.models, "challenge")
        record_check_in(
            change,
            person,
            seen.seen_at,
            room_id=attempt.room_id,
            course_id=None,
            call=call,
            score=seen.score,
            crop=seen.crop,
        )


def _find_people(
    db: Connection, consent_refs: Iterable[ConsentRef], *conditions: ColumnElement[bool]
) -> dict[ConsentRef, Person]:
    query = select(consents.c.id, consents.c.recorded_at, *people.c["id", "code", "name"]).join(people)
    rows = db.execute(query.where(consents.c.id.in_({consent_id for consent_id, _ in consent_refs}), *conditions))
    return {(consent_id, at): Person(*person) for consent_id, at, *person in rows}


def _still_enrolled() -> ColumnElement[bool]:
    return (consents.c.state != "withdrawn") & has_face()
