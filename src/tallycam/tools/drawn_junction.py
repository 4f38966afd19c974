"""A drawn video of a crossroads, as a camera on a mast would see it, to try a turning count on."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from tallycam.boxes import Floats, Pixels
from tallycam.media.frame import Frame
from tallycam.output.video import write_video
from tallycam.progress import Progress, ignore_progress
from tallycam.tools.junction_trips import LEGS, GroundPoints, Trip, oblong

SIZE_PX = (960, 540)
_RATE = 12.5
_CAMERA_M, _FOCAL_PX = np.array([12.0, -38.0, 13.5]), 850  # east, north and up. It looks at the junction's middle.
_AHEAD = -_CAMERA_M / np.linalg.norm(_CAMERA_M)
_RIGHT = np.array([_AHEAD[1], -_AHEAD[0], 0]) / np.hypot(*_AHEAD[:2])
_CAMERA_AXES = np.column_stack([_RIGHT, np.cross(_AHEAD, _RIGHT), _AHEAD])
_VOLUMES = {"NS": 4, "NE": 1, "NW": 2, "SN": 4, "SE": 2, "SW": 1, "EW": 3, "EN": 1, "ES": 1, "WE": 2, "WN": 1, "WS": 2}
_PAINTS = ((48, 44, 186), (170, 96, 36), (236, 236, 236), (176, 172, 168), (52, 46, 44), (40, 176, 226))
_GLASS, _TYRE, _ROAD, _MARKING, _KERB = (62, 48, 38), (26, 26, 26), (112, 110, 108), (228, 228, 228), (176, 180, 182)
_GATE_M, _HALF_ROAD_M, _GAP_M = 11.0, 6.5, 5.8
_GROUND = (98, 134, 110)
_ROADS_M = {"N": 900, "E": 60, "S": 32, "W": 120}  # Each is drawn to the edge of the picture.
_SUN = np.array([0.35, -0.45, 0.82])
# A car's cross-sections from back to front: the distance forward, the height, half the width at that height, and
# whether the surface that follows is glass.
_SECTIONS = (
    (-2.2, 0.3, 0.82, False),
    (-2.2, 0.8, 0.82, False),
    (-2.05, 1.0, 0.86, False),
    (-1.55, 1.02, 0.86, True),
    (-0.95, 1.48, 0.66, False),
    (0.3, 1.48, 0.66, True),
    (1.05, 0.98, 0.86, False),
    (2.0, 0.84, 0.84, False),
    (2.2, 0.64, 0.78, False),
    (2.2, 0.3, 0.78, False),
)
_Colour = Sequence[float]


class DrawnJunction:
    def __init__(self) -> None:
        self._random = random = np.random.default_rng(1)
        self._trips: list[Trip] = []
        for start, end in random.permutation(list(Counter(_VOLUMES).elements())).tolist():
            enters_s = self._trips[-1].enters_s + 1.3 if self._trips else 0.5
            trip = Trip(start, end, enters_s, random.uniform(24, 34), _PAINTS[random.integers(len(_PAINTS))])
            self._trips.append(trip.delay_until_clear(self._trips, _GAP_M))
        self.movements = Counter((trip.start, trip.end) for trip in self._trips)

    @property
    def scene(self) -> dict[str, Any]:
        """Its four legs, as a scene file has them."""
        across = _GATE_M + np.array([1j, -1j]) * (_HALF_ROAD_M + 3.5)
        names = {"N": "North Road", "E": "East Street", "S": "South Road", "W": "West Street"}
        legs = [
            {"name": names[compass], "compass": compass, "points": _project(way * across, 0).round().tolist()}
            for compass, way in LEGS.items()
        ]
        return {"name": "Sample junction", "legs": legs}

    def save_video(self, path: Path, progress: Progress = ignore_progress) -> None:
        write_video(self._draw_frames(progress), path, _RATE)

    def _draw_frames(self, progress: Progress) -> Iterator[Frame]:
        road, times_s = self._draw_road(), np.arange(0, max(trip.path()[1][-1] for trip in self._trips), 1 / _RATE)
        places = np.array([trip.at(times_s) for trip in self._trips]).T
        steps = np.array([trip.at(times_s + 0.1) - trip.at(times_s - 0.1) for trip in self._trips]).T
        for time_s, place, step in zip(times_s.tolist(), places, steps, strict=True):
            progress("Drawing the junction video", time_s, times_s[-1])
            picture, rows = road.copy(), np.flatnonzero(np.isfinite(step))
            for row in rows[np.argsort(-np.abs(place[rows] - complex(*_CAMERA_M[:2])))]:
                _draw_car(picture, place[row], step[row] / abs(step[row]), self._trips[row].paint)
            yield Frame(picture, time_s)

    def _draw_road(self) -> Pixels:
        road = np.full((*SIZE_PX[::-1], 3), _GROUND, np.uint8)
        for half_m, colour in ((_HALF_ROAD_M + 2.2, _KERB), (_HALF_ROAD_M, _ROAD)):
            for compass, way in LEGS.items():
                _fill(road, way * oblong(0, _ROADS_M[compass], half_m), 0, colour)
        for compass, way in LEGS.items():
            for start_m in range(14, _ROADS_M[compass], 5):
                _fill(road, way * oblong(start_m, start_m + 2.5, 0.1), 0, _MARKING)
            for across_m in np.arange(-5.5, 6):
                _fill(road, way * (oblong(8.8, 11.4, 0.25) + 1j * across_m), 0, _MARKING)
        # Without this mottling, detectors take the cars for toys and give them other classes.
        for size_px, strength in ((3, 6), (9, 5), (40, 6)):
            noise = self._random.normal(0, strength, np.floor_divide(road.shape[:2], size_px))
            road = (road + cv2.resize(noise, SIZE_PX, interpolation=cv2.INTER_CUBIC)[..., None]).clip(0, 255)
        return road.astype(np.uint8)


def _draw_car(picture: Pixels, place: complex, heading: complex, paint: _Colour) -> None:
    def fill(forward: Any, left: Any, up: Any, colour: _Colour) -> None:
        _fill(picture, place + heading * (np.asarray(forward) + 1j * np.asarray(left)), up, colour)

    camera = (complex(*_CAMERA_M[:2]) - place) / heading  # as the car sees it
    near, sun = np.sign(camera.imag), complex(*_SUN[:2]) / heading
    forward, up, half, _ = map(np.array, zip(*_SECTIONS, strict=True))
    _fill(picture, place + heading * oblong(-2.3, 2.3, 1.0) - 0.25 + 0.3j, 0, (58, 57, 56))
    side_paint = np.multiply(paint, 0.62 + 0.25 * near * sun.imag)
    fill(
        forward[[0, 1, 2, 3, 6, 7, 8, 9]],
        near * half[[0, 1, 2, 3, 6, 7, 8, 9]],
        up[[0, 1, 2, 3, 6, 7, 8, 9]],
        side_paint,
    )
    fill(forward[3:7], near * half[3:7], up[3:7], side_paint)
    for window in ((-1.35, -0.9, -0.35, -0.35), (-0.25, -0.25, 0.27, 0.85)):
        fill(window, near * np.array((0.85, 0.69, 0.69, 0.85)), (1.04, 1.41, 1.41, 1.03), _GLASS)
    for row, (_, _, _, is_glass) in enumerate(_SECTIONS[:-1]):
        rows = [row, row + 1, row + 1, row]
        normal = np.array([up[row] - up[row + 1], forward[row + 1] - forward[row]])
        if normal @ (camera.real - forward[row], _CAMERA_M[2] - up[row]) > 0:
            light = 0.62 + 0.42 * normal @ (sun.real, _SUN[2]) / np.linalg.norm(normal)
            fill(
                forward[rows], half[rows] * (1, 1, -1, -1), up[rows], _GLASS if is_glass else np.multiply(paint, light)
            )
    circle = np.exp(1j * np.linspace(0, 2 * np.pi, 12))
    for axle in (-1.35, 1.35):
        for radius, colour in ((0.36, _TYRE), (0.18, (170, 170, 170))):
            fill(axle + radius * circle.real, near * 0.88, 0.34 + radius * circle.imag, colour)
    end = np.sign(camera.real)
    lamp = (240, 240, 240) if end > 0 else (30, 30, 190)
    for left, width, low, high, colour in (
        (0, 0.78, 0.28, 0.42, _TYRE),
        (0, 0.25, 0.42, 0.56, _MARKING),
        (-0.6, 0.18, 0.6, 0.78, lamp),
        (0.6, 0.18, 0.6, 0.78, lamp),
    ):
        fill(2.2 * end, left + width * np.array((1, 1, -1, -1)), (low, high, high, low), colour)


def _project(ground: GroundPoints, height_m: Any) -> Floats:
    points = np.empty((len(ground), 3))
    points[:, 0], points[:, 1], points[:, 2] = ground.real, ground.imag, height_m
    in_view = (points - _CAMERA_M) @ _CAMERA_AXES
    return np.asarray(_FOCAL_PX * in_view[:, :2] / in_view[:, 2:] + np.divide(SIZE_PX, 2))


def _fill(picture: Pixels, ground: GroundPoints, height_m: Any, colour: _Colour) -> None:
    corners = (16 * _project(ground, height_m)).round().astype(np.int32)
    cv2.fillPoly(picture, [corners], [float(channel) for channel in colour], cv2.LINE_AA, 4)
