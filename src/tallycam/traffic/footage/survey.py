"""All of a study's stretches as one: on one timeline, in one view, with tracks joined across the edges."""

import bisect
import itertools
import mimetypes
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tallycam.boxes import Pixels, Region
from tallycam.tracking.track import Track
from tallycam.traffic.footage.bearings import ADRIFT, AT_REST, Bearings, Poses, holds_fixed_lines, moved
from tallycam.traffic.footage.blobs import Blobs
from tallycam.traffic.footage.conditions import Samples
from tallycam.traffic.footage.joining import joined, may_go_on
from tallycam.traffic.footage.stretch import Stretch
from tallycam.traffic.footage.timeline import Recording, Timeline
from tallycam.traffic.footage.track_store import Tracked


class Pictures(NamedTuple):
    """What one stretch showed, apart from its tracks: on the timeline, and in its frames' own pixels."""

    blobs: Blobs
    thumbnails: list[tuple[float, Pixels]]  # of its ends, unless the view was then lost


class Survey:
    """With `register`, all is seen as in the `reference` thumbnail, or else as in the first frame."""

    def __init__(
        self, tracked: Mapping[Path, Tracked], timeline: Timeline, register: bool, reference: Pixels | None = None
    ) -> None:
        self.timeline, self.tracked, self.follows = timeline, tracked, register
        self.bounds: Region = next(iter(tracked.values())).clip.bounds
        self.covered: list[tuple[float, float]] = []  # the times for which there is video
        bearings, parts = Bearings(reference, self.bounds, search=register), []
        for recording, stretch in self._stretches(with_tracks=False):
            samples = bearings.place(stretch)
            samples["time_s"] += recording.start_s
            parts.append(samples[samples["time_s"] >= recording.start_s + recording.overlap_s])
            edges = np.array([stretch.start_s, *itertools.chain(*stretch.gaps), stretch.end_s])
            for start_s, end_s in (edges.clip(recording.overlap_s) + recording.start_s).reshape(-1, 2).tolist():
                if self.covered and start_s - self.covered[-1][1] < 1e-3:
                    start_s = self.covered.pop()[0]
                self.covered += [(start_s, end_s)] * (end_s > start_s)
        self.samples: Samples = np.concatenate(parts)
        self.poses = (Poses.of(self.samples, self.bounds) if register else None) or AT_REST
        self.drift: Poses | None = None  # of a camera that has moved under lines that stay fixed in the picture
        if not register and moved(self.samples, self.bounds).max() >= ADRIFT:
            self.drift = Poses.of(self.samples, self.bounds)
            self.samples["registered"] &= holds_fixed_lines(self.samples, self.bounds)

    @property
    def holes(self) -> list[tuple[float, float]]:
        """The times within its videos for which there is no picture."""
        between = ((before[1], after[0]) for before, after in itertools.pairwise(self.covered))
        at = self.timeline.recording_at
        return [(start_s, end_s) for start_s, end_s in between if at(start_s - 1e-3) is at(end_s + 1e-3)]

    @property
    def lacks_video(self) -> bool:
        """Whether a video could not be read in full. A camera's card also holds photos and notes, which are no loss."""
        suffixes = {"", *(path.suffix.lower() for path in self.tracked)}  # A folder has none.
        return any(tracked.notices for tracked in self.tracked.values()) or any(
            error.path.suffix.lower() in suffixes or str(mimetypes.guess_type(error.path)[0]).startswith("video/")
            for error in self.timeline.unreadable
        )

    def tracks(self) -> Iterator[Track]:
        """Every track once, on the timeline and in the reference's pixels."""
        ids, held = itertools.count(1), list[Track]()
        for recording, stretch in self._stretches(with_tracks=True):
            start_s = recording.start_s + max(stretch.start_s, recording.overlap_s)
            placed = (self._placed(track, recording, next(ids)) for track in stretch.tracks)
            tracks, held = joined(held, [track for track in placed if track], start_s), []
            for track in tracks:
                if may_go_on(track, recording.start_s + stretch.end_s):
                    held.append(track)
                else:
                    yield track
        yield from held

    def pictures(self) -> Iterator[Pictures]:
        for recording, stretch in self._stretches(with_tracks=False):
            blobs = stretch.blobs[stretch.blobs["time_s"] >= recording.overlap_s]
            blobs["time_s"] += recording.start_s
            times_s = recording.start_s + stretch.samples["time_s"][[0, -1]]
            rows = (bisect.bisect_left(self.samples["time_s"], time_s) for time_s in times_s)
            usable = self.samples["registered"][[min(row, len(self.samples) - 1) for row in rows]]
            usable &= times_s >= recording.start_s + recording.overlap_s
            yield Pictures(
                blobs, list(itertools.compress(zip(times_s, (stretch.first, stretch.last), strict=True), usable))
            )

    def _placed(self, track: Track, recording: Recording, track_id: int) -> Track | None:
        if recording.overlap_s and not (track := track[track.time_s >= recording.overlap_s]).times_detected:
            return None
        track = Track(track_id, track.kind, track.time_s + recording.start_s, track.xyxy, track.score, track.clipped)
        return track if self.poses is AT_REST else self.poses.move(track)

    def _stretches(self, with_tracks: bool) -> Iterator[tuple[Recording, Stretch]]:
        for recording in self.timeline.recordings:
            for stretch in self.tracked[recording.path].stretches(with_tracks, recording.overlap_s):
                yield recording, stretch
