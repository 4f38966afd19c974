"""Turning detections into labels: track forwards and backwards, fill the gaps, and drop short or weak tracks."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto

import numpy as np

from tallycam.boxes import Detections, Floats, areas
from tallycam.media.frame import Frame
from tallycam.tracking.detector import DetectorConfig
from tallycam.tracking.follow import follow
from tallycam.tracking.mot import smooth_boxes
from tallycam.tracking.postprocess import postprocess_tracks
from tallycam.tracking.track import Track
from tallycam.training.teach.clips import TrainingClip

_CONFIDENT_SCORE = 0.18
_MIN_DETECTIONS = 4
_MIN_TRAVEL, _MOVING_WITHIN_S = 0.3, 2.0  # in box sizes, and seconds
_MOVING_SCORE, _STANDING_SCORES = 0.22, (0.28, 0.42)


class TrackUse(Enum):
    LABEL = auto()
    IGNORE = auto()
    BACKGROUND = auto()


@dataclass(frozen=True)
class LabelledClip:
    """A clip with its tracks, in the video's own times and pixels."""

    clip: TrainingClip
    tracks: list[Track]
    ignored: list[Track]  # These are left out of both training and scoring.

    def at(self, time_s: float) -> tuple[list[Track], list[Track]]:
        """The labelled and the ignored tracks that are in view."""
        return _in_view(self.tracks, time_s), _in_view(self.ignored, time_s)


def _in_view(tracks: Sequence[Track], time_s: float) -> list[Track]:
    return [track for track in tracks if track.start_s <= time_s <= track.end_s]


def label_clip(clip: TrainingClip) -> LabelledClip:
    frames = clip.frames()
    scale = frames[0].bounds.width / clip.width_px
    tracks = track_both_ways(frames, [detections.to_source(1 / scale) for detections in clip.detections])
    classified = [
        (classify_track(track), replace(track, xyxy=smooth_boxes(track.xyxy, track.time_s) / scale)) for track in tracks
    ]
    labels, ignored = (
        [track for use, track in classified if use == wanted] for wanted in (TrackUse.LABEL, TrackUse.IGNORE)
    )
    # A whole street is sometimes detected as a bus. Ignoring that box would ignore everything in it.
    max_area = max((areas(track.xyxy).max() for track in labels), default=np.inf)
    return LabelledClip(clip, labels, [track for track in ignored if np.median(areas(track.xyxy)) < max_area])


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


def track_both_ways(frames: Sequence[Frame], frame_detections: Sequence[Detections]) -> list[Track]:
    """A track starts on a confident box but continues on weak ones, so each pass finds ends that the other misses."""
    replay = _ReplayDetector(
        {frame.time_s: detections for frame, detections in zip(frames, frame_detections, strict=True)}
    )
    reversed_frames = [Frame(frame.pixels, -frame.time_s) for frame in reversed(frames)]
    forwards = follow(lambda _: frames, replay, every_frame=True)
    backwards = (
        replace(track[::-1], time_s=-track.time_s[::-1])
        for track in follow(lambda _: reversed_frames, replay, every_frame=True)
    )
    tracks = [_trim_to_detections(track) for track in (*forwards, *backwards) if track.detection_count > 1]
    numbered = [replace(track, id=number) for number, track in enumerate(tracks)]
    return [_trim_to_detections(track) for track in postprocess_tracks(numbered, frames[0].time_s, frames[-1].time_s)]


def _trim_to_detections(track: Track) -> Track:
    first, last = np.flatnonzero(track.score)[[0, -1]]
    return track[first : last + 1]


def classify_track(track: Track) -> TrackUse:
    """Signs and road markings are detected as vehicles with low scores, so a still track needs a higher score."""
    if track.detection_count < _MIN_DETECTIONS:
        return TrackUse.IGNORE if track.best_score >= _MOVING_SCORE else TrackUse.BACKGROUND
    # Movement is measured over a short time, because over a long one the camera may drift.
    shift = track.box_at(track.time_s + _MOVING_WITHIN_S) - track.xyxy
    travel_px = np.abs(shift[:, :2] + shift[:, 2:]) - np.abs(shift[:, :2] - shift[:, 2:]) / 2
    if (travel_px.max(axis=1) / 2 > _MIN_TRAVEL * np.sqrt(areas(track.xyxy))).mean() > 0.25:
        return TrackUse.LABEL if track.best_score >= _MOVING_SCORE else TrackUse.IGNORE
    score = np.median(track.score[track.score > 0])
    return (
        TrackUse.LABEL
        if score >= _STANDING_SCORES[1]
        else TrackUse.IGNORE
        if score >= _STANDING_SCORES[0]
        else TrackUse.BACKGROUND
    )
