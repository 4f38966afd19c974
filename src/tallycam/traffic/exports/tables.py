"""A count's tables. Where there was no video a cell is empty, never zero."""

import statistics
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from tallycam.output.report import Table
from tallycam.output.tables import Share
from tallycam.traffic.checks.flags import Flag, Place
from tallycam.traffic.crossings import DIRECTIONS
from tallycam.traffic.intervals import Interval, time_within
from tallycam.traffic.movements import TURNS
from tallycam.traffic.results import Count, Flow

_WHEN = ("start", "end")
_TRUST = ("coverage", "flags")
_PEAK = ("peak_hour", "peak_volume", "peak_hour_factor")
_SPEEDS = ("mean_speed_kmh", "p85_speed_kmh")
_WAYS = ("line", "direction", "lane", "from", "to", "turn", "movement")
_OUR_COLUMNS = {*_WHEN, *_TRUST, *_PEAK, *_SPEEDS, *_WAYS, "total", "raw_total", "mean_headway_s"}


def all_tables(count: Count) -> dict[str, Table]:
    """Those that the scene gives a reason for."""
    scene = count.scene
    makers = {
        "totals": totals if scene.lines else None,
        "intervals": intervals if scene.lines else None,
        "lanes": lanes if scene.lines and scene.lanes else None,
        "turns": turns if scene.legs else None,
        "movements": movements if scene.legs else None,
        "zones": zones if scene.zones else None,
        "flags": flags if count.findings else None,
        "events": events,
        "timeline": timeline,
        "corrections": corrections if count.corrections else None,
    }
    return {name: make(count) for name, make in makers.items() if make}


def totals(count: Count) -> Table:
    rows = [
        [
            line.name,
            line.called(way),
            *_measures(count, flow),
            *_peak(count, flow),
            "; ".join(count.flags_at(Place(line.name))),
        ]
        for line in count.scene.lines
        for way in DIRECTIONS
        for flow in [count.flow(line, way)]
    ]
    return Table(["line", "direction", *_measure_names(count), *_PEAK, "flags"], rows)


def intervals(count: Count) -> Table:
    flows = {(line.name, line.called(way)): count.flow(line, way) for line in count.scene.lines for way in DIRECTIONS}
    return Table([*_WHEN, "line", "direction", *_measure_names(count), *_TRUST], list(_by_interval(count, flows)))


def lanes(count: Count) -> Table:
    flows: dict[tuple[str, ...], Flow] = {}
    for line in count.scene.lines:
        for way in DIRECTIONS:
            whole = count.flow(line, way)
            for lane in [*(one.name for one in count.scene.lanes), ""]:
                flow = Flow(*([one for one in events if one.lane == lane] for events in (whole.events, whole.raw)))
                if flow.events or flow.raw:
                    flows[line.name, line.called(way), lane or "no lane"] = flow
    header = [*_WHEN, "line", "direction", "lane", *_measure_names(count), *_TRUST]
    return Table(header, list(_by_interval(count, flows)))


def turns(count: Count) -> Table:
    rows = [
        [
            one.start.name,
            one.end.name,
            TURNS[one.turn],
            one.code,
            *_volumes(count, one.flow),
            "; ".join(count.flags_at(*one.places)),
        ]
        for one in count.movements
    ]
    return Table(["from", "to", "turn", "movement", *_class_names(count), "total", "raw_total", "flags"], rows)


def movements(count: Count) -> Table:
    flows = {(one.start.name, one.end.name, TURNS[one.turn], one.code): one.flow for one in count.movements}
    header = [*_WHEN, "from", "to", "turn", "movement", *_class_names(count), "total", "raw_total", *_TRUST]
    return Table(header, list(_by_interval(count, flows, of_legs=True)))


def zones(count: Count) -> Table:
    edges_s, rows = np.array([(one.start_s, one.end_s) for one in count.intervals]), []
    for zone in count.scene.zones:
        stays = np.array(sorted((one.start_s, one.end_s) for one in count.tally.stays if one.zone == zone.name))
        stays = stays.reshape(-1, 2)
        reached_s = np.maximum.accumulate(np.append(-np.inf, stays[:, 1]))
        unshared = np.column_stack([np.maximum(stays[:, 0], reached_s[:-1]), reached_s[1:]])
        entries = np.diff(stays[:, 0].searchsorted(edges_s))[:, 0].tolist()
        columns = (entries, time_within(unshared, edges_s).tolist(), time_within(stays, edges_s).tolist())
        for one, entered, occupied_s, summed_s in zip(count.intervals, *columns, strict=True):
            cells: list[object] = [None] * 3
            if not one.is_missing:
                cells = [entered, Share(min(1, occupied_s / one.covered_s)), round(summed_s / one.covered_s, 2)]
            rows.append([*_when(count, one), zone.name, *cells, *_trust(one)])
    return Table([*_WHEN, "zone", "entries", "occupancy", "mean_present", *_TRUST], rows)


