"""All that a campus box's token can do."""

from uuid import UUID

from tallycam.admin import campus_boxes
from tallycam.live.campus.lease import Lease, LeaseRequest, LeaseScope
from tallycam.live.campus.receive import receive_sighting
from tallycam.live.sightings import Sighting
from tallycam.web.access import MEGABYTE, CurrentSite, CurrentUser, RoleRouter

api = RoleRouter(("box",), "Campus boxes", 64 * MEGABYTE)


@api.post("/api/box/lease")
def renew(request: LeaseRequest, site: CurrentSite, box: CurrentUser) -> Lease:
    """The box's timetable, with the rosters and faces that its cameras need, unless `digest` shows that it has them."""
    return campus_boxes.renew_box_lease(site, box.name, request)


@api.post("/api/box/sightings")
def deliver(sighting: Sighting, site: CurrentSite, box: CurrentUser) -> dict[str, UUID]:
    """Record what a camera saw. One with an id that has come before changes nothing."""
    receive_sighting(site, sighting, LeaseScope.model_validate(box.place), box.name)
    return {"received": sighting.id}
