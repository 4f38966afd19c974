"""A few seconds of video around one event, with its road user boxed, so that a person can judge it."""

import itertools
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from tallycam.boxes import bottom_centres, sizes
from tallycam.media.frame import Frame, rescale
from tallycam.output import pictures
from tallycam.output.pictures import AMBER, GREEN, BoxLabel
from tallycam.output.video import write_video
from tallycam.tracking.track import Track
from tallycam.traffic.events.event import EventChange, TrafficEvent
from tallycam.traffic.results.count import VideoCount
from tallycam.traffic.tracks.registration import CameraPose
from tallycam.traffic.tracks.timeline import TimelineVideo

_MARGIN_S = 2.0
_MAX_MOVEMENT_S = 20.0  # A movement is shown until its track ends, but not through a whole red light.
_UNTRACKED_S = 5.0  # Where a leg is unknown, the clip goes past the track, so that a person can see that leg.
_WIDTH_PX = 704
_STEP_S = 1 / 15
_NEAR_BOX_SIZES = 0.5


def write_event_clip(count: VideoCount, event: TrafficEvent, out: Path) -> None:
    timeline_video = count.footage.timeline.video_at(event.time_s)
    at_s, track = event.time_s - timeline_video.start_s, find_event_track(count, event)
    start_s, end_s = max(0.0, at_s - _MARGIN_S), at_s + _MARGIN_S
    if track and not event.line:
        start_s = min(start_s, max(track.start_s, at_s - _MAX_MOVEMENT_S / 4))
        end_s = max(end_s, min(track.end_s, at_s + _MAX_MOVEMENT_S))
    if not event.line:
        start_s = start_s if event.from_leg else max(0.0, start_s - _UNTRACKED_S)
        end_s = end_s if event.to_leg else end_s + _UNTRACKED_S
    frames = count.footage.videos[timeline_video.path].video.open().frames(lambda: _STEP_S, start_s)
    clip_frames = itertools.takewhile(lambda frame: frame.time_s <= end_s, frames)
    write_video(_draw_frames(count, timeline_video, event, track, clip_frames), out, 1 / _STEP_S)


def find_event_track(count: VideoCount, event: TrafficEvent) -> Track | None:
    """Find the track at the event's position and time. It is in its own video's times and pixels."""
    if event.correction == EventChange.ADDED:
        return None
    timeline_video = count.footage.timeline.video_at(event.time_s)
    at_s = event.time_s - timeline_video.start_s
    point = count.footage.camera_path.at(event.time_s).inverse().transform(np.array([event.bottom_centre]))

    def distance(track: Track) -> float:
        box = track.box_at(at_s)
        return float(np.hypot(*((bottom_centres(box) - point[0]) / sizes(box).clip(1))))

    segment = next(count.footage.videos[timeline_video.path].segments(with_tracks=True, after_s=at_s), None)
    candidates = [
        track for track in (segment.tracks if segment else ()) if track.start_s - 1 <= at_s <= track.end_s + 1
    ]
    return min((track for track in candidates if distance(track) < _NEAR_BOX_SIZES), key=distance, default=None)


def _draw_frames(
    count: VideoCount, timeline_video: TimelineVideo, event: TrafficEvent, track: Track | None, frames: Iterator[Frame]
) -> Iterator[Frame]:
    scene, scale = count.scene, _WIDTH_PX / max(count.footage.bounds[2:])
    lines = [line for line in scene.lines if line.name == event.line] or [leg.gate for leg in scene.legs]
    first_s, last_s = None, -np.inf
    for frame in frames:
        if frame.time_s - last_s < 0.9 * _STEP_S:
            continue
        first_s, last_s = frame.time_s if first_s is None else first_s, frame.time_s
        in_view = track is not None and track.start_s <= frame.time_s <= track.end_s
        labels = [BoxLabel(track.box_at(frame.time_s) * scale, event.class_name, GREEN)] if track and in_view else []
        pixels = pictures.draw_labels(rescale(frame.pixels, scale), labels)
        to_frame = (
            count.footage.camera_path.at(timeline_video.start_s + frame.time_s)
            .inverse()
            .then(CameraPose(scale))
            .transform
        )
        cv2.polylines(
            pixels, [to_frame(line.points).round().astype(np.int32) for line in lines], False, AMBER, 2, cv2.LINE_AA
        )
        if track is None:
            cv2.circle(
                pixels,
                to_frame(np.array([event.bottom_centre]))[0].round().astype(int).tolist(),
                9,
                GREEN,
                2,
                cv2.LINE_AA,
            )
        yield Frame(pixels, frame.time_s - first_s)
