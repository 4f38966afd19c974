"""R-CNN and Faster R-CNN as detectors of road users, once they have been trained on some."""

from tallycam.boxes import Detections
from tallycam.errors import FileError
from tallycam.learn.rcnn.model import SURE_SCORE, TwoStage
from tallycam.media.frame import Frame
from tallycam.objects.road_users import kinds_of, road_users
from tallycam.tracking.detector import Habits


class RcnnRoadUsers:
    habits = Habits(sure_score=SURE_SCORE, interval_s=0.32)

    def __init__(self, stages: TwoStage) -> None:
        self.name, self.models, self._stages = stages.model.method, stages.models, stages
        self._kinds = kinds_of(stages.model.kinds, 0)
        if not self._kinds:
            raise FileError(self.models[0].path, f"knows no road users, only: {', '.join(stages.model.kinds)}")

    def detect(self, frame: Frame) -> Detections:
        xyxy, scores = self._stages.candidates(frame.pixels)
        return road_users(xyxy, scores[:, list(self._kinds)], list(self._kinds.values())).distinct(0.3)
