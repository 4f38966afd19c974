"""Precision, recall and AP, kept photo by photo so that photos can be drawn again for an interval."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tallycam.boxes import Detections, Floats, Mask, containment, iou
from tallycam.learn.labelled_photo import LabelledPhoto

MIN_IOU = 0.5
RECALLS = np.linspace(0, 1, 101)


@dataclass(frozen=True)
class BoxMatches:
    """One photo's detections."""

    score: Floats
    correct: Mask
    label_count: int


def match_boxes(detections: Detections, truth: LabelledPhoto) -> BoxMatches:
    """Best first, each detection takes the free label of its kind that it fits best. Ignored boxes excuse the rest."""
    detections = detections[np.argsort(-detections.score, kind="stable")]
    same_kind = detections.class_name[:, None] == truth.class_name
    overlap, right = iou(detections.xyxy, truth.xyxy) * (same_kind & ~truth.ignored), np.zeros(len(detections), bool)
    for row, fits in enumerate(overlap):
        if fits.max(initial=0) >= MIN_IOU:
            right[row], overlap[:, fits.argmax()] = True, 0
    excused = ((containment(detections.xyxy, truth.xyxy) >= MIN_IOU) & same_kind & truth.ignored).any(axis=1)
    counted = right | ~excused
    return BoxMatches(detections.score[counted], right[counted], int((~truth.ignored).sum()))


def precision_curve(photos: Sequence[BoxMatches]) -> Floats:
    """The best precision at each of `RECALLS` or beyond, as COCO defines it. Their mean is the AP."""
    score, right = (
        np.concatenate([photo.score for photo in photos]),
        np.concatenate([photo.correct for photo in photos]),
    )
    hits = right[np.argsort(-score, kind="stable")].cumsum()
    best = np.maximum.accumulate((hits / np.arange(1, len(hits) + 1))[::-1])[::-1]
    return np.append(best, 0.0)[np.searchsorted(hits / max(sum(photo.label_count for photo in photos), 1), RECALLS)]


def precision_and_recall(photos: Sequence[BoxMatches], min_score: float) -> tuple[float, float]:
    right = np.concatenate([photo.correct[photo.score >= min_score] for photo in photos])
    return float(right.sum() / max(len(right), 1)), float(
        right.sum() / max(sum(photo.label_count for photo in photos), 1)
    )
