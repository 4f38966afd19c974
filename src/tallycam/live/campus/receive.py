"""Receiving a campus's sightings into the register."""

from datetime import timedelta

from sqlalchemy import delete, insert, select

from tallycam.live.campus.lease import LeaseScope
from tallycam.live.sightings import Sighting, record_sighting
from tallycam.store.camera_tables import receipts
from tallycam.store.changes import changing
from tallycam.store.rows import now
from tallycam.store.site import Site

CLOCK_TOLERANCE = timedelta(minutes=2)
_RECEIPT_RETENTION = timedelta(days=400)


def receive_sighting(site: Site, sighting: Sighting, scope: LeaseScope | None = None, box: str | None = None) -> None:
    """Record a sighting and its receipt in one transaction, so that it counts once however often it is sent."""
    with changing(site, f"camera {sighting.camera}" + (f" at {box}" if box else "")) as change:
        db, received_at = change.db, now()
        if db.scalar(select(receipts.c.id).filter_by(id=sighting.id.hex)):
            return
        db.execute(delete(receipts).where(receipts.c.at < received_at - _RECEIPT_RETENTION))
        db.execute(insert(receipts).values(id=sighting.id.hex, at=received_at))
        if sighting.at > received_at + 2 * CLOCK_TOLERANCE:
            change.log("camera", "its marks were not taken: they are dated in the future")
        elif scope and sighting.room_id not in (None, *scope.room_ids):
            change.log("camera", "its marks were not taken: their room is not among its box's")
        else:
            change.at = min(sighting.at, received_at)  # The log and the expiry of crops use this time.
            record_sighting(change, sighting)
