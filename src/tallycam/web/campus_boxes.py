"""The campus boxes that the register knows. Each is a token, which says what it may be lent."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from sqlalchemy import Connection, Row, select, update

from tallycam.attendance.codes import clean_code
from tallycam.attendance.lookup import find_campus, find_person
from tallycam.attendance.places import find_room
from tallycam.errors import TallycamError
from tallycam.live.campus.lease import MAX_HOURS, USUAL_HOURS, Grant, Lease, LeaseRequest, lease_for
from tallycam.store.changes import changing, reading
from tallycam.store.site import Site, SiteFolder
from tallycam.store.tables import people, rooms
from tallycam.store.web_tables import tokens as token_rows
from tallycam.web import tokens


@dataclass(frozen=True)
class Box:
    name: str
    rooms: list[str]
    people: list[str]  # besides its lessons' rosters
    lease_hours: float
    renewed_at: datetime | None
    lease_ends_at: datetime | None
    set_aside: int  # sightings that it could not deliver, at its last renewal


def set_box(
    name: str,
    its_rooms: Iterable[str] = (),
    *,
    campus: str | None = None,
    door_people: Iterable[str] = (),
    lease_hours: float = USUAL_HOURS,
    add: bool = False,
    by: str | None = None,
    site: SiteFolder = None,
) -> str | None:
    """Say afresh what a box is lent. A `campus` alone means all its rooms. With `add`, returns a new box's token."""
    name = clean_code(name, "box's name")
    if not 0 < lease_hours <= MAX_HOURS:
        raise TallycamError(f"A lease lasts for more than 0 and up to {MAX_HOURS:g} hours, not {lease_hours:g}.")
    with changing(site, by) as change:
        db = change.db
        room_ids = sorted({find_room(db, room, campus) for room in its_rooms})
        if campus and not room_ids:
            room_ids = list(db.scalars(select(rooms.c.id).filter_by(campus_id=find_campus(db, campus))))
        person_ids = sorted({find_person(db, code).id for code in door_people})
        if not (room_ids or person_ids):
            raise TallycamError("Give the box a --room, a --campus that has rooms, or a --person for its doors.")
        grant = Grant(room_ids=room_ids, person_ids=person_ids, hours=lease_hours).model_dump()
        change.log("box", f"{name}: {len(room_ids)} rooms, {len(person_ids)} more people, a lease of {lease_hours:g} h")
        if not add:
            _update(db, _find(db, name), **grant)
            return None
        if any(one["label"] == name for one in tokens.listed(db, "box", None)):
            raise TallycamError(f"There already is a box called {name}. `tallycam box set` changes it.")
        return tokens.issue(db, "box", None, name, grant)


def remove_box(name: str, *, by: str | None = None, site: SiteFolder = None) -> None:
    """It erases what it holds as soon as it next asks, and otherwise when its lease runs out."""
    with changing(site, by) as change:
        box = _find(change.db, name)
        tokens.revoke(change.db, id=box.id)
        change.log("box", f"{box.label} removed")


def list_boxes(*, site: SiteFolder = None) -> list[Box]:
    with reading(site) as db:
        return [
            Box(
                one["label"],
                sorted(db.scalars(select(rooms.c.code).where(rooms.c.id.in_(one["room_ids"])))),
                sorted(db.scalars(select(people.c.code).where(people.c.id.in_(one["person_ids"])))),
                one["hours"],
                _time(one.get("renewed_at")),
                _time(one.get("ends_at")),
                one.get("set_aside", 0),
            )
            for one in tokens.listed(db, "box", None)
        ]


def _time(text: str | None) -> datetime | None:
    return datetime.fromisoformat(text) if text else None


def renew(site: Site, name: str, request: LeaseRequest) -> Lease:
    with site.reading() as db:
        box = _find(db, name)
        grant = Grant.model_validate(box.options).for_cameras(db, request.watched)
        lease = lease_for(db, site.vault, grant, request.digest)
    with site.writing() as db:
        term = {"renewed_at": lease.starts_at.isoformat(), "ends_at": lease.ends_at.isoformat()}
        _update(db, _find(db, name), **term, set_aside=request.set_aside)
    return lease


def _find(db: Connection, name: str) -> Row[Any]:
    if box := db.execute(select(token_rows).filter_by(kind="box", label=clean_code(name, "box's name"))).first():
        return box
    raise TallycamError(f"There is no box called {name!r}. `tallycam box list` shows them.")


def _update(db: Connection, box: Row[Any], **options: object) -> None:
    db.execute(update(token_rows).filter_by(id=box.id).values(options=box.options | options))
