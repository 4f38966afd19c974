"""Which photos a door accepts, so that the right to enrol people is not also the right to admit them.

A door approves the photos that an id has when that id first appears on its list. Later photos wait for approval. Only
digests are stored, so nothing of an erased person remains.
"""

import hashlib
from collections.abc import Collection

from sqlalchemy import Connection, select

from tallycam.attendance.enrolment.purposes import for_attendance_only
from tallycam.boxes import Floats
from tallycam.errors import TallycamError
from tallycam.live.campus.replica import open_register
from tallycam.live.config import ConfigFile, find_camera
from tallycam.live.config_schema import Camera
from tallycam.messages import Hint, Message, join_messages
from tallycam.store.access_changes import record_access_change
from tallycam.store.changes import changing
from tallycam.store.rows import read_fact, write_fact
from tallycam.store.site import Site, SiteFolder
from tallycam.store.tables import people
from tallycam.store.templates import Gallery, load_gallery
from tallycam.store.vault import Vault
from tallycam.text import short_list

_NO_CONSENT = "Left out, since their consent does not cover doors: {}."
_CONSENT_HINT = Hint(
    cli="If they agree, record that with `tallycam consent give ID --purpose both --note NOTE`.",
    web="If they agree, record that on their page.",
)


def load_approved_gallery(db: Connection, vault: Vault, door: Camera) -> tuple[Gallery, list[str]]:
    """Return the door's approved faces, and the ids that have a photo waiting for approval."""
    enrolled, approvals = (
        _load_enrolled(db, vault, set(door.allow) - _read_ids_without_door_consent(db, door)),
        _read_approvals(db, door),
    )
    gallery, waiting = Gallery([], [], []), []
    for code, rows, twins in zip(enrolled.people, enrolled.templates, enrolled.twins, strict=True):
        is_approved = [digest in approvals.get(_digest_id(vault, code), ()) for digest in _digest_templates(rows)]
        if any(is_approved):
            gallery.people.append(code)
            gallery.templates.append(rows[is_approved])
            gallery.twins.append(twins)
        if not all(is_approved):
            waiting.append(code)
    return gallery, waiting


def describe_exclusions(db: Connection, vault: Vault, door: Camera) -> str:
    """Say who on the door's list cannot be admitted, and how to fix that."""
    (gallery, waiting), without_consent = (
        load_approved_gallery(db, vault, door),
        _read_ids_without_door_consent(db, door),
    )
    without_face = set(door.allow).difference(gallery.people, waiting, without_consent)
    notices = (
        (without_consent, _NO_CONSENT, _CONSENT_HINT),
        (waiting, "New photos of {} wait for approval.", Hint(cli="`tallycam camera approve` gives it.")),
        (without_face, "Allowed, but with no face that it may recognise: {}.", Hint()),
    )
    return join_messages(
        " ", (Message(text.format(short_list(sorted(codes))), hint) for codes, text, hint in notices if codes)
    )


def update_approvals(db: Connection, vault: Vault, door: Camera, approving: Collection[str] = ()) -> None:
    """Approve the current photos of people who are new on the list, and of those in `approving`."""
    enrolled, before = _load_enrolled(db, vault, door.allow), _read_approvals(db, door)
    current_digests = dict(zip(enrolled.people, map(_digest_templates, enrolled.templates), strict=True))
    after = {}
    for code in door.allow:
        key = _digest_id(vault, code)
        after[key] = before[key] if key in before and code not in approving else current_digests.get(code, [])
    if after != before:
        write_fact(db, f"door {door.name}", after)
        record_access_change(db)


def approve_photos(
    door: str, codes: Collection[str], file: ConfigFile = None, *, by: str | None = None, site: SiteFolder = None
) -> None:
    """Approve these people's current photos for a door."""
    opened, camera = Site.open(site), find_camera(door, file, site=site)
    register = open_register(opened)
    with register.site.writing() as db:
        if without_consent := _read_ids_without_door_consent(db, camera).intersection(codes):
            raise TallycamError(Message(_NO_CONSENT.format(short_list(sorted(without_consent))), _CONSENT_HINT))
        if missing_codes := set(codes).difference(_load_enrolled(db, register.site.vault, camera.allow).people):
            raise TallycamError(
                f"{min(missing_codes)} is not on the list of {door}, or has no face that it may recognise."
            )
        update_approvals(db, register.site.vault, camera, codes)
    with changing(opened, by) as change:
        change.log("door", f"{door}: photos approved, for {len(set(codes))} on its list")
    opened.update_erasure_lists()


def _read_ids_without_door_consent(db: Connection, door: Camera) -> set[str]:
    return set(db.scalars(select(people.c.code).where(people.c.code.in_(door.allow), for_attendance_only())))


def _load_enrolled(db: Connection, vault: Vault, codes: Collection[str]) -> Gallery:
    """Load the faces of those among these people whose consent is in force and whom a camera may recognise."""
    recognisable = select(people.c.code).where(people.c.code.in_(codes), people.c.by_hand.is_(None))
    return load_gallery(db, vault, codes=db.scalars(recognisable).all())


def _read_approvals(db: Connection, door: Camera) -> dict[str, list[str]]:
    return dict(read_fact(db, f"door {door.name}") or {})


def _digest_templates(templates: Floats) -> list[str]:
    return [hashlib.sha256(row.tobytes()).hexdigest() for row in templates]


def _digest_id(vault: Vault, code: str) -> str:
    """Use a keyed digest: ids can be guessed, so a plain hash would identify someone who has been erased."""
    return vault.digest(f"door {code}")
