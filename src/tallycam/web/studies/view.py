"""A count as the study's page explores it."""

import json
import re
import shutil
from typing import Any

import numpy as np

from tallycam.errors import blaming
from tallycam.files import replacing
from tallycam.output.report import Report
from tallycam.progress import silent
from tallycam.traffic.events import Event
from tallycam.traffic.exports import diagram, tables
from tallycam.traffic.exports.proof import proof
from tallycam.traffic.results import Count
from tallycam.traffic.study import Study
from tallycam.web.studies.catalogue import WebStudy
from tallycam.web.wording import all_for_browser


def totals_of(count: Count, study: WebStudy) -> dict[str, Any]:
    """What `tallycam count --json` prints, and the paths of some of the counted tracks."""
    routes = [route.points.round().astype(int).tolist() for route in count.tally.routes]
    notices = all_for_browser(count.notices, study.site_folder)
    return count.as_json() | {"files": [path.name for path in count.files], "routes": routes, "notices": notices}


def write_view(count: Count, study: WebStudy) -> str:
    """Returns its revision, which changes whenever events may have been numbered anew."""
    stored = Study(study.results)
    with stored.turn():
        return _write(count, study, stored.revision)


def is_outdated(study: WebStudy) -> bool:
    """A count that was stopped at its very end leaves it so, and so does a correction from the command line."""
    return Study(study.results).revision not in ("", read_revision(study))


def read_revision(study: WebStudy) -> str:
    with blaming(study.view_path, "read"), study.view_path.open() as file:
        first = re.match(r'{"revision": "(\w+)"', file.read(64))
        return first[1] if first else str(json.loads(study.view_path.read_bytes())["revision"])


def _write(count: Count, study: WebStudy, revision: str) -> str:
    scene, timeline = count.scene, count.survey.timeline
    listed = {"totals": tables.totals(count), "turns": tables.turns(count), "corrections": tables.corrections(count)}
    undone = {one.of for one in count.corrections if one.action == "undo"}
    view = {
        "revision": revision,  # First, so that it is found without reading every event.
        **totals_of(count, study),
        **Report("", listed).as_json()["tables"],  # type: ignore[dict-item]
        "undoable": [one.number for one in count.corrections if one.action != "undo" and one.number not in undone],
        "classes": count.classes,
        "directions": {line.name: line.direction_names for line in scene.lines},
        "periods": [vars(one) | {"flags": one.flags, "label": timeline.label(one.start_s)} for one in count.intervals],
        "events": [_event(count, event) for event in count.events],
        "legs": [{"name": leg.name, "compass": leg.compass, "way": _xy(diagram.outward(leg))} for leg in scene.legs],
        "arrows": [
            {
                "path": one.path,
                "width": one.width,
                "label_at": _xy(one.label_at),
                "total": len(one.movement.flow.events),
            }
            | {"from": one.movement.start.name, "to": one.movement.end.name}
            for one in diagram.arrows(count.movements)
        ],
        "strips": _write_strips(count, study),
    }
    with replacing(study.view_path) as draft:
        draft.write_text(json.dumps(view))
    return revision


def _xy(point: complex) -> tuple[float, float]:
    return round(point.real, 2), round(point.imag, 2)


def _event(count: Count, event: Event) -> dict[str, Any]:
    gate = next((leg.gate for leg in count.scene.legs if leg.name == (event.from_leg or event.to_leg)), None)
    return {
        "id": event.id,
        "time_s": round(event.time_s, 2),
        "time": count.survey.timeline.label(event.time_s),
        "period": count.intervals.row_at(event.time_s),
        "class": event.kind,
        "line": event.line,
        "direction": event.direction,
        "from": event.from_leg,
        "to": event.to_leg,
        "position": round(float(np.clip(gate.along(event.foot), 0, 1)) if gate else event.position, 2),
        "speed_kmh": event.speed_kmh and round(event.speed_kmh, 1),
        "correction": event.correction,
        "notes": event.notes,
    }


def _write_strips(count: Count, study: WebStudy) -> list[dict[str, Any]]:
    scanned, timeline, strips = proof(count, silent).strips, count.survey.timeline, []
    named = [("line", line.name, line.name) for line in count.scene.lines]
    named += [("leg", leg.name, f"leg {leg.name}") for leg in count.scene.legs]
    folder = study.strip_path(0, 0).parent
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    for strip, (kind, name, key) in enumerate(named):
        for number, row in enumerate(scanned[key]):
            study.strip_path(strip, number).write_bytes(row.jpeg)
        rows = [
            {"start_s": r.start_s, "length_s": r.length_s, "label": timeline.label(r.start_s)} for r in scanned[key]
        ]
        strips.append({"kind": kind, "name": name, "rows": rows})
    return strips
