"""The road without its traffic, from which the motion detector starts each segment."""

import itertools
from collections.abc import Iterable, Iterator

import numpy as np

from tallycam.boxes import Pixels, Region
from tallycam.media.frame import Frame
from tallycam.traffic.tracks.blobs import median_image
from tallycam.traffic.tracks.segment import segment_number_at

_SAMPLES = 9


def estimate_backgrounds(frames: Iterable[Frame], length_s: float, region: Region) -> Iterator[Pixels]:
    """Yield, for each segment, the median of a few frames that are spread over it."""
    for _, segment in itertools.groupby(frames, lambda frame: segment_number_at(frame.time_s, length_s)):
        samples, step = list[Frame](), 1
        for index, frame in enumerate(segment):
            samples += [frame] * (index % step == 0)
            if len(samples) == 2 * _SAMPLES:
                samples, step = samples[::2], 2 * step
        rows = np.linspace(0, len(samples) - 1, _SAMPLES).round().astype(int)
        yield median_image([samples[row].crop_and_resize(region, (region.width, region.height)) for row in rows])
