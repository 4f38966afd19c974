"""Campuses and their rooms."""

from sqlalchemy import ColumnElement, Connection, select, update

from tallycam.attendance.people.lookup import find_campus, find_ignoring_case, find_row_id, insert_with_code
from tallycam.attendance.policy import read_policy
from tallycam.attendance.schedule.lesson_zones import update_lesson_zones
from tallycam.clock import parse_zone
from tallycam.errors import TallycamError
from tallycam.messages import Hint, Message
from tallycam.store.changes import Change, changing
from tallycam.store.rows import add_row
from tallycam.store.site import SiteFolder
from tallycam.store.tables import campuses, rooms
from tallycam.text import clean_code


def set_campus(campus: str, zone: str | None = None, *, by: str | None = None, site: SiteFolder = None) -> list[str]:
    """Add a campus, or give one its time zone. Its lessons move to that zone. Returns notices."""
    code, key = clean_code(campus, "campus"), zone and parse_zone(zone).key
    with changing(site, by) as change:
        campus_id = ensure_campus(change, code)
        if not key:
            return []
        change.db.execute(update(campuses).filter_by(id=campus_id).values(zone=key))
        change.log("campus", f"{code} is in {key}")
        return update_lesson_zones(change, read_policy(change.db).zone, campuses.c.id == campus_id)


def add_room(room: str, campus: str | None = None, *, by: str | None = None, site: SiteFolder = None) -> None:
    with changing(site, by) as change:
        ensure_room(change, room, find_or_add_campus(change, campus) if campus else None)


def find_or_add_campus(change: Change, campus: str, notices: list[str] | None = None) -> int:
    """For a campus that something is being put on. A new one is added, unless campuses have their own time zones.

    There a misspelt name would put lessons in the wrong zone, so an unknown campus is refused.
    """
    db, code = change.db, clean_code(campus, "campus")
    if find_row_id(db, campuses, code) or db.scalar(select(campuses.c.id).where(campuses.c.zone.is_not(None)).limit(1)):
        return find_campus(db, code)
    if notices is not None:
        notices.append(f"The campus {code} is new, and uses the site's time zone.")
    return ensure_campus(change, code)


def ensure_campus(change: Change, code: str) -> int:
    campus_id = find_row_id(change.db, campuses, code)
    if campus_id is None:
        campus_id = insert_with_code(change.db, campuses, code)
        change.log("campus", f"{code} added")
    return campus_id


def ensure_room(change: Change, room: str, campus_id: int | None) -> int:
    """The room of this name on the campus. Where the campus is not known, the only room of this name is used."""
    code = clean_code(room, "room")
    id_by_campus = {
        row.campus_id: int(row.id) for row in change.db.execute(select(rooms).where(_room_filter(change.db, code)))
    }
    if campus_id in id_by_campus:
        return id_by_campus[campus_id]
    if campus_id is None and len(id_by_campus) == 1:
        return id_by_campus.popitem()[1]
    change.log("room", f"{code} added")
    return add_row(change.db, rooms, code=code, campus_id=campus_id)


def find_room(db: Connection, room: str, campus: str | None = None) -> int:
    query = select(rooms.c.id).where(_room_filter(db, clean_code(room, "room")))
    room_ids = db.scalars(query.filter_by(campus_id=find_campus(db, campus)) if campus else query).all()
    if len(room_ids) != 1:
        unknown = Message(f"There is no room {room!r}.", Hint(web="Add it under Settings, in “Campuses and rooms”."))
        raise TallycamError(f"Several campuses have a room {room}; name one." if room_ids else unknown)
    return int(room_ids[0])


def _room_filter(db: Connection, code: str) -> ColumnElement[bool]:
    """The rooms of exactly this name or, if there are none, of this name in another case."""
    if db.scalar(select(rooms.c.id).filter_by(code=code).limit(1)):
        return rooms.c.code == code
    return rooms.c.id.in_([row.id for row in find_ignoring_case(db, rooms, code)])
