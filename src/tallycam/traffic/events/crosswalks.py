"""Pedestrians and cyclists who cross a leg of a junction: they travel along its gate, and not through it."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from tallycam.boxes import Floats, bottom_centres, sizes
from tallycam.tracking.track import Track
from tallycam.traffic.events.crossings import Crossing, find_all_crossings
from tallycam.traffic.events.event import TrafficEvent
from tallycam.traffic.scene.scene import COMPASS, UNMOTORISED, Leg, Line

# How far from the gate someone may pass its middle: both in its lengths, and in their own heights.
_REACH_LENGTHS, _REACH_HEIGHTS = 0.35, 3.0
_MIN_TRAVEL_HEIGHTS = 1.5  # A post on an island is taken for a person, and passing traffic drags its box along.
_HEADING_S = 1.5
_SIDE_NAMES = dict(
    zip(
        COMPASS,
        ("north", "north-east", "east", "south-east", "south", "south-west", "west", "north-west"),
        strict=True,
    )
)


def name_direction(leg: Leg, direction: str) -> str:
    """`forward` is clockwise round the junction, and so eastbound on the north leg."""
    turn = 2 if direction == "forward" else -2
    return f"{_SIDE_NAMES[COMPASS[(COMPASS.index(leg.compass) + turn) % len(COMPASS)]]}bound"


class Crosswalks:
    """Each leg gets a line along the middle of its road. An event has that leg as `from_leg`, and a direction."""

    def __init__(self, legs: Sequence[Leg]) -> None:
        centre = np.mean([leg.gate.ends for leg in legs], axis=(0, 1))
        self._middle_lines: dict[Leg, Line] = {}
        for leg in legs:
            middle, reach = np.array(leg.gate.point_at(0.5)), max(1, _REACH_LENGTHS * leg.gate.length_px)
            outward = leg.gate.forward * (-reach if leg.gate.signed_distance(centre) > 0 else reach)
            self._middle_lines[leg] = Line.through([middle - outward, middle + outward])

    def find_passes(
        self, tracks: Sequence[Track], movements: Sequence[TrafficEvent | None]
    ) -> Iterator[tuple[Crossing, TrafficEvent]]:
        """`movements` has each track's way through the junction, which shows the cyclists who ride on the road."""
        users = [pair for pair in zip(tracks, movements, strict=True) if pair[0].class_name in UNMOTORISED]
        for leg, line in self._middle_lines.items():
            for (track, movement), crossings in zip(
                users, find_all_crossings([track for track, _ in users], line), strict=True
            ):
                legs_used = {movement.from_leg, movement.to_leg} if movement else set()
                if track.class_name == "bicycle" and legs_used - {"", leg.name}:
                    continue
                for crossing in crossings:
                    if self._is_on_crosswalk(track, crossing.time_s, leg):
                        point, direction = line.point_at(crossing.position), crossing.direction
                        yield (
                            crossing,
                            TrafficEvent(crossing.time_s, track.class_name, point, "", direction, from_leg=leg.name),
                        )

    def _is_on_crosswalk(self, track: Track, time_s: float, leg: Leg) -> bool:
        boxes = track.box_at(np.clip(time_s + _HEADING_S * np.array([-1, 0, 1]), track.start_s, track.end_s))
        (before, point, after), height_px = bottom_centres(boxes), sizes(boxes)[1, 1]
        along_gate = self._middle_lines[leg].forward
        distances_px = {other: _measure_distance_px(other.gate, point) for other in self._middle_lines}
        return bool(
            distances_px[leg] <= min(_REACH_HEIGHTS * height_px, *distances_px.values())
            and abs((after - before) @ along_gate) > abs((after - before) @ leg.gate.forward)
            and np.ptp(bottom_centres(track.xyxy) @ along_gate) >= _MIN_TRAVEL_HEIGHTS * height_px
        )


def _measure_distance_px(gate: Line, point: Floats) -> float:
    return math.dist(point, gate.point_at(float(np.clip(gate.project(point), 0, 1))))
