"""The five points, for detectors that find only a box, or a box and the eyes."""

import numpy as np

from tallycam.boxes import Floats, centres, sizes
from tallycam.faces.align import POINTS, squares

EYES = np.array([(0.315, 0.39), (0.685, 0.39)])
"""Their usual places in the square around a face."""


def points_from_eyes(eyes: Floats) -> Floats:
    """An average face's points, given its eyes."""
    usual, seen = POINTS @ (1, 1j), eyes @ (1, 1j)
    points = seen[:, :1] + (usual - usual[0]) * (seen[:, 1:] - seen[:, :1]) / (usual[1] - usual[0])
    return np.stack([points.real, points.imag], axis=-1)


def usual_points(xyxy: Floats) -> Floats:
    return points_from_eyes(centres(xyxy)[:, None] + (EYES - 0.5) * sizes(squares(xyxy))[:, None])
