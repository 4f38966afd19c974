"""The part of the register that a campus may hold, and for how long."""

import hashlib
from collections.abc import Iterable
from datetime import timedelta
from typing import Any, Self

from pydantic import Field
from pydantic_core import to_json, to_jsonable_python
from sqlalchemy import Connection, Select, case, null, select, union

from tallycam.attendance.enrolment.purposes import for_attendance_only, for_doors_only
from tallycam.attendance.people.expected import expects_member
from tallycam.attendance.people.lookup import find_row_id, has_face
from tallycam.live.config_schema import MAX_CAMERAS, NonEmptyText
from tallycam.live.sightings import BoundedInt, BoundedTime, CampusMessage
from tallycam.store.erasure import consent_in_force
from tallycam.store.group_tables import course_groups, group_members
from tallycam.store.leave import covers_lesson
from tallycam.store.leave_tables import leaves
from tallycam.store.rows import now, read_fact
from tallycam.store.tables import campuses, consents, courses, lessons, memberships, people, rooms, templates
from tallycam.store.vault import Vault
from tallycam.text import code_key

DEFAULT_LEASE_HOURS = 72.0  # This outlasts an outage that starts on a Friday night.
MAX_LEASE_HOURS = 30 * 24.0
_RECENTLY_ENDED = timedelta(hours=1)


class LeaseScope(CampusMessage):
    """The rooms whose lessons a campus marks, and the other people whom its doors admit."""

    room_ids: list[int]
    person_ids: list[int]
    hours: float = DEFAULT_LEASE_HOURS
    door_room_ids: tuple[int, ...] = ()  # These rooms have only a door, which does not need the faces of a roster.

    def for_cameras(self, db: Connection, watched: Iterable["CameraRoom"]) -> Self:
        """Return a scope that leaves out the rosters' faces for each room that has no room camera."""
        scope_rooms = select(rooms.c.id, rooms.c.code, rooms.c.campus_id).where(rooms.c.id.in_(self.room_ids))
        watched_keys = {(code_key(code), campus and find_row_id(db, campuses, campus)) for code, campus in watched}
        unwatched_ids = [
            room.id
            for room in db.execute(scope_rooms)
            if not watched_keys & {(code_key(room.code), None), (code_key(room.code), room.campus_id)}
        ]
        return self.model_copy(update={"door_room_ids": tuple(unwatched_ids)})


CameraRoom = tuple[NonEmptyText, NonEmptyText | None]
"""A room and optionally its campus, as a camera's settings name them."""


class LeaseRequest(CampusMessage):
    digest: str = Field(max_length=64)  # of what the box holds
    watched: list[CameraRoom] = Field(default_factory=list, max_length=MAX_CAMERAS)  # the rooms that have a room camera
    set_aside: BoundedInt = 0  # sightings that the register has refused


class LeaseContents(CampusMessage):
    facts: dict[str, Any]
    rows: dict[str, list[dict[str, Any]]]  # by table
    templates: list[tuple[int, bytes]]  # each with its consent's id


class Lease(CampusMessage):
    starts_at: BoundedTime
    ends_at: BoundedTime
    digest: str
    contents: LeaseContents | None  # None if the campus already holds these contents


def build_lease(db: Connection, vault: Vault, scope: LeaseScope, held_digest: str) -> Lease:
    starts_at = now()
    ends_at = starts_at + timedelta(hours=scope.hours)
    timetable = select(
        *lessons.c["id", "course_id", "starts_at", "ends_at", "zone", "day", "room_id", "group_id"]
    ).where(
        lessons.c.room_id.in_(scope.room_ids),
        lessons.c.cancelled.is_(None),
        # The filter on days only saves the database from scanning the whole year.
        lessons.c.day.between(starts_at.date() - timedelta(days=2), ends_at.date() + timedelta(days=1)),
        lessons.c.ends_at > starts_at - _RECENTLY_ENDED,
        lessons.c.starts_at < ends_at,
    )
    queries, recognisable = _build_queries(scope, timetable)
    faces = select(templates.c.consent_id, templates.c.sealed_template).order_by(templates.c.id)
    faces = faces.join(consents).where(consent_in_force(), consents.c.person_id.in_(recognisable))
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
    names = list(map(str, rows.keys()))  # pydantic is many times slower on SQLAlchemy's subclass of str.
    return [dict(zip(names, to_jsonable_python(tuple(row)), strict=True)) for row in rows]


def _build_queries(scope: LeaseScope, timetable: Select[Any]) -> tuple[dict[str, Select[Any]], Select[Any]]:
    """Return a query for each leased table, and one for the people whose faces the cameras may use.

    They select only what a camera needs: no photo, address or mark, and no reason for leave or for marking by hand.
    """
    leased_lessons = timetable.subquery()
    at_a_lesson = select(leased_lessons.c.id).where(expects_member(leased_lessons))
    group_ids = select(leased_lessons.c.group_id)
    course_ids = select(leased_lessons.c.course_id)
    at_a_watched_lesson = at_a_lesson.where(leased_lessons.c.room_id.not_in(scope.door_room_ids))
    is_needed = at_a_watched_lesson.exists() | (memberships.c.person_id.in_(scope.person_ids) & at_a_lesson.exists())
    rosters = select(*memberships.c["id", "course_id", "person_id", "first_day", "last_day", "listed"])
    rosters = rosters.where(memberships.c.course_id.in_(course_ids), is_needed)
    door_people = select(people.c.id).where(people.c.id.in_(scope.person_ids))
    is_leased = people.c.id.in_(union(rosters.with_only_columns(memberships.c.person_id), door_people))
    in_view = select(memberships.c.person_id).where(
        memberships.c.course_id.in_(course_ids), at_a_watched_lesson.exists()
    )
    at_a_door = people.c.id.in_(scope.person_ids)
    has_usable_consent = (people.c.id.in_(in_view) & ~for_doors_only()) | (at_a_door & ~for_attendance_only())
    recognisable = has_face() & people.c.by_hand.is_(None) & has_usable_consent
    name = case((recognisable, people.c.name), else_=null()).label("name")
    consent_columns = consents.c["id", "person_id", "purpose", "given_on", "last_day", "expires_at", "recorded_at"]
    # A door reports the people whose consent does not cover doors.
    needs_consent_row = select(people.c.id).where(is_leased, recognisable | at_a_door)
    rows: dict[str, Select[Any]] = {
        "campuses": select(*campuses.c["id", "code", "zone", "source_id"]),
        "rooms": select(*rooms.c["id", "code", "campus_id"]).where(rooms.c.id.in_(scope.room_ids)),
        "courses": select(*courses.c["id", "code", "campus_id"]).where(courses.c.id.in_(course_ids)),
        "course_groups": select(course_groups).where(course_groups.c.id.in_(group_ids)),
        "lessons": timetable,
        "people": select(*people.c["id", "code", "twins"], name).where(is_leased),
        "memberships": rosters,
        "group_members": select(group_members).where(
            group_members.c.group_id.in_(group_ids), group_members.c.person_id.in_(select(people.c.id).where(is_leased))
        ),
        "leaves": select(*leaves.c["id", "person_id", "course_id", "first_day", "last_day"]).where(
            leaves.c.person_id.in_(select(people.c.id).where(is_leased)),
            select(leased_lessons.c.id).where(covers_lesson(leased_lessons)).exists(),
        ),
        "consents": select(*consent_columns).where(consent_in_force(), consents.c.person_id.in_(needs_consent_row)),
    }
    return rows, select(people.c.id).where(is_leased, recognisable)
