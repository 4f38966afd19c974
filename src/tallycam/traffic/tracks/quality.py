"""Samples of the camera's pose and picture quality over time."""

import math
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from tallycam.boxes import Mask, Pixels
from tallycam.media.frame import Frame, rescale
from tallycam.tracking.camera_shake import ShakeDetector
from tallycam.traffic.flags import Flag
from tallycam.traffic.tracks.blobs import BlobFinder
from tallycam.traffic.tracks.freezes import HaltDetector, is_frozen
from tallycam.traffic.tracks.registration import CameraPose, PoseTracker, make_thumbnail, thumbnail_scale

Samples = NDArray[Any]
SAMPLE = np.dtype(
    [
        ("time_s", float),
        ("brightness", np.float32),
        ("sharpness", np.float32),
        ("change", np.float32),  # the most that any pixel has changed since the last sample
        ("halted", bool),  # All traffic has just stopped at once.
        ("registered", bool),
        ("rotation", np.complex64),  # with `shift`, the camera's pose, in the video's own pixels
        ("shift", np.complex64),
    ]
)

_STEP_S, _SWAYING_STEP_S = 0.5, 0.15
_UNSTABILISED_STEP_S = 15.0
_SWAY_PX = 0.3  # in the thumbnail
_MIN_GAP_S = 2.0
_DARK = 40  # mean grey level
_BLURRED, _BLURRED_SHARE = 0.16, 0.5  # outright, and against the sharpness that this camera usually has
# Beyond these, vehicles no longer have the sizes and positions that the scene was drawn for.
_MAX_ZOOM, _MAX_ROTATION_DEGREES = 1.25, 15


class CameraMonitor:
    """Takes each frame of one segment, and samples the pose, the picture quality and the blobs.

    Without `stabilise`, the pose is measured only often enough to tell that the camera has moved.
    """

    def __init__(self, first: Frame, rate: float, stabilise: bool) -> None:
        self._stabilise, self._located_s, self._registered = stabilise, first.time_s, True
        self.first = self.last = make_thumbnail(first)
        self.gaps: list[tuple[float, float]] = []
        self.last_frame_s = first.time_s
        self._pose_tracker = PoseTracker(self.first)
        self._scale, self._frame_s = thumbnail_scale(first.bounds), 1 / rate
        self._shake_detector, self._halt_detector, self._previous = ShakeDetector(), HaltDetector(), first
        self.blob_finder = BlobFinder(first.bounds)
        self._rows: list[tuple[object, ...]] = []
        self._located_rows = 1
        self._due_s = self._blobs_due_s = self._swayed_s = -math.inf

    @property
    def samples(self) -> Samples:
        return np.array(self._rows, SAMPLE)

    def add_frame(self, frame: Frame) -> None:
        self.advance_to(frame.time_s)
        is_shaking, is_due = self._shake_detector.detect(frame.grey), frame.time_s >= self._due_s
        if is_shaking:  # The pose is needed on both sides of a bump.
            self.sample(self._previous, locate=True)
        if is_shaking or is_due:
            self.sample(frame, locate=is_shaking)
        regular = (is_shaking or is_due) and frame.time_s >= self._blobs_due_s
        if regular:
            self._blobs_due_s = frame.time_s + _STEP_S - 0.1
        if regular or self.blob_finder.wants_every_frame:
            grey = self.last if is_shaking or is_due else make_thumbnail(frame)
            step_s = frame.time_s - self._previous.time_s
            self.blob_finder.add(frame.time_s, grey, make_thumbnail(self._previous), step_s, regular=regular)
        self._previous = frame

    def advance_to(self, time_s: float) -> None:
        if time_s - self.last_frame_s > max(_MIN_GAP_S, 3 * self._frame_s):
            self.gaps.append((self.last_frame_s + self._frame_s, time_s))
        self.last_frame_s = time_s

    def sample(self, frame: Frame, locate: bool = False) -> None:
        grey, before = make_thumbnail(frame), self._pose_tracker.pose
        if self._stabilise or locate or frame.time_s - self._located_s >= _UNSTABILISED_STEP_S:
            self._registered, self._located_s = self._pose_tracker.locate(grey, frame.time_s), frame.time_s
            # The camera may have moved at any time since it was last located.
            pose = self._pose_tracker.pose.rotation, self._pose_tracker.pose.shift / self._scale
            self._rows[self._located_rows :] = [(*row[:-2], *pose) for row in self._rows[self._located_rows :]]
            self._located_rows = len(self._rows) + 1
        rotation, shift = pose = self._pose_tracker.pose
        if self._stabilise and _movement_px(pose.then(before.inverse()), grey) > _SWAY_PX:
            self._swayed_s = frame.time_s
        self._due_s = frame.time_s + (_SWAYING_STEP_S if frame.time_s - self._swayed_s < 2 else _STEP_S) - 0.03
        change, self.last = cv2.norm(grey, self.last, cv2.NORM_INF), grey
        is_repeat = bool(self._rows) and self._rows[-1][0] == frame.time_s
        state = (
            cv2.mean(grey)[0],
            _sharpness(grey),
            change,
            not is_repeat and self._halt_detector.has_halted(grey, change),
        )
        self._rows.append((frame.time_s, *state, self._registered, rotation, shift / self._scale))


def _movement_px(pose: CameraPose, grey: Pixels) -> float:
    """Return the furthest that the pose moves any corner of the picture."""
    corners = np.array([0, grey.shape[1], 1j * grey.shape[0], complex(*grey.shape[::-1])])
    return float(np.abs(corners * (pose.rotation - 1) + pose.shift).max())


def _sharpness(grey: Pixels) -> float:
    """Divide fine detail by coarse detail, so that neither the light nor the scene matters much."""
    fine, coarse = (cv2.meanStdDev(cv2.Laplacian(image, cv2.CV_16S))[1].item() for image in (grey, rescale(grey, 0.25)))
    return float(fine / max(coarse, 1))


def find_picture_faults(samples: Samples) -> dict[Flag, Mask]:
    """Tell which samples show each kind of fault."""
    sharpness, dark = samples["sharpness"], samples["brightness"] < _DARK
    usual_sharpness = np.quantile(sharpness[~dark], 0.8) if not dark.all() else 0
    return {
        Flag.DARK: dark,
        Flag.BLURRED: ~dark & (sharpness < max(_BLURRED, _BLURRED_SHARE * usual_sharpness)),
        Flag.FROZEN: is_frozen(samples["time_s"], samples["change"], samples["halted"]),
        Flag.OUT_OF_REGISTRATION: ~samples["registered"] | _is_too_far(samples["rotation"]),
    }


def _is_too_far(rotation: NDArray[np.complex64]) -> Mask:
    change = np.log(rotation)
    too_far: Mask = (np.abs(change.real) > math.log(_MAX_ZOOM)) | (
        np.abs(change.imag) > math.radians(_MAX_ROTATION_DEGREES)
    )
    return too_far
