"""The slow, strong detectors, and their joint opinion of a frame."""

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
_SMALLEST_PX = 14  # A look has no vote on what it shows smaller than this.
_SAME_IOU = 0.55
_NORMALISED_THRESHOLD = 0.25


class TeacherOutput(NamedTuple):
    detections: Detections
    confident_score: float
    scale: float  # at which the teacher saw the picture


def choose_teachers(names: Sequence[str], include_slow: bool) -> tuple[list[str], list[str]]:
    """The teachers that can be had, quickest first, and a notice for each default one that cannot."""
    if names:
        return list(dict.fromkeys(names)), []
    found, notices = list[str](), list[str]()
    for name in _DEFAULTS:
        if found and not include_slow:
            break
        try:
            fetch_model_files(name)
            found.append(name)
        except MissingAssetError as error:
            notices.append(Message(f"Labelling goes on without {name}: ", error.message))
    if not found:
        raise MissingAssetError(f"Teaching needs a stock detector to make the labels. {notices[0].partition(': ')[2]}")
    return found + [name for name in _OPTIONAL if include_slow and locate(find_assets(name)[0])], notices


def choose_stock_detector(teachers: Sequence[str]) -> str:
    """The detector that would count if none were taught."""
    return (
        DETECTORS.default
        if all(locate(asset) for name in DEFAULT_MODELS for asset in find_assets(name))
        else teachers[0]
    )


class TeacherEnsemble:
    """The first looks at every frame. The others take turns, as often as the time for `frames` frames allows."""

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
        started = time.monotonic()
        opinions = _detect_augmented(quick, frame, self._frames)
        self._quick_s += time.monotonic() - started
        allowed_s = max(self._frames * self._frame_budget_s - self._quick_s, _SLOW_SHARE * self._quick_s)
        for _ in slow:
            if self._slow_s < allowed_s:
                started, (turn, who) = time.monotonic(), divmod(self._slow_turns, len(slow))
                opinions += _detect_augmented(slow[who], frame, turn)
                self._slow_turns += 1
                self._slow_s += time.monotonic() - started
        return fuse_boxes(opinions)


def _detect_augmented(teacher: Detector, frame: Frame, turn: int) -> list[TeacherOutput]:
    """At several scales if it takes any, and mirrored by turns."""
    bounds, habits = frame.bounds, teacher.config
    side_px = math.sqrt(bounds.width * bounds.height)
    if habits.object_px is None:
        remembers = not habits.interval_s  # the frame before, which must then be the same way round
        look = replace(
            ScalePolicy(habits, bounds, bounds).single_image_input(),
            mirrored=bool(turn % 2) and not remembers,
            scale=None,
        )
        return [TeacherOutput(look.detect(teacher, frame), habits.start_score, _SIDES_PX[-1] / side_px)]

    def opinion(number: int) -> TeacherOutput:
        scale, flat = _SIDES_PX[number] / side_px, _ASPECT_FACTOR ** (number % 2)
        size = round_to_grid(bounds.width * scale / flat, bounds.height * scale * flat)
        look = DetectorInput(bounds, size, mirrored=bool((turn + number // 2) % 2))
        return TeacherOutput(look.detect(teacher, frame), habits.start_score, scale)

    with ThreadPoolExecutor(max(habits.threads, 1)) as workers:
        return list(workers.map(opinion, reversed(range(len(_SIDES_PX)))))


def fuse_boxes(opinions: Sequence[TeacherOutput]) -> Detections:
    """One box for each group of overlapping ones: their mean, scored by the mean of all who could have seen it."""
    every = Detections.concatenate(
        [
            Detections(opinion.detections.xyxy, _normalise_scores(opinion), opinion.detections.class_name)
            for opinion in opinions
        ]
    )
    voter = np.repeat(np.arange(len(opinions)), [len(opinion.detections) for opinion in opinions])
    scale, slim = np.array([opinion.scale for opinion in opinions]), np.isin(every.class_name, VRU_CLASSES)
    overlap = np.maximum(iou(every.xyxy, every.xyxy) * (slim[:, None] == slim), np.eye(len(every)))
    same = overlap > _SAME_IOU
    free, boxes, scores, kinds = np.ones(len(every), bool), [], [], []
    for row in np.argsort(-((same * overlap) @ every.score)):
        if free[row]:
            rows = np.flatnonzero(same[row] & free)
            group, votes, free[rows] = every[rows], np.zeros(len(opinions)), False
            boxes.append(np.average(group.xyxy, 0, group.score**2))
            np.maximum.at(votes, voter[rows], group.score)
            able = (votes > 0) | (scale**2 * areas(boxes[-1]) >= _SMALLEST_PX**2)
            scores.append(votes.sum() / max(able.sum(), len(opinions) / 2))
            kinds.append(vote_class(zip(group.class_name.tolist(), group.score.tolist(), strict=True)))
    found = Detections(np.reshape(boxes, (-1, 4)), np.array(scores), np.array(kinds, str))
    return found[found.score > MIN_SCORE].nms(_SAME_IOU)


def _normalise_scores(opinion: TeacherOutput) -> Floats:
    """Scores on one scale for all teachers."""
    return np.interp(opinion.detections.score, (0, opinion.confident_score, 1), (0, _NORMALISED_THRESHOLD, 1))
