"""Detecting in one picture, where there is no track to gather several looks."""

from dataclasses import replace

import numpy as np

from tallycam.boxes import Detections, iou
from tallycam.media.frame import Frame
from tallycam.tracking.association import assign
from tallycam.tracking.detector import Detector
from tallycam.tracking.track import SLIM
from tallycam.tracking.zoom import Look, Zoom

_SAME_IOU = 0.5


def found_in_still(detector: Detector, frame: Frame, look: Look | None = None) -> Detections:
    """A detector and its partner both look. A box has the mean of their scores, and the partner's finer class."""
    look = look or Zoom(detector.habits, frame.bounds, frame.bounds).plain_look()
    own = replace(look, partner=None).detect(detector, frame)
    if not (partner := detector.habits.partner):
        return own
    other = look.detect(partner, frame)
    alike = np.equal.outer(np.isin(own.kind, SLIM), np.isin(other.kind, SLIM))
    rows, columns = assign(iou(own.xyxy, other.xyxy) * alike, _SAME_IOU)
    score = other.score.copy()
    score[columns] += own.score[rows]
    alone = own[np.setdiff1d(np.arange(len(own)), rows)]
    return Detections.join([Detections(other.xyxy, score / 2, other.kind), replace(alone, score=alone.score / 2)])
