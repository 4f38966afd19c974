"""A permanent counter's results, to print or to write."""

import itertools
from dataclasses import replace
from pathlib import Path

import numpy as np

from tallycam.errors import TallycamError
from tallycam.files import atomic_write
from tallycam.live.counter.results import CameraCount
from tallycam.live.status import build_outage_table
from tallycam.output.charts import (
    LIGHT_GREY,
    Chart,
    ChartAxis,
    ChartBand,
    ChartSeries,
    SeriesStyle,
    find_index_ranges,
)
from tallycam.output.report import Report, ReportTable
from tallycam.output.tables import Share
from tallycam.traffic.exports.utdf import format_utdf
from tallycam.traffic.results import tables

_VIDEO_COLUMNS = ("raw_total", "video", "video_s", "correction")


def build_count_report(count: CameraCount, table: str | None = None) -> Report:
    """Build a report with the named table, or else with every table except that of single events."""
    scene, timeline = count.scene, count.footage.timeline
    builders = {
        "intervals": scene.lines and tables.intervals_table,
        "lanes": scene.lines and scene.lanes and tables.lanes_table,
        "movements": scene.legs and tables.movements_table,
        "zones": scene.zones and tables.zones_table,
        # Zeros for a period that was not watched would be mistaken for a count.
        "totals": scene.lines and count.duration_s and tables.totals_table,
        "turns": scene.legs and count.duration_s and tables.turns_table,
        "outages": lambda _: build_outage_table(count.outages, timeline.zone),
        "events": tables.events_table,
    }
    available = {name: build for name, build in builders.items() if callable(build)}
    if table and table not in available:
        raise TallycamError(f"This count has no table called {table!r}. Choose from: {', '.join(available)}.")
    names = [table] if table else [name for name in available if name != "events"]
    return Report(
        count.camera,
        {name.capitalize(): _drop_video_columns(available[name](count)) for name in names},
        f"{timeline.format_time(0)} to {timeline.format_time(timeline.end_s)}, in {timeline.zone}",
        {
            "crossings": len(count.events) if count.duration_s else None,
            "time counted": Share(count.duration_s / timeline.end_s),
        },
        count.notices,
        [_chart_volumes(count)],
    )


def put_latest_first(report: Report) -> Report:
    """Turn the tables by interval round. The rows of one interval keep their order."""

    def reverse(table: ReportTable) -> ReportTable:
        runs = [list(rows) for _, rows in itertools.groupby(table.rows, key=lambda row: row[0])]
        return replace(table, rows=[row for rows in reversed(runs) for row in rows])

    by_interval = {name: reverse(table) for name, table in report.tables.items() if table.header[0] == "start"}
    return replace(report, tables={**report.tables, **by_interval})


def write_utdf(count: CameraCount, out: Path) -> str:
    """Write a junction's volumes for Synchro. Returns the notes for which that format has no room."""
    if not count.scene.legs:
        raise TallycamError("A UTDF file holds turning movements, and this camera's scene has no legs.")
    volumes, notes = format_utdf(count)
    with atomic_write(out) as draft:
        draft.write_bytes(volumes.encode())
    return notes


def _drop_video_columns(table: ReportTable) -> ReportTable:
    """Drop a study's columns about video and corrections, which a live camera does not have."""
    columns = [index for index, name in enumerate(table.header) if name not in _VIDEO_COLUMNS]
    return ReportTable(
        [table.header[index] for index in columns], [[row[index] for index in columns] for row in table.rows]
    )


def _chart_volumes(count: CameraCount) -> Chart:
    intervals, timeline = count.intervals, count.footage.timeline
    volumes = np.bincount([intervals.row_at(event.time_s) for event in count.events], minlength=len(intervals))
    ticks = {
        row - 0.5: f"{timeline.to_datetime(intervals[row].start_s):%H:%M%n%d %b}"
        for row in range(0, len(intervals), -(-len(intervals) // 8))
    }
    return Chart(
        "Crossings in each interval. Grey intervals were not counted.",
        [ChartSeries(SeriesStyle.FILLED_STEPS, range(len(volumes)), volumes.tolist())],
        ChartAxis(limits=(-0.5, len(intervals) - 0.5), ticks=ticks),
        ChartAxis("crossings", is_count=True),
        [ChartBand(find_index_ranges([interval.is_missing for interval in intervals]), LIGHT_GREY)],
    )
