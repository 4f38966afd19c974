"""R-CNN and Faster R-CNN as face detectors, once they have been trained on faces."""

from dataclasses import replace

import numpy as np

from tallycam.boxes import Faces, Pixels
from tallycam.errors import FileError
from tallycam.faces.box_points import usual_points
from tallycam.faces.mtcnn import ONet
from tallycam.learn.rcnn.model import FACE, SURE_SCORE, TwoStage
from tallycam.media.frame import Frame
from tallycam.tracking.detector import Habits


class RcnnFaces:
    habits = Habits(sure_score=SURE_SCORE, interval_s=0.6)
    clear_score = 0.8

    def __init__(self, stages: TwoStage, name: str, device: str) -> None:
        if FACE not in stages.model.kinds:
            raise FileError(stages.models[0].path, f"knows no faces, only: {', '.join(stages.model.kinds)}")
        self.name, self._stages, self._points = name, stages, ONet(device)
        self.models = [*stages.models, self._points.model]

    def detect(self, frame: Frame) -> Faces:
        xyxy, scores = self._stages.candidates(frame.pixels)
        scores = scores[:, self._stages.model.kinds.index(FACE)]
        return Faces.of(xyxy, scores, usual_points(xyxy)).distinct(0.3).outermost()

    def refine(self, pixels: Pixels, faces: Faces) -> Faces:
        """O-Net places the points, and has the last word on what is a face."""
        second = self._points.refine(pixels, faces.xyxy)
        return replace(faces, points=second.points, score=np.where(second.score > 0.5, second.score, 0))
