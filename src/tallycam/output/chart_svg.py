"""Drawing a chart as inline SVG. The browser draws the text, so names in any script show and can be searched."""

import itertools
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from markupsafe import Markup

from tallycam.output.charts import LIGHT_GREY, PALETTE, Chart, ChartAxis, ChartSeries, SeriesStyle
from tallycam.output.svg import draw_svg, element, estimate_width_em

_TEXT_COLOUR, _LABEL_COLOUR = "#1c2733", "#5b6875"
_FONT_PT, _LINE_PT, _GAP_PT = 9.5, 13, 6
_MAX_TICK_STEPS = 6
_COLUMN_WIDTH, _ROW_HEIGHT = 0.8, 0.6  # as shares of the distance to the next
_MARKERS = (
    "m-3.5 0a3.5 3.5 0 1 0 7 0a3.5 3.5 0 1 0-7 0",
    "m-3-3h6v6h-6z",
    "m0-4.5l4 4.5l-4 4.5l-4-4.5z",
    "m0-4l4 7h-8z",
)
_SMALL_DOTS_FROM = 300


@dataclass(frozen=True)
class _Scale:
    """Turns values on an axis into positions in the picture."""

    limits: tuple[float, float]
    ends_pt: tuple[float, float]
    is_log: bool

    def __call__(self, value: float) -> float:
        low, high, value = map(math.log if self.is_log else float, (*self.limits, value))
        return round(self.ends_pt[0] + (value - low) / (high - low) * (self.ends_pt[1] - self.ends_pt[0]), 2)


def render_chart(chart: Chart) -> Markup:
    """The chart as an <svg> element."""
    x_limits, x_ticks = _fit_axis(chart.x_axis, [x for series in chart.series for x in series.x])
    y_values = [y for series in chart.series for y in itertools.chain(series.y, *series.y_intervals)]
    y_limits, y_ticks = _fit_axis(chart.y_axis, y_values)

    width_pt, height_pt = chart.size_pt
    y_labels_pt = min(max(map(_estimate_width_pt, y_ticks.values()), default=0), width_pt / 2)
    left_pt = max(y_labels_pt + 2 * _GAP_PT + _LINE_PT * bool(chart.y_axis.title), 3 * _GAP_PT)
    right_pt = width_pt - 5 * _GAP_PT
    legend, legend_pt = _draw_legend(chart, left_pt, width_pt)
    height_pt += legend_pt
    x_lines = max((label.count("\n") + 1 for label in x_ticks.values()), default=0) + bool(chart.x_axis.title)
    x = _Scale(x_limits, (left_pt, right_pt), chart.x_axis.is_log)
    y = _Scale(y_limits, (height_pt - x_lines * _LINE_PT - _GAP_PT, legend_pt + 2 * _GAP_PT), chart.y_axis.is_log)

    parts = [*legend, *_draw_bands(chart, x, y), *_draw_axes(chart, x, x_ticks, y, y_ticks)]
    for index, series in enumerate(chart.series):
        parts += _draw_series(series, index, len(chart.series), x, y)
    return draw_svg(parts, f"0 0 {width_pt:g} {height_pt:g}", chart.description, class_="chart", font_size=_FONT_PT)


def _fit_axis(axis: ChartAxis, values: Iterable[float]) -> tuple[tuple[float, float], Mapping[float, str]]:
    """The limits and the labelled ticks, chosen from the values where the axis does not give them."""
    finite = [value for value in values if math.isfinite(value)] or [1]
    low, high = min(finite), max(finite)
    if axis.limits:
        low, high = axis.limits
    elif axis.is_log:
        low, high = low / 3.3, high * 3.3  # The range then holds at least one power of 10.
    elif axis.is_count:
        low, high = 0, 1.08 * max(high, 1)
    else:
        margin = 0.05 * ((high - low) or abs(high) or 1)
        low, high = low - margin, high + margin
    if axis.ticks is not None:
        return (low, high), axis.ticks
    if axis.is_log:
        ticks = [10.0**power for power in range(math.ceil(math.log10(low)), math.floor(math.log10(high)) + 1)]
    else:
        min_step = max((high - low) / _MAX_TICK_STEPS, 1 if axis.is_count else 0)
        power = 10.0 ** math.floor(math.log10(min_step))
        step = next(factor * power for factor in (1, 2, 5, 10) if factor * power >= min_step)
        ticks = [count * step for count in range(math.ceil(low / step), math.floor(high / step) + 1)]
    return (low, high), {tick: f"{tick:,.10g}" for tick in ticks}


