"""Writing tracks for other tools, from a video or from stored detections."""

import bisect
import itertools
import math
from array import array
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from os import PathLike
from pathlib import Path

import numpy as np

from tallycam.boxes import Detections, Floats, Pixels
from tallycam.errors import TallycamError
from tallycam.files import check_output, replacing
from tallycam.media.frame import Frame
from tallycam.progress import Progress, reporting, silent
from tallycam.settings import DEFAULT_DEVICE
from tallycam.tracking import mot
from tallycam.tracking.detector import Detector
from tallycam.tracking.mending import mended
from tallycam.tracking.stitch import stitch
from tallycam.tracking.track import Track
from tallycam.tracking.tracker import Pairing, Tracker
from tallycam.traffic.crossings import is_real
from tallycam.traffic.footage.joining import joined, may_go_on

Batch = tuple[list[Floats], float]
"""Some tracks' rows, and the frame up to which no later batch has any."""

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
    return TrackFile(Path(out), _write([(rows, math.inf)], Path(out)))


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
    from tallycam.objects.taught import view_notices
    from tallycam.traffic.footage.clip import open_road_video

    source = open_road_video(Path(video), progress)
    check_output(Path(out), [source.path])
    method = road_user_detector(detector, device)
    notices = view_notices(method, {source.path.name: _some_greys(source.frames)})
    tracks = _write(_followed(source.frames(), method, Pairing(association)), Path(out))
    return TrackFile(Path(out), tracks, source.notices + notices)


def _some_greys(frames: Callable[[], Iterable[Frame]]) -> Iterator[Pixels]:
    yield from (frame.grey for frame in itertools.islice(frames(), 0, 100, 40))


def _followed(frames: Iterable[Frame], detector: Detector, pairing: Pairing) -> Iterator[Batch]:
    """Minute by minute, as a count tracks. The format counts in frames, so none is skipped, and each time is noted."""
    from tallycam.tracking.follow import follow
    from tallycam.traffic.footage.jobs import STRETCH_S
    from tallycam.traffic.footage.stretch import number_at

    times_s, held = array("d"), list[Track]()

    def noted(frame: Frame) -> Frame:
        times_s.append(frame.time_s)
        return frame

    def rows(tracks: Iterable[Track]) -> Iterator[Floats]:
        time_s = np.frombuffer(times_s)
        for one in filter(is_real, tracks):
            span = np.arange(*time_s.searchsorted(one.time_s[one.score > 0][[0, -1]] + (0, 1e-9)))
            yield mot.track_rows(one, span + 1.0, time_s[span])

    for _, minute in itertools.groupby(frames, lambda frame: number_at(frame.time_s, STRETCH_S)):
        first, feed = len(times_s), partial(lambda these, _: map(noted, these), minute)
        found = list(follow(feed, detector, pairing=pairing))
        tracks = joined(held, mended(found, times_s[first], times_s[-1]), times_s[first])
        held = [one for one in tracks if may_go_on(one, times_s[-1])]
        settled = bisect.bisect_left(times_s, min((one.start_s for one in held), default=math.inf))
        yield list(rows(one for one in tracks if not may_go_on(one, times_s[-1]))), settled
    yield list(rows(held)), math.inf


def _write(batches: Iterable[Batch], path: Path) -> int:
    """In order of frame, with the ids numbered from 1. Returns the number of tracks."""
    waiting, tracks = np.empty((0, 7)), 0
    with replacing(path) as draft, draft.open("w") as file:
        for each, settled in batches:
            for rows in each:
                rows[:, 1] = tracks = tracks + 1
            table = np.vstack([waiting, *each])
            ready, waiting = table[table[:, 0] <= settled], table[table[:, 0] > settled]
            np.savetxt(file, ready[np.lexsort(ready.T[1::-1])], "%d,%d,%.2f,%.2f,%.2f,%.2f,%.3f,-1,-1,-1")
    return tracks
