"""Letting the scene set the effort: which frames are looked at, and on which the detector runs."""

import math
from collections import deque

import cv2
import numpy as np

from tallycam.boxes import Pixels, Region, areas
from tallycam.media.frame import rescale
from tallycam.tracking.detector import DetectorConfig
from tallycam.tracking.tracker import Tracker

_MAX_LENGTHS_PER_STEP = 0.25  # How far the faster objects may move between the frames that optical flow sees.
_INITIAL_SPEED = 3.0  # lengths a second, until some have been seen
_MAX_STEP_S = 0.16
_SPEED_QUANTILE = 0.97  # The speed that counts is beaten by few: the nearest objects are the fastest.
_CLEAR_SCORE = 0.5
_UNCLEAR_SHARE_RANGE = (0.08, 0.25)  # the shares of unclear boxes at which the effort is least and most
_EASY_DIFFICULTY = 0.3
_DECAY = 0.94  # of the doubt, from one run to the next
_SMALL_PIXELS = (150_000, 300_000)  # A smaller picture gets full effort: it has no detail to spare, and costs little.
_MIN_GREY_CHANGE = 10  # grey levels, in any patch of 4 x 4 pixels


class FrameScheduler:
    def __init__(self, habits: DetectorConfig, bounds: Region) -> None:
        self._config = habits
        self._min_difficulty = float(np.interp(bounds.width * bounds.height, _SMALL_PIXELS, (1, 0)))
        self._speeds: deque[float] = deque(maxlen=200)
        self._speed, self._unclear_share = _INITIAL_SPEED, _UNCLEAR_SHARE_RANGE[1]
        self._last_frame_s = self._last_run_s = -math.inf
        self._gap_s = self._weight = 0.0
        self._patches = self._patches_at_run = np.zeros((0, 0), np.uint8)

    @property
    def difficulty(self) -> float:
        """From 0, while the detector sees the road plainly, to 1."""
        return min(
            max(
                (self._unclear_share - _UNCLEAR_SHARE_RANGE[0]) / (_UNCLEAR_SHARE_RANGE[1] - _UNCLEAR_SHARE_RANGE[0]),
                self._min_difficulty,
            ),
            1,
        )

    def step_s(self) -> float:
        return min(_MAX_STEP_S, self._config.interval_s, _MAX_LENGTHS_PER_STEP / self._speed)

    def accept_frame(self, time_s: float) -> bool:
        if time_s - self._last_frame_s < 0.7 * self.step_s():
            return False
        self._gap_s, self._last_frame_s = min(time_s - self._last_frame_s, 1), time_s
        return True

    def is_static(self, grey: Pixels) -> bool:
        """Nothing has changed since the detector last ran."""
        self._patches = rescale(grey, 0.25)
        if not (self._config.interval_s and self._patches_at_run.size):
            return False
        return cv2.norm(self._patches, self._patches_at_run, cv2.NORM_INF) < _MIN_GREY_CHANGE

    def schedule_detection(self, time_s: float) -> bool:
        interval_s = self._config.interval_s * (1 - self.difficulty * (1 - self._config.hard_interval_factor))
        interval_s = min(interval_s, self._config.max_lengths_per_run / self._speed)
        interval_s *= float(np.interp(self.difficulty, (0, _EASY_DIFFICULTY), (self._config.easy_interval_factor, 1)))
        if time_s - self._last_run_s + self._gap_s / 2 < interval_s:
            return False
        self._last_run_s, self._patches_at_run = time_s, self._patches
        return True

    def update(self, tracker: Tracker) -> None:
        """After each run: how fast things move, and how unsure the detector is of the large ones among them."""
        status, speeds = tracker.status, tracker.speeds
        moving = (status["hits"] > 1) & (status["missed"] < 3) & (speeds > 0.15)
        if moving.any():
            self._speeds.extend(speeds[moving].tolist())
            self._speed = sorted(self._speeds)[int(_SPEED_QUANTILE * len(self._speeds))]
            unclear = (status["missed"] > 0) | (status["score"] < _CLEAR_SCORE)
            unclear &= ~tracker.at_edge
            weights = areas(tracker.kalman.xyxy[moving]) ** 2
            # A moment with nothing but distant traffic says little, so each moment counts by its own weight.
            weight, share = math.sqrt(weights.sum()), float(np.average(unclear[moving], weights=weights))
            self._weight = _DECAY * (self._weight or weight / (1 - _DECAY) / 2) + weight
            self._unclear_share += weight / self._weight * (share - self._unclear_share)
