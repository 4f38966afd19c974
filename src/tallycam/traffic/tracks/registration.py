"""Image registration, which keeps the lines on the road when the camera sways or is bumped."""

import math
from functools import cached_property
from typing import Any, NamedTuple

import cv2
import numpy as np

from tallycam.boxes import Floats, Pixels, Region
from tallycam.media.frame import Frame

_SIDE_PX = 260
_MIN_POINTS, _MIN_RESTING = 12, 7
_MIN_SHARE = 0.15  # of the corners, to show that the camera has moved. Fewer may be one large vehicle.
_CAPTION_BAND = 0.12  # at the top and the bottom, where cameras write what never moves with the view
_REST_PX, _SLACK_PX = 0.3, 0.8
_SEARCH_EVERY_S = 1.0  # SIFT costs as much as a detector run, so a lost view is not sought in every frame.


class CameraPose(NamedTuple):
    """A similarity transform. It maps a point, as a complex number z, to rotation * z + shift."""

    rotation: complex = 1
    shift: complex = 0

    def then(self, other: "CameraPose") -> "CameraPose":
        return CameraPose(other.rotation * self.rotation, other.rotation * self.shift + other.shift)

    def inverse(self) -> "CameraPose":
        return CameraPose(1 / self.rotation, -self.shift / self.rotation)

    def transform(self, points: Floats) -> Floats:
        result = points @ (1, 1j) * self.rotation + self.shift
        return np.stack([result.real, result.imag], axis=-1)

    def warp(self, picture: Pixels, bounds: Region, border: int = cv2.BORDER_CONSTANT) -> Pixels:
        """Map a picture of a frame with these `bounds`, at any scale."""
        rotation, shift = self.rotation, self.shift * picture.shape[1] / bounds.width
        matrix = np.array([[rotation.real, -rotation.imag, shift.real], [rotation.imag, rotation.real, shift.imag]])
        return cv2.warpAffine(picture, matrix, picture.shape[1::-1], borderMode=border)


def thumbnail_scale(bounds: Region) -> float:
    return min(1.0, _SIDE_PX / math.sqrt(bounds.width * bounds.height))


def make_thumbnail(frame: Frame) -> Pixels:
    return np.array(frame.shrink_grey(frame.bounds, thumbnail_scale(frame.bounds)))


class CameraView:
    """A thumbnail, and what is worked out from it on demand."""

    def __init__(self, grey: Pixels) -> None:
        self.grey = grey

    @cached_property
    def local_contrast(self) -> Pixels:
        """Each pixel divided by the mean of its surroundings, which hardly changes with the light."""
        return cv2.divide(self.grey, np.maximum(cv2.blur(self.grey, (11, 11)), 16), scale=128)

    @cached_property
    def corners(self) -> Floats:
        """Corners that are far apart, so that most lie on the background however detailed the vehicles are."""
        band, allowed = round(_CAPTION_BAND * len(self.grey)), np.zeros_like(self.grey)
        allowed[band : len(allowed) - band] = 1
        corners: Any = cv2.goodFeaturesToTrack(self.local_contrast, 140, 0.01, _SIDE_PX / 20, mask=allowed)
        return np.empty((0, 2), np.float32) if corners is None else corners[:, 0]

    @cached_property
    def features(self) -> tuple[Floats, Any]:
        keypoints, descriptors = cv2.SIFT.create(600, 3, 0.02).detectAndCompute(cv2.equalizeHist(self.grey), None)
        return np.array([keypoint.pt for keypoint in keypoints], np.float32), descriptors


