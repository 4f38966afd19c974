"""A synthetic street video, whose true counts are known exactly."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from tallycam.boxes import Pixels
from tallycam.media.frame import Frame
from tallycam.output.video import write_video
from tallycam.traffic.scene.scene import Line

WIDTH_PX, HEIGHT_PX = 640, 360
LINE = Line(180, 180, 460, 180)
_LANES = {225: 1, 285: 1, 355: -1, 415: -1}  # each lane's centre, and whether it runs down the picture
_COLOURS = ((40, 40, 200), (200, 120, 30), (235, 235, 235), (30, 190, 230), (25, 25, 25), (60, 160, 60))
_DURATION_S = 20.0


@dataclass(frozen=True)
class _Car:
    lane_px: int
    enters_s: float
    speed_px_s: float  # positive down the picture
    length_px: int
    colour: tuple[int, int, int]

    def top_px(self, time_s: float) -> int:
        start = -self.length_px if self.speed_px_s > 0 else HEIGHT_PX
        return round(start + self.speed_px_s * (time_s - self.enters_s))


class SampleStreet:
    """Four lanes from above. Every car that enters also leaves before the end."""

    def __init__(self, seed: int = 1) -> None:
        self._random = random = np.random.default_rng(seed)
        self._cars = []
        for lane_px, heading in _LANES.items():
            speed_px_s, enters_s = heading * random.uniform(100, 170), random.uniform(0.5, 3)
            while enters_s < _DURATION_S - 5:
                colour = _COLOURS[random.integers(len(_COLOURS))]
                self._cars.append(_Car(lane_px, enters_s, speed_px_s, int(random.integers(52, 76)), colour))
                enters_s += random.uniform(1.4, 4.5)
        self.forward = sum(car.speed_px_s > 0 for car in self._cars)
        self.backward = len(self._cars) - self.forward

    def save_video(self, path: Path, rate: float = 25) -> None:
        write_video(self.frames(rate), path, rate)

    def frames(self, rate: float = 25) -> Iterator[Frame]:
        road = self._draw_road()
        for time_s in np.arange(0, _DURATION_S, 1 / rate).tolist():
            pixels = road.copy()
            for car in self._cars:
                _draw_car(pixels, car, car.top_px(time_s))
            yield Frame(pixels, time_s)

    def _draw_road(self) -> Pixels:
        road = np.full((HEIGHT_PX, WIDTH_PX, 3), (84, 128, 96), np.uint8)
        road[:, 165:475], road[:, 190:450], road[:, 318:322] = 170, 105, 230
        for top in range(0, HEIGHT_PX, 40):
            road[top : top + 20, [254, 255, 384, 385]] = 220
        grain = cv2.blur(self._random.integers(0, 24, road.shape[:2], np.uint8), (3, 3))
        return road + grain[..., None]


def _draw_car(pixels: Pixels, car: _Car, top: int) -> None:
    left, right, bottom = car.lane_px - 16, car.lane_px + 16, top + car.length_px
    cv2.rectangle(pixels, (left, top), (right, bottom), car.colour, cv2.FILLED)
    for start, end in ((0.2, 0.33), (0.7, 0.8)):
        edges = [round(top + share * car.length_px) for share in (start, end)]
        cv2.rectangle(pixels, (left + 4, edges[0]), (right - 4, edges[1]), (70, 50, 35), cv2.FILLED)
