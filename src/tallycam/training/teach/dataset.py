"""From labelled passages and photos to the network's examples, at the scale that suits this camera."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tallycam.boxes import Floats, Ints, Region, areas
from tallycam.errors import TallycamError
from tallycam.learn.jde.examples import IGNORED, NO_IDENTITY, TrainingExample
from tallycam.learn.labelled_photo import LabelledPhoto
from tallycam.media.frame import Frame, rescale
from tallycam.media.photo import read_photo
from tallycam.messages import Hint, Message
from tallycam.training.teach.pseudo_labels import LabelledClip, boxes_at

MAX_CLASSES = 50
_NEAR_PX = 56  # The picture is scaled until road users are this large where they come nearest.
_SIDE_PX = (220, 400)  # but its mean side stays within these
_SMALLEST_PX = 6
_MAX_FRAMES = 4000  # At the largest scale, these take 2 GB.


@dataclass(frozen=True)
class TrainingDataset:
    examples: list[TrainingExample]
    class_counts: Counter[str]  # how many of each class there are to learn from, in the order of the classes' numbers
    picture_px: float  # the mean side of each example


def build_dataset(passages: Sequence[LabelledClip], photos: Sequence[LabelledPhoto], bounds: Region) -> TrainingDataset:
    tracks = [track for passage in passages for track in passage.tracks]
    seen = Counter(track.class_name for track in tracks)
    seen.update(kind for photo in photos for kind in photo.class_name[~photo.ignored].tolist())
    if len(seen) > MAX_CLASSES:
        raise TallycamError(f"The labels have {len(seen)} classes; a taught model can have {MAX_CLASSES}.")
    side_px = math.sqrt(bounds.width * bounds.height)
    # The larger half: a distant vehicle that never comes near a line says nothing of the scale that counting needs.
    nearest_px = np.quantile([math.sqrt(areas(track.xyxy).max()) for track in tracks] or [_NEAR_PX], 0.75)
    picture_px = float(np.clip(side_px * min(1, _NEAR_PX / nearest_px), *_SIDE_PX))
    kinds = Counter(dict(sorted(seen.items())))
    numbers = {kind: row for row, kind in enumerate(kinds)}
    identities = {id(track): row for row, track in enumerate(tracks)}

    def example(frame: Frame, width_px: float, xyxy: Floats, kind: Sequence[int], identity: Ints) -> TrainingExample:
        pixels = rescale(frame.pixels, picture_px / math.sqrt(frame.bounds.width * frame.bounds.height))
        xyxy = (xyxy * pixels.shape[1] / width_px).clip(0, pixels.shape[1::-1] * 2)
        return TrainingExample(
            pixels, xyxy, np.where(areas(xyxy) < _SMALLEST_PX**2, IGNORED, kind).astype(int), identity
        )

    examples, every = [], math.ceil(sum(len(passage.clip.time_s) for passage in passages) / _MAX_FRAMES)
    for passage in passages:
        for frame in map(passage.clip.frame, range(0, len(passage.clip.time_s), every)):
            true, unsure = passage.at(frame.time_s)
            kind = [numbers[track.class_name] for track in true] + [IGNORED] * len(unsure)
            identity = np.array([identities[id(track)] for track in true] + [NO_IDENTITY] * len(unsure), int)
            examples.append(example(frame, bounds.width, boxes_at(true + unsure, frame.time_s), kind, identity))
    for photo in photos:
        frame = read_photo(photo.path).frame
        kind = [
            IGNORED if ignored else numbers[name] for name, ignored in zip(photo.class_name, photo.ignored, strict=True)
        ]
        examples.append(example(frame, frame.bounds.width, photo.xyxy, kind, np.full(len(kind), NO_IDENTITY)))
    if not any((example.class_id != IGNORED).any() for example in examples):
        raise TallycamError(
            Message(
                "No road user was found to learn from. Give footage with traffic in it.",
                Hint(cli="Or give --labels.", python="Or give `labels`."),
            )
        )
    return TrainingDataset(examples, kinds, picture_px)