class PoseTracker:
    """Finds each thumbnail's pose in a reference.

    Optical flow follows the corners of a key picture through small movements. SIFT finds the view again after a
    large one, and ties each new key picture back to the reference, so that errors do not add up.
    """

    def __init__(self, reference: Pixels) -> None:
        self._reference = self._key = CameraView(reference)
        self._key_pose = self.pose = CameraPose()
        self._searched_s = -math.inf

    def locate(self, grey: Pixels, time_s: float = math.inf) -> bool:
        """Update `pose`. If the view is not found, return False and keep the last known pose."""
        view = CameraView(grey)
        if len(self._key.corners) < _MIN_POINTS:  # There is nothing to match, as in a black first frame.
            self._reference = self._key = view
            return True
        to_key, inliers = _estimate_by_flow(self._key, view, self.pose.then(self._key_pose.inverse()))
        if to_key:
            self.pose = to_key.then(self._key_pose)
        # When few corners are left, the light has changed and newer ones will serve better.
        has_plenty = inliers >= 1.5 * max(_MIN_POINTS, _MIN_SHARE * len(self._key.corners))
        if has_plenty or time_s < self._searched_s + _SEARCH_EVERY_S:
            return to_key is not None
        self._searched_s = time_s
        if to_reference := _estimate_by_sift(self._reference, view):
            self.pose = _estimate_by_flow(self._reference, view, to_reference)[0] or to_reference
        elif not to_key and self._key is not self._reference and (to_key := _estimate_by_sift(self._key, view)):
            self.pose = to_key.then(self._key_pose)
        is_found = bool(to_key or to_reference)
        if is_found and len(view.corners) >= 2 * _MIN_POINTS:
            self._key, self._key_pose = view, self.pose
        return is_found


def estimate_pose(reference: CameraView, view: CameraView, guess: CameraPose, search: bool) -> CameraPose | None:
    """Estimate one view's pose in another, near the `guess` or, with `search`, anywhere."""
    if len(reference.corners) < _MIN_POINTS:
        return guess
    return _estimate_by_flow(reference, view, guess)[0] or (_estimate_by_sift(reference, view) if search else None)


def _estimate_by_flow(key: CameraView, view: CameraView, guess: CameraPose) -> tuple[CameraPose | None, int]:
    """Return the view's pose in the key frame, and how many of the key frame's corners agree with it."""
    expected = guess.inverse().transform(key.corners).astype(np.float32)
    positions, status, error = cv2.calcOpticalFlowPyrLK(
        key.local_contrast,
        view.local_contrast,
        key.corners,
        expected.copy(),
        winSize=(13, 13),
        maxLevel=2,
        flags=cv2.OPTFLOW_USE_INITIAL_FLOW,
    )
    good = (status.ravel() == 1) & (error.ravel() < 22)
    # Trees and queues move together too, so corners at rest all over the picture outweigh any number that moved.
    resting = key.corners[good & (np.abs(positions - key.corners).max(axis=1) < _REST_PX)]
    if len(resting) >= max(_MIN_RESTING, 0.08 * len(good)) and _is_spread(resting, key):
        return CameraPose(), len(resting)
    pose, inliers = _fit_similarity(np.asarray(positions[good], np.float32), key.corners[good], _SLACK_PX)
    enough = len(inliers) >= max(_MIN_POINTS, _MIN_SHARE * len(good)) and _is_spread(inliers, key)
    return (pose, len(inliers)) if enough else (None, 0)


def _is_spread(points: Floats, key: CameraView) -> bool:
    return bool((points.std(axis=0) > 0.4 * key.corners.std(axis=0)).all())


def _estimate_by_sift(key: CameraView, view: CameraView) -> CameraPose | None:
    (key_points, key_descriptors), (view_points, view_descriptors) = key.features, view.features
    if min(len(key_points), len(view_points)) < _MIN_POINTS:
        return None
    pairs = cv2.BFMatcher().knnMatch(view_descriptors, key_descriptors, 2)
    matches = [best for best, second in pairs if best.distance < 0.8 * second.distance]
    pose, inliers = _fit_similarity(
        view_points[[match.queryIdx for match in matches]],
        key_points[[match.trainIdx for match in matches]],
        2 * _SLACK_PX,
    )
    return pose if len(inliers) >= max(_MIN_POINTS, 0.2 * len(matches)) and 0.5 < abs(pose.rotation) < 2 else None


def _fit_similarity(points: Floats, targets: Floats, slack_px: float) -> tuple[CameraPose, Floats]:
    """Fit a pose with RANSAC, and also return the targets that are inliers."""
    matrix: Any = None
    if len(points) >= _MIN_POINTS:
        matrix, inliers = cv2.estimateAffinePartial2D(points, targets, ransacReprojThreshold=slack_px, maxIters=300)
    if matrix is None:
        return CameraPose(), targets[:0]
    return CameraPose(complex(*matrix[:, 0]), complex(*matrix[:, 2])), targets[inliers.ravel() == 1]
