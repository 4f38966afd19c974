"""Storing and loading enrolled faces, which are always encrypted."""

import itertools
from collections.abc import Callable, Collection, Container, Mapping
from dataclasses import dataclass, field

import cv2
import numpy as np
from sqlalchemy import Connection, delete, func, insert, select, update

from tallycam.boxes import Floats, Pixels
from tallycam.progress import Progress, with_progress
from tallycam.store.erasure import consent_in_force
from tallycam.store.tables import consents, learned, lesson_templates, memberships, people, templates
from tallycam.store.vault import Vault

_CROP_QUALITY = 95
_BATCH = 64


@dataclass(frozen=True)
class Gallery:
    """The enrolled people that faces are matched against."""

    people: list[str]
    templates: list[Floats]  # for each person, a row for each of their photos
    twins: list[str | None]
    lesson_templates: Mapping[str, Floats] = field(default_factory=dict)  # by id; only roll calls load them

    def subset(self, codes: Container[str]) -> "Gallery":
        rows = [row for row, person in enumerate(self.people) if person in codes]
        people, own_templates = [self.people[row] for row in rows], [self.templates[row] for row in rows]
        return Gallery(people, own_templates, [self.twins[row] for row in rows], self.lesson_templates)


def load_gallery(
    db: Connection, vault: Vault, course_id: int | None = None, *, codes: Collection[str] | None = None
) -> Gallery:
    """Load everyone whose consent is in force, or only those who have ever been on a course or have these ids."""
    query = select(people.c.code, people.c.twins, templates.c.sealed_template).where(consent_in_force())
    query = query.select_from(people.join(consents).join(templates))
    if course_id is not None:
        query = query.where(people.c.id.in_(select(memberships.c.person_id).filter_by(course_id=course_id)))
    if codes is not None:
        query = query.where(people.c.code.in_(codes))
    gallery = Gallery([], [], [])
    for (code, twins), rows in itertools.groupby(db.execute(query.order_by(people.c.code)), lambda row: row[:2]):
        plain = [vault.open(row[2], "template") for row in rows]
        gallery.people.append(code)
        gallery.templates.append(np.frombuffer(b"".join(plain), "<f4").reshape(len(plain), -1))
        gallery.twins.append(twins)
    return gallery


def read_portrait_crops(db: Connection, vault: Vault, person_ids: Collection[int]) -> dict[int, list[bytes]]:
    """Return the enrolled crops as JPEGs, by person. A campus box holds none."""
    query = select(consents.c.person_id, templates.c.sealed_crop).join(templates)
    crops: dict[int, list[bytes]] = {}
    for person_id, sealed in db.execute(query.where(consents.c.person_id.in_(person_ids), consent_in_force())):
        if sealed:
            crops.setdefault(person_id, []).append(vault.open(sealed, "crop"))
    return crops


def read_gallery_stamp(db: Connection) -> object:
    """Return a value that changes whenever a face is enrolled or erased."""
    newest = select(templates.c.sealed_template).order_by(templates.c.id.desc()).limit(1)
    return db.scalar(select(func.count()).select_from(templates)), db.scalar(newest)


def add_templates(db: Connection, vault: Vault, consent_id: int, crops: Pixels, rows: Floats) -> None:
    for crop, template in zip(crops, rows, strict=True):
        sealed = {
            "sealed_template": seal_template(vault, template),
            "sealed_crop": vault.seal(encode_jpeg(crop, _CROP_QUALITY), "crop"),
        }
        db.execute(insert(templates), {"consent_id": consent_id, **sealed})


def encode_jpeg(pixels: Pixels, quality: int) -> bytes:
    return cv2.imencode(".jpg", pixels, (cv2.IMWRITE_JPEG_QUALITY, quality))[1].tobytes()


def decode_jpeg(jpeg: bytes) -> Pixels:
    return np.asarray(cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR))


def read_learned(db: Connection, vault: Vault, recogniser: str) -> bytes | None:
    sealed = db.scalar(select(learned.c.sealed).filter_by(recogniser=recogniser))
    return sealed and vault.open(sealed, "learned")


def write_learned(db: Connection, vault: Vault, recogniser: str, plain: bytes) -> None:
    db.execute(delete(learned))
    db.execute(insert(learned).values(recogniser=recogniser, sealed=vault.seal(plain, "learned")))


def recompute_templates(db: Connection, vault: Vault, embed: Callable[[Pixels], Floats], progress: Progress) -> int:
    """Replace every template with a new one from its stored crop. Returns how many there are."""
    db.execute(delete(lesson_templates))  # They have no crops, and later lessons add new ones.
    ids = db.scalars(select(templates.c.id)).all()
    for start in with_progress(range(0, len(ids), _BATCH), "Re-embedding", progress):
        batch = templates.c.id.in_(ids[start : start + _BATCH])
        rows = db.execute(select(templates.c.id, templates.c.sealed_crop).where(batch)).all()
        new_templates = embed(np.array([decode_jpeg(vault.open(row.sealed_crop, "crop")) for row in rows]))
        for row, template in zip(rows, new_templates, strict=True):
            db.execute(update(templates).filter_by(id=row.id).values(sealed_template=seal_template(vault, template)))
    return len(ids)


def seal_template(vault: Vault, template: Floats) -> bytes:
    return vault.seal(template.astype("<f4").tobytes(), "template")
