"""The turning diagram, with north up and the junction's centre at 0."""

import cmath
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from markupsafe import Markup

from tallycam.output.charts import PALETTE
from tallycam.output.svg import draw_svg, element, shorten
from tallycam.traffic.results.volumes import Movement
from tallycam.traffic.scene.details import DrivingSide
from tallycam.traffic.scene.scene import COMPASS, Leg

_RADIUS, _ROAD_END = 58, 80  # where the arrows start, and where the roads end
_HALF_WIDTH, _NARROW_HALF_WIDTH = 32, 24  # Roads that are 45 degrees apart must be narrower.
_INK, _MUTED, _ROAD = "#1c2733", "#5b6875", "#e8eef2"


@dataclass(frozen=True)
class Arrow:
    path: str
    width: float
    label_at: complex
    tip: complex
    movement: Movement
    volume: int


def outward(leg: Leg) -> complex:
    return cmath.exp(1j * cmath.pi * (COMPASS.index(leg.compass) / 4 - 0.5))


def layout_arrows(
    movements: Sequence[Movement], side: DrivingSide = DrivingSide.RIGHT, volumes: Sequence[int | None] | None = None
) -> list[Arrow]:
    """Each movement has a lane of its own, with the U-turn by the centre line. `volumes` replace the whole count's."""
    volumes = volumes or [len(movement.flow.events) for movement in movements]
    legs, busiest = _list_legs(movements), max(filter(None, volumes), default=0)
    sign, arrows = 1 if side is DrivingSide.RIGHT else -1, []
    for movement, volume in zip(movements, volumes, strict=True):
        if volume:
            lane_width = _half_width(legs) / len(legs)
            lane = sign * (legs.index(movement.end) - legs.index(movement.start)) % len(legs)
            inward, onward, offset = outward(movement.start), outward(movement.end), sign * (lane + 0.5) * lane_width
            start, end = inward * (_RADIUS - 1j * offset), onward * (_RADIUS + 1j * offset)
            pull = min(0.45 * abs(end - start) + 8, 45)
            points = (start, start - pull * inward, end - pull * onward, end)
            path = "M{} C{} {} {}".format(*map(_format_point, points))
            width = 0.6 + min(5, 0.6 * lane_width) * volume / busiest
            arrows.append(Arrow(path, width, start + 6 * inward, end, movement, volume))
    return arrows


def draw_turning_diagram(
    movements: Sequence[Movement], volumes: Sequence[int | None], side: DrivingSide, title: str
) -> Markup:
    """A volume is None where the movement has no count."""
    legs = _list_legs(movements)
    half_width, parts = _half_width(legs), [element("circle", r=_half_width(legs), fill=_ROAD)]
    for leg in legs:
        road = f"M0,0 L{_format_point(_ROAD_END * outward(leg))}"
        parts.append(element("path", d=road, stroke=_ROAD, stroke_width=2 * half_width))
    for leg in legs:
        centre_line = "M{} L{}".format(*(_format_point(radius * outward(leg)) for radius in (_RADIUS, _ROAD_END)))
        parts.append(element("path", d=centre_line, stroke=_MUTED, stroke_width=0.4, stroke_dasharray="2 2"))
        pairs = list(zip(movements, volumes, strict=True))
        entries = _format_sum([volume for movement, volume in pairs if movement.start == leg])
        exits = _format_sum([volume for movement, volume in pairs if movement.end == leg])
        room_em = 11 if _has_close_neighbour(leg, legs) else 22
        name = shorten(leg.name, room_em) if leg.name != leg.compass else leg.compass
        parts.append(_draw_text(f"in {entries}, out {exits}", 86 * outward(leg), 1j * outward(leg), 6, fill=_MUTED))
        parts.append(_draw_text(name, 95 * outward(leg), 1j * outward(leg), 7, font_weight="bold", fill=_INK))
    for arrow in layout_arrows(movements, side, volumes):
        parts += _draw_arrow(arrow, PALETTE[legs.index(arrow.movement.start)], min(6.5, half_width / len(legs)))
    parts.append(_draw_text(title, -112j, 1, 8, font_weight="bold", fill=_INK))
    parts += [element("path", d="M-98,-98 l3.5,10 l-3.5,-2.5 l-3.5,2.5z", fill=_MUTED)]
    parts.append(_draw_text("N", -98 - 82j, 1, 6, fill=_MUTED))
    return draw_svg(parts, "-108 -120 216 224", f"Turning movements: {title}", class_="turning")


def _list_legs(movements: Sequence[Movement]) -> list[Leg]:
    """Clockwise from the north."""
    return sorted({movement.start for movement in movements}, key=lambda leg: COMPASS.index(leg.compass))


def _half_width(legs: Sequence[Leg]) -> int:
    return _NARROW_HALF_WIDTH if any(_has_close_neighbour(leg, legs) for leg in legs) else _HALF_WIDTH


def _has_close_neighbour(leg: Leg, legs: Sequence[Leg]) -> bool:
    return any((COMPASS.index(leg.compass) - COMPASS.index(other.compass)) % 8 in (1, 7) for other in legs)


def _draw_arrow(arrow: Arrow, colour: str, font_size: float) -> Iterator[Markup]:
    movement, inward, onward = arrow.movement, outward(arrow.movement.start), outward(arrow.movement.end)
    title = element("title", f"{movement.start.name} to {movement.end.name}: {arrow.volume:,}")
    yield element(
        "path", title, d=arrow.path, fill="none", stroke=colour, stroke_opacity=0.85, stroke_width=arrow.width
    )
    barb = 1j * onward * (1.2 + arrow.width / 2)
    corners = (arrow.tip + barb, arrow.tip + 5 * onward, arrow.tip - barb)
    yield element("polygon", points=" ".join(map(_format_point, corners)), fill=colour)
    yield _draw_text(f"{arrow.volume:,}", arrow.label_at + 5 * inward, inward, font_size, fill=_INK)


def _draw_text(text: str, centre: complex, along: complex, size: float, **look: object) -> Markup:
    """It runs along the given direction or against it, so that it is never upside down."""
    angle = (round(math.degrees(cmath.phase(along))) + 90) % 180 - 90
    place = f"translate({_format_point(centre)}) rotate({angle})"
    return element("text", text, transform=place, y=0.35 * size, font_size=size, text_anchor="middle", **look)


def _format_sum(volumes: Sequence[int | None]) -> str:
    known = [volume for volume in volumes if volume is not None]
    return f"{sum(known):,}" if known else "\N{EN DASH}"


def _format_point(point: complex) -> str:
    return f"{point.real:.1f},{point.imag:.1f}"
