"""Measuring one detector on labelled photos."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from tallycam.evaluation.average_precision import (
    BoxMatches,
    TrueBoxes,
    average_precision,
    match_boxes,
    precision_and_recall,
    precision_curve,
)
from tallycam.evaluation.compare.conditions import CONDITIONS, NORMAL, SMALL, SMALL_PHOTO_SCALE, simulate_light
from tallycam.evaluation.compare.confidence import Estimate, bootstrap
from tallycam.evaluation.compare.results import FACE_DETECTION, Measurement, Timing, model_size_mb
from tallycam.faces.methods import FACE_DETECTORS
from tallycam.learn.labelled_photo import LabelledPhoto
from tallycam.media.frame import Frame, rescale
from tallycam.media.photo import read_photo
from tallycam.objects.methods import DETECTORS
from tallycam.objects.road_users import ENCLOSED_CLASSES
from tallycam.tracking.detector import Detector
from tallycam.tracking.single_image import detect_in_image


def measure_detector(
    task: str, method: str, name_or_file: str, photos: Sequence[LabelledPhoto], condition_sample_size: int, device: str
) -> list[Measurement]:
    detector = (FACE_DETECTORS if task == FACE_DETECTION else DETECTORS).make(name_or_file, device)
    timing, min_score = Timing(items_per_s=1 / detector.config.interval_s), detector.config.start_score
    _detect_and_match(detector, photos[0], NORMAL, Timing())  # The first run also compiles the network.
    matches = [_detect_and_match(detector, photo, NORMAL, timing) for photo in photos]
    condition_scores = {NORMAL: _estimate_scores(matches[:condition_sample_size], min_score)} | {
        condition: _estimate_scores(
            [_detect_and_match(detector, photo, condition, Timing()) for photo in photos[:condition_sample_size]],
            min_score,
        )
        for condition in CONDITIONS
    }
    scores = _estimate_scores(matches, min_score)
    boxes = sum(photo_matches.label_count for photo_matches in matches)
    return [
        Measurement(
            task,
            method,
            scores["AP"],
            sample=f"{len(photos)} photos with {boxes} boxes; "
            f"{len(photos[:condition_sample_size])} photos in each condition",
            scores=scores,
            conditions={name: estimates.pop("AP") for name, estimates in condition_scores.items()},
            condition_scores=condition_scores,
            timing=timing,
            model_mb=model_size_mb(detector.models),
            precisions=precision_curve(matches),
        )
    ]


def _detect_and_match(detector: Detector, photo: LabelledPhoto, condition: str, timing: Timing) -> BoxMatches:
    pixels, scale = read_photo(photo.path).frame.pixels, SMALL_PHOTO_SCALE if condition == SMALL else 1.0
    frame = Frame(rescale(pixels, scale) if condition in (NORMAL, SMALL) else simulate_light(pixels, condition))
    with timing.measure(1):
        detections = detect_in_image(detector, frame).to_source(scale)
    truth = TrueBoxes(photo.xyxy, _merge_vehicle_classes(photo.class_name), photo.ignored)
    return match_boxes(replace(detections, class_name=_merge_vehicle_classes(detections.class_name)), truth)[0]


def _merge_vehicle_classes(class_names: Iterable[str]) -> NDArray[np.str_]:
    """A count of motor vehicles is right whether a van is called a car or a truck."""
    return np.array(["vehicle" if name in ENCLOSED_CLASSES else name for name in class_names], str)


def _estimate_scores(photos: Sequence[BoxMatches], min_score: float) -> dict[str, Estimate]:
    return {
        "AP": bootstrap(photos, average_precision),
        "precision": bootstrap(photos, lambda resample: precision_and_recall(resample, min_score)[0]),
        "recall": bootstrap(photos, lambda resample: precision_and_recall(resample, min_score)[1]),
    }
