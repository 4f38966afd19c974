"""The pictures behind marks: sealed, and readable only until they expire."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import Connection, delete, exists, select

from tallycam.store.erasure import consent_in_force
from tallycam.store.rows import add_rows, now
from tallycam.store.tables import consents, crops, marks, photos, roll_calls, templates
from tallycam.store.vault import Vault


@dataclass(frozen=True)
class ClassPhoto:
    jpeg: bytes
    boxes: dict[int, list[float]]  # by face number: left, top, right, bottom


def save_crops(db: Connection, vault: Vault, roll_call_id: int, jpegs: Mapping[int, bytes], until: datetime) -> None:
    shared = {"roll_call_id": roll_call_id, "expires_at": until}
    rows = [shared | {"person_id": person, "sealed": vault.seal(jpeg, "evidence")} for person, jpeg in jpegs.items()]
    add_rows(db, crops, rows)


def read_crop(db: Connection, vault: Vault, roll_call_id: int, person_id: int) -> bytes | None:
    query = select(crops.c.sealed).filter_by(roll_call_id=roll_call_id, person_id=person_id)
    sealed = db.scalar(query.where(crops.c.expires_at > now()))
    return sealed and vault.open(sealed, "evidence")


def save_photos(db: Connection, vault: Vault, roll_call_id: int, kept: Sequence[ClassPhoto], until: datetime) -> None:
    if db.scalar(select(photos.c.id).filter_by(roll_call_id=roll_call_id).limit(1)):
        return  # The same media again neither doubles them nor prolongs their stay.
    shared = {"roll_call_id": roll_call_id, "expires_at": until}
    add_rows(db, photos, [shared | {"boxes": photo.boxes, "sealed": vault.seal(photo.jpeg, "photo")} for photo in kept])


def read_photos(db: Connection, vault: Vault, roll_call_id: int) -> list[ClassPhoto]:
    query = select(photos).filter_by(roll_call_id=roll_call_id).where(photos.c.expires_at > now())
    return [
        ClassPhoto(vault.open(row.sealed, "photo"), {int(face): box for face, box in row.boxes.items()})
        for row in db.execute(query.order_by(photos.c.id))
    ]


def read_portraits(db: Connection, vault: Vault, person_id: int) -> list[tuple[bytes, bytes]]:
    """Each enrolled crop as a JPEG, with its template as little-endian 32-bit floats."""
    query = select(templates).join(consents).where(consents.c.person_id == person_id, consent_in_force())
    rows = db.execute(query.order_by(templates.c.id))
    return [(vault.open(row.sealed_crop, "crop"), vault.open(row.sealed_template, "template")) for row in rows]


def delete_reviewed_photos(db: Connection, lesson_id: int | None = None) -> None:
    """A class photo is kept only while a review of its roll call is open. Looks at one lesson's, or at all."""
    waiting = exists().where(marks.c.roll_call_id == photos.c.roll_call_id, marks.c.queued, marks.c.counts)
    settled = delete(photos).where(~waiting)
    its_calls = select(roll_calls.c.id).filter_by(lesson_id=lesson_id)
    db.execute(settled if lesson_id is None else settled.where(photos.c.roll_call_id.in_(its_calls)))
