"""Choosing which frames are used and on which the detector runs: more often when traffic is fast or hard to see.

`benchmarks/traffic.py` sets the constants. Each trades processor time against count error.
"""

import math
from collections import deque

import cv2
import numpy as np

from tallycam.boxes import Pixels, Region, areas
from tallycam.media.frame import rescale
from tallycam.tracking.detector import DetectorConfig
from tallycam.tracking.tracker import Tracker

# How far fast objects may move between the frames of optical flow. Higher skips more frames, and loses more boxes.
_MAX_LENGTHS_PER_STEP = 0.25
_INITIAL_SPEED = 3.0  # In lengths a second, until speeds have been measured.
_MAX_STEP_S = 0.16  # The longest time between the frames of optical flow, however slow the traffic is.
_SPEED_QUANTILE = 0.97  # The schedule follows nearly the fastest objects, since those are the nearest.
_CLEAR_SCORE = 0.5  # A tracked box that was missed, or scored less than this, is unclear.
_UNCLEAR_SHARE_RANGE = (0.08, 0.25)  # The shares of unclear boxes at which the difficulty is 0 and 1.
_EASY_DIFFICULTY = 0.3  # Below this difficulty, the detector's interval grows by up to its `easy_interval_factor`.
_DECAY = 0.94  # Of the mean share of unclear boxes, for each run. Higher is steadier, but adapts later.
# The least difficulty falls from 1 to 0 over this range, since a small picture has little detail and costs little.
_SMALL_PIXELS = (150_000, 300_000)
_MIN_GREY_CHANGE = 10  # In any patch of 4 x 4 pixels. Higher skips more frames, but may miss a faint vehicle.


class FrameScheduler:
    """Call `start` once the first frame has been read, and `update` after each run of the detector."""

    def __init__(self, config: DetectorConfig) -> None:
        self._config = config
        self._is_started, self._min_difficulty = False, 0.0
        self._speeds: deque[float] = deque(maxlen=200)
        self._speed, self._unclear_share = _INITIAL_SPEED, _UNCLEAR_SHARE_RANGE[1]
        self._last_frame_s = self._last_run_s = -math.inf
        self._gap_s = self._weight = 0.0
        self._patches = self._patches_at_run = np.zeros((0, 0), np.uint8)

    def start(self, bounds: Region) -> None:
        self._is_started = True
        self._min_difficulty = float(np.interp(bounds.width * bounds.height, _SMALL_PIXELS, (1, 0)))

    @property
    def difficulty(self) -> float:
        """From 0, while the detector finds the traffic reliably, to 1."""
        low, high = _UNCLEAR_SHARE_RANGE
        return min(max((self._unclear_share - low) / (high - low), self._min_difficulty), 1)

    def may_skip_s(self) -> float:
        """Return the gap that a source may leave between frames, which is 0 before `start`."""
        if not self._is_started:
            return 0
        return min(_MAX_STEP_S, self._config.interval_s, _MAX_LENGTHS_PER_STEP / self._speed)

    def accept_frame(self, time_s: float) -> bool:
        """Return whether the frame is far enough from the last accepted one to be used."""
        if time_s - self._last_frame_s < 0.7 * self.may_skip_s():
            return False
        self._gap_s, self._last_frame_s = min(time_s - self._last_frame_s, 1), time_s
        return True

    def is_static(self, grey: Pixels) -> bool:
        """Return whether nothing has changed since the detector last ran."""
        self._patches = rescale(grey, 0.25)
        if not (self._config.interval_s and self._patches_at_run.size):
            return False
        return cv2.norm(self._patches, self._patches_at_run, cv2.NORM_INF) < _MIN_GREY_CHANGE

    def schedule_detection(self, time_s: float) -> bool:
        """Return whether the detector is due on this frame, and if so record the run."""
        interval_s = self._config.interval_s * (1 - self.difficulty * (1 - self._config.hard_interval_factor))
        interval_s = min(interval_s, self._config.max_lengths_per_run / self._speed)
        interval_s *= float(np.interp(self.difficulty, (0, _EASY_DIFFICULTY), (self._config.easy_interval_factor, 1)))
        if time_s - self._last_run_s + self._gap_s / 2 < interval_s:
            return False
        self._last_run_s, self._patches_at_run = time_s, self._patches
        return True

    def update(self, tracker: Tracker) -> None:
        """After a run, measure how fast objects move, and how many of the large ones the detector finds poorly."""
        status, speeds = tracker.status, tracker.speeds
        moving = (status["hits"] > 1) & (status["missed"] < 3) & (speeds > 0.15)
        if moving.any():
            self._speeds.extend(speeds[moving].tolist())
            self._speed = sorted(self._speeds)[int(_SPEED_QUANTILE * len(self._speeds))]
            unclear = (status["missed"] > 0) | (status["score"] < _CLEAR_SCORE)
            unclear &= ~tracker.at_edge
            weights = areas(tracker.kalman.xyxy[moving]) ** 2
            # A frame with only distant traffic says little, so each run is weighted by the size of its boxes.
            weight, share = math.sqrt(weights.sum()), float(np.average(unclear[moving], weights=weights))
            self._weight = _DECAY * (self._weight or weight / (1 - _DECAY) / 2) + weight
            self._unclear_share += weight / self._weight * (share - self._unclear_share)
