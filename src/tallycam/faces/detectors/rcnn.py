"""R-CNN and Faster R-CNN as face detectors, once they have been trained on faces."""

from dataclasses import replace

import numpy as np

from tallycam.boxes import Faces, Pixels
from tallycam.errors import FileError
from tallycam.faces.detectors.landmarks import landmarks_from_boxes
from tallycam.faces.detectors.mtcnn import ONet
from tallycam.learn.rcnn.model import CONFIDENT_SCORE, FACE, TwoStageDetector
from tallycam.media.frame import Frame
from tallycam.tracking.detector import DetectorConfig


class RcnnFaces:
    config = DetectorConfig(start_score=CONFIDENT_SCORE, interval_s=0.6)
    clear_score = 0.8

    def __init__(self, stages: TwoStageDetector, name: str, device: str) -> None:
        if FACE not in stages.model.kinds:
            raise FileError(stages.models[0].path, f"knows no faces, only: {', '.join(stages.model.kinds)}")
        self.name, self._stages, self._onet = name, stages, ONet(device)
        self.models = [*stages.models, self._onet.model]

    def detect(self, frame: Frame) -> Faces:
        xyxy, scores = self._stages.candidates(frame.pixels)
        scores = scores[:, self._stages.model.kinds.index(FACE)]
        return Faces.create(xyxy, scores, landmarks_from_boxes(xyxy)).nms(0.3).drop_nested()

    def refine(self, pixels: Pixels, faces: Faces) -> Faces:
        """O-Net places the landmarks, and decides whether each box is a face."""
        refined = self._onet.refine(pixels, faces.xyxy)
        return replace(faces, landmarks=refined.landmarks, score=np.where(refined.score > 0.5, refined.score, 0))
