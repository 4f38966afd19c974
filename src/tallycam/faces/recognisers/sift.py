"""Recognition by matching SIFT keypoints."""

from collections.abc import Sequence

import cv2
import numpy as np

from tallycam.boxes import Floats, Pixels, normalise
from tallycam.faces.calibration import sample_indices
from tallycam.faces.recognisers.classic import ClassicRecogniser, SimilarityFunction, TrainedArrays

_KEYPOINTS = 64
_MAX_SHIFT_PX = 10  # The faces are aligned, so a keypoint's match lies near the same place.
_MIN_COSINE = 0.75  # Descriptors with this cosine or less count for nothing.
_MAX_PHOTOS = 5


class Sift(ClassicRecogniser):
    name = "sift"
    side_px = 96
    max_people = 40

    def train(self, people: Sequence[Floats]) -> TrainedArrays:
        return {}

    def fit_similarity(self, people: Sequence[Floats], trained: TrainedArrays) -> SimilarityFunction:
        keypoints = [self._describe(templates) for templates in people]
        gallery, counts = np.concatenate(keypoints), np.array([len(templates) for templates in keypoints])

        def similarity(faces: Sequence[Floats]) -> Floats:
            rows = [
                np.mean([_matches(face_keypoints, gallery) for face_keypoints in self._describe(face)], axis=0)
                for face in faces
            ]
            shares: Floats = np.add.reduceat(np.array(rows), counts.cumsum() - counts, axis=1) / counts
            return np.sqrt(shares)

        return similarity

    def _describe(self, templates: Floats) -> Floats:
        pictures = self.pictures(templates[sample_indices(len(templates), _MAX_PHOTOS)])
        return np.array([_keypoints(picture) for picture in pictures])


def _keypoints(picture: Pixels) -> Floats:
    """(_KEYPOINTS, 130): each one's place and RootSIFT descriptor. Rows left over are zero."""
    sift, rows = cv2.SIFT.create(contrastThreshold=0.01, edgeThreshold=20), np.zeros((_KEYPOINTS, 130), np.float32)
    distinct = {point.pt: point for point in sift.detect(picture)}
    points = sorted(distinct.values(), key=lambda point: -point.response)[:_KEYPOINTS]
    for point in points:
        point.angle = 0  # The face is upright already, and a guessed angle only adds noise.
    if points:
        points, descriptors = sift.compute(picture, points)  # type: ignore[assignment]
        rows[: len(points)] = np.hstack([[point.pt for point in points], normalise(np.sqrt(descriptors))])
    return rows


def _matches(face: Floats, gallery: Floats) -> Floats:
    """For each known picture, the share of keypoints that are each other's best match, weighed by how good it is."""
    cosines = (gallery[..., 2:].reshape(-1, 128) @ face[:, 2:].T).reshape(len(gallery), _KEYPOINTS, _KEYPOINTS)
    for axis in (0, 1):
        cosines *= np.abs(gallery[..., axis, None] - face[:, axis]) < _MAX_SHIFT_PX
    best = cosines.max(axis=2)
    mutual = best >= np.take_along_axis(cosines.max(axis=1), cosines.argmax(axis=2), axis=1)
    weights = ((best - _MIN_COSINE).clip(0) / (1 - _MIN_COSINE)) ** 2
    shares: Floats = (weights * mutual).sum(axis=1) / _KEYPOINTS
    return shares
