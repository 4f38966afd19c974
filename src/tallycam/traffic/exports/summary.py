"""A count as one JSON value."""

from collections import Counter
from typing import Any

from tallycam.output.report import Report
from tallycam.traffic.checks.flags import Place
from tallycam.traffic.crossings import DIRECTIONS
from tallycam.traffic.exports import tables
from tallycam.traffic.results import Count, Flow
from tallycam.traffic.scene import Line


def as_json(count: Count) -> dict[str, Any]:
    listed = {"intervals": tables.intervals(count), "zones": tables.zones(count), "timeline": tables.timeline(count)}
    movements = [
        {"from": one.start.name, "to": one.end.name, "movement": one.code, "classes": one.flow.by_kind}
        | {"total": len(one.flow.events), "raw_total": len(one.flow.raw), "flags": count.flags_at(*one.places)}
        for one in count.movements
    ]
    return {
        "lines": [_line(count, line) for line in count.scene.lines],
        "movements": movements,
        "unmatched_share": count.unmatched_share,
        "junction_peak_hour": _peak(count, [one.flow for one in count.movements]),
        **Report("", listed).as_json()["tables"],  # type: ignore[dict-item]
        "flags": count.flags,
        "findings": [finding.as_json() for finding in count.findings],
        "duration_s": round(count.duration_s, 2),
        "detector": count.detector,
        "models": count.models,
        "notices": count.notices,
        "videos": list(map(str, count.videos)),
        "files": list(map(str, count.files)),
    }


def _line(count: Count, line: Line) -> dict[str, Any]:
    flows: dict[str, Flow] = {direction: count.flow(line, direction) for direction in DIRECTIONS}
    return {
        "name": line.name,
        "line": line.ends.ravel().tolist(),
        **{way: flow.by_kind for way, flow in flows.items()},
        "raw": {way: Counter(event.kind for event in flow.raw) for way, flow in flows.items()},
        "groups": {
            way: dict(zip(count.classes, count.by_class(flow.events), strict=True)) for way, flow in flows.items()
        },
        "speed_kmh": count.scene.ground
        and {way: dict(zip(("mean", "p85"), flow.speeds_kmh, strict=True)) for way, flow in flows.items()},
        "peak_hour": _peak(count, list(flows.values())),
        "flags": count.flags_at(Place(line.name)),
    }


def _peak(count: Count, flows: list[Flow]) -> dict[str, Any] | None:
    if (peak := count.peak(flows)) is None:
        return None
    return {"start": count.survey.timeline.label(peak.start_s), "volume": peak.volume, "factor": peak.factor}
