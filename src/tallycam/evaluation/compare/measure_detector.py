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
    effort, sure = Timing(items_per_s=1 / detector.config.interval_s), detector.config.start_score
    _detect_and_match(detector, photos[0], NORMAL, Timing())  # The first run also sets the network up.
    found = [_detect_and_match(detector, photo, NORMAL, effort) for photo in photos]
    under = {NORMAL: _estimate_scores(found[:condition_sample_size], sure)} | {
        condition: _estimate_scores(
            [_detect_and_match(detector, photo, condition, Timing()) for photo in photos[:condition_sample_size]], sure
        )
        for condition in CONDITIONS
    }
    scores = _estimate_scores(found, sure)
    boxes = sum(matches.label_count for matches in found)
    return [
        Measurement(
            task,
            method,
            scores["AP"],
            sample=f"{len(photos)} photos with {boxes} boxes; "
            f"{len(photos[:condition_sample_size])} photos in each condition",
            scores=scores,
            conditions={one: its.pop("AP") for one, its in under.items()},
            condition_scores=under,
            timing=effort,
            model_mb=model_size_mb(detector.models),
            precisions=precision_curve(found),
        )
    ]


def _detect_and_match(detector: Detector, photo: LabelledPhoto, condition: str, effort: Timing) -> BoxMatches:
    pixels, scale = read_photo(photo.path).frame.pixels, SMALL_PHOTO_SCALE if condition == SMALL else 1.0
    frame = Frame(rescale(pixels, scale) if condition in (NORMAL, SMALL) else simulate_light(pixels, condition))
    with effort.measure(1):
        found = detect_in_image(detector, frame).to_source(scale)
    truth = TrueBoxes(photo.xyxy, _merge_vehicle_classes(photo.class_name), photo.ignored)
    return match_boxes(replace(found, class_name=_merge_vehicle_classes(found.class_name)), truth)[0]


def _merge_vehicle_classes(kinds: Iterable[str]) -> NDArray[np.str_]:
    """A count of motor vehicles is right whether a van is called a car or a truck."""
    return np.array(["vehicle" if kind in ENCLOSED_CLASSES else kind for kind in kinds], str)


def _estimate_scores(photos: Sequence[BoxMatches], sure_score: float) -> dict[str, Estimate]:
    return {
        "AP": bootstrap(photos, average_precision),
        "precision": bootstrap(photos, lambda drawn: precision_and_recall(drawn, sure_score)[0]),
        "recall": bootstrap(photos, lambda drawn: precision_and_recall(drawn, sure_score)[1]),
    }
