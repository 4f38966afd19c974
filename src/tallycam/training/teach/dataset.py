"""Turning labelled clips and photos into training examples, at a scale that suits the camera."""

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
_NEAR_PX = 56  # The picture is scaled so that road users have this size where they are nearest.
_SIDE_PX = (220, 400)  # the limits on the scaled picture's mean side
_SMALLEST_PX = 6
_MAX_FRAMES = 4000  # At the largest scale, these take 2 GB.


@dataclass(frozen=True)
class TrainingDataset:
    examples: list[TrainingExample]
    class_counts: Counter[str]  # the tracks or boxes of each class, in the order of the class numbers
    picture_px: float  # the mean side of each example


def build_dataset(clips: Sequence[LabelledClip], photos: Sequence[LabelledPhoto], bounds: Region) -> TrainingDataset:
    tracks = [track for labelled_clip in clips for track in labelled_clip.tracks]
    unsorted_counts = Counter(track.class_name for track in tracks)
    unsorted_counts.update(name for photo in photos for name in photo.class_name[~photo.ignored].tolist())
    if len(unsorted_counts) > MAX_CLASSES:
        raise TallycamError(f"The labels have {len(unsorted_counts)} classes; a taught model can have {MAX_CLASSES}.")
    side_px = math.sqrt(bounds.width * bounds.height)
    # An upper quantile, because distant vehicles that never reach a line do not matter for counting.
    nearest_px = np.quantile([math.sqrt(areas(track.xyxy).max()) for track in tracks] or [_NEAR_PX], 0.75)
    picture_px = float(np.clip(side_px * min(1, _NEAR_PX / nearest_px), *_SIDE_PX))
    class_counts = Counter(dict(sorted(unsorted_counts.items())))
    class_numbers = {name: row for row, name in enumerate(class_counts)}
    identities = {id(track): row for row, track in enumerate(tracks)}

    def make_example(
        frame: Frame, width_px: float, xyxy: Floats, class_ids: Sequence[int], identity: Ints
    ) -> TrainingExample:
        pixels = rescale(frame.pixels, picture_px / math.sqrt(frame.bounds.width * frame.bounds.height))
        xyxy = (xyxy * pixels.shape[1] / width_px).clip(0, pixels.shape[1::-1] * 2)
        return TrainingExample(
            pixels, xyxy, np.where(areas(xyxy) < _SMALLEST_PX**2, IGNORED, class_ids).astype(int), identity
        )

    examples, stride = [], math.ceil(sum(len(labelled_clip.clip.time_s) for labelled_clip in clips) / _MAX_FRAMES)
    for labelled_clip in clips:
        for frame in map(labelled_clip.clip.frame, range(0, len(labelled_clip.clip.time_s), stride)):
            visible, ignored_tracks = labelled_clip.at(frame.time_s)
            class_ids = [class_numbers[track.class_name] for track in visible] + [IGNORED] * len(ignored_tracks)
            identity = np.array([identities[id(track)] for track in visible] + [NO_IDENTITY] * len(ignored_tracks), int)
            examples.append(
                make_example(frame, bounds.width, boxes_at(visible + ignored_tracks, frame.time_s), class_ids, identity)
            )
    for photo in photos:
        frame = read_photo(photo.path).frame
        class_ids = [
            IGNORED if ignored else class_numbers[name]
            for name, ignored in zip(photo.class_name, photo.ignored, strict=True)
        ]
        examples.append(
            make_example(frame, frame.bounds.width, photo.xyxy, class_ids, np.full(len(class_ids), NO_IDENTITY))
        )
    if not any((example.class_id != IGNORED).any() for example in examples):
        raise TallycamError(
            Message(
                "No road user was found to learn from. Give footage with traffic in it.",
                Hint(cli="Or give --labels.", python="Or give `labels`."),
            )
        )
    return TrainingDataset(examples, class_counts, picture_px)
