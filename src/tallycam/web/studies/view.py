"""A count as the study's page explores it."""

import json
import re
import shutil
from pathlib import Path
from typing import Any

import numpy as np

from tallycam.admin.studies.catalogue import SiteStudy
from tallycam.errors import file_errors
from tallycam.files import atomic_write
from tallycam.output.report import Report
from tallycam.traffic.events.event import TrafficEvent
from tallycam.traffic.exports import diagram
from tallycam.traffic.exports.proof import make_strips
from tallycam.traffic.results import tables
from tallycam.traffic.results.count import VideoCount
from tallycam.traffic.study.folder import Study
from tallycam.web.messages import page_texts


def summarise_count(count: VideoCount, study: SiteStudy) -> dict[str, Any]:
    """What `tallycam count --json` prints, and the paths of some of the counted tracks."""
    routes = [route.points.round().astype(int).tolist() for route in count.raw.paths]
    notices = page_texts(count.notices, study.site_folder)
    summary = count.as_json()
    del summary["audit"]  # It changes without a new revision, and has its own address.
    return summary | {"files": [path.name for path in count.files], "routes": routes, "notices": notices}


def write_view(count: VideoCount, study: SiteStudy, revision: str) -> None:
    """The events as counted are written once for each count, so that a correction rewrites only a small file."""
    count_id = revision.partition("_")[0]
    if not study.view_events_path.exists() or read_revision(study.view_events_path) != count_id:
        shutil.rmtree(study.strip_path(0, 0).parent, ignore_errors=True)
        events = [_event_json(count, event) for event in count.raw.events]
        _write_json(study.view_events_path, {"revision": count_id, "events": events, "strips": _list_strips(count)})
    _write_json(study.view_path, {"revision": revision, **_describe_count(count, study)})


def is_outdated(study: SiteStudy) -> bool:
    """A correction leaves it so, and so does a count that was stopped at its very end."""
    return Study(study.results_folder).revision not in ("", read_revision(study.view_path))


def read_revision(path: Path) -> str:
    """It comes first in the file, so that it is found without reading every event."""
    with file_errors(path, "read"), path.open() as file:
        revision_match = re.match(r'{"revision": "(\w+)"', file.read(64))
        return revision_match[1] if revision_match else str(json.loads(path.read_bytes())["revision"])


def draw_strips(count: VideoCount, study: SiteStudy, row: int) -> None:
    """Draw one minute of every line and leg, and keep the pictures."""
    for strip, rows in enumerate(make_strips(count, count.footage.segments[row : row + 1]).values()):
        for strip_row in rows:
            with atomic_write(study.strip_path(strip, row)) as draft:
                draft.write_bytes(strip_row.jpeg)


def _write_json(path: Path, value: dict[str, Any]) -> None:
    with atomic_write(path) as draft:
        draft.write_text(json.dumps(value))


def _list_files(count: VideoCount, study: SiteStudy) -> list[str]:
    """After a correction, they are the last count's files that will be written again."""
    stored = Study(study.results_folder)
    if stored.has_exports or not study.view_path.exists():
        return [path.name for path in stored.exports]
    optional = {"flags.csv": count.findings, "corrections.csv": count.corrections}
    earlier = [name for name in json.loads(study.view_path.read_bytes())["files"] if name not in optional]
    return [*earlier, *(name for name, rows in optional.items() if rows)]


def _describe_count(count: VideoCount, study: SiteStudy) -> dict[str, Any]:
    scene, timeline = count.scene, count.footage.timeline
    report_tables = {
        "totals": tables.totals_table(count),
        "turns": tables.turns_table(count),
        "corrections": tables.corrections_table(count),
    }
    report_tables |= {"lanes": tables.lanes_table(count)} if scene.lines and scene.lanes else {}
    report_tables |= {"movement_intervals": tables.movements_table(count)} if scene.legs else {}
    undone_numbers = {correction.of for correction in count.corrections if correction.action == "undo"}
    return {
        **summarise_count(count, study),
        "files": _list_files(count, study),
        "covered_s": count.footage.covered_s,
        "speed_unit": {"label": scene.details.units.label, "per_kmh": scene.details.units.from_kmh(1)},
        **Report("", report_tables).as_json()["tables"],  # type: ignore[dict-item]
        "undoable": [
            correction.number
            for correction in count.corrections
            if correction.action != "undo" and correction.number not in undone_numbers
        ],
        "classes": count.classes,
        "directions": {line.name: line.direction_names for line in scene.lines},
        "periods": [
            {
                "start_s": interval.start_s,
                "end_s": interval.end_s,
                "covered_s": interval.covered_s,
                "raised": interval.flagged_places,
                "flags": interval.flags,
                "label": timeline.format_time(interval.start_s),
            }
            for interval in count.intervals
        ],
        "changed_events": [_event_json(count, event) for event in count.events if event.correction or event.notes],
        "legs": [{"name": leg.name, "compass": leg.compass, "way": _xy(diagram.outward(leg))} for leg in scene.legs],
        "arrows": [
            {
                "path": arrow.path,
                "width": arrow.width,
                "label_at": _xy(arrow.label_at),
                "total": len(arrow.movement.flow.events),
            }
            | {"from": arrow.movement.start.name, "to": arrow.movement.end.name}
            for arrow in diagram.layout_arrows(count.movements, scene.details.driving_side)
        ],
    }


def _xy(point: complex) -> tuple[float, float]:
    return round(point.real, 2), round(point.imag, 2)


def _event_json(count: VideoCount, event: TrafficEvent) -> dict[str, Any]:
    gate = next((leg.gate for leg in count.scene.legs if leg.name == (event.from_leg or event.to_leg)), None)
    return {
        "id": event.id,
        "time_s": round(event.time_s, 2),
        "time": count.footage.timeline.format_time(event.time_s),
        "period": count.intervals.row_at(event.time_s),
        "class": event.class_name,
        "line": event.line,
        "direction": event.direction,
        "from": event.from_leg,
        "to": event.to_leg,
        "position": round(float(np.clip(gate.project(event.bottom_centre), 0, 1)) if gate else event.position, 2),
        "speed_kmh": event.speed_kmh and round(event.speed_kmh, 1),
        "correction": event.correction,
        "notes": event.notes,
    }


def _list_strips(count: VideoCount) -> list[dict[str, Any]]:
    format_time = count.footage.timeline.format_time
    rows = [
        {"start_s": segment.start_s, "length_s": segment.end_s - segment.start_s, "label": format_time(segment.start_s)}
        for segment in count.footage.segments
    ]
    gates = [*(("line", line.name) for line in count.scene.lines), *(("leg", leg.name) for leg in count.scene.legs)]
    return [{"kind": kind, "name": name, "rows": rows} for kind, name in gates]
