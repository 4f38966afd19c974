"""Reading what format 1 of a study's folder kept. It knew videos, lines and legs only by their names."""

import csv
import math
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from tallycam.errors import TallycamError
from tallycam.traffic.events.crossings import DIRECTIONS
from tallycam.traffic.events.event import EventChange
from tallycam.traffic.scene.identity import (
    MAX_RENAMED_SHIFT,
    MAX_UNNAMED_SHIFT,
    SceneShape,
    distance_between,
    find_shape_id,
)
from tallycam.traffic.scene.scene import Line, Scene
from tallycam.traffic.study.correction_log import NEIGHBOURS_WITHIN_S, Correction, CorrectionAction
from tallycam.traffic.study.exported_events import ExportedEvent
from tallycam.traffic.study.video_times import VideoTime

_LABEL = re.compile(r" at ([\d:T+-]{8,}) \(")
_FORMULA_GUARD = re.compile(r"^'(?= *[-=+@\t\r])|(?<=;)'(?=[-=+@])")


def is_format_1(entry: dict[str, Any]) -> bool:
    return "line_index" in entry


def guess_former_folder(scene_path: str | None, folder: Path) -> Path:
    """Format 1 did not record it. The web app's studies show it by their scene, which is `studies/N/scene.toml`."""
    if scene_path and Path(scene_path).parts[-3:] == (*folder.parts[-3:-1], "scene.toml"):
        return Path(scene_path).with_name(folder.name)
    return folder


def read_proposed_lines(folder: Path) -> list[str]:
    """Read the line that was proposed for a study without one. Another detector would propose a different line."""
    return list(dict.fromkeys(event.line for event in read_events(folder, Scene()) if _parse_line_name(event.line)))


def read_events(folder: Path, scene: Scene) -> list[ExportedEvent]:
    """Read events.csv, the only record of the events. Return none if it is gone or was saved in another form."""
    path = folder / "events.csv"
    with (
        suppress(OSError, ValueError, KeyError, TypeError, csv.Error),
        path.open(encoding="utf-8-sig", newline="") as file,
    ):
        rows = ({name: _FORMULA_GUARD.sub("", cell) for name, cell in row.items()} for row in csv.DictReader(file))
        return [_parse_event(row, scene) for row in rows]
    return []


def _parse_event(row: dict[str, str], scene: Scene) -> ExportedEvent:
    line, video_time = scene.find_line(row["line"]), VideoTime(row["video"], "", float(row["video_s"]), row["time"])
    direction = DIRECTIONS[line.direction_names.index(row["direction"])] if line else row["direction"]
    state = row["correction"].partition(" ")[0]
    return ExportedEvent(row["id"], video_time, (), row["class"], row["line"], direction, row["from"], row["to"], state)


def upgrade_correction(
    entry: dict[str, Any], shapes: Sequence[SceneShape], events: Sequence[ExportedEvent]
) -> Correction:
    """`shapes` and `events` are those of the study's last count."""
    line_index, neighbour_count = entry.pop("line_index"), entry.pop("neighbours", 0)
    correction = Correction(**entry, unknown_neighbours=neighbour_count)
    label = _LABEL.search(correction.summary)
    line, original_line = _find_line(correction, line_index, shapes), _parse_line_name(correction.line)
    start_id, end_id = (find_shape_id(shapes, name, is_leg=True) for name in (correction.from_leg, correction.to_leg))
    gate = original_line or next((shape.line for shape in shapes if shape.id == (line.id if line else start_id)), None)
    neighbours = [
        [round(event.video_time.video_s - correction.video_s, 3)]
        for event in (events if correction.action == CorrectionAction.REMOVE else ())
        if (event.line, event.direction) == (correction.line, correction.direction)
        and event.video_time.video == correction.video
        and abs(event.video_time.video_s - correction.video_s) <= NEIGHBOURS_WITHIN_S
        and event.correction not in (EventChange.ADDED, EventChange.REMOVED)
        and (label is None or _minute(event.video_time.label) == _minute(label[1]))  # Two files may have one name.
    ]
    return replace(
        correction,
        label=label[1] if label else "",
        line_id=line.id if line else 0,
        gate=gate.ends.ravel().tolist() if gate else (),
        from_id=start_id,
        to_id=end_id,
        neighbours=neighbours,
    )


def _minute(label: str) -> list[str]:
    return label.split(":")[:2]


def _find_line(correction: Correction, index: int, shapes: Sequence[SceneShape]) -> SceneShape | None:
    """Find the line by its name, or else the one that has taken its place both in the list and on the road."""
    lines = [shape for shape in shapes if shape.is_drawn and not shape.is_leg]
    named_shape = next((shape for shape in lines if shape.name == correction.line), None)
    if named_shape or not correction.line or index not in range(len(lines)):
        return named_shape
    line, point = lines[index].line, (correction.x, correction.y)
    if original_line := _parse_line_name(correction.line):
        return lines[index] if distance_between(original_line, line) <= MAX_UNNAMED_SHIFT else None
    return (
        lines[index]
        if math.dist(line.point_at(float(line.project(point).clip(0, 1))), point) <= MAX_RENAMED_SHIFT * line.length_px
        else None
    )


def _parse_line_name(name: str) -> Line | None:
    """An unnamed line was called by its coordinates."""
    try:
        return Line.parse(name)
    except TallycamError:
        return None
