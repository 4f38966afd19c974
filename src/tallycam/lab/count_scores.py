"""Scoring a detector's counts against true ones."""

import tempfile
import time
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

from tallycam.attendance.spreadsheets import Reading, read_table
from tallycam.errors import FileError, TallycamError
from tallycam.settings import DEFAULT_DEVICE
from tallycam.traffic.counting import count
from tallycam.traffic.crossings import DIRECTIONS
from tallycam.traffic.scene import Line

_COLUMNS = {"id": ["clip video file"], "line": ["line"], "direction": ["direction"], "low": ["low"], "high": ["high"]}


@dataclass(frozen=True)
class TrueCount:
    """Motor vehicles over one line in one direction: a range, since one near the line at the end can go either way."""

    line: str
    direction: str
    low: int
    high: int

    @property
    def middle(self) -> float:
        return (self.low + self.high) / 2

    def miss(self, counted: int) -> int:
        return max(self.low - counted, counted - self.high, 0)


@dataclass(frozen=True)
class ClipScore:
    clip: Path
    truths: list[TrueCount]
    counted: list[int]  # for each of the truths
    video_s: float
    wall_s: float
    cpu_s: float

    @property
    def misses(self) -> list[int]:
        return [truth.miss(counted) for truth, counted in zip(self.truths, self.counted, strict=True)]


def read_counts(path: Path, folder: Path | None = None) -> dict[Path, list[TrueCount]]:
    """A table of clip, line, direction, low and high. The clips are in `folder`, or else beside it."""
    table, clips = read_table(path, _COLUMNS, Reading()), dict[Path, list[TrueCount]]()
    if table.columns.keys() != _COLUMNS.keys() or not table.lines:
        raise FileError(path, "needs the columns clip, line, direction, low and high, and at least one row")
    for number, row in table.rows():
        try:
            Line.parse(row["line"])
            truth = TrueCount(row["line"], row["direction"].lower(), int(row["low"]), int(row["high"]))
        except TallycamError as error:
            raise table.error(number, error) from None
        except ValueError:
            raise table.error(number, "low and high must be whole numbers") from None
        if truth.direction not in DIRECTIONS or not 0 <= truth.low <= truth.high:
            raise table.error(number, "the direction must be forward or backward, and low from 0 up to high")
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
        drawn = dict(zip(lines, result.scene.lines, strict=True))
        counted = [len(result.flow(drawn[truth.line], truth.direction).motor_times_s) for truth in truths]
        return ClipScore(clip, truths, counted, result.duration_s, wall_s, cpu_s)


def count_error(scores: list[ClipScore]) -> float:
    """Each count's distance from its range, summed so that nothing cancels, over the sum of the ranges' middles."""
    vehicles = sum(truth.middle for score in scores for truth in score.truths)
    return sum(sum(score.misses) for score in scores) / max(vehicles, 1)
