"""The report: one HTML file that an engineer can check and hand on."""

import bisect
import math
from collections.abc import Mapping, Sequence
from datetime import timedelta
from functools import partial

import numpy as np

from tallycam.output.chart_svg import render_chart
from tallycam.output.charts import (
    LIGHT_GREY,
    LIGHT_ORANGE,
    PALETTE,
    Chart,
    ChartAxis,
    ChartBand,
    ChartSeries,
    SeriesStyle,
    find_index_ranges,
)
from tallycam.output.pages import render_page
from tallycam.output.report import ReportTable
from tallycam.traffic.events.crossings import DIRECTIONS
from tallycam.traffic.events.event import TrafficEvent
from tallycam.traffic.exports import diagram
from tallycam.traffic.exports.background import make_background
from tallycam.traffic.exports.proof import StripRow, make_strips, sample_segments
from tallycam.traffic.flags import FlagPlace
from tallycam.traffic.results.count import VideoCount
from tallycam.traffic.results.tables import split_by_interval
from tallycam.traffic.results.volumes import TrafficFlow

_MAX_PROOF_MINUTES = 12
_MAX_ROWS = 400  # Longer tables are in the workbook alone.
_MAX_TICKS = 12
_MAX_COLUMNS = 100  # More intervals than this are drawn as lines.
_JUNCTION = "Junction entries"


def render_report(count: VideoCount, tables: Mapping[str, ReportTable]) -> str:
    scene, timeline = count.scene, count.footage.timeline
    volumes = {
        line.name: {line.direction_name(direction): count.flow(line, direction) for direction in DIRECTIONS}
        for line in scene.lines
    }
    places = {line.name: [FlagPlace(line.name)] for line in scene.lines}
    if scene.legs:
        places[_JUNCTION] = [FlagPlace(leg=leg.name) for leg in scene.legs]
        volumes[_JUNCTION] = {
            f"from {leg.name}": TrafficFlow(
                [event for movement in count.movements if movement.start is leg for event in movement.flow.events]
            )
            for leg in scene.legs
        }
    return render_page(
        "tallycam.traffic.exports",
        "study.html",
        title=scene.name or timeline.videos[0].path.stem,
        subtitle=f"Traffic count, {_format_time(count, 0, True)} to {_format_time(count, timeline.end_s, True)}"
        + (f" ({timeline.zone})" if timeline.origin else " from the start"),
        count=count,
        figures=_headline_figures(count),
        tables={name: _format_table(table, count) for name, table in tables.items() if len(table.rows) <= _MAX_ROWS},
        charts=[
            (name, render_chart(_chart_volumes(count, name, flows, places[name]))) for name, flows in volumes.items()
        ],
        background=make_background(count),
        arrows=diagram.layout_arrows(count.movements),
        outward=diagram.outward,
        palette=PALETTE,
        strips=_mark_strips(count, make_strips(count, sample_segments(count, _MAX_PROOF_MINUTES))),
        clock=partial(_format_time, count),
    )


def _format_time(count: VideoCount, time_s: float, dated: bool = False) -> str:
    label = count.footage.timeline.format_time(time_s)
    return (label[:19].replace("T", " ") if dated else label[11:19]) if count.footage.timeline.origin else label


def _headline_figures(count: VideoCount) -> dict[str, object]:
    figures: dict[str, object] = {"Video counted": str(timedelta(seconds=round(count.duration_s)))}
    flows = [count.flow(line, direction) for line in count.scene.lines for direction in DIRECTIONS]
    if flows:
        figures["Crossings"] = sum(len(flow.events) for flow in flows)
    if count.scene.legs:
        flows = [movement.flow for movement in count.movements]
        figures["Turning movements"] = sum(len(flow.events) for flow in flows)
        figures["Fit no movement"] = None if count.unmatched_share is None else f"{count.unmatched_share:.0%}"
    if (count.scene.legs or len(count.scene.lines) == 1) and (peak := count.peak_hour(flows)):
        figures[f"Peak hour, from {_format_time(count, peak.start_s)[:5]}"] = peak.volume
        figures["Peak-hour factor"] = f"{peak.factor:.2f}"
    return figures | {"Corrections": len(count.corrections)}


