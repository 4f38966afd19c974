"""A count's tables. Where there was no video, or it was excluded, a cell is empty, never zero."""

import bisect
import itertools
import statistics
from collections.abc import Iterator, Mapping, Sequence
from operator import attrgetter
from typing import Any

import numpy as np

from tallycam.output.report import ReportTable
from tallycam.output.tables import Share
from tallycam.traffic.events.crossings import DIRECTIONS
from tallycam.traffic.events.event import EventChange, TrafficEvent
from tallycam.traffic.events.intervals import Interval, time_within
from tallycam.traffic.events.movements import TURNS
from tallycam.traffic.flags import FlagPlace
from tallycam.traffic.results.banned_turns import banned_turns_table
from tallycam.traffic.results.queues import queues_table
from tallycam.traffic.results.volumes import TrafficFlow, Volumes
from tallycam.traffic.scene.details import SpeedUnit

_TIME_COLUMNS = ("start", "end")
_QUALITY_COLUMNS = ("coverage", "flags")
_PEAK_COLUMNS = ("peak_hour", "peak_volume", "peak_hour_factor")
_SPEED_COLUMNS = ("mean_speed_kmh", "p85_speed_kmh")
_MPH_COLUMNS = ("mean_speed_mph", "p85_speed_mph")
_FLOW_COLUMNS = ("line", "direction", "lane", "from", "to", "turn", "movement")
_RESERVED_COLUMNS = {
    *_TIME_COLUMNS,
    *_QUALITY_COLUMNS,
    *_PEAK_COLUMNS,
    *_SPEED_COLUMNS,
    *_FLOW_COLUMNS,
    "total",
    "raw_total",
    "motor_total",
    *_MPH_COLUMNS,
    "mean_headway_s",
}


def all_tables(count: Volumes) -> dict[str, ReportTable]:
    """Make the tables that apply to the count's scene."""
    scene = count.scene
    makers = {
        "totals": totals_table if scene.lines else None,
        "intervals": intervals_table if scene.lines else None,
        "lanes": lanes_table if scene.lines and scene.lanes else None,
        "turns": turns_table if scene.legs else None,
        "movements": movements_table if scene.legs else None,
        "zones": zones_table if scene.zones else None,
        "queues": queues_table if scene.zones and count.raw.zone_waits is not None else None,
        "banned_turns": banned_turns_table if any(leg.banned for leg in scene.legs) else None,
        "flags": flags_table if count.findings else None,
        "events": events_table,
        "timeline": timeline_table,
        "corrections": corrections_table if count.corrections else None,
    }
    return {name: make(count) for name, make in makers.items() if make}


def totals_table(count: Volumes) -> ReportTable:
    rows = [
        [
            line.name,
            line.direction_name(direction),
            *_measure_cells(count, flow),
            *_peak_cells(count, flow),
            "; ".join(count.flags_at(FlagPlace(line.name))),
            *_motor_cells(count, flow),
        ]
        for line in count.scene.lines
        for direction in DIRECTIONS
        for flow in [count.flow(line, direction)]
    ]
    return ReportTable(
        ["line", "direction", *_measure_columns(count), *_PEAK_COLUMNS, "flags", *_motor_columns(count)], rows
    )


def intervals_table(count: Volumes) -> ReportTable:
    flows = {
        (line.name, line.direction_name(direction)): count.flow(line, direction)
        for line in count.scene.lines
        for direction in DIRECTIONS
    }
    return ReportTable(
        [*_TIME_COLUMNS, "line", "direction", *_measure_columns(count), *_QUALITY_COLUMNS, *_motor_columns(count)],
        list(_interval_rows(count, flows)),
    )


def lanes_table(count: Volumes) -> ReportTable:
    flows: dict[tuple[str, ...], TrafficFlow] = {}
    for line in count.scene.lines:
        for direction in DIRECTIONS:
            whole = count.flow(line, direction)
            for lane in [*(lane.name for lane in count.scene.lanes), ""]:
                events, raw = ([event for event in own if event.lane == lane] for own in (whole.events, whole.raw))
                flow = TrafficFlow(events, raw)
                if flow.events or flow.raw:
                    flows[line.name, line.direction_name(direction), lane or "no lane"] = flow
    header = [*_TIME_COLUMNS, "line", "direction", "lane", *_measure_columns(count), *_QUALITY_COLUMNS]
    return ReportTable([*header, *_motor_columns(count)], list(_interval_rows(count, flows)))


