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
from tallycam.nets.assets import locate, model_files, named
from tallycam.objects.methods import DEFAULT_MODELS, DETECTORS, road_user_detector
from tallycam.objects.road_users import MIN_SCORE
from tallycam.settings import DEFAULT_DEVICE
from tallycam.tracking.detector import Detector
from tallycam.tracking.track import SLIM, elected
from tallycam.tracking.zoom import Look, Zoom, on_grid

_DEFAULTS, _IF_HERE = ("yolox-nano", "detr"), ("yolox-s", "yolox-tiny")
_SIDES_PX = (256, 320, 416, 544)  # the picture's mean side, for a detector that takes any size
_FLATTENED = 0.85
_SLOW_SHARE = 1.0  # Where there is more footage than time, the slow teachers get this much of the quick one's time.
_SMALLEST_PX = 14  # A look has no vote on what it shows smaller than this.
_SAME_IOU = 0.55
_JUST_SURE = 0.25


class Opinion(NamedTuple):
    found: Detections
    sure_score: float
    scale: float  # at which the teacher saw the picture


def available_teachers(names: Sequence[str], slow_too: bool) -> tuple[list[str], list[str]]:
    """The teachers that can be had, quickest first, and a notice for each default one that cannot."""
    if names:
        return list(dict.fromkeys(names)), []
    found, notices = list[str](), list[str]()
    for name in _DEFAULTS:
        if found and not slow_too:
            break
        try:
            model_files(name)
            found.append(name)
        except MissingAssetError as error:
            notices.append(f"Labelling goes on without {name}: {error}")
    if not found:
        raise MissingAssetError(f"Teaching needs a stock detector to make the labels. {notices[0].partition(': ')[2]}")
    return found + [name for name in _IF_HERE if slow_too and locate(named(name)[0])], notices


def stock_beside(teachers: Sequence[str]) -> str:
    """The detector that would count if none were taught."""
    return DETECTORS.default if all(locate(asset) for name in DEFAULT_MODELS for asset in named(name)) else teachers[0]


class Teachers:
    """The first looks at every frame. The others take turns, as often as the time for `frames` frames allows."""

    def __init__(self, names: Sequence[str], frames: int, budget_s: float) -> None:
        self._names = names
        self._frame_budget_s = budget_s / frames
        self._frames = self._slow_turns = 0
        self._quick_s = self._slow_s = 0.0

    @cached_property
    def _detectors(self) -> list[Detector]:
        return [road_user_detector(name, DEFAULT_DEVICE) for name in self._names]

    def detect(self, frame: Frame) -> Detections:
        quick, *slow = self._detectors
        self._frames += 1
        started = time.monotonic()
        opinions = _opinions(quick, frame, self._frames)
        self._quick_s += time.monotonic() - started
        allowed_s = max(self._frames * self._frame_budget_s - self._quick_s, _SLOW_SHARE * self._quick_s)
        for _ in slow:
            if self._slow_s < allowed_s:
                started, (turn, who) = time.monotonic(), divmod(self._slow_turns, len(slow))
                opinions += _opinions(slow[who], frame, turn)
                self._slow_turns += 1
                self._slow_s += time.monotonic() - started
        return agreed(opinions)


def _opinions(teacher: Detector, frame: Frame, turn: int) -> list[Opinion]:
    """At several scales if it takes any, and mirrored by turns."""
    bounds, habits = frame.bounds, teacher.habits
    side_px = math.sqrt(bounds.width * bounds.height)
    if habits.object_px is None:
        remembers = not habits.interval_s  # the frame before, which must then be the same way round
        look = replace(Zoom(habits, bounds, bounds).plain_look(), mirrored=bool(turn % 2) and not remembers, scale=None)
        return [Opinion(look.detect(teacher, frame), habits.sure_score, _SIDES_PX[-1] / side_px)]

    def opinion(number: int) -> Opinion:
        scale, flat = _SIDES_PX[number] / side_px, _FLATTENED ** (number % 2)
        size = on_grid(bounds.width * scale / flat, bounds.height * scale * flat)
        look = Look(bounds, size, mirrored=bool((turn + number // 2) % 2))
        return Opinion(look.detect(teacher, frame), habits.sure_score, scale)

    with ThreadPoolExecutor(max(habits.at_once, 1)) as workers:
        return list(workers.map(opinion, reversed(range(len(_SIDES_PX)))))


def agreed(opinions: Sequence[Opinion]) -> Detections:
    """One box for each group of overlapping ones: their mean, scored by the mean of all who could have seen it."""
    every = Detections.join([Detections(one.found.xyxy, _level(one), one.found.kind) for one in opinions])
    voter = np.repeat(np.arange(len(opinions)), [len(one.found) for one in opinions])
    scale, slim = np.array([one.scale for one in opinions]), np.isin(every.kind, SLIM)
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
            kinds.append(elected(zip(group.kind.tolist(), group.score.tolist(), strict=True)))
    found = Detections(np.reshape(boxes, (-1, 4)), np.array(scores), np.array(kinds, str))
    return found[found.score > MIN_SCORE].distinct(_SAME_IOU)


def _level(opinion: Opinion) -> Floats:
    """Scores on one scale for all teachers."""
    return np.interp(opinion.found.score, (0, opinion.sure_score, 1), (0, _JUST_SURE, 1))
