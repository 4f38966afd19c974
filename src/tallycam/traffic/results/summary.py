"""A count as one JSON value."""

from typing import Any

from tallycam.output.report import Report
from tallycam.traffic.events.crossings import DIRECTIONS
from tallycam.traffic.flags import FlagPlace
from tallycam.traffic.results import tables
from tallycam.traffic.results.banned_turns import banned_turns_table
from tallycam.traffic.results.queues import queues_table
from tallycam.traffic.results.volumes import TrafficFlow, Volumes, count_classes
from tallycam.traffic.scene.scene import Line


def summarise(count: Volumes) -> dict[str, Any]:
    json_tables = {
        "intervals": tables.intervals_table(count),
        "zones": tables.zones_table(count),
        "queues": queues_table(count),
        "banned_turns": banned_turns_table(count),
        "timeline": tables.timeline_table(count),
    }
    movements = [
        {
            "from": movement.start.name,
            "to": movement.end.name,
            "movement": movement.code,
            "banned": movement.is_banned,
            "classes": movement.flow.class_counts,
            "total": None if movement.flow.is_excluded else len(movement.flow.events),
            "raw_total": len(movement.flow.raw),
            "flags": count.flags_at(*movement.places),
        }
        for movement in count.movements
    ]
    return {
        "lines": [_summarise_line(count, line) for line in count.scene.lines],
        "movements": movements,
        "unmatched_share": count.unmatched_share,
        "junction_peak_hour": _summarise_peak_hour(count, [movement.flow for movement in count.movements]),
        **Report("", json_tables).as_json()["tables"],  # type: ignore[dict-item]
        "flags": count.flags,
        "findings": [finding.as_json() for finding in count.findings],
        "duration_s": round(count.duration_s, 2),
    }


def _summarise_line(count: Volumes, line: Line) -> dict[str, Any]:
    flows: dict[str, TrafficFlow] = {direction: count.flow(line, direction) for direction in DIRECTIONS}
    return {
        "name": line.name,
        "line": line.points.ravel().tolist(),
        **{direction: None if flow.is_excluded else flow.class_counts for direction, flow in flows.items()},
        "raw": {direction: count_classes(flow.raw) for direction, flow in flows.items()},
        "groups": {
            direction: None
            if flow.is_excluded
            else dict(zip(count.classes, count.count_by_class(flow.events), strict=True))
            for direction, flow in flows.items()
        },
        "speed_kmh": count.scene.homography
        and {direction: dict(zip(("mean", "p85"), flow.speeds_kmh, strict=True)) for direction, flow in flows.items()},
        "peak_hour": _summarise_peak_hour(count, list(flows.values())),
        "flags": count.flags_at(FlagPlace(line.name)),
    }


def _summarise_peak_hour(count: Volumes, flows: list[TrafficFlow]) -> dict[str, Any] | None:
    if (peak := count.peak_hour(flows)) is None:
        return None
    return {"start": count.footage.timeline.format_time(peak.start_s), "volume": peak.volume, "factor": peak.factor}