def _draw_legend(chart: Chart, left_pt: float, right_pt: float) -> tuple[list[Markup], float]:
    """The entries above the plot, on as many lines as they need, and their height."""
    entries = [(series.name, *_choose_symbol(series, index)) for index, series in enumerate(chart.series)]
    entries += [(band.name, band.colour, _MARKERS[1]) for band in chart.bands if band.ranges]
    parts, x_pt, y_pt = list[Markup](), left_pt, _LINE_PT / 2 + 1
    for name, colour, marker in entries:
        if not name:
            continue
        width_pt = _estimate_width_pt(name) + 4 * _GAP_PT
        if x_pt > left_pt and x_pt + width_pt > right_pt:
            x_pt, y_pt = left_pt, y_pt + _LINE_PT
        symbol = element("path", d=f"M{x_pt + 4:g} {y_pt:g}{marker}", fill=colour, stroke=colour, stroke_width=2)
        parts += [symbol, _draw_text(name, x_pt + 2 * _GAP_PT, y_pt, "start", _TEXT_COLOUR)]
        x_pt += width_pt
    return parts, y_pt if parts else 0


def _choose_symbol(series: ChartSeries, index: int) -> tuple[str, str]:
    """The colour and the marker's path. Markers differ in shape too, since there may be more of them than colours."""
    shape = (index + index // len(PALETTE)) % len(_MARKERS) if series.style is SeriesStyle.MARKERS else 1
    return PALETTE[index % len(PALETTE)], _MARKERS[shape]


def _draw_bands(chart: Chart, x: _Scale, y: _Scale) -> Iterator[Markup]:
    for band in chart.bands:
        for x_range in band.ranges:
            yield _draw_rectangle(map(x, x_range), y.ends_pt, band.colour)


def _draw_axes(
    chart: Chart, x: _Scale, x_ticks: Mapping[float, str], y: _Scale, y_ticks: Mapping[float, str]
) -> Iterator[Markup]:
    (left, right), (bottom, top) = x.ends_pt, y.ends_pt
    rules = [f"M{left:g} {top:g}V{bottom:g}H{right:g}", *(f"M{x(tick):g} {bottom:g}v3" for tick in x_ticks)]
    if not any(series.style is SeriesStyle.ROWS for series in chart.series):
        rules += [f"M{left:g} {y(tick):g}H{right:g}" for tick in y_ticks]
    yield element("path", d="".join(rules), fill="none", stroke=LIGHT_GREY, stroke_width=0.8)
    for tick, label in y_ticks.items():
        yield _draw_text(label, left - _GAP_PT, y(tick), "end")
    title_line = 1
    for tick, label in x_ticks.items():
        for line, text in enumerate(label.split("\n")):
            yield _draw_text(text, x(tick), bottom + (line + 0.85) * _LINE_PT)
            title_line = max(title_line, line + 1)
    if chart.x_axis.title:
        yield _draw_text(chart.x_axis.title, (left + right) / 2, bottom + (title_line + 0.85) * _LINE_PT)
    if chart.y_axis.title:
        title = _draw_text(chart.y_axis.title, -(top + bottom) / 2, _LINE_PT / 2)
        yield element("g", title, transform="rotate(-90)")


def _draw_series(series: ChartSeries, index: int, series_count: int, x: _Scale, y: _Scale) -> Iterator[Markup]:
    colour, marker = _choose_symbol(series, index)
    all_points = zip(series.x, series.y, strict=True)
    runs = [list(run) for is_gap, run in itertools.groupby(all_points, lambda xy: math.isnan(xy[1])) if not is_gap]
    points = list(itertools.chain.from_iterable(runs))
    match series.style:
        case SeriesStyle.LINE | SeriesStyle.LINE_WITH_MARKERS:
            yield _draw_lines([_trace(run, x, y) for run in runs], colour, 1.5)
            if series.style is SeriesStyle.LINE_WITH_MARKERS:
                yield _draw_lines([_trace([point], x, y) + "h0" for point in points], colour, 5)
        case SeriesStyle.SCATTER:
            radius_pt = 2.6 if len(points) < _SMALL_DOTS_FROM else 1.4
            dots = (element("circle", cx=x(at), cy=y(value), r=radius_pt) for at, value in points)
            yield element("g", Markup("").join(dots), fill=colour, fill_opacity=0.55)
        case SeriesStyle.MARKERS:
            intervals = zip(series.x, series.y_intervals, strict=False)
            yield _draw_lines([_trace([(at, low), (at, high)], x, y) for at, (low, high) in intervals], colour, 1)
            yield element("path", d="".join(_trace([point], x, y) + marker for point in points), fill=colour)
        case SeriesStyle.STEPS:
            yield _draw_lines([_trace(_make_steps(run), x, y) for run in runs], colour, 1)
        case SeriesStyle.FILLED_STEPS:
            outlines = ([(run[0][0] - 0.5, 0), *_make_steps(run), (run[-1][0] + 0.5, 0)] for run in runs)
            yield element("path", d="".join(_trace(outline, x, y) for outline in outlines), fill=colour)
        case SeriesStyle.COLUMNS:
            width = _COLUMN_WIDTH / series_count
            offset = index * width - _COLUMN_WIDTH / 2
            for at, value in points:
                yield _draw_rectangle((x(at + offset), x(at + offset + width)), (y(0), y(value)), colour)
            for at, value, label in zip(series.x, series.y, series.labels, strict=False):
                yield _draw_text(label, x(at + offset + width / 2), y(value) - _LINE_PT / 2, colour=_TEXT_COLOUR)
        case SeriesStyle.ROWS:
            for value, at in points:
                yield _draw_rectangle((x(0), x(value)), (y(at - _ROW_HEIGHT / 2), y(at + _ROW_HEIGHT / 2)), colour)
            for value, at, label in zip(series.x, series.y, series.labels, strict=False):
                yield _draw_text(label, x(value) + _GAP_PT / 2, y(at), "start", _TEXT_COLOUR)


def _make_steps(points: Sequence[tuple[float, float]]) -> list[tuple[float, float]]:
    return [(at + side, value) for at, value in points for side in (-0.5, 0.5)]


def _trace(points: Iterable[tuple[float, float]], x: _Scale, y: _Scale) -> str:
    """The SVG path through the points."""
    return "M" + "L".join(f"{x(at):g} {y(value):g}" for at, value in points)


def _draw_lines(paths: Iterable[str], colour: str, width_pt: float) -> Markup:
    stroke = {"stroke": colour, "stroke_width": width_pt, "stroke_linecap": "round", "stroke_linejoin": "round"}
    return element("path", "", d="".join(paths), fill="none", **stroke)


def _draw_rectangle(x_ends_pt: Iterable[float], y_ends_pt: Iterable[float], colour: str) -> Markup:
    (left, right), (top, bottom) = sorted(x_ends_pt), sorted(y_ends_pt)
    return element("rect", x=left, y=top, width=right - left, height=bottom - top, fill=colour)


def _draw_text(text: str, x_pt: float, y_pt: float, anchor: str = "middle", colour: str = _LABEL_COLOUR) -> Markup:
    """`y_pt` is the middle of the line."""
    return element("text", text, x=x_pt, y=y_pt + 0.35 * _FONT_PT, text_anchor=anchor, fill=colour)


def _estimate_width_pt(text: str) -> float:
    return _FONT_PT * estimate_width_em(text)
