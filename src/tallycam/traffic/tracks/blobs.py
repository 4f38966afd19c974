"""Moving blobs, found by background subtraction without a detector. Tracks are checked against them."""

import math
from collections.abc import Iterable, Sequence
from functools import reduce
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from tallycam.boxes import Floats, Pixels, Region, areas
from tallycam.media.frame import rescale
from tallycam.tracking.track import Track
from tallycam.traffic.tracks.confidence import is_road_user

Blobs = NDArray[Any]
BLOB = np.dtype(
    [
        ("time_s", float),
        ("xyxy", np.float32, 4),  # in the video's own pixels
        ("overlap", np.float16),  # the share of it that was also foreground one frame earlier
        ("step_s", np.float16),  # how much earlier that frame was
        ("glare", np.float16),  # the share of it that is saturated, or 0 by day
        ("tracked", bool),  # Some track's box was on it.
    ]
)

_SIDE_PX = 150  # The mean side of the pictures that are compared. Larger finds smaller vehicles, and costs more.
_BLOCK, _MIN_BLOCK = 30, 5  # samples that share one background: about 15 s
_BACKGROUND_SAMPLES = 9
_CONTRAST = 22  # grey levels
_NOISE_FACTOR = 3  # Leaves and flags must differ by this many times their usual change.
_MIN_AREA_PX, _MIN_SIDE_PX = 6, 2
_LEAVES_PX, _ROUGH_LEVELS, _ROUGH_WINDOW_PX = 60, 16, 11  # A smaller blob on a rougher background is foliage.
_MIN_FILL = 0.3  # of its box. An edge that a swaying camera smears fills less.
_MIN_MOVING = 0.3  # of it must have changed since the last sample, or it is a standing vehicle
_MAX_FOREGROUND = 0.4  # More of the picture than this is a change of view or of light.
_MIN_TRACKED = 0.2  # of its box. Shadows and headlight beams make a blob larger than its vehicle.
_SATURATED = 215
_NIGHT = (90, 135, 60)  # The background's median, its 80th percentile and the median of its top sixth are all lower.
# In a time-lapse, one frame changes this share of what half a second does, by the seconds between frames.
_UNRELATED = ((0.05, 0.08), (0.4, 0.6))
_OPENING_S = 2.5  # Every frame is sampled, in case the video is no longer than this.
_MIN_CHANGED = 0.002  # of the picture
_MAX_SAMPLES = 400  # in a segment, beyond which no more are asked for
_KERNEL = np.ones((3, 3), np.uint8)


class _BlobSample(NamedTuple):
    time_s: float
    grey: Pixels
    frame_before: Pixels
    step_s: float
    is_needed: bool  # even if the video goes on after its opening


class BlobFinder:
    """Finds the blobs in one segment. It takes thumbnails in order, each with that of the frame before it."""

    def __init__(self, bounds: Region) -> None:
        self._bounds = bounds
        self._samples: list[_BlobSample] = []
        self._done = 0  # This many samples are kept only for the background of a short last block.
        self._blobs: list[Blobs] = [np.empty(0, BLOB)]
        self._regular: Pixels | None = None
        self._is_fast = False

    @property
    def wants_every_frame(self) -> bool:
        """In a time-lapse, two samples a second would see almost none of the traffic."""
        return self._is_fast or (self._is_opening and len(self._samples) < _MAX_SAMPLES)

    @property
    def _is_opening(self) -> bool:
        return bool(self._samples) and self._samples[-1].time_s < _OPENING_S

    def add(self, time_s: float, grey: Pixels, frame_before: Pixels, step_s: float, *, regular: bool = True) -> None:
        """A sample is `regular` unless it is given only because of `wants_every_frame`."""
        scale = min(1.0, _SIDE_PX / math.sqrt(grey.size))
        sample = _BlobSample(
            time_s, rescale(grey, scale), rescale(frame_before, scale), step_s, regular or self._is_fast
        )
        if regular and self._regular is not None:
            frame_change, step_change = (
                _changed_share(sample.grey, other) for other in (sample.frame_before, self._regular)
            )
            min_change = max(_MIN_CHANGED, float(np.interp(step_s, *_UNRELATED)) * step_change)
            self._is_fast = frame_change > min_change and len(self._blobs) < _MAX_SAMPLES
        if regular:
            self._regular = sample.grey
        if self._is_opening and time_s >= _OPENING_S:
            self._samples = [earlier for earlier in self._samples if earlier.is_needed]
        self._samples.append(sample)
        if len(self._samples) - self._done >= _BLOCK and not self._is_opening:
            self._search()

    def finish(self, tracks: Iterable[Track]) -> Blobs:
        """Return all of the segment's blobs, and mark those that one of its `tracks` covers."""
        if len(self._samples) > self._done and len(self._samples) >= _MIN_BLOCK:
            self._search()
        blobs = np.concatenate(self._blobs)
        time_s, xyxy, tracked_area = blobs["time_s"].copy(), blobs["xyxy"], np.zeros(len(blobs))
        for track in filter(is_road_user, tracks):
            rows = slice(time_s.searchsorted(track.start_s), time_s.searchsorted(track.end_s, "right"))
            boxes = track.box_at(time_s[rows])
            overlap = np.minimum(boxes[:, 2:], xyxy[rows, 2:]) - np.maximum(boxes[:, :2], xyxy[rows, :2])
            tracked_area[rows] += overlap.clip(0).prod(axis=1)
        blobs["tracked"] = tracked_area >= _MIN_TRACKED * areas(xyxy)
        return blobs

    def _search(self) -> None:
        block = self._samples[-max(_BLOCK, len(self._samples) - self._done) :]
        background = _Background([sample.grey for sample in block])
        to_video = np.tile(np.divide(self._bounds[2:], block[0].grey.shape[::-1]), 2)
        for row in range(max(1, self._done), len(self._samples)):
            blobs = background.find_blobs(self._samples[row], self._samples[row - 1].grey)
            blobs["xyxy"] *= to_video
            self._blobs.append(blobs)
        self._samples, self._done = block, len(block)


