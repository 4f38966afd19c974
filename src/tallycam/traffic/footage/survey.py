"""All of a study's stretches as one: on one timeline, in one view, with tracks joined across the edges."""

import itertools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from tallycam.boxes import Floats, Pixels, Region, feet
from tallycam.tracking.track import Track
from tallycam.traffic.footage.conditions import Samples
from tallycam.traffic.footage.joining import joined, may_go_on
from tallycam.traffic.footage.registration import Pose, View, pose_in, thumbnail_scale
from tallycam.traffic.footage.stretch import Stretch
from tallycam.traffic.footage.timeline import Recording, Timeline
from tallycam.traffic.footage.track_store import Tracked

_STEADY = 0.003  # in picture widths: less than this is no movement of the camera
_ADRIFT = 0.04  # And more than this takes a line that does not follow it off its place on the road.


@dataclass(frozen=True)
class Poses:
    """Where the camera pointed over time. Each pose leads from a frame to the reference."""

    time_s: Floats
    turn: Floats
    shift: Floats

    def at(self, time_s: float) -> Pose:
        return Pose(*(complex(np.interp(time_s, self.time_s, column)) for column in (self.turn, self.shift)))

    def move(self, track: Track) -> Track:
        """Boxes stay upright, and stand where their feet go."""
        turn, shift = (np.interp(track.time_s, self.time_s, column) for column in (self.turn, self.shift))
        before = feet(track.xyxy)
        after = before @ (1, 1j) * turn + shift
        corners = (track.xyxy - np.tile(before, 2)) * np.abs(turn)[:, None]
        return replace(track, xyxy=corners + np.column_stack([after.real, after.imag] * 2))


class Survey:
    """With `register`, all is seen as in the `reference` thumbnail, or else as in the first frame."""

    def __init__(
        self, tracked: Mapping[Path, Tracked], timeline: Timeline, register: bool, reference: Pixels | None = None
    ) -> None:
        self.timeline, self.tracked = timeline, tracked
        self.bounds: Region = next(iter(tracked.values())).clip.bounds
        self.covered: list[tuple[float, float]] = []  # the times for which there is video
        self._reference, self._register = reference, register
        parts = []
        for recording, stretch, samples in self._registered():
            samples["time_s"] += recording.start_s
            parts.append(samples[samples["time_s"] >= recording.start_s + recording.overlap_s])
            edges = np.array([stretch.start_s, *itertools.chain(*stretch.gaps), stretch.end_s])
            for start_s, end_s in (edges.clip(recording.overlap_s) + recording.start_s).reshape(-1, 2).tolist():
                if self.covered and start_s - self.covered[-1][1] < 1e-3:
                    start_s = self.covered.pop()[0]
                self.covered += [(start_s, end_s)] * (end_s > start_s)
        self.samples: Samples = np.concatenate(parts)
        turn, shift = self.samples["turn"], self.samples["shift"]
        middle = complex(*self.bounds[2:]) / 2
        moved = np.abs(middle * (turn - 1) + shift) / self.bounds.width + np.abs(turn - 1) / 2
        self._follows = register and bool(moved.max() > _STEADY)
        self.poses = Poses(np.zeros(1), np.ones(1), np.zeros(1))
        if self._follows:
            self.poses = Poses(self.samples["time_s"].copy(), turn.astype(complex), shift.astype(complex))
        if not register:
            self.samples["registered"] &= moved < _ADRIFT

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

    def _placed(self, track: Track, recording: Recording, track_id: int) -> Track | None:
        if recording.overlap_s and not (track := track[track.time_s >= recording.overlap_s]).times_detected:
            return None
        track = Track(track_id, track.kind, track.time_s + recording.start_s, track.xyxy, track.score, track.clipped)
        return self.poses.move(track) if self._follows else track

    def _stretches(self, with_tracks: bool) -> Iterator[tuple[Recording, Stretch]]:
        for recording in self.timeline.recordings:
            for stretch in self.tracked[recording.path].stretches(with_tracks, recording.overlap_s):
                yield recording, stretch

    def _registered(self) -> Iterator[tuple[Recording, Stretch, Samples]]:
        """Each stretch's samples, with poses that lead to the study's reference and not to its own first frame."""
        scale, home = thumbnail_scale(self.bounds), None if self._reference is None else View(self._reference)
        last, last_pose, last_known = None, Pose(), home is None
        for recording, stretch in self._stretches(with_tracks=False):
            pose, known, view = last_pose, last_known, View(stretch.first)
            # Going back to the reference keeps errors from adding up, until the light is no longer the same.
            if home is None:
                home = view
            elif direct := pose_in(home, view, last_pose, search=False):
                pose, known = direct, True
            else:
                step = None if last is None else pose_in(View(last), view, Pose(), self._register)
                chained = step.then(last_pose) if step else last_pose
                direct = pose_in(home, view, chained, search=self._register and not (step and last_known))
                pose, known = direct or chained, bool(direct or (step and last_known))
            pose = Pose(pose.turn, pose.shift / scale)
            samples = stretch.samples.copy()
            samples["turn"] *= pose.turn
            samples["shift"] = samples["shift"] * pose.turn + pose.shift
            samples["registered"] &= known
            last, last_known = stretch.last, bool(samples["registered"][-1])
            last_pose = Pose(complex(samples["turn"][-1]), complex(samples["shift"][-1]) * scale)
            yield recording, stretch, samples
