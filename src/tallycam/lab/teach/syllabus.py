"""From labelled passages and photos to the network's examples, at the scale that suits this camera."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tallycam.boxes import Floats, Ints, Region, areas
from tallycam.errors import TallycamError
from tallycam.lab.teach.labels import Labelled, boxes_at
from tallycam.learn.jde.examples import NOBODY, UNSURE, Example
from tallycam.learn.labelled import LabelledPhoto
from tallycam.media.frame import Frame, scaled
from tallycam.media.photo import read_photo

MAX_CLASSES = 50
_NEAR_PX = 56  # The picture is scaled until road users are this large where they come nearest.
_SIDE_PX = (220, 400)  # but its mean side stays within these
_SMALLEST_PX = 6
_MAX_FRAMES = 4000  # At the largest scale, these take 2 GB.


@dataclass(frozen=True)
class Syllabus:
    examples: list[Example]
    kinds: Counter[str]  # how many of each class there are to learn from, in the order of the classes' numbers
    picture_px: float  # the mean side of each example


def syllabus_of(passages: Sequence[Labelled], photos: Sequence[LabelledPhoto], bounds: Region) -> Syllabus:
    tracks = [track for one in passages for track in one.true]
    seen = Counter(track.kind for track in tracks)
    seen.update(kind for one in photos for kind in one.kind[~one.ignored].tolist())
    if len(seen) > MAX_CLASSES:
        raise TallycamError(f"The labels have {len(seen)} classes; a taught model can have {MAX_CLASSES}.")
    side_px = math.sqrt(bounds.width * bounds.height)
    # The larger half: a distant vehicle that never comes near a line says nothing of the scale that counting needs.
    nearest_px = np.quantile([math.sqrt(areas(track.xyxy).max()) for track in tracks] or [_NEAR_PX], 0.75)
    picture_px = float(np.clip(side_px * min(1, _NEAR_PX / nearest_px), *_SIDE_PX))
    kinds = Counter(dict(sorted(seen.items())))
    numbers = {kind: row for row, kind in enumerate(kinds)}
    identities = {id(one): row for row, one in enumerate(tracks)}

    def example(frame: Frame, width_px: float, xyxy: Floats, kind: Sequence[int], identity: Ints) -> Example:
        pixels = scaled(frame.pixels, picture_px / math.sqrt(frame.bounds.width * frame.bounds.height))
        xyxy = (xyxy * pixels.shape[1] / width_px).clip(0, pixels.shape[1::-1] * 2)
        return Example(pixels, xyxy, np.where(areas(xyxy) < _SMALLEST_PX**2, UNSURE, kind).astype(int), identity)

    examples, every = [], math.ceil(sum(len(one.passage.time_s) for one in passages) / _MAX_FRAMES)
    for one in passages:
        for frame in map(one.passage.frame, range(0, len(one.passage.time_s), every)):
            true, unsure = one.at(frame.time_s)
            kind = [numbers[track.kind] for track in true] + [UNSURE] * len(unsure)
            identity = np.array([identities[id(track)] for track in true] + [NOBODY] * len(unsure), int)
            examples.append(example(frame, bounds.width, boxes_at(true + unsure, frame.time_s), kind, identity))
    for photo in photos:
        frame = read_photo(photo.path).frame
        kind = [UNSURE if ignored else numbers[name] for name, ignored in zip(photo.kind, photo.ignored, strict=True)]
        examples.append(example(frame, frame.bounds.width, photo.xyxy, kind, np.full(len(kind), NOBODY)))
    if not any((one.kind != UNSURE).any() for one in examples):
        raise TallycamError("No road user was found to learn from. Give footage with traffic in it, or --labels.")
    return Syllabus(examples, kinds, picture_px)