class _Background:
    def __init__(self, pictures: Sequence[Pixels]) -> None:
        samples = [pictures[row] for row in np.linspace(0, len(pictures) - 1, _BACKGROUND_SAMPLES).round().astype(int)]
        road = median_image(samples)
        noise = cv2.blur(median_image([cv2.absdiff(picture, road) for picture in samples]), (3, 3))
        margin = np.maximum(cv2.convertScaleAbs(noise, alpha=_NOISE_FACTOR), _CONTRAST)
        # A pixel may take any value of its neighbours, so that a slight sway moves nothing.
        darkest, brightest = cv2.erode(road, _KERNEL), cv2.dilate(road, _KERNEL)
        self._low, self._high = cv2.subtract(darkest, margin), cv2.add(brightest, margin)
        # The median, since a lane marking or a kerb does not make a road rough.
        self._is_rough = cv2.medianBlur(cv2.subtract(brightest, darkest), _ROUGH_WINDOW_PX) > _ROUGH_LEVELS
        self._coarse = road[::8, ::8].ravel().astype(np.float32) + 8
        self._is_night = bool(
            np.less((*np.percentile(road[::4, ::4], (50, 80)), np.median(road[: len(road) // 6 + 1])), _NIGHT).all()
        )

    def find_blobs(self, sample: _BlobSample, sample_before: Pixels) -> Blobs:
        gains = self._coarse / (sample.grey[::8, ::8].ravel() + np.float32(8))
        gain = float(np.partition(gains, len(gains) // 2)[len(gains) // 2])  # Cameras change their exposure.
        mask, mask_before = (self._foreground(grey, gain) for grey in (sample.grey, sample.frame_before))
        if not 0 < cv2.countNonZero(mask) < _MAX_FOREGROUND * mask.size:
            return np.empty(0, BLOB)
        moving = cv2.absdiff(sample.grey, sample_before) > _CONTRAST // 2
        count, labels, stats, _ = cv2.connectedComponentsWithStats(mask, ltype=cv2.CV_16U)
        pixels = np.flatnonzero(mask > 0)
        owners, area = labels.ravel()[pixels], stats[:, cv2.CC_STAT_AREA].clip(1)

        def share(mask_of_pixels: Pixels) -> Floats:
            shares: Floats = np.bincount(owners[mask_of_pixels.ravel()[pixels]], minlength=count) / area
            return shares

        blobs = np.zeros(count, BLOB)
        blobs["time_s"], blobs["overlap"] = sample.time_s, share(mask_before > 0)
        blobs["step_s"] = sample.step_s
        blobs["xyxy"] = np.hstack([stats[:, :2], stats[:, :2] + stats[:, 2:4]])
        blobs["glare"] = share(sample.grey >= _SATURATED) if self._is_night else 0
        solid = area >= np.maximum(_MIN_AREA_PX, _MIN_FILL * stats[:, 2] * stats[:, 3])
        solid &= stats[:, 2:4].min(axis=1) >= _MIN_SIDE_PX
        leaves = (area < _LEAVES_PX) & (share(self._is_rough) > 0.5)
        return np.compress(solid & ~leaves & (share(moving) >= _MIN_MOVING), blobs)

    def _foreground(self, grey: Pixels, gain: float) -> Pixels:
        is_background = cv2.inRange(cv2.convertScaleAbs(grey, alpha=gain), self._low, self._high)
        return cv2.morphologyEx(cv2.bitwise_not(is_background), cv2.MORPH_CLOSE, _KERNEL)


def _changed_share(grey: Pixels, other: Pixels) -> float:
    return int(np.count_nonzero(cv2.absdiff(grey, other) > _CONTRAST)) / grey.size


def median_image(pictures: Sequence[Pixels]) -> Pixels:
    """Take the median of each pixel with a sorting network, which is many times faster than NumPy's median."""
    rest = list(pictures)
    for _ in range(len(pictures) // 2):
        largest = rest.pop()
        for row, other in enumerate(rest):
            rest[row], largest = cv2.min(other, largest), cv2.max(other, largest)
    return reduce(cv2.max, rest)
