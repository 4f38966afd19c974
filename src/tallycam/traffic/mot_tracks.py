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
from tallycam.files import atomic_write, check_output
from tallycam.media.frame import Frame
from tallycam.progress import Progress, ignore_progress, with_progress
from tallycam.settings import DEFAULT_DEVICE
from tallycam.tracking import mot
from tallycam.tracking.detector import Detector
from tallycam.tracking.postprocess import postprocess_tracks
from tallycam.tracking.stitch import stitch_tracks
from tallycam.tracking.track import Track
from tallycam.tracking.tracker import AssociationOptions, Tracker
from tallycam.traffic.tracks.confidence import is_road_user
from tallycam.traffic.tracks.join import join_across_boundary, may_continue

RowBatch = tuple[list[Floats], float]
"""The rows of some tracks, and the frame number up to which no later batch has any rows."""

_HIGH_SCORE = 0.6  # for other tools' detectors, which are mostly larger and surer than ours
_MIN_SCORE_SUM = 1.4  # A track whose scores add up to less is left out.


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
    progress: Progress = ignore_progress,
) -> TrackFile:
    """Join the boxes of a MOTChallenge file into tracks, and write those in the same format."""
    if not 0.01 <= fps <= 10_000:
        raise TallycamError(f"The frame rate must be from 0.01 to 10000, not {fps}.")
    check_output(Path(out), [Path(detections)])
    rows = []
    for track in stitch_tracks(
        list(_track_boxes(mot.read_detections(Path(detections)), fps, AssociationOptions(association), progress))
    ):
        if track.score.sum() >= _MIN_SCORE_SUM:
            detected_rows = track[track.score > 0]
            frames = np.arange(round(detected_rows.start_s * fps), round(detected_rows.end_s * fps) + 1.0)
            rows.append(mot.track_to_rows(detected_rows, frames, frames / fps))
    return TrackFile(Path(out), _write([(rows, math.inf)], Path(out)))


def _track_boxes(
    frames: dict[int, Detections], fps: float, association: AssociationOptions, progress: Progress
) -> Iterator[Track]:
    best = max((float(detections.score.max()) for detections in frames.values()), default=1)
    tracker = Tracker(min(_HIGH_SCORE, 0.65 * best), association)
    for number in with_progress(list(frames), "Tracking", progress):
        if number - 1 not in frames:  # The frames in between were empty.
            tracker.predict((number - 1) / fps)
            yield from tracker.retire(tracker.is_overdue)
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
    progress: Progress = ignore_progress,
) -> TrackFile:
    """Track the road users in a video, and write a MOTChallenge row for each in every frame."""
    from tallycam.objects.methods import load_road_detector
    from tallycam.objects.taught import check_taught_view
    from tallycam.traffic.tracks.road_video import open_road_video

    source = open_road_video(Path(video), progress)
    check_output(Path(out), [source.path])
    road_detector = load_road_detector(detector, device)
    notices = check_taught_view(road_detector, {source.path.name: _sample_grey_frames(source.frames)})
    tracks = _write(_track_frames(source.frames(), road_detector, AssociationOptions(association)), Path(out))
    return TrackFile(Path(out), tracks, source.notices + notices)


def _sample_grey_frames(frames: Callable[[], Iterable[Frame]]) -> Iterator[Pixels]:
    yield from (frame.grey for frame in itertools.islice(frames(), 0, 100, 40))


def _track_frames(frames: Iterable[Frame], detector: Detector, association: AssociationOptions) -> Iterator[RowBatch]:
    """Track in segments, as a count does. The format numbers frames, so none is skipped and each time is recorded."""
    from tallycam.tracking.follow import follow
    from tallycam.traffic.tracks.jobs import SEGMENT_S
    from tallycam.traffic.tracks.segment import segment_number_at

    times_s, open_tracks = array("d"), list[Track]()

    def record_time(frame: Frame) -> Frame:
        times_s.append(frame.time_s)
        return frame

    def to_rows(tracks: Iterable[Track]) -> Iterator[Floats]:
        time_s = np.frombuffer(times_s)
        for track in filter(is_road_user, tracks):
            span = np.arange(*time_s.searchsorted(track.time_s[track.score > 0][[0, -1]] + (0, 1e-9)))
            yield mot.track_to_rows(track, span + 1.0, time_s[span])

    for _, segment in itertools.groupby(frames, lambda frame: segment_number_at(frame.time_s, SEGMENT_S)):
        first, feed = len(times_s), partial(lambda segment_frames, _: map(record_time, segment_frames), segment)
        segment_tracks = list(follow(feed, detector, pairing=association))
        tracks = join_across_boundary(
            open_tracks, postprocess_tracks(segment_tracks, times_s[first], times_s[-1]), times_s[first]
        )
        open_tracks = [track for track in tracks if may_continue(track, times_s[-1])]
        complete_until = bisect.bisect_left(times_s, min((track.start_s for track in open_tracks), default=math.inf))
        yield list(to_rows(track for track in tracks if not may_continue(track, times_s[-1]))), complete_until
    yield list(to_rows(open_tracks)), math.inf


def _write(batches: Iterable[RowBatch], path: Path) -> int:
    """Write the rows in order of frame, with ids numbered from 1. Return the number of tracks."""
    waiting, tracks = np.empty((0, 7)), 0
    with atomic_write(path) as draft, draft.open("w") as file:
        for track_rows, complete_until in batches:
            for rows in track_rows:
                rows[:, 1] = tracks = tracks + 1
            table = np.vstack([waiting, *track_rows])
            ready, waiting = table[table[:, 0] <= complete_until], table[table[:, 0] > complete_until]
            np.savetxt(file, ready[np.lexsort(ready.T[1::-1])], "%d,%d,%.2f,%.2f,%.2f,%.2f,%.3f,-1,-1,-1")
    return tracks
