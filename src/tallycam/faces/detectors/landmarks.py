"""Estimating the five landmarks, for detectors that find only a box, or a box and the eyes."""

import numpy as np

from tallycam.boxes import Floats, centres, sizes
from tallycam.faces.align import REFERENCE_LANDMARKS, square_boxes

MEAN_EYE_POSITIONS = np.array([(0.315, 0.39), (0.685, 0.39)])
"""The eyes' usual positions in the square around a face."""


def landmarks_from_eyes(eyes: Floats) -> Floats:
    """An average face's points, given its eyes."""
    reference, eye_points = REFERENCE_LANDMARKS @ (1, 1j), eyes @ (1, 1j)
    left_eye, right_eye = eye_points[:, :1], eye_points[:, 1:]
    points = left_eye + (reference - reference[0]) * (right_eye - left_eye) / (reference[1] - reference[0])
    return np.stack([points.real, points.imag], axis=-1)


def landmarks_from_boxes(xyxy: Floats) -> Floats:
    return landmarks_from_eyes(centres(xyxy)[:, None] + (MEAN_EYE_POSITIONS - 0.5) * sizes(square_boxes(xyxy))[:, None])
