"""Where the camera pointed, from stretch to stretch."""

from dataclasses import dataclass, replace
from typing import Self

import cv2
import numpy as np

from tallycam.boxes import Floats, Mask, Pixels, Region, bottom_centres
from tallycam.tracking.track import Track
from tallycam.traffic.tracks.quality import Samples
from tallycam.traffic.tracks.registration import CameraPose, CameraView, estimate_pose, thumbnail_scale
from tallycam.traffic.tracks.segment import Segment

STEADY_WIDTHS = 0.003  # in picture widths: less than this is no movement of the camera
DRIFT_WIDTHS = 0.04  # And more than this may take a line that does not follow it off its place on the road,
LARGE_DRIFT_WIDTHS = 0.1  # as this surely does.
_BUMP_WIDTHS, _SAMPLE_STEPS_S = (
    0.02,
    (0.25, 2.0),
)  # Samples are closer than usual around a jolt, and further across a gap.
_SAME_VIEW_LEVELS = 3.0  # the mean difference of two thumbnails, up to which only the traffic has moved
_MAX_CARRIED = 4  # stretches in a row that take their pose from the one before, unchecked


def camera_displacement(samples: Samples, bounds: Region) -> Floats:
    """How far each sample's view is from the reference, in picture widths."""
    turn, middle = samples["turn"], complex(*bounds[2:]) / 2
    widths: Floats = np.abs(middle * (turn - 1) + samples["shift"]) / bounds.width + np.abs(turn - 1) / 2
    return widths


def are_fixed_lines_valid(samples: Samples, bounds: Region) -> Mask:
    """A camera that was bumped may be anywhere. One that creeps is allowed further, and its lines are checked."""
    widths, step_s = camera_displacement(samples, bounds), np.diff(samples["time_s"], prepend=-np.inf)
    jumps = np.abs(np.diff(widths, prepend=0)) > _BUMP_WIDTHS
    bumped = np.maximum.accumulate(jumps & ((step_s < _SAMPLE_STEPS_S[0]) | (step_s > _SAMPLE_STEPS_S[1])))
    holds: Mask = widths < np.where(bumped, DRIFT_WIDTHS, LARGE_DRIFT_WIDTHS)
    return holds


@dataclass(frozen=True)
class CameraPath:
    """Each pose leads from a frame to the reference."""

    time_s: Floats
    turn: Floats
    shift: Floats

    @classmethod
    def from_samples(cls, samples: Samples, bounds: Region) -> Self | None:
        """None if the camera stood still."""
        if camera_displacement(samples, bounds).max() <= STEADY_WIDTHS:
            return None
        return cls(samples["time_s"].copy(), samples["turn"].astype(complex), samples["shift"].astype(complex))

    def at(self, time_s: float) -> CameraPose:
        return CameraPose(*(complex(np.interp(time_s, self.time_s, column)) for column in (self.turn, self.shift)))

    def transform_track(self, track: Track) -> Track:
        return replace(track, xyxy=self.transform_boxes(track.xyxy, track.time_s))

    def transform_boxes(self, xyxy: Floats, time_s: Floats) -> Floats:
        """Boxes stay upright, and stand where their feet go."""
        turn, shift = (np.interp(time_s, self.time_s, column) for column in (self.turn, self.shift))
        before = bottom_centres(xyxy)
        after = before @ (1, 1j) * turn + shift
        corners = (xyxy - np.tile(before, 2)) * np.abs(turn)[:, None]
        placed: Floats = corners + np.column_stack([after.real, after.imag] * 2)
        return placed


FIXED_CAMERA = CameraPath(np.zeros(1), np.ones(1), np.zeros(1))


class Stabiliser:
    """Ties stretches, given in order, to the `reference` thumbnail or else to the first frame.

    With `search`, a view that has moved far is sought anywhere in the picture.
    """

    def __init__(self, reference: Pixels | None, bounds: Region, search: bool) -> None:
        self._reference = None if reference is None else CameraView(reference)
        self._scale, self._search = thumbnail_scale(bounds), search
        self._last: Pixels | None = None
        self._last_pose, self._last_known = CameraPose(), reference is None
        self._carried = 0

    def register(self, segment: Segment) -> Samples:
        """Its samples, with poses that lead to the reference and not to its own first frame."""
        pose, known = self._find_pose(CameraView(segment.first))
        samples = segment.samples.copy()
        samples["turn"] *= pose.rotation
        samples["shift"] = samples["shift"] * pose.rotation + pose.shift / self._scale
        samples["registered"] &= known
        self._last, self._last_known = segment.last, bool(samples["registered"][-1])
        self._last_pose = CameraPose(complex(samples["turn"][-1]), complex(samples["shift"][-1]) * self._scale)
        return samples

    def _find_pose(self, view: CameraView) -> tuple[CameraPose, bool]:
        """Going back to the reference keeps errors from adding up, until the light is no longer the same."""
        if self._reference is None:
            self._reference = view
            return CameraPose(), True
        alike = (
            self._last is not None and cv2.norm(self._last, view.grey, cv2.NORM_L1) < _SAME_VIEW_LEVELS * view.grey.size
        )
        self._carried = self._carried + 1 if alike and self._last_known and self._carried < _MAX_CARRIED else 0
        if self._carried:
            return self._last_pose, True
        if direct := estimate_pose(self._reference, view, self._last_pose, search=False):
            return direct, True
        step = None if self._last is None else estimate_pose(CameraView(self._last), view, CameraPose(), self._search)
        chained, linked = step.then(self._last_pose) if step else self._last_pose, bool(step and self._last_known)
        direct = estimate_pose(self._reference, view, chained, search=self._search and not linked)
        return direct or chained, bool(direct or linked)
