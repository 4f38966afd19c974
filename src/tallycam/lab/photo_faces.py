"""The faces in single photos, for the tools that need no site."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import numpy as np

from tallycam.boxes import Pixels, around, sizes
from tallycam.errors import FileError
from tallycam.faces.finder import FaceFinder
from tallycam.faces.haar import Haar
from tallycam.faces.methods import FINDERS
from tallycam.faces.portrait import WORKING_PIXELS, by_prominence, by_prominence_in_detail
from tallycam.faces.sightings import FaceWatch
from tallycam.faces.skin import SkinFirst
from tallycam.faces.view import View
from tallycam.files import check_output, numbered
from tallycam.media.photo import read_photo
from tallycam.media.sources import Paths, all_files, each_opened
from tallycam.output import pictures
from tallycam.output.face_labels import with_names
from tallycam.progress import Progress, silent
from tallycam.settings import DEFAULT_DEVICE

_BATCH = 64


@dataclass(frozen=True)
class PhotoFaces:
    path: Path
    pixels: Pixels  # turned upright, if the faces lay on their side
    views: list[View]  # the main face first


@dataclass(frozen=True)
class FoundFace:
    file: str
    box: list[int]  # left, top, right, bottom
    score: float
    eyes: list[list[int]]  # x and y of each that was found


def read_faces(path: Path, finder: FaceFinder, everyone: bool = True) -> PhotoFaces:
    """Without `everyone`, only the main face, for which a large photo is mostly read at a fraction of its size."""
    read = read_photo(path) if everyone else read_photo(path, WORKING_PIXELS)
    watch = FaceWatch(read, finder)
    ranked = by_prominence(watch) if everyone else by_prominence_in_detail(watch)[:1]
    views = [sighting.views[0] for _, sighting in ranked]
    return PhotoFaces(path, watch.still.pixels if views else read.frame.pixels, views)


def main_crop(path: Path, finder: FaceFinder) -> Pixels:
    if not (views := read_faces(path, finder, everyone=False).views):
        raise FileError(path, "shows no face")
    return views[0].crop


def in_batches(crops: Iterator[Pixels]) -> Iterator[Pixels]:
    """A network takes many faces far faster together than one by one, and only so many need be in memory."""
    while batch := list(itertools.islice(crops, _BATCH)):
        yield np.array(batch)


def picture_paths(out: str | PathLike[str] | None, photos: Paths) -> dict[Path, Path]:
    """Where each photo's annotated copy goes, checked before any work."""
    if out is None:
        return {}
    pictures.check_format(Path(out))
    files = all_files(photos)
    outputs = numbered(Path(out), len(files))
    for path in outputs:
        check_output(path, files)
    return dict(zip(files, outputs, strict=True))


def find_faces(
    photos: Paths,
    *,
    out: str | PathLike[str] | None = None,
    detector: str | None = None,
    device: str = DEFAULT_DEVICE,
    progress: Progress = silent,
) -> tuple[list[FoundFace], list[FileError]]:
    """Every face and its eyes, and the files in a folder that could not be read. `out` is a picture that shows them."""
    drawn, finder = picture_paths(out, photos), FINDERS.make(detector, device)
    cascades = Haar() if finder.name.removeprefix(SkinFirst.PREFIX) == Haar.name else None
    found, failures = [], list[FileError]()
    for one in each_opened(photos, lambda path: read_faces(path, finder), failures, progress):
        labels = []
        for view in one.views:
            eyes = cascades.eyes(one.pixels, view.xyxy[None])[0] if cascades else view.points[:2]
            eyes = eyes[np.isfinite(eyes[:, 0])]
            box, places = (part.round().astype(int).tolist() for part in (view.xyxy, eyes))
            found.append(FoundFace(str(one.path), box, round(view.score, 3), places))
            labels.append(pictures.Label(view.xyxy, "", pictures.GREEN))
            labels += [pictures.Label(eye, "", pictures.BLUE) for eye in around(eyes, sizes(view.xyxy)[:1] / 4)]
        if drawn:
            pictures.save(with_names(one.pixels, labels), drawn[one.path])
    return found, failures
