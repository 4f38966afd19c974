"""R-CNN and Faster R-CNN as detectors of road users, once they have been trained on some."""

import numpy as np

from tallycam.boxes import Detections, in_any, inside
from tallycam.errors import FileError
from tallycam.learn.rcnn.model import SURE_SCORE, TwoStage
from tallycam.media.frame import Frame
from tallycam.objects.road_users import kinds_of, road_users
from tallycam.tracking.detector import Habits

_NESTED = 0.8


class RcnnRoadUsers:
    habits = Habits(sure_score=SURE_SCORE, interval_s=0.32)

    def __init__(self, stages: TwoStage) -> None:
        self.name, self.models, self._stages = stages.model.method, stages.models, stages
        self._kinds = kinds_of(stages.model.kinds, 0)
        if not self._kinds:
            raise FileError(self.models[0].path, f"knows no road users, only: {', '.join(stages.model.kinds)}")

    def detect(self, frame: Frame) -> Detections:
        xyxy, scores = self._stages.candidates(frame.pixels)
        found = road_users(xyxy, scores[:, list(self._kinds)], list(self._kinds.values())).distinct(0.3)
        # A part of a vehicle often passes for a whole one, and would be counted too.
        nested = np.maximum(inside(found.xyxy, found.xyxy), inside(found.xyxy, found.xyxy).T) > _NESTED
        return found[~in_any(np.tril(nested & (found.kind[:, None] == found.kind), -1))]
