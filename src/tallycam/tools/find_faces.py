"""`faces`: listing the faces and eyes that a detector finds in photos."""

from dataclasses import dataclass
from os import PathLike

import numpy as np

from tallycam.boxes import sizes, to_xyxy
from tallycam.errors import FileError
from tallycam.faces.detectors.haar import Haar
from tallycam.faces.detectors.skin import SkinPrefilter
from tallycam.faces.methods import FACE_DETECTORS
from tallycam.faces.photo_faces import read_photo_faces
from tallycam.media.sources import Paths, open_each
from tallycam.output import pictures
from tallycam.output.annotated_copies import plan_annotated_copies
from tallycam.output.face_labels import draw_names
from tallycam.progress import Progress, ignore_progress
from tallycam.settings import DEFAULT_DEVICE


@dataclass(frozen=True)
class ListedFace:
    file: str
    box: list[int]  # left, top, right, bottom
    score: float
    eyes: list[list[int]]  # x and y of each that was found


def find_faces(
    photos: Paths,
    *,
    out: str | PathLike[str] | None = None,
    detector: str | None = None,
    device: str = DEFAULT_DEVICE,
    progress: Progress = ignore_progress,
) -> tuple[list[ListedFace], list[FileError]]:
    """Every face and its eyes, and the files in a folder that could not be read. `out` is a picture that shows them."""
    out_paths, face_detector = plan_annotated_copies(out, photos), FACE_DETECTORS.make(detector, device)
    cascades = Haar() if face_detector.name.removeprefix(SkinPrefilter.PREFIX) == Haar.name else None
    faces, failures = [], list[FileError]()
    for photo in open_each(photos, lambda path: read_photo_faces(path, face_detector), failures, progress):
        labels = []
        for sample in photo.views:
            eyes = cascades.eyes(photo.pixels, sample.xyxy[None])[0] if cascades else sample.points[:2]
            eyes = eyes[np.isfinite(eyes[:, 0])]
            box, eye_points = (part.round().astype(int).tolist() for part in (sample.xyxy, eyes))
            faces.append(ListedFace(str(photo.path), box, round(sample.score, 3), eye_points))
            labels.append(pictures.BoxLabel(sample.xyxy, "", pictures.GREEN))
            labels += [pictures.BoxLabel(eye, "", pictures.BLUE) for eye in to_xyxy(eyes, sizes(sample.xyxy)[:1] / 4)]
        if out_paths:
            pictures.save_picture(draw_names(photo.pixels, labels), out_paths[photo.path])
    return faces, failures
