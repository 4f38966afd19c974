"""Choosing which views of each track to keep while it is followed."""

from dataclasses import dataclass, replace

import numpy as np

from tallycam.boxes import Detections, Floats, Ints, Region, areas, containment
from tallycam.media.frame import Frame
from tallycam.tracking.crops import CROPS_PER_TRACK, Crop, CropClassifier, select_best_crops
from tallycam.tracking.track import Track, touches_edge

_SIZE_RANGE_PX = (10, 100)  # A smaller box shows no class, and a larger one shows it no better.
_CLIPPED_WEIGHT = 0.3  # the worth of a view that the picture's edge cuts
_MIN_QUALITY_GAIN = 1.4  # than the worst view kept, for a new one to be worth cutting
_MIN_INTERVAL_S = 0.3
_MIN_TRAVEL = 0.35  # in box sizes. What never moves is never counted at a line.


@dataclass
class _TrackCrops:
    first_box: Floats
    last_crop_s: float = -np.inf
    crops: tuple[Crop, ...] = ()

    def should_add(self, xyxy: Floats, size_px: float, quality: float, time_s: float) -> bool:
        if len(self.crops) == CROPS_PER_TRACK and quality < _MIN_QUALITY_GAIN * self.crops[-1].quality:
            return False
        has_moved = bool(self.crops) or np.abs(xyxy - self.first_box).max() > _MIN_TRAVEL * size_px
        return has_moved and time_s - self.last_crop_s >= _MIN_INTERVAL_S


class CropSelector:
    def __init__(self, classifier: CropClassifier, region: Region) -> None:
        self._classifier, self._region = classifier, region
        self._selections: dict[int, _TrackCrops] = {}

    def update(self, frame: Frame, detections: Detections, ids: Ints) -> None:
        detections, ids = detections[ids > 0], ids[ids > 0]
        xyxy, size_px = detections.xyxy, np.sqrt(areas(detections.xyxy))
        hidden = (containment(xyxy, xyxy) * (xyxy[:, 3] > xyxy[:, 3, None])).max(axis=1, initial=0)
        quality = size_px.clip(max=_SIZE_RANGE_PX[1]) * detections.score * (1 - hidden / 2)
        quality[touches_edge(xyxy, self._region)] *= _CLIPPED_WEIGHT
        for number, box, size, worth in zip(ids.tolist(), xyxy, size_px.tolist(), quality.tolist(), strict=True):
            kept = self._selections.setdefault(number, _TrackCrops(box))
            if size >= _SIZE_RANGE_PX[0] and kept.should_add(box, size, worth, frame.time_s):
                kept.crops = select_best_crops([*kept.crops, Crop.from_frame(frame, box, worth, self._classifier)])
                kept.last_crop_s = frame.time_s

    def attach_crops(self, track: Track) -> Track:
        crops = self._selections.pop(track.id).crops
        return replace(track, crops=tuple(crop.compress() for crop in crops)) if track.best_score else track
