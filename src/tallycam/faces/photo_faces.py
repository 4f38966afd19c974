"""The faces in single photos, for the commands that need no site."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tallycam.boxes import Pixels
from tallycam.errors import FileError
from tallycam.faces.detector import FaceDetector
from tallycam.faces.portrait import WORKING_PIXELS, rank_by_prominence, rank_with_full_size_retry
from tallycam.faces.tracks import FaceTracker
from tallycam.faces.view import FaceSample
from tallycam.media.photo import read_photo

_BATCH_SIZE = 64


@dataclass(frozen=True)
class FacesInPhoto:
    path: Path
    pixels: Pixels  # turned upright, if the faces lay on their side
    views: list[FaceSample]  # the main face first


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
