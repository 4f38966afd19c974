"""Flags: how many wrong counts are flagged, and how many right ones.

python -m benchmarks.flags [FOLDER]

Each labelled clip is counted as it is, and again with each fault. FOLDER keeps the faulty clips and their tracks.
"""

import sys
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import cv2
import numpy as np

import tallycam
from benchmarks.timing import print_rows
from tallycam.evaluation.count_scores import MOTOR, TrueCount, read_counts
from tallycam.media.frame import Frame, rescale
from tallycam.media.video import Video
from tallycam.output.video import write_video
from tallycam.traffic.flags import Flag
from tallycam.traffic.scene.scene import Line
from tests.support.accuracy.road_clips import MODEL_LABELLED_COUNTS
from tests.support.datasets import data_folder

WRONG, RIGHT = 0.2, 0.1  # A count is off by more than the first share, or by no more than the second or one vehicle.

Frames = Iterator[Frame]


def _every(video: Video, step: int) -> Frames:
    return (frame for index, frame in enumerate(video.frames()) if index % step == 0)


def _at_rate(rate: float, video: Video, lines: list[Line]) -> Frames:
    return _every(video, round(video.rate / rate))


def _time_lapse(video: Video, lines: list[Line]) -> Frames:
    return (Frame(frame.pixels, frame.time_s / 12) for frame in _every(video, 12))


def _shrink(video: Video, lines: list[Line]) -> Frames:
    return (Frame(rescale(frame.pixels, 128 / video.bounds.width), frame.time_s) for frame in _every(video, 2))


def _cover_lines(video: Video, lines: list[Line]) -> Frames:
    """From half way on, by something pale with a texture."""
    ends = np.vstack([line.ends for line in lines])
    corners = [ends.min(axis=0) - 0.15 * video.bounds.height, ends.max(axis=0) + 0.1 * video.bounds.height]
    (left, top), (right, bottom) = np.clip(corners, 0, video.bounds[2:]).astype(int)
    sheet = cv2.resize(np.random.default_rng(0).integers(150, 220, (6, 16, 3), np.uint8), (right - left, bottom - top))
    for frame in _every(video, 2):
        pixels = frame.pixels.copy()
        if frame.time_s > (video.duration_s or 0) / 2:
            pixels[top:bottom, left:right] = sheet
        yield Frame(pixels, frame.time_s)


FAULTS: dict[str, Callable[[Video, list[Line]], Frames] | None] = {
    "None": None,
    **{f"{rate} frames a second": partial(_at_rate, rate) for rate in (5, 2.5, 1.5)},
    "Time-lapse, 12 times": _time_lapse,
    "128 pixels wide": _shrink,
    "Covered from half way": _cover_lines,
}


@dataclass(frozen=True)
class Outcome:
    true: float
    miss: int
    flags: list[Flag]

    @property
    def is_wrong(self) -> bool:
        return self.miss > max(1, WRONG * self.true)

    @property
    def is_right(self) -> bool:
        return self.miss <= max(1, RIGHT * self.true)


def labelled() -> dict[Path, list[TrueCount]]:
    traffic = data_folder() / "traffic"
    clips = read_counts(traffic / "counts.csv") | read_counts(data_folder().parent / "varied/roads/counts.csv")
    clips |= read_counts(MODEL_LABELLED_COUNTS, traffic)
    return {clip: [truth for truth in truths if truth.group == MOTOR] for clip, truths in clips.items()}


def outcomes(clip: Path, truths: list[TrueCount], fault: str, folder: Path) -> Iterator[Outcome]:
    """One for each of the clip's lines."""
    video, path = Video(clip), clip
    names = list(dict.fromkeys(truth.line for truth in truths))
    lines = list(map(Line.parse, names))
    if add_fault := FAULTS[fault]:
        path = folder / f"{clip.stem}, {fault}.mp4"
        if not path.exists():
            write_video(add_fault(video, lines), path, video.rate)
    scale = Video(path).bounds.width / video.bounds.width
    count = tallycam.count(path, [(line.ends.ravel() * scale).astype(int).tolist() for line in lines], site=folder)
    for name, line_count in zip(names, count.lines, strict=True):
        line_truths = [truth for truth in truths if truth.line == name]
        miss = sum(
            truth.error(truth.count_events(count.flow(line_count.line, truth.direction).events))
            for truth in line_truths
        )
        yield Outcome(sum(truth.midpoint for truth in line_truths), miss, line_count.flags)


def format_flagged(line_outcomes: list[Outcome]) -> str:
    return f"{sum(bool(outcome.flags) for outcome in line_outcomes)} of {len(line_outcomes)}"


def main(folder: Path) -> None:
    rows = []
    for fault in FAULTS:
        all_outcomes = []
        for clip, truths in labelled().items():
            for outcome in outcomes(clip, truths, fault, folder):
                all_outcomes.append(outcome)
                summary = f"{clip.stem}, {fault}: off by {outcome.miss} of {outcome.true:g}"
                print(summary, *outcome.flags, sep="; ", file=sys.stderr)
        wrong, right = (
            [outcome for outcome in all_outcomes if outcome.is_wrong],
            [outcome for outcome in all_outcomes if outcome.is_right],
        )
        commonest = Counter(flag for outcome in all_outcomes for flag in outcome.flags).most_common(2)
        rows.append(
            [fault, format_flagged(wrong), format_flagged(right), ", ".join(f"`{flag}` ({n})" for flag, n in commonest)]
        )
    print_rows(["Fault", "Wrong counts flagged", "Right counts flagged", "Commonest flags"], *rows)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1] if sys.argv[1:] else scratch))
