"""Scoring a detector's counts against true ones."""

import tempfile
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

from tallycam.errors import FileError, TallycamError
from tallycam.media.sources import check_file
from tallycam.progress import Progress, ignore_progress, with_progress
from tallycam.settings import DEFAULT_DEVICE
from tallycam.tabular.table import Reading, read_table
from tallycam.tracking.track import HEAVY_CLASSES
from tallycam.traffic.count import count
from tallycam.traffic.events.crossings import DIRECTIONS
from tallycam.traffic.events.event import TrafficEvent
from tallycam.traffic.scene.scene import CLASS_NAMES, Line

MOTOR = "motor"
_GROUPS = (MOTOR, "heavy", *CLASS_NAMES)
_REQUIRED_COLUMNS = {
    "id": ["clip video file"],
    "line": ["line"],
    "direction": ["direction"],
    "low": ["low"],
    "high": ["high"],
}
_COLUMNS = _REQUIRED_COLUMNS | {"class": ["class vehicleclass kind type vehicletype category group"]}


@dataclass(frozen=True)
class TrueCount:
    """The road users that cross one line in one direction.

    It is a range, because a road user near the line when the clip ends may or may not be counted.
    """

    line: str
    direction: str
    low: int
    high: int
    group: str = MOTOR  # all motor vehicles, the heavy ones, or one class

    def count_events(self, events: Iterable[TrafficEvent]) -> int:
        if self.group == MOTOR:
            return sum(event.is_motorised for event in events)
        return sum(
            event.class_name.lower() in (HEAVY_CLASSES if self.group == "heavy" else (self.group,)) for event in events
        )

    @property
    def midpoint(self) -> float:
        return (self.low + self.high) / 2

    def error(self, count: int) -> int:
        return max(self.low - count, count - self.high, 0)


@dataclass(frozen=True)
class ClipScore:
    clip: Path
    truths: list[TrueCount]
    counts: list[int]  # for each of the truths
    video_s: float
    wall_s: float
    cpu_s: float

    @property
    def errors(self) -> list[int]:
        return [truth.error(count) for truth, count in zip(self.truths, self.counts, strict=True)]


def read_counts(path: Path, folder: Path | None = None) -> dict[Path, list[TrueCount]]:
    """Read a table of clip, line, direction, low, high and an optional class. Clips are in `folder` or beside it."""
    table, clips = read_table(path, _COLUMNS, Reading()), dict[Path, list[TrueCount]]()
    if _REQUIRED_COLUMNS.keys() - table.columns.keys() or not table.lines:
        raise FileError(path, "needs the columns clip, line, direction, low and high, and at least one row")
    row_keys = set[tuple[str, ...]]()
    for number, row in table.rows():
        group = row.get("class", MOTOR).lower()
        try:
            Line.parse(row["line"])
            truth = TrueCount(row["line"], row["direction"].lower(), int(row["low"]), int(row["high"]), group)
        except TallycamError as error:
            raise table.error(number, error.message) from None
        except ValueError:
            raise table.error(number, "low and high must be whole numbers") from None
        if truth.direction not in DIRECTIONS or not 0 <= truth.low <= truth.high:
            raise table.error(number, "the direction must be forward or backward, and low from 0 up to high")
        if group not in _GROUPS:
            raise table.error(number, f"the class must be one of {', '.join(_GROUPS)}, not {group[:40]!r}")
        if (key := (row["id"], truth.line, truth.direction, group)) in row_keys:
            raise table.error(number, "repeats a clip, line, direction and class; give classes in a column “class”")
        row_keys.add(key)
        clips.setdefault((folder or path.parent) / row["id"], []).append(truth)
    return clips


def score_clip(
    clip: Path, truths: list[TrueCount], detector: str | PathLike[str] | None = None, device: str = DEFAULT_DEVICE
) -> ClipScore:
    """Count all the clip's lines in one fresh pass, which leaves nothing in the user's site."""
    lines = list(dict.fromkeys(truth.line for truth in truths))
    with tempfile.TemporaryDirectory() as site:
        wall_s, cpu_s = time.perf_counter(), time.process_time()
        result = count(clip, lines, detector=detector, device=device, site=site, fresh=True)
        wall_s, cpu_s = time.perf_counter() - wall_s, time.process_time() - cpu_s
        scene_lines = dict(zip(lines, result.scene.lines, strict=True))
        counts = [truth.count_events(result.flow(scene_lines[truth.line], truth.direction).events) for truth in truths]
        return ClipScore(clip, truths, counts, result.duration_s, wall_s, cpu_s)


def labelled_groups(truths: Iterable[TrueCount]) -> list[str]:
    """The groups that have labels, the widest first."""
    return sorted({truth.group for truth in truths}, key=_GROUPS.index)


def list_errors(scores: Sequence[ClipScore], group: str) -> list[tuple[int, float]]:
    """For each label of the group, the count's distance from the label's range, and the range's midpoint."""
    pairs = (pair for score in scores for pair in zip(score.errors, score.truths, strict=True))
    return [(error, truth.midpoint) for error, truth in pairs if truth.group == group]


def relative_error(errors: Sequence[tuple[int, float]]) -> float:
    """The sum of absolute errors as a share of the true total."""
    return sum(error for error, _ in errors) / max(sum(midpoint for _, midpoint in errors), 1)


def count_error(scores: Sequence[ClipScore], group: str = MOTOR) -> float:
    return relative_error(list_errors(scores, group))


def score_counts(
    labels: Path, *, detector: str | None = None, device: str = DEFAULT_DEVICE, progress: Progress = ignore_progress
) -> dict[str, Any]:
    """The error for each labelled class, and every label beside its count."""
    clips = read_counts(labels)
    for clip in clips:
        check_file(clip)
    scores = [score_clip(clip, clips[clip], detector, device) for clip in with_progress(list(clips), "Clips", progress)]
    classes = {
        group: {"labelled": sum(midpoint for _, midpoint in errors), "miscounted": sum(error for error, _ in errors)}
        | {"error": round(relative_error(errors), 4)}
        for group in labelled_groups(truth for truths in clips.values() for truth in truths)
        for errors in [list_errors(scores, group)]
    }
    rows = [
        {"clip": score.clip.name, "line": truth.line, "direction": truth.direction, "class": truth.group}
        | {"low": truth.low, "high": truth.high, "counted": vehicle_count}
        for score in scores
        for truth, vehicle_count in zip(score.truths, score.counts, strict=True)
    ]
    return {"classes": classes, "counts": rows}
