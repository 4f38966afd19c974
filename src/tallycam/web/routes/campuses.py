"""All that a campus box's token can do."""

from uuid import UUID

from tallycam.live.campus.lease import Grant, Lease, LeaseRequest
from tallycam.live.campus.receiving import receive
from tallycam.live.sightings import Sighting
from tallycam.web import campus_boxes
from tallycam.web.access import MEGABYTE, Area, Me, TheSite

api = Area(("box",), "Campus boxes", 64 * MEGABYTE)


@api.post("/api/box/lease")
def renew(request: LeaseRequest, site: TheSite, box: Me) -> Lease:
    """The box's timetable, with the rosters and faces that its cameras need, unless `digest` shows that it has them."""
    return campus_boxes.renew(site, box.name, request)


@api.post("/api/box/sightings")
def deliver(sighting: Sighting, site: TheSite, box: Me) -> dict[str, UUID]:
    """Record what a camera saw. One with an id that has come before changes nothing."""
    receive(site, sighting, Grant.model_validate(box.place), box.name)
    return {"received": sighting.id}
