"""The part of the register that a campus is lent, and for how long."""

import hashlib
from collections.abc import Iterable
from datetime import timedelta
from typing import Any, Self

from pydantic import Field
from pydantic_core import to_json, to_jsonable_python
from sqlalchemy import Connection, Select, case, null, select, union

from tallycam.attendance.enrolment.purposes import for_attendance_only, for_doors_only
from tallycam.attendance.people.lookup import find_row_id, has_face
from tallycam.live.config_schema import MAX_CAMERAS, NonEmptyText
from tallycam.live.sightings import BoundedInt, BoundedTime, CampusMessage
from tallycam.store.erasure import consent_in_force
from tallycam.store.rows import now, read_fact
from tallycam.store.tables import campuses, consents, courses, lessons, memberships, people, rooms, templates
from tallycam.store.vault import Vault
from tallycam.text import code_key

DEFAULT_LEASE_HOURS, MAX_LEASE_HOURS = (
    72.0,
    30 * 24.0,
)  # The usual lease outlasts a fault that starts on a Friday night.
_RECENTLY_ENDED = timedelta(hours=1)


class LeaseScope(CampusMessage):
    """Rows of the register: the rooms whose lessons a campus marks, and further people whom its doors admit."""

    room_ids: list[int]
    person_ids: list[int]
    hours: float = DEFAULT_LEASE_HOURS
    door_room_ids: tuple[int, ...] = ()  # those of the rooms that have only a door, which needs no roster's faces

    def for_cameras(self, db: Connection, watched: Iterable["CameraRoom"]) -> Self:
        """Less the rosters' faces of each room that no room camera watches."""
        named = select(rooms.c.id, rooms.c.code, rooms.c.campus_id).where(rooms.c.id.in_(self.room_ids))
        wanted = {(code_key(code), campus and find_row_id(db, campuses, campus)) for code, campus in watched}
        unwatched = [
            room.id
            for room in db.execute(named)
            if not wanted & {(code_key(room.code), None), (code_key(room.code), room.campus_id)}
        ]
        return self.model_copy(update={"door_room_ids": tuple(unwatched)})


CameraRoom = tuple[NonEmptyText, NonEmptyText | None]
"""A room and perhaps its campus, as a camera names them."""


class LeaseRequest(CampusMessage):
    digest: str = Field(max_length=64)  # of what the box holds
    watched: list[CameraRoom] = Field(default_factory=list, max_length=MAX_CAMERAS)  # by its room cameras
    set_aside: BoundedInt = 0  # sightings that the register has refused


class LeaseContents(CampusMessage):
    facts: dict[str, Any]
    rows: dict[str, list[dict[str, Any]]]  # by table
    templates: list[tuple[int, bytes]]  # each with its consent's id


class Lease(CampusMessage):
    starts_at: BoundedTime
    ends_at: BoundedTime
    digest: str
    contents: LeaseContents | None  # None for a campus that holds just these already


def build_lease(db: Connection, vault: Vault, grant: LeaseScope, held_digest: str) -> Lease:
    starts_at = now()
    ends_at = starts_at + timedelta(hours=grant.hours)
    timetable = select(*lessons.c["id", "course_id", "starts_at", "ends_at", "zone", "day", "room_id"]).where(
        lessons.c.room_id.in_(grant.room_ids),
        lessons.c.cancelled.is_(None),
        # The days only spare the database the rest of the year.
        lessons.c.day.between(starts_at.date() - timedelta(days=2), ends_at.date() + timedelta(days=1)),
        lessons.c.ends_at > starts_at - _RECENTLY_ENDED,
        lessons.c.starts_at < ends_at,
    )
    queries, sought = _build_queries(grant, timetable)
    faces = select(templates.c.consent_id, templates.c.sealed_template).order_by(templates.c.id)
    faces = faces.join(consents).where(consent_in_force(), consents.c.person_id.in_(sought))
    contents = LeaseContents(
        facts={name: read_fact(db, name) for name in ("policy", "detector", "recogniser")},
        rows={name: _read_json_rows(db, query) for name, query in queries.items()},
        templates=[(consent_id, vault.open(sealed, "template")) for consent_id, sealed in db.execute(faces)],
    )
    digest = hashlib.sha256(to_json(contents)).hexdigest()
    return Lease(
        starts_at=starts_at, ends_at=ends_at, digest=digest, contents=None if digest == held_digest else contents
    )


def _read_json_rows(db: Connection, query: Select[Any]) -> list[dict[str, Any]]:
    rows = db.execute(query.order_by("id"))
    names = list(map(str, rows.keys()))  # pydantic is many times slower on SQLAlchemy's own kind of string.
    return [dict(zip(names, to_jsonable_python(tuple(row)), strict=True)) for row in rows]


def _build_queries(grant: LeaseScope, timetable: Select[Any]) -> tuple[dict[str, Select[Any]], Select[Any]]:
    """No more than a camera needs: no photo, address or mark, nor why someone is marked by hand.

    With the people whose faces a camera there may use.
    """
    held = timetable.subquery()
    at_a_lesson = select(held.c.id).where(
        held.c.course_id == memberships.c.course_id,
        memberships.c.first_day.is_(None) | (memberships.c.first_day <= held.c.day),
        memberships.c.last_day.is_(None) | (memberships.c.last_day >= held.c.day),
    )
    its_courses = select(held.c.course_id)
    watched = at_a_lesson.where(held.c.room_id.not_in(grant.door_room_ids))
    needed = watched.exists() | (memberships.c.person_id.in_(grant.person_ids) & at_a_lesson.exists())
    rosters = select(*memberships.c["id", "course_id", "person_id", "first_day", "last_day", "listed"])
    rosters = rosters.where(memberships.c.course_id.in_(its_courses), needed)
    named = select(people.c.id).where(people.c.id.in_(grant.person_ids))
    theirs = people.c.id.in_(union(rosters.with_only_columns(memberships.c.person_id), named))
    in_view = select(memberships.c.person_id).where(memberships.c.course_id.in_(its_courses), watched.exists())
    at_a_door = people.c.id.in_(grant.person_ids)
    usable = (people.c.id.in_(in_view) & ~for_doors_only()) | (at_a_door & ~for_attendance_only())
    sought = has_face() & people.c.by_hand.is_(None) & usable
    name = case((sought, people.c.name), else_=null()).label("name")
    agreed = consents.c["id", "person_id", "purpose", "given_on", "last_day", "expires_at", "recorded_at"]
    explained = select(people.c.id).where(theirs, sought | at_a_door)  # A door says whose consent leaves it out.
    rows: dict[str, Select[Any]] = {
        "campuses": select(*campuses.c["id", "code", "zone", "source_id"]),
        "rooms": select(*rooms.c["id", "code", "campus_id"]).where(rooms.c.id.in_(grant.room_ids)),
        "courses": select(*courses.c["id", "code", "campus_id"]).where(courses.c.id.in_(its_courses)),
        "lessons": timetable,
        "people": select(*people.c["id", "code", "twins"], name).where(theirs),
        "memberships": rosters,
        "consents": select(*agreed).where(consent_in_force(), consents.c.person_id.in_(explained)),
    }
    return rows, select(people.c.id).where(theirs, sought)