def flags(count: Count) -> Table:
    rows = [
        [finding.flag, place.line, place.leg, start, end, finding.cause, finding.remedy]
        for finding in count.findings
        for place in finding.places
        for start, end in finding.periods or [("", "")]
    ]
    return Table(["flag", "line", "leg", *_WHEN, "cause", "remedy"], rows)


def events(count: Count) -> Table:
    clock, scene, rows = count.survey.timeline, count.scene, []
    codes = {(one.start.name, one.end.name): one.code for one in count.movements}
    raw = {one.id: one for one in count.tally.events}
    for one in count.events:
        recording, line, before = clock.recording_at(one.time_s), scene.line_named(one.line), raw.get(one.id)
        was = before and " ".join(filter(None, (before.kind, before.from_leg, before.to_leg and f"to {before.to_leg}")))
        rows.append(
            [
                *(one.id, clock.label(one.time_s, "milliseconds")),
                *(clock.name_of(recording), round(one.time_s - recording.start_s, 2)),
                *(one.line, line and line.called(one.direction), one.lane, one.from_leg, one.to_leg),
                None if line else codes.get((one.from_leg, one.to_leg), "unmatched"),
                *(one.kind, scene.group(one.kind), one.speed_kmh and round(one.speed_kmh, 1)),
                count.headways_s.get(one.id),
                f"changed from {was}" if one.correction == "changed" else one.correction,
                "; ".join(
                    count.intervals[count.intervals.row_at(one.time_s)].flags_at(
                        Place(one.line), *_legs(one.from_leg, one.to_leg)
                    )
                ),
            ]
        )
    header = (
        "id time video video_s line direction lane from to movement class group speed_kmh headway_s correction flags"
    )
    return Table(header.split(), rows)


def timeline(count: Count) -> Table:
    clock = count.survey.timeline
    rows: list[list[object]] = [
        [
            clock.name_of(one),
            clock.label(one.start_s),
            *(round(s, 2) for s in (one.duration_s, one.gap_s, one.overlap_s)),
            one.source,
        ]
        for one in clock.recordings
    ]
    rows += [[error.path.name, None, None, None, None, f"unreadable: {error.reason}"] for error in clock.unreadable]
    return Table(["video", "start", "duration_s", "gap_before_s", "overlap_s", "source"], rows)


def corrections(count: Count) -> Table:
    rows = [
        [one.number, one.made_at, one.by, one.summary, one.note, count.statuses.get(one.number)]
        for one in count.corrections
    ]
    return Table(["number", "made_at", "by", "correction", "note", "status"], rows)


def _by_interval(count: Count, flows: Mapping[Any, Flow], of_legs: bool = False) -> Iterator[list[object]]:
    """Each flow's key starts with the name of its line, or with those of its two legs."""
    parts = {names: split(count, flow) for names, flow in flows.items()}
    for row, interval in enumerate(count.intervals):
        when = _when(count, interval)
        for names, part in parts.items():
            cells = (_volumes if of_legs else _measures)(count, part[row])
            places = _legs(*names[:2]) if of_legs else [Place(names[0])]
            missing, trust = Flag.MISSING in interval.flags_at(*places), _trust(interval, *places)
            yield [*when, *names, *([None] * len(cells) if missing else cells), *trust]


def split(count: Count, flow: Flow) -> list[Flow]:
    """A flow for each interval."""
    parts = [Flow() for _ in count.intervals]
    for event in flow.events:
        parts[count.intervals.row_at(event.time_s)].events.append(event)
    for event in flow.raw:
        parts[count.intervals.row_at(event.time_s)].raw.append(event)
    return parts


def _volumes(count: Count, flow: Flow) -> list[object]:
    return [*count.by_class(flow.events), len(flow.events), len(flow.raw)]


def _class_names(count: Count) -> list[str]:
    return [f"{name} (class)" if name in _OUR_COLUMNS else name for name in count.classes]


def _measure_names(count: Count) -> list[str]:
    speeds = _SPEEDS if count.scene.ground else ()
    return [*_class_names(count), "total", "raw_total", *speeds, "mean_headway_s"]


def _measures(count: Count, flow: Flow) -> list[object]:
    headways_s = [count.headways_s[one.id] for one in flow.events if one.id in count.headways_s]
    speeds = flow.speeds_kmh if count.scene.ground else ()
    return [*_volumes(count, flow), *speeds, round(statistics.fmean(headways_s), 1) if headways_s else None]


def _peak(count: Count, flow: Flow) -> tuple[object, ...]:
    peak = count.peak([flow])
    return (count.survey.timeline.label(peak.start_s), peak.volume, peak.factor) if peak else (None,) * 3


def _when(count: Count, interval: Interval) -> list[str]:
    return [count.survey.timeline.label(time_s) for time_s in (interval.start_s, interval.end_s)]


def _legs(*names: str) -> list[Place]:
    return [Place(leg=name) for name in names]


def _trust(interval: Interval, *places: Place) -> list[object]:
    return [Share(interval.covered_s / (interval.end_s - interval.start_s)), "; ".join(interval.flags_at(*places))]
