"""From detections to labels: track forwards and backwards, fill the gaps, and drop what does not persist."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from tallycam.boxes import Detections, Floats, areas
from tallycam.lab.teach.passages import Passage
from tallycam.media.frame import Frame
from tallycam.tracking.detector import Habits
from tallycam.tracking.follow import follow
from tallycam.tracking.mending import mended
from tallycam.tracking.mot import smoothed
from tallycam.tracking.track import Track

Belief = Literal["true", "unsure", "false"]

_SURE_SCORE = 0.18
_MIN_DETECTIONS = 4
_MIN_TRAVEL, _MOVING_WITHIN_S = 0.3, 2.0  # in box sizes, and seconds
_MOVING_SCORE, _STANDING_SCORES = 0.22, (0.28, 0.42)


@dataclass(frozen=True)
class Labelled:
    """A passage with its tracks, in the video's own times and pixels."""

    passage: Passage
    true: list[Track]
    unsure: list[Track]  # neither taught nor held against a detector

    def at(self, time_s: float) -> tuple[list[Track], list[Track]]:
        """The true and the unsure tracks that are in view."""
        return _in_view(self.true, time_s), _in_view(self.unsure, time_s)


def _in_view(tracks: Sequence[Track], time_s: float) -> list[Track]:
    return [one for one in tracks if one.start_s <= time_s <= one.end_s]


def labelled(passage: Passage) -> Labelled:
    frames = passage.frames()
    scale = frames[0].bounds.width / passage.width_px
    tracks = tracked_both_ways(frames, [one.placed(1 / scale) for one in passage.found])
    beliefs = [(belief_in(one), replace(one, xyxy=smoothed(one.xyxy, one.time_s) / scale)) for one in tracks]
    true, unsure = ([one for belief, one in beliefs if belief == wanted] for wanted in ("true", "unsure"))
    # A whole street is sometimes taken for a bus, and all that is on it would then go unscored.
    largest = max((areas(one.xyxy).max() for one in true), default=np.inf)
    return Labelled(passage, true, [one for one in unsure if np.median(areas(one.xyxy)) < largest])


def boxes_at(tracks: Sequence[Track], time_s: float) -> Floats:
    return np.reshape([one.at(time_s) for one in tracks], (-1, 4))


@dataclass
class _Replay:
    found: dict[float, Detections]
    name = "labels"
    models = ()
    habits = Habits(_SURE_SCORE, interval_s=0)

    def detect(self, frame: Frame) -> Detections:
        return self.found[abs(frame.time_s)]


def tracked_both_ways(frames: Sequence[Frame], found: Sequence[Detections]) -> list[Track]:
    """A track takes a sure box to start and only weak ones to go on, so each way finds ends that the other misses."""
    replay = _Replay({frame.time_s: one for frame, one in zip(frames, found, strict=True)})
    rewound = [Frame(frame.pixels, -frame.time_s) for frame in reversed(frames)]
    forwards = follow(lambda _: frames, replay, every_frame=True)
    backwards = (
        replace(one[::-1], time_s=-one.time_s[::-1]) for one in follow(lambda _: rewound, replay, every_frame=True)
    )
    both = [_detected_part(one) for one in (*forwards, *backwards) if one.times_detected > 1]
    numbered = [replace(one, id=number) for number, one in enumerate(both)]
    return [_detected_part(one) for one in mended(numbered, frames[0].time_s, frames[-1].time_s)]


def _detected_part(track: Track) -> Track:
    first, last = np.flatnonzero(track.score)[[0, -1]]
    return track[first : last + 1]


def belief_in(track: Track) -> Belief:
    """Signs and markings are taken for vehicles too, faintly, so what stands still must be seen much more plainly."""
    if track.times_detected < _MIN_DETECTIONS:
        return "unsure" if track.best_score >= _MOVING_SCORE else "false"
    # Within a short time, since over a long one the camera itself may drift.
    shift = track.at(track.time_s + _MOVING_WITHIN_S) - track.xyxy
    both_edges = np.abs(shift[:, :2] + shift[:, 2:]) - np.abs(shift[:, :2] - shift[:, 2:]) / 2
    if (both_edges.max(axis=1) / 2 > _MIN_TRAVEL * np.sqrt(areas(track.xyxy))).mean() > 0.25:
        return "true" if track.best_score >= _MOVING_SCORE else "unsure"
    score = np.median(track.score[track.score > 0])
    return "true" if score >= _STANDING_SCORES[1] else "unsure" if score >= _STANDING_SCORES[0] else "false"
