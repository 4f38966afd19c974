"""Choosing which views of each track to keep while it is followed."""

from dataclasses import dataclass, replace

import numpy as np

from tallycam.boxes import Detections, Floats, Ints, Region, areas, inside
from tallycam.media.frame import Frame
from tallycam.tracking.crops import CROPS_A_TRACK, Classifier, Crop, best_crops
from tallycam.tracking.track import Track, touching

_SIZES_PX = (10, 100)  # A smaller box shows no class, and a larger one shows it no better.
_CLIPPED = 0.3  # the worth of a view that the picture's edge cuts
_BETTER = 1.4  # than the worst view kept, for a new one to be worth cutting
_APART_S = 0.3
_MIN_TRAVEL = 0.35  # in box sizes. What never moves is never counted at a line.


@dataclass
class _Kept:
    first: Floats
    last_s: float = -np.inf
    crops: tuple[Crop, ...] = ()

    def wants(self, xyxy: Floats, size_px: float, quality: float, time_s: float) -> bool:
        if len(self.crops) == CROPS_A_TRACK and quality < _BETTER * self.crops[-1].quality:
            return False
        has_moved = bool(self.crops) or np.abs(xyxy - self.first).max() > _MIN_TRAVEL * size_px
        return has_moved and time_s - self.last_s >= _APART_S


class Cropper:
    def __init__(self, classifier: Classifier, region: Region) -> None:
        self._classifier, self._region = classifier, region
        self._kept: dict[int, _Kept] = {}

    def see(self, frame: Frame, found: Detections, ids: Ints) -> None:
        found, ids = found[ids > 0], ids[ids > 0]
        xyxy, size_px = found.xyxy, np.sqrt(areas(found.xyxy))
        hidden = (inside(xyxy, xyxy) * (xyxy[:, 3] > xyxy[:, 3, None])).max(axis=1, initial=0)
        quality = size_px.clip(max=_SIZES_PX[1]) * found.score * (1 - hidden / 2)
        quality[touching(xyxy, self._region)] *= _CLIPPED
        for number, box, size, worth in zip(ids.tolist(), xyxy, size_px.tolist(), quality.tolist(), strict=True):
            kept = self._kept.setdefault(number, _Kept(box))
            if size >= _SIZES_PX[0] and kept.wants(box, size, worth, frame.time_s):
                kept.crops = best_crops([*kept.crops, Crop.cut(frame, box, worth, self._classifier)])
                kept.last_s = frame.time_s

    def attached(self, track: Track) -> Track:
        crops = self._kept.pop(track.id).crops
        return replace(track, crops=tuple(crop.packed() for crop in crops)) if track.best_score else track
