"""The register as the cameras have it."""

from sqlalchemy import Connection

from tallycam.attendance.people.places import find_room
from tallycam.live import sightings
from tallycam.store.changes import Change
from tallycam.store.site import Site


class CameraRegister:
    """The site's own. One that is on another machine is a `campus.copy.Copy`."""

    def __init__(self, site: Site) -> None:
        self.site = site

    def check_usable(self) -> None:
        """Raises if faces may not be matched against it now."""

    def find_room_id(self, db: Connection, room: str, campus: str | None) -> int:
        return find_room(db, room, campus)

    def record(self, change: Change, sighting: sightings.Sighting) -> bool:
        """In a change of `site`. Returns whether it was news."""
        return sightings.record_sighting(change, sighting)