def _format_table(table: ReportTable, count: VideoCount) -> ReportTable:
    """Return the table with words for headers, shorter times, and no column that is empty throughout."""
    units = {"_kmh": " (km/h)", "_s": " (s)"}
    hidden = {"end"} | (set() if count.corrections else {"raw_total"})
    filled = (index for index in range(len(table.header)) if any(row[index] not in (None, "") for row in table.rows))
    columns = [index for index in filled if table.header[index] not in hidden]
    times = {index for index in columns if table.header[index] in ("start", "time", "peak_hour", "made_at")}

    def words(name: str) -> str:
        for suffix, unit in units.items():
            name = name.removesuffix(suffix) + unit * name.endswith(suffix)
        return name.replace("p85_", "85th percentile ").replace("_", " ").capitalize()

    header = [name if name in count.scene.groups.values() else words(name) for name in table.header]
    rows = [
        [str(row[i])[:19].replace("T", " ") if i in times and row[i] else row[i] for i in columns] for row in table.rows
    ]
    return ReportTable([header[index] for index in columns], rows)


def _chart_volumes(
    count: VideoCount, name: str, flows: Mapping[str, TrafficFlow], places: Sequence[FlagPlace]
) -> Chart:
    rows = range(len(count.intervals))
    missing = np.array([interval.is_missing for interval in count.intervals], bool)
    flagged = np.array([bool(interval.flags_at(*places)) for interval in count.intervals], bool)
    style = SeriesStyle.STEPS if len(rows) > _MAX_COLUMNS else SeriesStyle.COLUMNS
    series = []
    for flow_name, flow in flows.items():
        volumes = np.array([len(part.events) for part in split_by_interval(count, flow)], float)
        volumes[missing & (volumes == 0)] = np.nan
        series.append(ChartSeries(style, rows, volumes.tolist(), flow_name))
    bands = [
        ChartBand(find_index_ranges((flagged & ~missing).tolist()), LIGHT_ORANGE, "partial or flagged"),
        ChartBand(find_index_ranges((flagged & missing).tolist()), LIGHT_GREY, "no video"),
    ]
    ticks = {
        float(row): _format_time(count, count.intervals[row].start_s)[: None if count.interval_s % 60 else -3]
        for row in rows[:: math.ceil(len(rows) / _MAX_TICKS)]
    }
    margin = 0.5 + max(0, 6 - len(rows)) / 2  # A few columns would otherwise be very wide.
    time_axis = ChartAxis(limits=(-margin, len(rows) - 1 + margin), ticks=ticks)
    unit = f"per {count.interval_s:g} s" if count.interval_s % 60 else f"per {count.interval_s / 60:g} min"
    return Chart(f"Volumes at {name}", series, time_axis, ChartAxis(unit, is_count=True), bands, (648, 175))


StripMark = tuple[TrafficEvent, float, bool]  # with its place along the line, and whether it goes forward


def _mark_strips(
    count: VideoCount, rows_by_gate: Mapping[str, Sequence[StripRow]]
) -> list[tuple[str, Sequence[str], list[tuple[StripRow, list[StripMark]]]]]:
    """Return each line's name, the names of its two directions, and its rows with their marks."""
    strips = []
    for line in count.scene.lines:
        marks = [
            (event, event.position, event.direction == "forward") for event in count.events if event.line == line.name
        ]
        strips.append((line.name, line.direction_names, _assign_to_rows(rows_by_gate[line.name], marks)))
    for leg in count.scene.legs:
        leg_events = (event for event in count.events if (event.from_leg or event.to_leg) == leg.name)
        marks = [
            (event, float(np.clip(leg.gate.project(event.bottom_centre), 0, 1)), event.is_movement)
            for event in leg_events
        ]
        strips.append(
            (
                f"Leg {leg.name}",
                ("entering", "fits no movement"),
                _assign_to_rows(rows_by_gate[f"leg {leg.name}"], marks),
            )
        )
    return strips  # type: ignore[return-value]


def _assign_to_rows(rows: Sequence[StripRow], marks: Sequence[StripMark]) -> list[tuple[StripRow, list[StripMark]]]:
    filled: list[tuple[StripRow, list[StripMark]]] = [(row, []) for row in rows]
    for mark in marks if rows else ():
        row, row_marks = filled[max(0, bisect.bisect(rows, mark[0].time_s, key=lambda row: row.start_s) - 1)]
        if 0 <= mark[0].time_s - row.start_s <= row.length_s:
            row_marks.append(mark)
    return filled
