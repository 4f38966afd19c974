"""A few seconds of video around one event, with its road user boxed, so that a person can judge it."""

import itertools
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from tallycam.boxes import feet, sizes
from tallycam.media.frame import Frame, scaled
from tallycam.output import pictures
from tallycam.output.pictures import AMBER, GREEN, Label
from tallycam.output.video import write_video
from tallycam.tracking.track import Track
from tallycam.traffic.events import Event
from tallycam.traffic.footage.registration import Pose
from tallycam.traffic.footage.timeline import Recording
from tallycam.traffic.results import Count

_AROUND_S = 2.0
_LONGEST_PASSAGE_S = 20.0  # A movement is shown until its track ends, but not through a whole red light.
_WIDTH_PX = 704
_STEP_S = 1 / 15
_NEAR = 0.5  # in box sizes


def write_event_clip(count: Count, event: Event, out: Path) -> None:
    recording = count.survey.timeline.recording_at(event.time_s)
    at_s, track = event.time_s - recording.start_s, track_of(count, event)
    start_s, end_s = max(0.0, at_s - _AROUND_S), at_s + _AROUND_S
    if track and not event.line:
        start_s = min(start_s, max(track.start_s, at_s - _LONGEST_PASSAGE_S / 4))
        end_s = max(end_s, min(track.end_s, at_s + _LONGEST_PASSAGE_S))
    frames = count.survey.tracked[recording.path].clip.open().frames(lambda: _STEP_S, start_s)
    wanted = itertools.takewhile(lambda frame: frame.time_s <= end_s, frames)
    write_video(_drawn(count, recording, event, track, wanted), out, 1 / _STEP_S)


def track_of(count: Count, event: Event) -> Track | None:
    """The track that stood on the event's spot at its moment, in its own video's times and pixels."""
    if event.correction == "added":
        return None
    recording = count.survey.timeline.recording_at(event.time_s)
    at_s, spot = (
        event.time_s - recording.start_s,
        count.survey.poses.at(event.time_s).inverse().move(np.array([event.foot])),
    )

    def distance(track: Track) -> float:
        box = track.at(at_s)
        return float(np.hypot(*((feet(box) - spot[0]) / sizes(box).clip(1))))

    stretch = next(count.survey.tracked[recording.path].stretches(with_tracks=True, after_s=at_s), None)
    there = [one for one in (stretch.tracks if stretch else ()) if one.start_s - 1 <= at_s <= one.end_s + 1]
    return min((one for one in there if distance(one) < _NEAR), key=distance, default=None)


def _drawn(
    count: Count, recording: Recording, event: Event, track: Track | None, frames: Iterator[Frame]
) -> Iterator[Frame]:
    scene, scale = count.scene, _WIDTH_PX / max(count.survey.bounds[2:])
    lines = [line for line in scene.lines if line.name == event.line] or [leg.gate for leg in scene.legs]
    first_s, last_s = None, -np.inf
    for frame in frames:
        if frame.time_s - last_s < 0.9 * _STEP_S:
            continue
        first_s, last_s = frame.time_s if first_s is None else first_s, frame.time_s
        in_view = track is not None and track.start_s <= frame.time_s <= track.end_s
        labels = [Label(track.at(frame.time_s) * scale, event.kind, GREEN)] if track and in_view else []
        pixels = pictures.annotated(scaled(frame.pixels, scale), labels)
        placed = count.survey.poses.at(recording.start_s + frame.time_s).inverse().then(Pose(scale)).move
        cv2.polylines(
            pixels, [placed(line.ends).round().astype(np.int32) for line in lines], False, AMBER, 2, cv2.LINE_AA
        )
        if track is None:
            cv2.circle(pixels, placed(np.array([event.foot]))[0].round().astype(int).tolist(), 9, GREEN, 2, cv2.LINE_AA)
        yield Frame(pixels, frame.time_s - first_s)
