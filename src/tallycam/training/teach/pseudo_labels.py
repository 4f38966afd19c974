"""From detections to labels: track forwards and backwards, fill the gaps, and drop what does not persist."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from tallycam.boxes import Detections, Floats, areas
from tallycam.media.frame import Frame
from tallycam.tracking.detector import DetectorConfig
from tallycam.tracking.follow import follow
from tallycam.tracking.mot import smooth_boxes
from tallycam.tracking.postprocess import postprocess_tracks
from tallycam.tracking.track import Track
from tallycam.training.teach.clips import TrainingClip

TrackValidity = Literal["true", "unsure", "false"]

_CONFIDENT_SCORE = 0.18
_MIN_DETECTIONS = 4
_MIN_TRAVEL, _MOVING_WITHIN_S = 0.3, 2.0  # in box sizes, and seconds
_MOVING_SCORE, _STANDING_SCORES = 0.22, (0.28, 0.42)


@dataclass(frozen=True)
class LabelledClip:
    """A passage with its tracks, in the video's own times and pixels."""

    clip: TrainingClip
    tracks: list[Track]
    ignored: list[Track]  # neither taught nor held against a detector

    def at(self, time_s: float) -> tuple[list[Track], list[Track]]:
        """The true and the unsure tracks that are in view."""
        return _in_view(self.tracks, time_s), _in_view(self.ignored, time_s)


def _in_view(tracks: Sequence[Track], time_s: float) -> list[Track]:
    return [track for track in tracks if track.start_s <= time_s <= track.end_s]


def label_clip(passage: TrainingClip) -> LabelledClip:
    frames = passage.frames()
    scale = frames[0].bounds.width / passage.width_px
    tracks = track_both_ways(frames, [detection.to_source(1 / scale) for detection in passage.detections])
    beliefs = [
        (classify_track(track), replace(track, xyxy=smooth_boxes(track.xyxy, track.time_s) / scale)) for track in tracks
    ]
    true, unsure = ([track for belief, track in beliefs if belief == wanted] for wanted in ("true", "unsure"))
    # A whole street is sometimes taken for a bus, and all that is on it would then go unscored.
    largest = max((areas(track.xyxy).max() for track in true), default=np.inf)
    return LabelledClip(passage, true, [track for track in unsure if np.median(areas(track.xyxy)) < largest])


def boxes_at(tracks: Sequence[Track], time_s: float) -> Floats:
    return np.reshape([track.box_at(time_s) for track in tracks], (-1, 4))


@dataclass
class _ReplayDetector:
    detections_by_time: dict[float, Detections]
    name = "labels"
    models = ()
    config = DetectorConfig(_CONFIDENT_SCORE, interval_s=0)

    def detect(self, frame: Frame) -> Detections:
        return self.detections_by_time[abs(frame.time_s)]


def track_both_ways(frames: Sequence[Frame], found: Sequence[Detections]) -> list[Track]:
    """A track takes a sure box to start and only weak ones to go on, so each way finds ends that the other misses."""
    replay = _ReplayDetector({frame.time_s: detections for frame, detections in zip(frames, found, strict=True)})
    rewound = [Frame(frame.pixels, -frame.time_s) for frame in reversed(frames)]
    forwards = follow(lambda _: frames, replay, every_frame=True)
    backwards = (
        replace(track[::-1], time_s=-track.time_s[::-1])
        for track in follow(lambda _: rewound, replay, every_frame=True)
    )
    both = [_trim_to_detections(track) for track in (*forwards, *backwards) if track.detection_count > 1]
    numbered = [replace(track, id=number) for number, track in enumerate(both)]
    return [_trim_to_detections(track) for track in postprocess_tracks(numbered, frames[0].time_s, frames[-1].time_s)]


def _trim_to_detections(track: Track) -> Track:
    first, last = np.flatnonzero(track.score)[[0, -1]]
    return track[first : last + 1]


def classify_track(track: Track) -> TrackValidity:
    """Signs and markings are taken for vehicles too, faintly, so what stands still must be seen much more plainly."""
    if track.detection_count < _MIN_DETECTIONS:
        return "unsure" if track.best_score >= _MOVING_SCORE else "false"
    # Within a short time, since over a long one the camera itself may drift.
    shift = track.box_at(track.time_s + _MOVING_WITHIN_S) - track.xyxy
    both_edges = np.abs(shift[:, :2] + shift[:, 2:]) - np.abs(shift[:, :2] - shift[:, 2:]) / 2
    if (both_edges.max(axis=1) / 2 > _MIN_TRAVEL * np.sqrt(areas(track.xyxy))).mean() > 0.25:
        return "true" if track.best_score >= _MOVING_SCORE else "unsure"
    score = np.median(track.score[track.score > 0])
    return "true" if score >= _STANDING_SCORES[1] else "unsure" if score >= _STANDING_SCORES[0] else "false"
