"""Measuring one detector on labelled photos."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from tallycam.faces.methods import FINDERS
from tallycam.lab.compare.conditions import CONDITIONS, NORMAL, SMALL, SMALL_PHOTO, lit
from tallycam.lab.compare.intervals import Estimate, resampled
from tallycam.lab.compare.matching import Matched, matched, precision_and_recall, precisions
from tallycam.lab.compare.results import FACE_DETECTION, Effort, Measurement, megabytes
from tallycam.learn.labelled import LabelledPhoto
from tallycam.media.frame import Frame, scaled
from tallycam.media.photo import read_photo
from tallycam.objects.methods import DETECTORS
from tallycam.objects.road_users import ENCLOSED
from tallycam.tracking.detector import Detector
from tallycam.tracking.stills import found_in_still


def measure_detector(
    task: str, method: str, name_or_file: str, photos: Sequence[LabelledPhoto], in_conditions: int, device: str
) -> list[Measurement]:
    detector = (FINDERS if task == FACE_DETECTION else DETECTORS).make(name_or_file, device)
    effort, sure = Effort(items_a_second=1 / detector.habits.interval_s), detector.habits.sure_score
    _search(detector, photos[0], NORMAL, Effort())  # The first run also sets the network up.
    found = [_search(detector, photo, NORMAL, effort) for photo in photos]
    under = {NORMAL: _scores(found[:in_conditions], sure)} | {
        one: _scores([_search(detector, photo, one, Effort()) for photo in photos[:in_conditions]], sure)
        for one in CONDITIONS
    }
    scores = _scores(found, sure)
    boxes = sum(one.labels for one in found)
    return [
        Measurement(
            task,
            method,
            scores["AP"],
            sample=f"{len(photos)} photos with {boxes} boxes; {len(photos[:in_conditions])} photos in each condition",
            scores=scores,
            conditions={one: its.pop("AP") for one, its in under.items()},
            condition_scores=under,
            effort=effort,
            model_mb=megabytes(detector.models),
            precisions=precisions(found),
        )
    ]


def _search(detector: Detector, photo: LabelledPhoto, condition: str, effort: Effort) -> Matched:
    pixels, scale = read_photo(photo.path).frame.pixels, SMALL_PHOTO if condition == SMALL else 1.0
    frame = Frame(scaled(pixels, scale) if condition in (NORMAL, SMALL) else lit(pixels, condition))
    with effort.on(1):
        found = found_in_still(detector, frame).placed(scale)
    found, truth = replace(found, kind=_merged(found.kind)), replace(photo, kind=_merged(photo.kind))
    return matched(found, truth)


def _merged(kinds: Iterable[str]) -> NDArray[np.str_]:
    """A count of motor vehicles is right whether a van is called a car or a truck."""
    return np.array(["vehicle" if kind in ENCLOSED else kind for kind in kinds], str)


def _scores(photos: Sequence[Matched], sure_score: float) -> dict[str, Estimate]:
    return {
        "AP": resampled(photos, lambda drawn: float(precisions(drawn).mean())),
        "precision": resampled(photos, lambda drawn: precision_and_recall(drawn, sure_score)[0]),
        "recall": resampled(photos, lambda drawn: precision_and_recall(drawn, sure_score)[1]),
    }
