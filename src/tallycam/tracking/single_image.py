"""Detecting in a single picture, where no track combines several runs of the detector."""

from dataclasses import replace

import numpy as np

from tallycam.boxes import Detections, iou
from tallycam.media.frame import Frame
from tallycam.tracking.association import assign
from tallycam.tracking.detector import Detector
from tallycam.tracking.scaling import DetectorInput, ScalePolicy
from tallycam.tracking.track import VRU_CLASSES

_SAME_IOU = 0.5  # The two detectors' boxes show one object if they overlap this much.


def detect_in_image(detector: Detector, frame: Frame, detector_input: DetectorInput | None = None) -> Detections:
    """Run a detector and its secondary. A box gets the mean of their scores, and the secondary's finer class."""
    detector_input = detector_input or ScalePolicy(detector.config, frame.bounds, frame.bounds).single_image_input()
    first = replace(detector_input, secondary=None).detect(detector, frame)
    if not (secondary := detector.config.secondary):
        return first
    second = detector_input.detect(secondary, frame)
    same_group = np.equal.outer(np.isin(first.class_name, VRU_CLASSES), np.isin(second.class_name, VRU_CLASSES))
    rows, columns = assign(iou(first.xyxy, second.xyxy) * same_group, _SAME_IOU)
    score = second.score.copy()
    score[columns] += first.score[rows]
    unmatched = first[np.setdiff1d(np.arange(len(first)), rows)]
    merged = Detections(second.xyxy, score / 2, second.class_name)
    return Detections.concatenate([merged, replace(unmatched, score=unmatched.score / 2)])
