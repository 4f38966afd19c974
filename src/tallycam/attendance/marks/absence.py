"""The one rule for absence: someone who was not found is absent only if the evidence is good enough to show it.

It serves photos, videos, room cameras, kiosks and doors. With any doubt, those who were not found stay unmarked.
"""

import math
from collections.abc import Hashable, Sequence
from collections.abc import Set as AbstractSet
from dataclasses import asdict, dataclass, replace
from enum import StrEnum
from typing import Any, Self

ASSUMED_TURNOUT = 0.775  # of a course with no finished lessons yet
# Lower accepts more photos of only a part of the room; higher asks the teacher more often (benchmarks/absence.py).
_SHARE_OF_USUAL = 0.9
_MIN_PEOPLE = 2  # A photo of one face is a portrait, and does not show the room.
_CLOSE_UP_SHARE = 0.25  # A photo with this share of the fullest one's faces is a close-up, not a part of the room.


class AbsenceDoubt(StrEnum):
    """Why a roll call cannot show who is absent. The values are stored."""

    BLURRED = "blurred"
    BLURRED_AT_BACK = "blurred_at_back"
    DIM = "dim"
    BACKLIT = "backlit"
    SMALL = "small"
    COVERED = "covered"
    UNCLEAR = "unclear"
    UNMEASURED = "unmeasured"
    CUT_OFF = "cut_off"
    PART_OF_ROOM = "part_of_room"
    OTHER_CLASS = "other_class"
    FEW_SEEN = "few_seen"
    FEW_FACES = "few_faces"
    FEW_CHECKED_IN = "few_checked_in"


class PhotoSide(StrEnum):
    LEFT = "left"
    RIGHT = "right"
    TOP = "top"
    BOTTOM = "bottom"


@dataclass(frozen=True)
class PhotoQuality:
    """The quality of a photo, a video or several of them, regardless of who is in them."""

    faces: int = 0
    unclear_faces: int = 0  # not recognised, and too poor to be sure that they are strangers
    face_px: int = 0  # the median height
    sharpness: float = 0.0  # the median face's
    brightness: int = 0  # of the picture's highlights, from 0 to 255
    faults: tuple[AbsenceDoubt, ...] = ()
    crowded_sides: tuple[PhotoSide, ...] = ()  # where faces reach the edge, so that more people may sit beyond it

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        lists: dict[str, Any] = {
            "faults": tuple(map(AbsenceDoubt, stored["faults"])),
            "crowded_sides": tuple(map(PhotoSide, stored["crowded_sides"])),
        }
        return cls(**stored | lists)


UNMEASURED = PhotoQuality(faults=(AbsenceDoubt.UNMEASURED,))


@dataclass(frozen=True)
class PhotoEvidence:
    """The quality of a photo or a video, and who was confidently recognised in it."""

    quality: PhotoQuality
    recognised: AbstractSet[Hashable]


@dataclass(frozen=True)
class AbsenceVerdict:
    """Whether a roll call shows who is absent, and on what grounds. It is kept, for a dispute."""

    photo: PhotoQuality | None  # A kiosk has none.
    recognised: int
    expected: int  # those whom the camera can mark, less the excused
    needed: int
    doubts: tuple[AbsenceDoubt, ...]
    together_with: tuple[int, ...] = ()  # earlier roll calls, whose photos show the rest of the room

    def as_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        photo = stored["photo"] and PhotoQuality.from_json(stored["photo"])
        lists: dict[str, Any] = {
            "doubts": tuple(map(AbsenceDoubt, stored["doubts"])),
            "together_with": tuple(stored["together_with"]),
        }
        return cls(**{**stored, **lists, "photo": photo})


def min_head_count(expected: int, usual_turnout: float) -> int:
    """The head count that is accepted as the whole class. One less is allowed, since small classes vary more."""
    return max(math.ceil(_SHARE_OF_USUAL * usual_turnout * expected - 1), _MIN_PEOPLE)


def select_room_photos(photos: Sequence[PhotoEvidence]) -> list[PhotoEvidence]:
    """The clear photos, without close-ups."""
    clear = [photo for photo in photos if not photo.quality.faults]
    max_faces = max((photo.quality.faces for photo in clear), default=0)
    return [photo for photo in clear if photo.quality.faces > _CLOSE_UP_SHARE * max_faces]


def combine_photos(photos: Sequence[PhotoEvidence]) -> PhotoEvidence:
    """Combine one lesson's photos. Poor photos are ignored, unless they show people whom the clear ones do not."""
    recognised = frozenset().union(*(photo.recognised for photo in photos))
    recognised_in_clear = frozenset().union(*(photo.recognised for photo in photos if not photo.quality.faults))
    parts = select_room_photos(photos)
    if not parts or len(recognised - recognised_in_clear) >= _MIN_PEOPLE:
        poor_qualities = (photo.quality for photo in photos if photo.quality.faults)
        return PhotoEvidence(max(poor_qualities, key=lambda quality: quality.faces, default=UNMEASURED), recognised)
    best = max((photo.quality for photo in parts), key=lambda quality: quality.faces)
    sides = tuple(side for side in PhotoSide if all(side in photo.quality.crowded_sides for photo in parts))
    unidentified = max(photo.quality.faces - len(photo.recognised) for photo in parts)
    return PhotoEvidence(replace(best, faces=len(recognised) + unidentified, crowded_sides=sides), recognised)


def judge_photos(
    evidence: PhotoEvidence, expected: int, usual_turnout: float = ASSUMED_TURNOUT, by_hand: int = 0
) -> AbsenceVerdict:
    """`by_hand` more students are expected, whom the camera may not or cannot mark."""
    quality, recognised, needed = evidence.quality, len(evidence.recognised), min_head_count(expected, usual_turnout)
    doubts = quality.faults
    if recognised < needed and _shows_strangers(quality, recognised + by_hand):
        doubts = (AbsenceDoubt.OTHER_CLASS,)
    elif not doubts and recognised < needed:
        doubts = (AbsenceDoubt.FEW_SEEN,)
    elif not doubts and by_hand > expected and quality.faces < min_head_count(expected + by_hand, usual_turnout):
        doubts = (AbsenceDoubt.FEW_FACES,)  # The enrolled few may all sit on one side.
    elif not doubts and quality.crowded_sides:
        doubts = (AbsenceDoubt.CUT_OFF,)
    return AbsenceVerdict(quality, recognised, expected, needed, doubts)


def _shows_strangers(quality: PhotoQuality, explained: int) -> bool:
    """Most faces are clear and well lit, and still fit nobody: a better photo of them would not help."""
    is_lit = not {AbsenceDoubt.DIM, AbsenceDoubt.BACKLIT} & {*quality.faults}
    return is_lit and quality.faces > max(4 * (explained + quality.unclear_faces), 2)


def judge_check_ins(checked_in: int, expected: int, usual_turnout: float) -> AbsenceVerdict:
    """The verdict for a kiosk. A door never shows an absence: it may be held open, and admits only some people."""
    needed = min_head_count(expected, usual_turnout)
    return AbsenceVerdict(None, checked_in, expected, needed, (AbsenceDoubt.FEW_CHECKED_IN,) * (checked_in < needed))
