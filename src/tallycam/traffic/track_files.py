"""Writing tracks for other tools, from a video or from stored detections."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path

import numpy as np

from tallycam.boxes import Detections
from tallycam.errors import TallycamError
from tallycam.files import check_output
from tallycam.media.frame import Frame
from tallycam.progress import Progress, reporting, silent
from tallycam.settings import DEFAULT_DEVICE
from tallycam.tracking import mot
from tallycam.tracking.track import Track
from tallycam.tracking.tracker import Tracker

SURE_SCORE = 0.6
MIN_DETECTIONS = 2


@dataclass(frozen=True)
class TrackFile:
    path: Path
    tracks: int
    notices: list[str] = field(default_factory=list)


def track_detections(
    detections: str | PathLike[str], fps: float, out: str | PathLike[str], *, progress: Progress = silent
) -> TrackFile:
    """Join the boxes of a MOTChallenge file into tracks, and write those in the same format."""
    if not 0 < fps < math.inf:
        raise TallycamError(f"The frame rate must be a number above 0, not {fps}.")
    check_output(Path(out), [Path(detections)])
    rows = []
    for one in _tracks(mot.read_detections(Path(detections)), fps, progress):
        if one.times_detected >= MIN_DETECTIONS:
            frames = np.arange(round(one.start_s * fps), round(one.end_s * fps) + 1.0)
            rows.append(mot.track_rows(one, frames, frames / fps))
    return TrackFile(Path(out), mot.write_rows(rows, Path(out)))


def _tracks(frames: dict[int, Detections], fps: float, progress: Progress) -> Iterator[Track]:
    tracker = Tracker(SURE_SCORE)
    for number in reporting(list(frames), "Tracking", progress):
        if number - 1 not in frames:  # The frames in between were empty.
            tracker.predict((number - 1) / fps)
            yield from tracker.retire(tracker.overdue)
        tracker.predict(number / fps)
        tracker.update(frames[number])
        yield from tracker.retire()
    yield from tracker.finish()


def track(
    video: str | PathLike[str],
    out: str | PathLike[str],
    *,
    detector: str | PathLike[str] | None = None,
    device: str = DEFAULT_DEVICE,
    progress: Progress = silent,
) -> TrackFile:
    """Track the road users in a video, and write a MOTChallenge row for each in every frame."""
    from tallycam.objects.methods import road_user_detector
    from tallycam.tracking.follow import follow
    from tallycam.traffic.counting import open_road_video

    source = open_road_video(Path(video), (), progress)
    check_output(Path(out), [source.path])
    times: list[float] = []

    def every_frame(_: object) -> Iterator[Frame]:
        """The format counts in frames, so none may be skipped, and when each falls is noted."""
        for frame in source.frames():
            times.append(frame.time_s)
            yield frame

    method = road_user_detector(detector, device)
    tracks = [one for one in follow(every_frame, method) if one.times_detected >= MIN_DETECTIONS]
    time_s = np.array(times)
    spans = (np.arange(*time_s.searchsorted((one.start_s, one.end_s + 1e-9))) for one in tracks)
    rows = (mot.track_rows(one, span + 1.0, time_s[span]) for one, span in zip(tracks, spans, strict=True))
    return TrackFile(Path(out), mot.write_rows(rows, Path(out)), source.notices)