def turns_table(count: Volumes) -> ReportTable:
    rows = [
        [
            movement.start.name,
            movement.end.name,
            TURNS[movement.turn],
            movement.code,
            *_volume_cells(count, movement.flow),
            "; ".join(count.flags_at(*movement.places)),
        ]
        for movement in count.movements
    ]
    return ReportTable(["from", "to", "turn", "movement", *_class_columns(count), "total", "raw_total", "flags"], rows)


def movements_table(count: Volumes) -> ReportTable:
    flows = {
        (movement.start.name, movement.end.name, TURNS[movement.turn], movement.code): movement.flow
        for movement in count.movements
    }
    header = [
        *_TIME_COLUMNS,
        "from",
        "to",
        "turn",
        "movement",
        *_class_columns(count),
        "total",
        "raw_total",
        *_QUALITY_COLUMNS,
    ]
    return ReportTable(header, list(_interval_rows(count, flows, of_legs=True)))


def zones_table(count: Volumes) -> ReportTable:
    edges_s, rows = np.array([(interval.start_s, interval.end_s) for interval in count.intervals]), []
    for zone in count.scene.zones:
        visits_s = np.array(
            sorted((visit.start_s, visit.end_s) for visit in count.raw.zone_visits if visit.zone == zone.name)
        )
        visits_s = visits_s.reshape(-1, 2)
        reached_s = np.maximum.accumulate(np.append(-np.inf, visits_s[:, 1]))
        unshared = np.column_stack([np.maximum(visits_s[:, 0], reached_s[:-1]), reached_s[1:]])
        entries = np.diff(visits_s[:, 0].searchsorted(edges_s))[:, 0].tolist()
        columns = (entries, time_within(unshared, edges_s).tolist(), time_within(visits_s, edges_s).tolist())
        for interval, entry_count, occupied_s, summed_s in zip(count.intervals, *columns, strict=True):
            cells: list[object] = [None] * 3
            if interval.is_usable():
                cells = [
                    entry_count,
                    Share(min(1, occupied_s / interval.covered_s)),
                    round(summed_s / interval.covered_s, 2),
                ]
            rows.append([*_time_cells(count, interval), zone.name, *cells, *_quality_cells(interval)])
    return ReportTable([*_TIME_COLUMNS, "zone", "entries", "occupancy", "mean_present", *_QUALITY_COLUMNS], rows)


def flags_table(count: Volumes) -> ReportTable:
    rows = [
        [finding.flag, place.line, place.leg, start, end, finding.cause, finding.remedy]
        for finding in count.findings
        for place in finding.places
        for start, end in finding.periods or [("", "")]
    ]
    return ReportTable(["flag", "line", "leg", *_TIME_COLUMNS, "cause", "remedy"], rows)


def events_table(count: Volumes) -> ReportTable:
    timeline, scene, rows = count.footage.timeline, count.scene, []
    codes = {(movement.start.name, movement.end.name): movement.code for movement in count.movements}
    raw = {event.id: event for event in count.raw.events}
    for event in count.events:
        video, line, raw_event = timeline.video_at(event.time_s), scene.find_line(event.line), raw.get(event.id)
        original = raw_event and " ".join(
            filter(None, (raw_event.class_name, raw_event.from_leg, raw_event.to_leg and f"to {raw_event.to_leg}"))
        )
        rows.append(
            [
                *(event.id, timeline.format_time(event.time_s, "milliseconds")),
                *(timeline.video_name(video), round(event.time_s - video.start_s, 2)),
                *(event.line, line and line.direction_name(event.direction), event.lane, event.from_leg, event.to_leg),
                None if line else codes.get((event.from_leg, event.to_leg), "unmatched"),
                *(event.class_name, scene.group(event.class_name), event.speed_kmh and round(event.speed_kmh, 1)),
                count.headways_s.get(event.id),
                f"changed from {original}" if event.correction == EventChange.CHANGED else event.correction,
                "; ".join(
                    count.intervals[count.intervals.row_at(event.time_s)].flags_at(
                        FlagPlace(event.line), *_leg_places(event.from_leg, event.to_leg)
                    )
                ),
            ]
        )
    header = (
        "id time video video_s line direction lane from to movement class group speed_kmh headway_s correction flags"
    )
    return ReportTable(header.split(), rows)


def timeline_table(count: Volumes) -> ReportTable:
    timeline = count.footage.timeline
    rows: list[list[object]] = [
        [
            timeline.video_name(video),
            timeline.format_time(video.start_s),
            *(round(seconds, 2) for seconds in (video.duration_s, video.gap_s, video.overlap_s)),
            video.source,
        ]
        for video in timeline.videos
    ]
    rows += [[error.path.name, None, None, None, None, f"unreadable: {error.reason}"] for error in timeline.unreadable]
    return ReportTable(["video", "start", "duration_s", "gap_before_s", "overlap_s", "source"], rows)


