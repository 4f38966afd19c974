"""The campus boxes that the register knows. Each is a token, which says whose data it may hold."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from sqlalchemy import Connection, Row, select, update

from tallycam.admin import tokens
from tallycam.attendance.people.lookup import find_campus, find_person
from tallycam.attendance.people.places import find_room
from tallycam.errors import TallycamError
from tallycam.live.campus.lease import (
    DEFAULT_LEASE_HOURS,
    MAX_LEASE_HOURS,
    Lease,
    LeaseRequest,
    LeaseScope,
    build_lease,
)
from tallycam.messages import Hint, Message
from tallycam.store.changes import changing, reading
from tallycam.store.site import Site, SiteFolder
from tallycam.store.tables import people, rooms
from tallycam.store.web_tables import tokens as token_rows
from tallycam.text import clean_code


@dataclass(frozen=True)
class CampusBox:
    name: str
    rooms: list[str]
    people: list[str]  # besides its lessons' rosters
    lease_hours: float
    renewed_at: datetime | None
    lease_ends_at: datetime | None
    set_aside: int  # sightings that it could not deliver, at its last renewal


def set_box(
    name: str,
    room_codes: Iterable[str] = (),
    *,
    campus: str | None = None,
    door_people: Iterable[str] = (),
    lease_hours: float = DEFAULT_LEASE_HOURS,
    add: bool = False,
    by: str | None = None,
    site: SiteFolder = None,
) -> str | None:
    """Set a box's rooms, people and lease. A `campus` alone means all its rooms. `add` returns a new token."""
    name = clean_code(name, "box's name")
    if not 0 < lease_hours <= MAX_LEASE_HOURS:
        raise TallycamError(f"A lease lasts for more than 0 and up to {MAX_LEASE_HOURS:g} hours, not {lease_hours:g}.")
    with changing(site, by) as change:
        db = change.db
        room_ids = sorted({find_room(db, room, campus) for room in room_codes})
        if campus and not room_ids:
            room_ids = list(db.scalars(select(rooms.c.id).filter_by(campus_id=find_campus(db, campus))))
        person_ids = sorted({find_person(db, code).id for code in door_people})
        if not (room_ids or person_ids):
            raise TallycamError(
                Message(
                    "A box needs a room, a campus that has rooms, or a person for its doors.",
                    Hint(cli="Give it a --room, a --campus or a --person."),
                )
            )
        scope = LeaseScope(room_ids=room_ids, person_ids=person_ids, hours=lease_hours).model_dump()
        change.log("box", f"{name}: {len(room_ids)} rooms, {len(person_ids)} more people, a lease of {lease_hours:g} h")
        if not add:
            _update_options(db, _find_box(db, name), **scope)
            return None
        if any(box["label"] == name for box in tokens.list_tokens(db, "box", None)):
            raise TallycamError(
                Message(f"There already is a box called {name}.", Hint(cli="`tallycam box set` changes it."))
            )
        return tokens.issue(db, "box", None, name, scope)


def remove_box(name: str, *, by: str | None = None, site: SiteFolder = None) -> None:
    """The box erases its data at its next renewal, or else when its lease runs out."""
    with changing(site, by) as change:
        box = _find_box(change.db, name)
        tokens.revoke(change.db, id=box.id)
        change.log("box", f"{box.label} removed")


def list_boxes(*, site: SiteFolder = None) -> list[CampusBox]:
    with reading(site) as db:
        return [
            CampusBox(
                box["label"],
                sorted(db.scalars(select(rooms.c.code).where(rooms.c.id.in_(box["room_ids"])))),
                sorted(db.scalars(select(people.c.code).where(people.c.id.in_(box["person_ids"])))),
                box["hours"],
                _parse_time(box.get("renewed_at")),
                _parse_time(box.get("ends_at")),
                box.get("set_aside", 0),
            )
            for box in tokens.list_tokens(db, "box", None)
        ]


def _parse_time(text: str | None) -> datetime | None:
    return datetime.fromisoformat(text) if text else None


def renew_box_lease(site: Site, name: str, request: LeaseRequest) -> Lease:
    with site.reading() as db:
        box = _find_box(db, name)
        scope = LeaseScope.model_validate(box.options).for_cameras(db, request.watched)
        lease = build_lease(db, site.vault, scope, request.digest)
    with site.writing() as db:
        lease_times = {"renewed_at": lease.starts_at.isoformat(), "ends_at": lease.ends_at.isoformat()}
        _update_options(db, _find_box(db, name), **lease_times, set_aside=request.set_aside)
    return lease


def _find_box(db: Connection, name: str) -> Row[Any]:
    if box := db.execute(select(token_rows).filter_by(kind="box", label=clean_code(name, "box's name"))).first():
        return box
    raise TallycamError(Message(f"There is no box called {name!r}.", Hint(cli="`tallycam box list` shows them.")))


def _update_options(db: Connection, box: Row[Any], **options: object) -> None:
    db.execute(update(token_rows).filter_by(id=box.id).values(options=box.options | options))
