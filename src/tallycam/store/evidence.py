"""The pictures that are evidence for marks. They are encrypted, and readable only until they expire."""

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
    columns = {"roll_call_id": roll_call_id, "expires_at": until}
    rows = [columns | {"person_id": person, "sealed": vault.seal(jpeg, "evidence")} for person, jpeg in jpegs.items()]
    add_rows(db, crops, rows)


def read_crop(db: Connection, vault: Vault, roll_call_id: int, person_id: int) -> bytes | None:
    query = select(crops.c.sealed).filter_by(roll_call_id=roll_call_id, person_id=person_id)
    sealed = db.scalar(query.where(crops.c.expires_at > now()))
    return sealed and vault.open(sealed, "evidence")


def save_photos(
    db: Connection, vault: Vault, roll_call_id: int, class_photos: Sequence[ClassPhoto], until: datetime
) -> None:
    if db.scalar(select(photos.c.id).filter_by(roll_call_id=roll_call_id).limit(1)):
        return  # Sending the same media again neither duplicates the photos nor extends their retention.
    columns = {"roll_call_id": roll_call_id, "expires_at": until}
    add_rows(
        db,
        photos,
        [columns | {"boxes": photo.boxes, "sealed": vault.seal(photo.jpeg, "photo")} for photo in class_photos],
    )


def read_photos(db: Connection, vault: Vault, roll_call_id: int) -> list[ClassPhoto]:
    query = select(photos).filter_by(roll_call_id=roll_call_id).where(photos.c.expires_at > now())
    return [
        ClassPhoto(vault.open(row.sealed, "photo"), {int(face): box for face, box in row.boxes.items()})
        for row in db.execute(query.order_by(photos.c.id))
    ]


def read_portraits(db: Connection, vault: Vault, person_id: int) -> list[tuple[bytes, bytes]]:
    """Return each enrolled crop as a JPEG, with its template as little-endian 32-bit floats."""
    query = select(templates).join(consents).where(consents.c.person_id == person_id, consent_in_force())
    rows = db.execute(query.order_by(templates.c.id))
    return [(vault.open(row.sealed_crop, "crop"), vault.open(row.sealed_template, "template")) for row in rows]


def delete_reviewed_photos(db: Connection, lesson_id: int | None = None) -> None:
    """Delete the class photos of one lesson, or of all, whose roll call has no open review."""
    has_open_review = exists().where(marks.c.roll_call_id == photos.c.roll_call_id, marks.c.queued, marks.c.counts)
    statement = delete(photos).where(~has_open_review)
    roll_call_ids = select(roll_calls.c.id).filter_by(lesson_id=lesson_id)
    db.execute(statement if lesson_id is None else statement.where(photos.c.roll_call_id.in_(roll_call_ids)))
