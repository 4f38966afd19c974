"""A count as the study's page explores it."""

import json
import re
import shutil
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
    return count.as_json() | {"files": [path.name for path in count.files], "routes": routes, "notices": notices}


def write_view(count: VideoCount, study: SiteStudy) -> str:
    """Returns its revision, which changes whenever events may have been numbered anew."""
    stored_study = Study(study.results_folder)
    with stored_study.lock():
        return _write_view_file(count, study, stored_study.revision)


def is_outdated(study: SiteStudy) -> bool:
    """A count that was stopped at its very end leaves it so, and so does a correction from the command line."""
    return Study(study.results_folder).revision not in ("", read_revision(study))


def read_revision(study: SiteStudy) -> str:
    with file_errors(study.view_path, "read"), study.view_path.open() as file:
        revision_match = re.match(r'{"revision": "(\w+)"', file.read(64))
        return revision_match[1] if revision_match else str(json.loads(study.view_path.read_bytes())["revision"])


def _write_view_file(count: VideoCount, study: SiteStudy, revision: str) -> str:
    scene, timeline = count.scene, count.footage.timeline
    report_tables = {
        "totals": tables.totals_table(count),
        "turns": tables.turns_table(count),
        "corrections": tables.corrections_table(count),
    }
    undone_numbers = {correction.of for correction in count.corrections if correction.action == "undo"}
    view = {
        "revision": revision,  # First, so that it is found without reading every event.
        **summarise_count(count, study),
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
        "events": [_event_json(count, event) for event in count.events],
        "legs": [{"name": leg.name, "compass": leg.compass, "way": _xy(diagram.outward(leg))} for leg in scene.legs],
        "arrows": [
            {
                "path": arrow.path,
                "width": arrow.width,
                "label_at": _xy(arrow.label_at),
                "total": len(arrow.movement.flow.events),
            }
            | {"from": arrow.movement.start.name, "to": arrow.movement.end.name}
            for arrow in diagram.layout_arrows(count.movements)
        ],
        "strips": _write_strips(count, study),
    }
    with atomic_write(study.view_path) as draft:
        draft.write_text(json.dumps(view))
    return revision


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


def _write_strips(count: VideoCount, study: SiteStudy) -> list[dict[str, Any]]:
    strip_rows, timeline, strips = make_strips(count, count.footage.segments), count.footage.timeline, []
    gates = [("line", line.name, line.name) for line in count.scene.lines]
    gates += [("leg", leg.name, f"leg {leg.name}") for leg in count.scene.legs]
    folder = study.strip_path(0, 0).parent
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    for strip, (kind, name, key) in enumerate(gates):
        for number, row in enumerate(strip_rows[key]):
            study.strip_path(strip, number).write_bytes(row.jpeg)
        rows = [
            {"start_s": row.start_s, "length_s": row.length_s, "label": timeline.format_time(row.start_s)}
            for row in strip_rows[key]
        ]
        strips.append({"kind": kind, "name": name, "rows": rows})
    return strips
