"""Older versions enrolled portraits that are too blurred to match. Such a person must not be marked absent."""

from collections.abc import Collection

from sqlalchemy import Connection

from tallycam.faces.align import CROP_PX
from tallycam.faces.portrait import is_too_blurred
from tallycam.store.templates import decode_jpeg, read_portrait_crops
from tallycam.store.vault import Vault


def find_blurred_portraits(db: Connection, vault: Vault, person_ids: Collection[int]) -> set[int]:
    """Those of these people who have only portraits that enrolment would refuse."""
    crops = read_portrait_crops(db, vault, person_ids)
    return {person_id for person_id, jpegs in crops.items() if all(map(_is_blurred, jpegs))}


def _is_blurred(jpeg: bytes) -> bool:
    """Sharpness is measured on an aligned crop, and means nothing at another size."""
    crop = decode_jpeg(jpeg)
    return crop.shape[:2] == (CROP_PX, CROP_PX) and is_too_blurred(crop)
