"""The cameras' interface to the register."""

from sqlalchemy import Connection

from tallycam.attendance.people.places import find_room
from tallycam.live import sightings
from tallycam.store.changes import Change
from tallycam.store.site import Site


class CameraRegister:
    """The site's own register. For a register on another machine, see `campus.replica.RegisterReplica`."""

    def __init__(self, site: Site) -> None:
        self.site = site

    def check_usable(self) -> None:
        """Raise if faces may not be matched against this register now."""

    def find_room_id(self, db: Connection, room: str, campus: str | None) -> int:
        return find_room(db, room, campus)

    def record(self, change: Change, sighting: sightings.Sighting) -> bool:
        """Record a sighting within a change of `site`. Returns whether it changed anything."""
        return sightings.record_sighting(change, sighting)
