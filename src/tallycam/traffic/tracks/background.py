"""The road without its traffic, from which the motion detector starts each stretch."""

import itertools
from collections.abc import Iterable, Iterator

import numpy as np

from tallycam.boxes import Pixels, Region
from tallycam.media.frame import Frame
from tallycam.traffic.tracks.blobs import median_image
from tallycam.traffic.tracks.segment import segment_number_at

_SAMPLES = 9


def estimate_backgrounds(frames: Iterable[Frame], length_s: float, region: Region) -> Iterator[Pixels]:
    """For each stretch, the median of some frames from all over it."""
    for _, stretch in itertools.groupby(frames, lambda frame: segment_number_at(frame.time_s, length_s)):
        kept, step = list[Frame](), 1
        for index, frame in enumerate(stretch):
            kept += [frame] * (index % step == 0)
            if len(kept) == 2 * _SAMPLES:
                kept, step = kept[::2], 2 * step
        rows = np.linspace(0, len(kept) - 1, _SAMPLES).round().astype(int)
        yield median_image([kept[row].crop_and_resize(region, (region.width, region.height)) for row in rows])
