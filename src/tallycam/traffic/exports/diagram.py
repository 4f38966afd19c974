"""The geometry of the turning diagram, with north up, in a square from -100 to 100."""

import cmath
from collections.abc import Sequence
from dataclasses import dataclass

from tallycam.traffic.results.volumes import Movement
from tallycam.traffic.scene.scene import COMPASS, Leg

_RADIUS = 58
_TURN_OFFSETS = {"U": 4, "L": 11, "T": 19, "R": 27}  # from the road's centre line, for traffic that keeps right


@dataclass(frozen=True)
class Arrow:
    path: str
    width: float
    label_at: complex
    movement: Movement


def outward(leg: Leg) -> complex:
    return cmath.exp(1j * cmath.pi * (COMPASS.index(leg.compass) / 4 - 0.5))


def layout_arrows(movements: Sequence[Movement]) -> list[Arrow]:
    busiest = max((len(movement.flow.events) for movement in movements), default=0)
    arrows = []
    for movement in movements:
        if movement.flow.events:
            inward, onward, offset = outward(movement.start), outward(movement.end), _TURN_OFFSETS[movement.turn]
            start, end = inward * (_RADIUS - 1j * offset), onward * (_RADIUS + 1j * offset)
            pull = min(0.45 * abs(end - start) + 8, 45)
            points = (start, start - pull * inward, end - pull * onward, end)
            path = "M{} C{} {} {}".format(*(f"{point.real:.1f},{point.imag:.1f}" for point in points))
            arrows.append(Arrow(path, 0.6 + 5 * len(movement.flow.events) / busiest, start + 6 * inward, movement))
    return arrows
