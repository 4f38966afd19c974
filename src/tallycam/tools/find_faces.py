"""The faces in single photos, for the tools that need no site."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import numpy as np

from tallycam.boxes import Pixels, sizes, to_xyxy
from tallycam.errors import FileError
from tallycam.faces.detector import FaceDetector
from tallycam.faces.detectors.haar import Haar
from tallycam.faces.detectors.skin import SkinPrefilter
from tallycam.faces.methods import FACE_DETECTORS
from tallycam.faces.portrait import WORKING_PIXELS, rank_by_prominence, rank_with_full_size_retry
from tallycam.faces.tracks import FaceTracker
from tallycam.faces.view import FaceSample
from tallycam.files import check_output, numbered_paths
from tallycam.media.photo import read_photo
from tallycam.media.sources import Paths, list_files, open_each
from tallycam.output import pictures
from tallycam.output.face_labels import draw_names
from tallycam.progress import Progress, ignore_progress
from tallycam.settings import DEFAULT_DEVICE

_BATCH_SIZE = 64


@dataclass(frozen=True)
class FacesInPhoto:
    path: Path
    pixels: Pixels  # turned upright, if the faces lay on their side
    views: list[FaceSample]  # the main face first


@dataclass(frozen=True)
class ListedFace:
    file: str
    box: list[int]  # left, top, right, bottom
    score: float
    eyes: list[list[int]]  # x and y of each that was found


def read_photo_faces(path: Path, detector: FaceDetector, everyone: bool = True) -> FacesInPhoto:
    """Without `everyone`, only the main face, for which a large photo is mostly read at a fraction of its size."""
    read = read_photo(path) if everyone else read_photo(path, WORKING_PIXELS)
    watch = FaceTracker(read, detector)
    ranked = rank_by_prominence(watch) if everyone else rank_with_full_size_retry(watch)[:1]
    views = [sighting.views[0] for _, sighting in ranked]
    return FacesInPhoto(path, watch.key_frame.pixels if views else read.frame.pixels, views)


def crop_main_face(path: Path, detector: FaceDetector) -> Pixels:
    if not (views := read_photo_faces(path, detector, everyone=False).views):
        raise FileError(path, "shows no face")
    return views[0].crop


def batch_crops(crops: Iterator[Pixels]) -> Iterator[Pixels]:
    """A network takes many faces far faster together than one by one, and only so many need be in memory."""
    while batch := list(itertools.islice(crops, _BATCH_SIZE)):
        yield np.array(batch)


def plan_annotated_copies(out: str | PathLike[str] | None, photos: Paths) -> dict[Path, Path]:
    """Where each photo's annotated copy goes, checked before any work."""
    if out is None:
        return {}
    pictures.check_picture_format(Path(out))
    files = list_files(photos)
    outputs = numbered_paths(Path(out), len(files))
    for path in outputs:
        check_output(path, files)
    return dict(zip(files, outputs, strict=True))


def find_faces(
    photos: Paths,
    *,
    out: str | PathLike[str] | None = None,
    detector: str | None = None,
    device: str = DEFAULT_DEVICE,
    progress: Progress = ignore_progress,
) -> tuple[list[ListedFace], list[FileError]]:
    """Every face and its eyes, and the files in a folder that could not be read. `out` is a picture that shows them."""
    drawn, finder = plan_annotated_copies(out, photos), FACE_DETECTORS.make(detector, device)
    cascades = Haar() if finder.name.removeprefix(SkinPrefilter.PREFIX) == Haar.name else None
    found, failures = [], list[FileError]()
    for photo in open_each(photos, lambda path: read_photo_faces(path, finder), failures, progress):
        labels = []
        for view in photo.views:
            eyes = cascades.eyes(photo.pixels, view.xyxy[None])[0] if cascades else view.points[:2]
            eyes = eyes[np.isfinite(eyes[:, 0])]
            box, places = (part.round().astype(int).tolist() for part in (view.xyxy, eyes))
            found.append(ListedFace(str(photo.path), box, round(view.score, 3), places))
            labels.append(pictures.BoxLabel(view.xyxy, "", pictures.GREEN))
            labels += [pictures.BoxLabel(eye, "", pictures.BLUE) for eye in to_xyxy(eyes, sizes(view.xyxy)[:1] / 4)]
        if drawn:
            pictures.save_picture(draw_names(photo.pixels, labels), drawn[photo.path])
    return found, failures
