"""Letting the scene set the effort: which frames are looked at, and on which the detector runs."""

import math
from collections import deque

import cv2
import numpy as np

from tallycam.boxes import Pixels, Region, areas
from tallycam.media.frame import scaled
from tallycam.tracking.detector import Habits
from tallycam.tracking.tracker import Tracker

_LENGTHS_A_STEP = 0.25  # How far the faster objects may move between the frames that optical flow sees.
_FIRST_SPEED = 3.0  # lengths a second, until some have been seen
_MAX_STEP_S = 0.16
_FAST = 0.97  # The speed that counts is beaten by few: the nearest objects are the fastest.
_CLEAR_SCORE = 0.5
_DOUBT = (0.08, 0.25)  # the shares of unclear boxes at which the effort is least and most
_PLAIN_EFFORT = 0.3
_MEMORY = 0.94  # of the doubt, from one run to the next
_SMALL_PIXELS = (150_000, 300_000)  # A smaller picture gets full effort: it has no detail to spare, and costs little.
_CHANGE = 10  # grey levels, in any patch of 4 x 4 pixels


class Pace:
    def __init__(self, habits: Habits, bounds: Region) -> None:
        self._habits = habits
        self._least_effort = float(np.interp(bounds.width * bounds.height, _SMALL_PIXELS, (1, 0)))
        self._speeds: deque[float] = deque(maxlen=200)
        self._speed, self._doubt = _FIRST_SPEED, _DOUBT[1]
        self._taken_s = self._ran_s = -math.inf
        self._gap_s = self._weight = 0.0
        self._patches = self._patches_at_run = np.zeros((0, 0), np.uint8)

    @property
    def effort(self) -> float:
        """From 0, while the detector sees the road plainly, to 1."""
        return min(max((self._doubt - _DOUBT[0]) / (_DOUBT[1] - _DOUBT[0]), self._least_effort), 1)

    def step_s(self) -> float:
        return min(_MAX_STEP_S, self._habits.interval_s, _LENGTHS_A_STEP / self._speed)

    def takes(self, time_s: float) -> bool:
        if time_s - self._taken_s < 0.7 * self.step_s():
            return False
        self._gap_s, self._taken_s = min(time_s - self._taken_s, 1), time_s
        return True

    def is_still(self, grey: Pixels) -> bool:
        """Nothing has changed since the detector last ran."""
        self._patches = scaled(grey, 0.25)
        if not (self._habits.interval_s and self._patches_at_run.size):
            return False
        return cv2.norm(self._patches, self._patches_at_run, cv2.NORM_INF) < _CHANGE

    def runs(self, time_s: float) -> bool:
        interval_s = self._habits.interval_s * (1 - self.effort * (1 - self._habits.hurry))
        interval_s = min(interval_s, self._habits.lengths_a_run / self._speed)
        interval_s *= float(np.interp(self.effort, (0, _PLAIN_EFFORT), (self._habits.leisure, 1)))
        if time_s - self._ran_s + self._gap_s / 2 < interval_s:
            return False
        self._ran_s, self._patches_at_run = time_s, self._patches
        return True

    def learn(self, tracker: Tracker) -> None:
        """After each run: how fast things move, and how unsure the detector is of the large ones among them."""
        status, speeds = tracker.status, tracker.speeds
        moving = (status["hits"] > 1) & (status["missed"] < 3) & (speeds > 0.15)
        if moving.any():
            self._speeds.extend(speeds[moving].tolist())
            self._speed = sorted(self._speeds)[int(_FAST * len(self._speeds))]
            unclear = (status["missed"] > 0) | (status["score"] < _CLEAR_SCORE)
            unclear &= ~tracker.at_edge
            weights = areas(tracker.motion.xyxy[moving]) ** 2
            # A moment with nothing but distant traffic says little, so each moment counts by its own weight.
            weight, share = math.sqrt(weights.sum()), float(np.average(unclear[moving], weights=weights))
            self._weight = _MEMORY * (self._weight or weight / (1 - _MEMORY) / 2) + weight
            self._doubt += weight / self._weight * (share - self._doubt)
