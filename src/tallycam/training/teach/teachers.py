"""The slow, accurate detectors that make the labels, and the fusion of their boxes."""

import math
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from tallycam.boxes import Detections, Floats, areas, iou
from tallycam.errors import MissingAssetError
from tallycam.media.frame import Frame
from tallycam.messages import Message
from tallycam.nets.assets import fetch_model_files, find_assets, locate
from tallycam.objects.methods import DEFAULT_MODELS, DETECTORS, load_road_detector
from tallycam.objects.road_users import MIN_SCORE
from tallycam.settings import DEFAULT_DEVICE
from tallycam.tracking.detector import Detector
from tallycam.tracking.scaling import DetectorInput, ScalePolicy, round_to_grid
from tallycam.tracking.track import VRU_CLASSES, vote_class

_DEFAULTS, _OPTIONAL = ("yolox-nano", "detr"), ("yolox-s", "yolox-tiny")
_SIDES_PX = (256, 320, 416, 544)  # the picture's mean side, for a detector that takes any size
_ASPECT_FACTOR = 0.85
_SLOW_SHARE = 1.0  # Where there is more footage than time, the slow teachers get this much of the quick one's time.
_SMALLEST_PX = 14  # A pass has no vote on a box that is smaller than this at its scale.
_SAME_IOU = 0.55
_NORMALISED_THRESHOLD = 0.25


class TeacherOutput(NamedTuple):
    detections: Detections
    confident_score: float
    scale: float  # at which the teacher saw the picture


def choose_teachers(names: Sequence[str], include_slow: bool) -> tuple[list[str], list[str]]:
    """The available teachers, fastest first, and a notice for each default one that is missing."""
    if names:
        return list(dict.fromkeys(names)), []
    available, errors = list[str](), dict[str, str]()
    for name in _DEFAULTS:
        if available and not include_slow:
            break
        try:
            fetch_model_files(name)
            available.append(name)
        except MissingAssetError as error:
            errors[name] = error.message
    if not available:
        raise MissingAssetError(Message("Teaching needs a stock detector to make the labels. ", errors[_DEFAULTS[0]]))
    notices: list[str] = [Message(f"Labelling continues without {name}: ", cause) for name, cause in errors.items()]
    return available + [name for name in _OPTIONAL if include_slow and locate(find_assets(name)[0])], notices


def choose_stock_detector(teachers: Sequence[str]) -> str:
    """The detector that `count` would use without a taught model."""
    return (
        DETECTORS.default
        if all(locate(asset) for name in DEFAULT_MODELS for asset in find_assets(name))
        else teachers[0]
    )


class TeacherEnsemble:
    """The first teacher runs on every frame. The others take turns, as often as the time budget allows."""

    def __init__(self, names: Sequence[str], frames: int, budget_s: float) -> None:
        self._names = names
        self._frame_budget_s = budget_s / frames
        self._frames = self._slow_turns = 0
        self._quick_s = self._slow_s = 0.0

    @cached_property
    def _detectors(self) -> list[Detector]:
        return [load_road_detector(name, DEFAULT_DEVICE) for name in self._names]

    def detect(self, frame: Frame) -> Detections:
        quick, *slow = self._detectors
        self._frames += 1
        start_s = time.monotonic()
        outputs = _detect_augmented(quick, frame, self._frames)
        self._quick_s += time.monotonic() - start_s
        allowed_s = max(self._frames * self._frame_budget_s - self._quick_s, _SLOW_SHARE * self._quick_s)
        for _ in slow:
            if self._slow_s < allowed_s:
                start_s, (turn, teacher_index) = time.monotonic(), divmod(self._slow_turns, len(slow))
                outputs += _detect_augmented(slow[teacher_index], frame, turn)
                self._slow_turns += 1
                self._slow_s += time.monotonic() - start_s
        return fuse_boxes(outputs)


def _detect_augmented(teacher: Detector, frame: Frame, turn: int) -> list[TeacherOutput]:
    """Detect at several scales if the teacher accepts any size, and mirror every other pass."""
    bounds, config = frame.bounds, teacher.config
    side_px = math.sqrt(bounds.width * bounds.height)
    if config.object_px is None:
        is_stateful = not config.interval_s  # It compares with the previous frame, so frames must not be mirrored.
        detector_input = replace(
            ScalePolicy(config, bounds, bounds).single_image_input(),
            mirrored=bool(turn % 2) and not is_stateful,
            scale=None,
        )
        return [TeacherOutput(detector_input.detect(teacher, frame), config.start_score, _SIDES_PX[-1] / side_px)]

    def detect_at_scale(number: int) -> TeacherOutput:
        scale, aspect = _SIDES_PX[number] / side_px, _ASPECT_FACTOR ** (number % 2)
        size = round_to_grid(bounds.width * scale / aspect, bounds.height * scale * aspect)
        detector_input = DetectorInput(bounds, size, mirrored=bool((turn + number // 2) % 2))
        return TeacherOutput(detector_input.detect(teacher, frame), config.start_score, scale)

    with ThreadPoolExecutor(max(config.threads, 1)) as workers:
        return list(workers.map(detect_at_scale, reversed(range(len(_SIDES_PX)))))


def fuse_boxes(outputs: Sequence[TeacherOutput]) -> Detections:
    """Merge each group of overlapping boxes into its mean, scored by the mean of all passes that could detect it."""
    candidates = Detections.concatenate(
        [
            Detections(output.detections.xyxy, _normalise_scores(output), output.detections.class_name)
            for output in outputs
        ]
    )
    voter = np.repeat(np.arange(len(outputs)), [len(output.detections) for output in outputs])
    scale, is_vru = np.array([output.scale for output in outputs]), np.isin(candidates.class_name, VRU_CLASSES)
    overlap = np.maximum(iou(candidates.xyxy, candidates.xyxy) * (is_vru[:, None] == is_vru), np.eye(len(candidates)))
    same = overlap > _SAME_IOU
    free, boxes, scores, class_names = np.ones(len(candidates), bool), [], [], []
    for row in np.argsort(-((same * overlap) @ candidates.score)):
        if free[row]:
            rows = np.flatnonzero(same[row] & free)
            group, votes, free[rows] = candidates[rows], np.zeros(len(outputs)), False
            boxes.append(np.average(group.xyxy, 0, group.score**2))
            np.maximum.at(votes, voter[rows], group.score)
            could_detect = (votes > 0) | (scale**2 * areas(boxes[-1]) >= _SMALLEST_PX**2)
            scores.append(votes.sum() / max(could_detect.sum(), len(outputs) / 2))
            class_names.append(vote_class(zip(group.class_name.tolist(), group.score.tolist(), strict=True)))
    fused = Detections(np.reshape(boxes, (-1, 4)), np.array(scores), np.array(class_names, str))
    return fused[fused.score > MIN_SCORE].nms(_SAME_IOU)


def _normalise_scores(output: TeacherOutput) -> Floats:
    """Scores on one scale for all teachers."""
    return np.interp(output.detections.score, (0, output.confident_score, 1), (0, _NORMALISED_THRESHOLD, 1))
