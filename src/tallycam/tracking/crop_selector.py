"""Choosing which crops of each track to keep while it is tracked. `benchmarks/roads.py --tuning` sets the constants."""

from dataclasses import dataclass, replace

import numpy as np

from tallycam.boxes import Detections, Floats, Ints, Region, areas, containment
from tallycam.media.frame import Frame
from tallycam.tracking.crops import CROPS_PER_TRACK, Crop, CropClassifier, select_best_crops
from tallycam.tracking.track import Track, touches_edge

_SIZE_RANGE_PX = (10, 100)  # A smaller box cannot be classified, and a larger one is classified no better.
_CLIPPED_WEIGHT = 0.3  # The factor on the quality of a box that the picture's edge cuts.
# A new crop must beat the worst kept one by this factor. Lower keeps slightly better crops, but cuts more of them.
_MIN_QUALITY_GAIN = 1.4
_MIN_INTERVAL_S = 0.3  # Between crops. Higher makes them differ more, but leaves a short track fewer.
_MIN_TRAVEL = 0.35  # In box sizes. An object that never moves is never counted at a line, so it needs no crops.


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
    """It keeps crops if there is a classifier for them, or if they are wanted `for_thumbnails`."""

    def __init__(self, classifier: CropClassifier | None, region: Region, for_thumbnails: bool) -> None:
        self._classifier, self._region = classifier, region
        self._is_active = for_thumbnails or classifier is not None
        self._selections: dict[int, _TrackCrops] = {}

    def update(self, frame: Frame, detections: Detections, ids: Ints) -> None:
        if not self._is_active:
            return
        detections, ids = detections[ids > 0], ids[ids > 0]
        xyxy, size_px = detections.xyxy, np.sqrt(areas(detections.xyxy))
        occlusion = (containment(xyxy, xyxy) * (xyxy[:, 3] > xyxy[:, 3, None])).max(axis=1, initial=0)
        quality = size_px.clip(max=_SIZE_RANGE_PX[1]) * detections.score * (1 - occlusion / 2)
        quality[touches_edge(xyxy, self._region)] *= _CLIPPED_WEIGHT
        for track_id, box, size, rating in zip(ids.tolist(), xyxy, size_px.tolist(), quality.tolist(), strict=True):
            selection = self._selections.setdefault(track_id, _TrackCrops(box))
            if size >= _SIZE_RANGE_PX[0] and selection.should_add(box, size, rating, frame.time_s):
                crop = Crop.from_frame(frame, box, rating, self._classifier)
                selection.crops = select_best_crops([*selection.crops, crop])
                selection.last_crop_s = frame.time_s

    def attach_crops(self, track: Track) -> Track:
        if not self._is_active:
            return track
        crops = self._selections.pop(track.id).crops
        return replace(track, crops=tuple(crop.compress() for crop in crops)) if track.best_score else track