def corrections_table(count: Volumes) -> ReportTable:
    rows = [
        [
            correction.number,
            correction.made_at,
            correction.by,
            correction.summary,
            correction.note,
            count.correction_statuses.get(correction.number),
        ]
        for correction in count.corrections
    ]
    return ReportTable(["number", "made_at", "by", "correction", "note", "status"], rows)


def _interval_rows(count: Volumes, flows: Mapping[Any, TrafficFlow], of_legs: bool = False) -> Iterator[list[object]]:
    """Each flow's key starts with the name of its line, or with those of its two legs."""
    parts = {names: split_by_interval(count, flow) for names, flow in flows.items()}
    for row, interval in enumerate(count.intervals):
        time_cells = _time_cells(count, interval)
        for names, part in parts.items():
            cells = (_volume_cells if of_legs else _measure_cells)(count, part[row])
            places = _leg_places(*names[:2]) if of_legs else [FlagPlace(names[0])]
            quality = _quality_cells(interval, *places)
            motor_cells = [] if of_legs else _motor_cells(count, part[row])
            if not interval.is_usable(*places):
                cells, motor_cells = [None] * len(cells), [None] * len(motor_cells)
            yield [*time_cells, *names, *cells, *quality, *motor_cells]


def split_by_interval(count: Volumes, flow: TrafficFlow) -> list[TrafficFlow]:
    """Return a flow for each interval."""
    starts_s = [interval.start_s for interval in count.intervals][1:]

    def split(events: Sequence[TrafficEvent]) -> Iterator[list[TrafficEvent]]:
        ordered = sorted(events, key=attrgetter("time_s"))
        cuts = [bisect.bisect_left(ordered, start_s, key=attrgetter("time_s")) for start_s in starts_s]
        return (ordered[first:stop] for first, stop in itertools.pairwise([0, *cuts, len(ordered)]))

    return list(map(TrafficFlow, split(flow.events), split(flow.raw)))


def _volume_cells(count: Volumes, flow: TrafficFlow) -> list[object]:
    cells: list[object] = [*count.count_by_class(flow.events), len(flow.events), len(flow.raw)]
    return [None] * len(cells) if flow.is_excluded else cells


def _class_columns(count: Volumes) -> list[str]:
    return [f"{name} (class)" if name in _RESERVED_COLUMNS else name for name in count.classes]


def _measure_columns(count: Volumes) -> list[str]:
    speeds = _SPEED_COLUMNS if count.scene.homography else ()
    return [*_class_columns(count), "total", "raw_total", *speeds, "mean_headway_s"]


def _measure_cells(count: Volumes, flow: TrafficFlow) -> list[object]:
    by_id = count.headways_s
    headways_s = [headway_s for event in flow.events if (headway_s := by_id.get(event.id)) is not None]
    speeds = flow.speeds_kmh if count.scene.homography else ()
    return [*_volume_cells(count, flow), *speeds, round(statistics.fmean(headways_s), 1) if headways_s else None]


def _motor_columns(count: Volumes) -> list[str]:
    """These come last, so that the other columns keep their places whatever the survey's units are."""
    in_mph = count.scene.homography and count.scene.details.units is SpeedUnit.MPH
    return ["motor_total", *(_MPH_COLUMNS if in_mph else ())]


def _motor_cells(count: Volumes, flow: TrafficFlow) -> list[object]:
    speeds = flow.summarise_speeds(SpeedUnit.MPH) if len(_motor_columns(count)) > 1 else ()
    return [None if flow.is_excluded else len(flow.motor_times_s), *speeds]


def _peak_cells(count: Volumes, flow: TrafficFlow) -> tuple[object, ...]:
    peak = count.peak_hour([flow])
    return (count.footage.timeline.format_time(peak.start_s), peak.volume, peak.factor) if peak else (None,) * 3


def _time_cells(count: Volumes, interval: Interval) -> list[str]:
    return [count.footage.timeline.format_time(time_s) for time_s in (interval.start_s, interval.end_s)]


def _leg_places(*names: str) -> list[FlagPlace]:
    return [FlagPlace(leg=name) for name in names]


def _quality_cells(interval: Interval, *places: FlagPlace) -> list[object]:
    return [Share(interval.covered_s / (interval.end_s - interval.start_s)), "; ".join(interval.flags_at(*places))]
