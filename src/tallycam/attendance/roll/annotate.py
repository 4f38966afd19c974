"""The pictures of a roll call: with names on the faces, and as evidence."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tallycam.attendance.people.lookup import Person
from tallycam.boxes import Pixels
from tallycam.faces.align import without_margin
from tallycam.faces.face_clusters import FaceCluster
from tallycam.faces.tracks import KeyFrame
from tallycam.files import check_output, numbered_paths
from tallycam.media.frame import rescale
from tallycam.output import pictures
from tallycam.output.face_labels import draw_names
from tallycam.output.fonts import choose_font
from tallycam.output.pictures import AMBER, GREEN, GREY, BoxLabel, Colour
from tallycam.store.evidence import ClassPhoto
from tallycam.store.templates import decode_jpeg, encode_jpeg

_MAX_SIDE_PX = 4096
_PHOTO_QUALITY, _CROP_QUALITY = 90, 80
_MAX_NAME_LENGTH = 32
Caption = tuple[str, Colour]


class FaceLabel(NamedTuple):
    """A name for a face. A face that is in review may have several."""

    face: int  # its number, from 1
    person: Person
    is_confident: bool


class AnnotatedPhotos:
    """Holds a frame of each source until the names are known, if there is an `out` or `keep_photos` is set."""

    def __init__(self, out: Path | None, inputs: Sequence[Path], *, keep_photos: bool = False) -> None:
        self._out, self._is_needed = out, keep_photos or out is not None
        self._inputs = list(inputs)
        self.photos: list[ClassPhoto] = []
        if out:
            pictures.check_picture_format(out)
            check_output(out, inputs)

    def add(self, path: Path, key_frame: KeyFrame) -> None:
        self._inputs.append(path)
        if self._is_needed and key_frame.boxes:
            scale = min(1, _MAX_SIDE_PX / max(key_frame.pixels.shape))
            boxes = {
                track.face_index + 1: np.round(box.astype(float) * scale, 1).tolist()
                for track, box in key_frame.boxes.items()
                if track.face_index is not None
            }
            self.photos.append(ClassPhoto(encode_jpeg(rescale(key_frame.pixels, scale), _PHOTO_QUALITY), boxes))

    def with_faces(self, face_numbers: Collection[int]) -> list[ClassPhoto]:
        return [photo for photo in self.photos if photo.boxes.keys() & face_numbers]

    def write(self, labels: Sequence[FaceLabel], faces: Sequence[FaceCluster]) -> list[Path]:
        """One picture goes to `out`; several are numbered after it."""
        if self._out is None:
            return []
        captions = {
            number: ("unknown" if face.readable else "unreadable", GREY) for number, face in enumerate(faces, start=1)
        }
        captions |= caption_faces(labels)
        return write_photos(self._out, self.photos, captions, self._inputs)


def caption_faces(labels: Sequence[FaceLabel]) -> dict[int, Caption]:
    """A caption for each face number: green for a confident match, and amber with a question mark otherwise."""
    names, confident_faces = defaultdict(list), set()
    for face, person, is_confident in labels:
        names[face].append(_display_name(person))
        confident_faces |= {face} if is_confident else set()
    return {
        face: (" or ".join(candidates), GREEN) if face in confident_faces else (f"{' or '.join(candidates)}?", AMBER)
        for face, candidates in names.items()
    }


def _display_name(person: Person) -> str:
    """A long name is cut short. The id replaces a name that no installed font can draw."""
    name = person.name or ""
    if not name or choose_font(name, 16)[0] != name:
        return person.code
    return name if len(name) <= _MAX_NAME_LENGTH else f"{name[: _MAX_NAME_LENGTH - 1]}."


def write_photos(
    out: Path, photos: Sequence[ClassPhoto], captions: Mapping[int, Caption], inputs: Sequence[Path] = ()
) -> list[Path]:
    paths = numbered_paths(out, len(photos))
    for path, photo in zip(paths, photos, strict=True):
        check_output(path, inputs)
        labels = [BoxLabel(np.array(box), *captions[face]) for face, box in photo.boxes.items()]
        pictures.save_picture(draw_names(decode_jpeg(photo.jpeg), labels), path)
    return paths


def encode_evidence(face: FaceCluster) -> bytes:
    return encode_face_crop(face.views[0].crop)


def encode_face_crop(crop: Pixels) -> bytes:
    """The face alone, without the margin in which a neighbour might show."""
    return encode_jpeg(np.ascontiguousarray(without_margin(crop[None])[0]), _CROP_QUALITY)
