"""R-CNN and Faster R-CNN as detectors of road users, once they have been trained on some."""

import numpy as np

from tallycam.boxes import Detections, any_per_row, containment
from tallycam.errors import FileError
from tallycam.learn.rcnn.model import CONFIDENT_SCORE, TwoStageDetector
from tallycam.media.frame import Frame
from tallycam.objects.road_users import map_model_classes, select_road_users
from tallycam.tracking.detector import DetectorConfig

_NESTED_SHARE = 0.8  # Lower drops more parts of vehicles, and more half-hidden vehicles.


class RcnnRoadDetector:
    config = DetectorConfig(start_score=CONFIDENT_SCORE, interval_s=0.32)

    def __init__(self, stages: TwoStageDetector) -> None:
        self.name, self.models, self._stages = stages.model.method, stages.models, stages
        self._class_names = map_model_classes(stages.model.kinds, 0)
        if not self._class_names:
            raise FileError(self.models[0].path, f"knows no road users, only: {', '.join(stages.model.kinds)}")

    def detect(self, frame: Frame) -> Detections:
        xyxy, scores = self._stages.candidates(frame.pixels)
        columns, class_names = list(self._class_names), list(self._class_names.values())
        detections = select_road_users(xyxy, scores[:, columns], class_names).nms(0.3)
        # A part of a vehicle often passes for a whole one, and would be counted too.
        shares = containment(detections.xyxy, detections.xyxy)
        nested = np.maximum(shares, shares.T) > _NESTED_SHARE
        return detections[~any_per_row(np.tril(nested & (detections.class_name[:, None] == detections.class_name), -1))]
