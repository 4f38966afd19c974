"""Precision, recall and average precision (AP) of boxes, as COCO defines them.

Matches are kept image by image, so that `compare` can resample images for a confidence interval.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tallycam.boxes import Detections, Floats, Mask, containment, iou

RECALLS = np.linspace(0, 1, 101)
_COCO_MIN_IOUS = np.linspace(0.5, 0.95, 10).tolist()
_COCO_MAX_DETECTIONS = 100  # of one class in one image


class TrueBoxes(NamedTuple):
    xyxy: Floats
    class_name: NDArray[np.str_]
    ignored: Mask  # A detection inside such a box, of the same class, is neither correct nor wrong.


@dataclass(frozen=True)
class BoxMatches:
    """The detections that count in one image, at one IoU threshold."""

    score: Floats
    correct: Mask
    label_count: int


class ClassScores(NamedTuple):
    labels: int
    precision: float  # at an IoU of 0.5, as is the recall
    recall: float
    ap50: float
    ap: float  # the mean over IoU thresholds from 0.5 to 0.95


def match_boxes(detections: Detections, truth: TrueBoxes, min_ious: Sequence[float] = (0.5,)) -> list[BoxMatches]:
    """The matches at each threshold. In order of score, each detection takes the free label that it overlaps most."""
    detections = detections[np.argsort(-detections.score, kind="stable")]
    same_class = detections.class_name[:, None] == truth.class_name
    # Of two labels that overlap a detection equally, COCO takes the later one, so the columns are reversed.
    ious = (iou(detections.xyxy, truth.xyxy) * (same_class & ~truth.ignored))[:, ::-1]
    ignored_share = (containment(detections.xyxy, truth.xyxy) * (same_class & truth.ignored)).max(axis=1, initial=0)
    best_iou, label_count, matches = ious.max(axis=1, initial=0), int((~truth.ignored).sum()), []
    for min_iou in min_ious:
        free_ious, correct = ious.copy(), np.zeros(len(detections), bool)
        for row in np.flatnonzero(best_iou >= min_iou):
            if free_ious[row, label := free_ious[row].argmax()] >= min_iou:
                correct[row], free_ious[:, label] = True, 0
        counts = correct | (ignored_share < min_iou)
        matches.append(BoxMatches(detections.score[counts], correct[counts], label_count))
    return matches


def precision_curve(images: Sequence[BoxMatches]) -> Floats:
    """The best precision at each of `RECALLS` or beyond."""
    scores = np.concatenate([image.score for image in images])
    hits = np.concatenate([image.correct for image in images])[np.argsort(-scores, kind="stable")].cumsum()
    best = np.maximum.accumulate((hits / np.arange(1, len(hits) + 1))[::-1])[::-1]
    return np.append(best, 0.0)[np.searchsorted(hits / max(_count_labels(images), 1), RECALLS)]


def average_precision(images: Sequence[BoxMatches]) -> float:
    return float(precision_curve(images).mean())


def precision_and_recall(images: Sequence[BoxMatches], min_score: float) -> tuple[float, float]:
    correct = np.concatenate([image.correct[image.score >= min_score] for image in images])
    return float(correct.sum() / max(len(correct), 1)), float(correct.sum() / max(_count_labels(images), 1))


def score_classes(images: Iterable[tuple[Detections, TrueBoxes]], min_score: float = 0) -> dict[str, ClassScores]:
    """The rounded scores of each class that has labels. `min_score` applies only to precision and recall."""
    matches = defaultdict[str, list[list[BoxMatches]]](list)
    for detections, truth in images:
        detections = detections[np.argsort(-detections.score, kind="stable")]
        for name in {*detections.class_name.tolist(), *truth.class_name.tolist()}:
            candidates = detections[np.flatnonzero(detections.class_name == name)[:_COCO_MAX_DETECTIONS]]
            matches[name].append(match_boxes(candidates, _select_class(truth, name), _COCO_MIN_IOUS))
    scores = {}
    for name in sorted(matches):
        by_threshold = list(zip(*matches[name], strict=True))
        if labels := _count_labels(by_threshold[0]):
            aps = list(map(average_precision, by_threshold))
            precision, recall = precision_and_recall(by_threshold[0], min_score)
            shares = precision, recall, aps[0], sum(aps) / len(aps)
            scores[name] = ClassScores(labels, *(round(share, 4) for share in shares))
    return scores


def mean_scores(classes: Iterable[ClassScores]) -> dict[str, float]:
    """The means over classes, rounded, under the names that the commands print."""
    rows = [scores[1:] for scores in classes] or [(0, 0, 0, 0)]
    means = (round(sum(column) / len(rows), 4) for column in zip(*rows, strict=True))
    return dict(zip(("precision", "recall", "map50", "map"), means, strict=True))


def merge_classes(images: Iterable[tuple[Detections, TrueBoxes]]) -> Iterator[tuple[Detections, TrueBoxes]]:
    """Give every box the same class, to score finding apart from classifying."""
    for detections, truth in images:
        detections = replace(detections, class_name=np.full(len(detections), "any"))
        yield detections, truth._replace(class_name=np.full(len(truth.xyxy), "any"))


def _select_class(truth: TrueBoxes, name: str) -> TrueBoxes:
    rows = truth.class_name == name
    return TrueBoxes(truth.xyxy[rows], truth.class_name[rows], truth.ignored[rows])


def _count_labels(images: Sequence[BoxMatches]) -> int:
    return sum(image.label_count for image in images)
