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
from tallycam.tracking.mending import mended
from tallycam.tracking.stitch import stitch
from tallycam.tracking.track import Track
from tallycam.tracking.tracker import Pairing, Tracker
from tallycam.traffic.crossings import is_real

_SURE_SCORE = 0.6  # for other tools' detectors, which are mostly larger and surer than ours
_MIN_EVIDENCE = 1.4  # in summed scores


@dataclass(frozen=True)
class TrackFile:
    path: Path
    tracks: int
    notices: list[str] = field(default_factory=list)


def track_detections(
    detections: str | PathLike[str],
    fps: float,
    out: str | PathLike[str],
    *,
    association: str | None = None,
    progress: Progress = silent,
) -> TrackFile:
    """Join the boxes of a MOTChallenge file into tracks, and write those in the same format."""
    if not 0.01 <= fps <= 10_000:
        raise TallycamError(f"The frame rate must be from 0.01 to 10000, not {fps}.")
    check_output(Path(out), [Path(detections)])
    rows = []
    for one in stitch(list(_tracks(mot.read_detections(Path(detections)), fps, Pairing(association), progress))):
        if one.score.sum() >= _MIN_EVIDENCE:
            seen = one[one.score > 0]
            frames = np.arange(round(seen.start_s * fps), round(seen.end_s * fps) + 1.0)
            rows.append(mot.track_rows(seen, frames, frames / fps))
    return TrackFile(Path(out), mot.write_rows(rows, Path(out)))


def _tracks(frames: dict[int, Detections], fps: float, pairing: Pairing, progress: Progress) -> Iterator[Track]:
    best = max((float(found.score.max()) for found in frames.values()), default=1)
    tracker = Tracker(min(_SURE_SCORE, 0.65 * best), pairing)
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
    association: str | None = None,
    device: str = DEFAULT_DEVICE,
    progress: Progress = silent,
) -> TrackFile:
    """Track the road users in a video, and write a MOTChallenge row for each in every frame."""
    from tallycam.objects.methods import road_user_detector
    from tallycam.tracking.follow import follow
    from tallycam.traffic.footage.clip import open_road_video

    source = open_road_video(Path(video), progress)
    check_output(Path(out), [source.path])
    times: list[float] = []

    def every_frame(_: object) -> Iterator[Frame]:
        """The format counts in frames, so none may be skipped, and when each falls is noted."""
        for frame in source.frames():
            times.append(frame.time_s)
            yield frame

    followed = follow(every_frame, road_user_detector(detector, device), pairing=Pairing(association))
    tracks, time_s, rows = mended(list(followed), 0, math.inf), np.array(times), []
    for one in filter(is_real, tracks):
        span = np.arange(*time_s.searchsorted(one.time_s[one.score > 0][[0, -1]] + (0, 1e-9)))
        rows.append(mot.track_rows(one, span + 1.0, time_s[span]))
    return TrackFile(Path(out), mot.write_rows(rows, Path(out)), source.notices)
