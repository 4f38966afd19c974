"""Detecting in one picture, where there is no track to gather several looks."""

from dataclasses import replace

import numpy as np

from tallycam.boxes import Detections, iou
from tallycam.media.frame import Frame
from tallycam.tracking.association import assign
from tallycam.tracking.detector import Detector
from tallycam.tracking.scaling import DetectorInput, ScalePolicy
from tallycam.tracking.track import VRU_CLASSES

_SAME_IOU = 0.5


def detect_in_image(detector: Detector, frame: Frame, detector_input: DetectorInput | None = None) -> Detections:
    """A detector and its partner both look. A box has the mean of their scores, and the partner's finer class."""
    detector_input = detector_input or ScalePolicy(detector.config, frame.bounds, frame.bounds).single_image_input()
    own = replace(detector_input, secondary=None).detect(detector, frame)
    if not (partner := detector.config.secondary):
        return own
    other = detector_input.detect(partner, frame)
    alike = np.equal.outer(np.isin(own.class_name, VRU_CLASSES), np.isin(other.class_name, VRU_CLASSES))
    rows, columns = assign(iou(own.xyxy, other.xyxy) * alike, _SAME_IOU)
    score = other.score.copy()
    score[columns] += own.score[rows]
    alone = own[np.setdiff1d(np.arange(len(own)), rows)]
    return Detections.concatenate(
        [Detections(other.xyxy, score / 2, other.class_name), replace(alone, score=alone.score / 2)]
    )
