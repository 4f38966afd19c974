"""The site's picture, with what was drawn on it and some of the counted tracks."""

import numpy as np
from markupsafe import Markup

from tallycam.boxes import Floats
from tallycam.output.document import Drawing
from tallycam.output.pages import data_url
from tallycam.output.svg import draw_svg, element, estimate_width_em, shorten
from tallycam.traffic.events.event import TrafficEvent
from tallycam.traffic.exports.background import make_background
from tallycam.traffic.results.count import VideoCount
from tallycam.traffic.scene.scene import COMPASS, Line

# The hues of the charts' palette, lightened to show on a picture.
_COLOURS = ("#4fb0ff", "#ffb02e", "#4fe8b0", "#ff7a66", "#f0a0e0", "#b8e8ff", "#fff04a", "#ffffff")
_RED, _MAX_TRACKS, _MAX_LABEL_EM = "#ff3b30", 120, 22


def draw_site(count: VideoCount) -> Drawing:
    scene, (width, height) = count.scene, count.footage.bounds[2:]
    unit = max(width, 1.5 * height) / 600  # about a point, as it is printed
    legs = [leg.name for leg in sorted(scene.legs, key=lambda leg: COMPASS.index(leg.compass))]
    paths = count.raw.paths[:_MAX_TRACKS]
    parts = [
        element("image", href=data_url(make_background(count)), width=width, height=height, preserveAspectRatio="none")
    ]
    for path in paths:
        look = {"stroke": _colour_track(path.event, legs), "stroke_opacity": 0.5, "stroke_width": 0.8 * unit}
        parts.append(
            element("polyline", points=_format_points(path.points.clip(0, (width, height))), fill="none", **look)
        )
    labels: list[tuple[str, Floats, float]] = []
    for area in (*scene.lanes, *scene.zones):
        look = {"stroke": "#fff", "stroke_width": unit, "stroke_dasharray": f"{4 * unit:g}"}
        parts.append(element("polygon", points=_format_points(area.points), fill="#fff", fill_opacity=0.1, **look))
        labels.append((area.name, area.points.mean(axis=0), 8 * unit))
    for gate in (*scene.lines, *(leg.gate for leg in scene.legs)):
        parts.append(
            element("polyline", points=_format_points(gate.points), fill="none", stroke=_RED, stroke_width=2.5 * unit)
        )
    for line in scene.lines:
        parts.append(_draw_arrow(line, unit))
        labels.append(
            (f"{line.name}: {line.direction_names[0]}", line.point_at(0.5) - 14 * unit * _forward(line), 11 * unit)
        )
    labels += [
        (leg.name + f" ({leg.compass})" * (leg.name != leg.compass), np.array(leg.gate.point_at(0.5)), 11 * unit)
        for leg in scene.legs
    ]
    parts += [_draw_label(text, centre, size, (width, height)) for text, centre, size in labels]
    caption = "The camera's view" + f", with {len(paths)} of the counted tracks" * bool(paths)
    caption += ". Faces and number plates are obscured."
    caption += " An arrow shows the direction that is named beside its line." * bool(scene.lines)
    return Drawing(
        draw_svg(parts, f"0 0 {width} {height}", "The site, with its lines and tracks", class_="road"), caption
    )


def _colour_track(event: TrafficEvent, legs: list[str]) -> str:
    if event.from_leg:
        return _COLOURS[legs.index(event.from_leg)]
    return "#aaa" if not event.line else "#3fd0ff" if event.direction == "backward" else "#ffd23f"


def _format_points(points: Floats) -> str:
    return " ".join(f"{x:.0f},{y:.0f}" for x, y in points.tolist())


def _forward(line: Line) -> Floats:
    return line.forward_at(line.point_at(0.5))


def _draw_arrow(line: Line, unit: float) -> Markup:
    middle, ahead = complex(*line.point_at(0.5)), unit * complex(*_forward(line))
    corners = (middle + 7j * ahead, middle + 13 * ahead, middle - 7j * ahead)
    return element("polygon", points=" ".join(f"{corner.real:.1f},{corner.imag:.1f}" for corner in corners), fill=_RED)


def _draw_label(name: str, centre: Floats, size: float, bounds: tuple[int, int]) -> Markup:
    """It is moved into the picture if it would stick out."""
    text = shorten(name, _MAX_LABEL_EM)
    width, height = size * (0.9 * estimate_width_em(text) + 0.9), 1.5 * size
    left, top = (
        min(max(0.0, float(at) - extent / 2), limit - extent)
        for at, extent, limit in zip(centre, (width, height), bounds, strict=True)
    )
    patch = element("rect", x=left, y=top, width=width, height=height, rx=0.2 * size, fill="#000", fill_opacity=0.7)
    return patch + element(
        "text", text, x=left + width / 2, y=top + 1.1 * size, font_size=size, text_anchor="middle", fill="#fff"
    )
