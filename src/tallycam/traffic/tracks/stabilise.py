"""Stabilisation: the camera's pose over all segments, relative to one reference view."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from tallycam.boxes import Floats, Mask, Pixels, Region, bottom_centres
from tallycam.tracking.track import Track
from tallycam.traffic.tracks.quality import Samples
from tallycam.traffic.tracks.registration import CameraPose, CameraView, estimate_pose, thumbnail_scale
from tallycam.traffic.tracks.segment import Segment

STEADY_WIDTHS = 0.003  # in picture widths; less than this counts as a fixed camera
DRIFT_WIDTHS = 0.04  # More than this may take a fixed line off its place on the road.
LARGE_DRIFT_WIDTHS = 0.1  # More than this certainly does.
_BUMP_WIDTHS = 0.02
_SAMPLE_STEPS_S = (0.25, 2.0)  # Samples are closer than this around a bump, and further apart across a gap.
_SAME_VIEW_LEVELS = 3.0  # the mean difference of two thumbnails, up to which only the traffic has moved
_MAX_CARRIED = 4  # segments in a row that take their pose from the one before, unchecked


def camera_displacement(samples: Samples, bounds: Region) -> Floats:
    """Measure how far each sample's view is from the reference, in picture widths."""
    rotation, centre = samples["rotation"], complex(*bounds[2:]) / 2
    widths: Floats = np.abs(centre * (rotation - 1) + samples["shift"]) / bounds.width + np.abs(rotation - 1) / 2
    return widths


def are_fixed_lines_valid(samples: Samples, bounds: Region) -> Mask:
    """Tell when fixed lines still lie on the road. A slow drift may go further than a bump, as it is checked."""
    widths, step_s = camera_displacement(samples, bounds), np.diff(samples["time_s"], prepend=-np.inf)
    jumps = np.abs(np.diff(widths, prepend=0)) > _BUMP_WIDTHS
    bumped = np.maximum.accumulate(jumps & ((step_s < _SAMPLE_STEPS_S[0]) | (step_s > _SAMPLE_STEPS_S[1])))
    is_valid: Mask = widths < np.where(bumped, DRIFT_WIDTHS, LARGE_DRIFT_WIDTHS)
    return is_valid


@dataclass(frozen=True)
class CameraPath:
    """The camera's poses over time. Each maps a frame to the reference."""

    time_s: Floats
    rotation: Floats
    shift: Floats

    @classmethod
    def from_samples(cls, samples: Samples, bounds: Region) -> Self | None:
        """Return None if the camera stood still."""
        if camera_displacement(samples, bounds).max() <= STEADY_WIDTHS:
            return None
        return cls(samples["time_s"].copy(), samples["rotation"].astype(complex), samples["shift"].astype(complex))

    def at(self, time_s: float) -> CameraPose:
        return CameraPose(*(complex(np.interp(time_s, self.time_s, column)) for column in (self.rotation, self.shift)))

    def transform_tracks(self, tracks: Sequence[Track], offset_s: float = 0.0) -> list[Floats]:
        """Return each track's boxes, moved all at once. `offset_s` leads from the tracks' times to the path's."""
        if self is FIXED_CAMERA or not tracks:
            return [track.xyxy for track in tracks]
        time_s = np.concatenate([track.time_s for track in tracks]) + offset_s
        xyxy = self.transform_boxes(np.concatenate([track.xyxy for track in tracks]), time_s)
        ends = itertools.accumulate((len(track.time_s) for track in tracks), initial=0)
        return [xyxy[start:stop] for start, stop in itertools.pairwise(ends)]

    def transform_boxes(self, xyxy: Floats, time_s: Floats) -> Floats:
        """Move and scale each box about its bottom centre. Boxes stay upright."""
        rotation, shift = (np.interp(time_s, self.time_s, column) for column in (self.rotation, self.shift))
        before = bottom_centres(xyxy)
        after = (before[:, 0] + 1j * before[:, 1]) * rotation + shift  # A matrix product would start threads.
        corners = (xyxy - np.tile(before, 2)) * np.abs(rotation)[:, None]
        boxes: Floats = corners + np.column_stack([after.real, after.imag] * 2)
        return boxes


FIXED_CAMERA = CameraPath(np.zeros(1), np.ones(1), np.zeros(1))


class Stabiliser:
    """Ties segments, given in order, to the `reference` thumbnail or else to the first frame.

    With `search`, a view that has moved far is sought anywhere in the picture.
    """

    def __init__(self, reference: Pixels | None, bounds: Region, search: bool) -> None:
        self._reference = None if reference is None else CameraView(reference)
        self._scale, self._search = thumbnail_scale(bounds), search
        self._last: Pixels | None = None
        self._last_pose, self._last_known = CameraPose(), reference is None
        self._carried = 0

    def register(self, segment: Segment) -> Samples:
        """Return the segment's samples, with poses that map to the reference instead of its own first frame."""
        pose, is_known = self._find_pose(CameraView(segment.first))
        samples = segment.samples.copy()
        samples["rotation"] *= pose.rotation
        samples["shift"] = samples["shift"] * pose.rotation + pose.shift / self._scale
        samples["registered"] &= is_known
        self._last, self._last_known = segment.last, bool(samples["registered"][-1])
        self._last_pose = CameraPose(complex(samples["rotation"][-1]), complex(samples["shift"][-1]) * self._scale)
        return samples

    def _find_pose(self, view: CameraView) -> tuple[CameraPose, bool]:
        """Match the reference itself while the light allows it, so that errors do not add up."""
        if self._reference is None:
            self._reference = view
            return CameraPose(), True
        is_same_view = (
            self._last is not None and cv2.norm(self._last, view.grey, cv2.NORM_L1) < _SAME_VIEW_LEVELS * view.grey.size
        )
        self._carried = self._carried + 1 if is_same_view and self._last_known and self._carried < _MAX_CARRIED else 0
        if self._carried:
            return self._last_pose, True
        if direct_pose := estimate_pose(self._reference, view, self._last_pose, search=False):
            return direct_pose, True
        step = None if self._last is None else estimate_pose(CameraView(self._last), view, CameraPose(), self._search)
        chained_pose, is_linked = (
            step.then(self._last_pose) if step else self._last_pose,
            bool(step and self._last_known),
        )
        direct_pose = estimate_pose(self._reference, view, chained_pose, search=self._search and not is_linked)
        return direct_pose or chained_pose, bool(direct_pose or is_linked)
