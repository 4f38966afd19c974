"""A crossroads that is drawn in perspective, so that every movement and speed in it is known exactly."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from tallycam.media.frame import Frame
from tallycam.output.video import write_video
from tallycam.tools.junction_trips import LEGS, Trip, oblong

SIZE_PX = (640, 480)
CORNERS_M = np.array([(-30, 30), (30, 30), (30, -30), (-30, -30)], np.float32)
CORNERS_PX = np.array([(95, 30), (545, 30), (680, 500), (-40, 500)], np.float32)
TO_PIXELS = cv2.getPerspectiveTransform(CORNERS_M, CORNERS_PX)
PAINTS = ((40, 40, 200), (200, 120, 30), (235, 235, 235), (30, 190, 230), (25, 25, 25), (40, 170, 40))
GATE_M = 14.0


def pixels(points: object) -> np.ndarray:
    points = np.atleast_1d(points)
    return cv2.perspectiveTransform(np.column_stack([points.real, points.imag])[None].astype(float), TO_PIXELS)[0]


class Crossroads:
    """Every movement once, U-turns too, in a random order. A `canopy` hides the middle."""

    def __init__(
        self, seed: int = 1, canopy: bool = False, movements: list[tuple[str, str]] | None = None, landmarks: int = 160
    ) -> None:
        self._random = random = np.random.default_rng(seed)
        self._canopy, self._landmarks, self.trips = canopy, landmarks, []
        every = [(start, end) for start in LEGS for end in LEGS]
        enters_s = 0.5
        for start, end in movements or random.permutation(every).tolist():
            facts = (random.uniform(25, 55), PAINTS[random.integers(len(PAINTS))])
            self.trips.append(Trip(start, end, enters_s, *facts).delay_until_clear(self.trips, 9))
            enters_s = self.trips[-1].enters_s
        self.duration_s = max(trip.path()[1][-1] for trip in self.trips)
        self.movements = Counter((trip.start, trip.end) for trip in self.trips)

    def trip_at(self, time_s: float, pixel: tuple[float, float]) -> Trip:
        return min(self.trips, key=lambda trip: np.nan_to_num(np.hypot(*(pixels(trip.at(time_s))[0] - pixel)), nan=1e9))

    def film(self, path: Path, rate: float = 15) -> Path:
        write_video(self.frames(rate), path, rate)
        return path

    def frames(self, rate: float) -> Iterator[Frame]:
        road, times_s = self._road(), np.arange(0, self.duration_s, 1 / rate)
        places = [(trip, trip.at(times_s), trip.at(times_s + 0.02)) for trip in self.trips]
        for index, time_s in enumerate(times_s.tolist()):
            picture = road.copy()
            for trip, now, soon in places:
                if np.isfinite(heading := soon[index] - now[index]):
                    for paint, back, front, side in ((trip.paint, -2.2, 2.2, 0.9), ((70, 50, 35), 0.4, 1.1, 0.7)):
                        _fill(picture, now[index] + heading / abs(heading) * oblong(back, front, side), paint)
            if self._canopy:
                _fill(picture, oblong(-10, 10, 10), (50, 90, 50))
            yield Frame(picture, time_s)

    def _road(self) -> np.ndarray:
        road = np.full((*SIZE_PX[::-1], 3), (84, 128, 96), np.uint8)
        for x, y in self._random.uniform(-34, 34, (self._landmarks, 2)):
            _fill(road, complex(x, y) + oblong(-1.2, 1.2, 1), self._random.integers(60, 200, 3).tolist())
        for way in LEGS.values():
            _fill(road, way * oblong(0, 60, 7), (110, 110, 110))
        for way in LEGS.values():
            for start in range(10, 50, 5):
                _fill(road, way * oblong(start, start + 2.5, 0.12), (225, 225, 225))
        return road + cv2.blur(self._random.integers(0, 16, road.shape[:2], np.uint8), (3, 3))[..., None]


def scene_text() -> str:
    """Four legs, and on the north road a line with its two lanes and a zone."""

    def table(kind: str, name: str, points: object, more: str = "") -> str:
        return f'[[{kind}]]\nname = "{name}"\npoints = {pixels(points).round(1).tolist()}\n{more}\n'

    legs = [
        table("legs", name, way * (GATE_M + np.array([7j, -7j])), f'compass = "{name}"\n') for name, way in LEGS.items()
    ]
    lanes = [table("lanes", name, 20j + x + oblong(-3.5, 3.5, 4)) for name, x in (("west", -3.5), ("east", 3.5))]
    line = table("lines", "north road", 20j + np.array([-7, 7]), 'forward = "southbound"\nbackward = "northbound"\n')
    ground = [
        f"[[ground]]\npixel = {pixel}\nmetres = {metres}\n\n"
        for pixel, metres in zip(CORNERS_PX.tolist(), CORNERS_M.tolist(), strict=True)
    ]
    return "".join(
        ['name = "Drawn crossroads"\n\n', *legs, line, *lanes, table("zones", "box", oblong(-7, 7, 7)), *ground]
    )


def _fill(picture: np.ndarray, corners: np.ndarray, paint: object) -> None:
    cv2.fillPoly(picture, [(pixels(corners) * 16).round().astype(np.int32)], paint, cv2.LINE_AA, 4)
