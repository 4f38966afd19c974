"""Keeping and loading enrolled faces, always sealed."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime

import cv2
import numpy as np
from sqlalchemy import Connection, delete, insert, select, update

from tallycam.boxes import Floats, Pixels
from tallycam.progress import Progress, reporting
from tallycam.store.site import find_or_add
from tallycam.store.tables import consents, learned, memberships, people, templates
from tallycam.store.vault import Vault

_CROP_QUALITY = 95
_BATCH = 64


@dataclass(frozen=True)
class Gallery:
    """The enrolled people that faces are matched against."""

    people: list[str]
    templates: list[Floats]  # for each person, a row for each of their photos
    twins: list[str | None]


def load_gallery(db: Connection, vault: Vault, course_id: int | None = None) -> Gallery:
    query = select(people.c.code, people.c.twins, templates.c.sealed_template).select_from(
        people.join(consents).join(templates)
    )
    if course_id is not None:
        query = query.join(memberships).where(memberships.c.course_id == course_id)
    gallery = Gallery([], [], [])
    for (code, twins), rows in itertools.groupby(db.execute(query.order_by(people.c.code)), lambda row: row[:2]):
        plain = [vault.open(row[2], "template") for row in rows]
        gallery.people.append(code)
        gallery.templates.append(np.frombuffer(b"".join(plain), "<f4").reshape(len(plain), -1))
        gallery.twins.append(twins)
    return gallery


def add_templates(db: Connection, vault: Vault, person_id: int, consent: str, crops: Pixels, rows: Floats) -> None:
    consent_id = db.scalar(select(consents.c.id).filter_by(person_id=person_id, note=consent))
    consent_id = consent_id or find_or_add(
        db, consents, person_id=person_id, note=consent, recorded_at=datetime.now(UTC)
    )
    for crop, template in zip(crops, rows, strict=True):
        jpeg = cv2.imencode(".jpg", crop, (cv2.IMWRITE_JPEG_QUALITY, _CROP_QUALITY))[1].tobytes()
        sealed = {"sealed_template": _sealed(vault, template), "sealed_crop": vault.seal(jpeg, "crop")}
        db.execute(insert(templates), {"consent_id": consent_id, **sealed})


def remove_templates(db: Connection, person_id: int) -> None:
    theirs = select(consents.c.id).where(consents.c.person_id == person_id)
    db.execute(delete(templates).where(templates.c.consent_id.in_(theirs)))
    db.execute(delete(learned))


def read_learned(db: Connection, vault: Vault, recogniser: str) -> bytes | None:
    sealed = db.scalar(select(learned.c.sealed).filter_by(recogniser=recogniser))
    return sealed and vault.open(sealed, "learned")


def write_learned(db: Connection, vault: Vault, recogniser: str, plain: bytes) -> None:
    db.execute(delete(learned))
    db.execute(insert(learned).values(recogniser=recogniser, sealed=vault.seal(plain, "learned")))


def remake_templates(db: Connection, vault: Vault, make: Callable[[Pixels], Floats], progress: Progress) -> int:
    """Replace every template with a new one from its stored crop. Returns how many there are."""
    ids = db.scalars(select(templates.c.id)).all()
    for start in reporting(range(0, len(ids), _BATCH), "Re-embedding", progress):
        batch = templates.c.id.in_(ids[start : start + _BATCH])
        rows = db.execute(select(templates.c.id, templates.c.sealed_crop).where(batch)).all()
        jpegs = (np.frombuffer(vault.open(row.sealed_crop, "crop"), np.uint8) for row in rows)
        made = make(np.array([cv2.imdecode(jpeg, cv2.IMREAD_COLOR) for jpeg in jpegs]))
        for row, template in zip(rows, made, strict=True):
            db.execute(update(templates).filter_by(id=row.id).values(sealed_template=_sealed(vault, template)))
    return len(ids)


def _sealed(vault: Vault, template: Floats) -> bytes:
    return vault.seal(template.astype("<f4").tobytes(), "template")
