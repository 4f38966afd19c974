"""Precision, recall and AP, kept photo by photo so that photos can be drawn again for an interval."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tallycam.boxes import Detections, Floats, Mask, inside, iou
from tallycam.learn.labelled import LabelledPhoto

MIN_IOU = 0.5
RECALLS = np.linspace(0, 1, 101)


@dataclass(frozen=True)
class Matched:
    """One photo's detections."""

    score: Floats
    right: Mask
    labels: int


def matched(found: Detections, truth: LabelledPhoto) -> Matched:
    """Best first, each detection takes the free label of its kind that it fits best. Ignored boxes excuse the rest."""
    found = found[np.argsort(-found.score, kind="stable")]
    same_kind = found.kind[:, None] == truth.kind
    overlap, right = iou(found.xyxy, truth.xyxy) * (same_kind & ~truth.ignored), np.zeros(len(found), bool)
    for row, fits in enumerate(overlap):
        if fits.max(initial=0) >= MIN_IOU:
            right[row], overlap[:, fits.argmax()] = True, 0
    excused = ((inside(found.xyxy, truth.xyxy) >= MIN_IOU) & same_kind & truth.ignored).any(axis=1)
    counted = right | ~excused
    return Matched(found.score[counted], right[counted], int((~truth.ignored).sum()))


def precisions(photos: Sequence[Matched]) -> Floats:
    """The best precision at each of `RECALLS` or beyond, as COCO defines it. Their mean is the AP."""
    score, right = np.concatenate([one.score for one in photos]), np.concatenate([one.right for one in photos])
    hits = right[np.argsort(-score, kind="stable")].cumsum()
    best = np.maximum.accumulate((hits / np.arange(1, len(hits) + 1))[::-1])[::-1]
    return np.append(best, 0.0)[np.searchsorted(hits / max(sum(one.labels for one in photos), 1), RECALLS)]


def precision_and_recall(photos: Sequence[Matched], min_score: float) -> tuple[float, float]:
    right = np.concatenate([one.right[one.score >= min_score] for one in photos])
    return float(right.sum() / max(len(right), 1)), float(right.sum() / max(sum(one.labels for one in photos), 1))
