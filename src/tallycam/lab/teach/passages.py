"""The pieces of the footage that are labelled: all of a short clip, or a fair spread of a long recording."""

import itertools
import math
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

import cv2
import numpy as np

from tallycam.boxes import Detections, Floats, Pixels
from tallycam.files import replacing
from tallycam.media.frame import Frame, scaled
from tallycam.media.video import Video

_HELD_BACK = 0.2
_LENGTH_S, _HELD_BACK_LENGTH_S = 12.0, 30.0  # Short ones see more hours of the day; long ones give surer counts.
_STEP_S, _ENOUGH_FRAMES = (0.08, 0.16), 200
_FRAME_COST_S = 0.25
_KEPT_SIDE_PX = 560
MIN_FRAMES = 5


class Span(NamedTuple):
    video: int  # its place among the videos
    start_s: float
    end_s: float

    @property
    def length_s(self) -> float:
        return self.end_s - self.start_s

    def touches(self, other: "Span") -> bool:
        return self.video == other.video and self.start_s <= other.end_s and other.start_s <= self.end_s


@dataclass(frozen=True)
class Passage:
    """Frames, shrunk and packed as JPEG, with what the teachers found in each, in the video's own pixels."""

    video: int
    width_px: int  # the video's
    time_s: Floats
    pictures: list[Pixels]
    found: list[Detections]

    @property
    def span(self) -> Span:
        return Span(self.video, float(self.time_s[0]), float(self.time_s[-1]))

    def frame(self, row: int) -> Frame:
        return Frame(np.asarray(cv2.imdecode(self.pictures[row], cv2.IMREAD_COLOR)), float(self.time_s[row]))

    def frames(self) -> list[Frame]:
        return [self.frame(row) for row in range(len(self.time_s))]

    def save(self, path: Path) -> None:
        found = Detections.join(self.found)
        ends = np.cumsum([list(map(len, self.pictures)), list(map(len, self.found))], axis=1)
        boxes = {"xyxy": found.xyxy, "score": found.score, "kind": found.kind}
        with replacing(path) as draft:
            facts, pictures = (self.video, self.width_px), np.concatenate(self.pictures)
            np.savez(draft, allow_pickle=False, facts=facts, time_s=self.time_s, ends=ends, pictures=pictures, **boxes)

    @classmethod
    def load(cls, path: Path) -> Self:
        with path.open("rb") as opened, np.load(opened) as file:
            found, (picture_ends, box_ends) = Detections(file["xyxy"], file["score"], file["kind"]), file["ends"]
            each = [found[start:end] for start, end in itertools.pairwise([0, *box_ends])]
            video, width_px = file["facts"].tolist()
            return cls(video, width_px, file["time_s"], np.split(file["pictures"], picture_ends[:-1]), each)


def step_for(footage_s: float, budget_s: float) -> float:
    """Frames lie close only where there is little footage and time enough."""
    return float(np.clip(footage_s / min(_ENOUGH_FRAMES, budget_s / _FRAME_COST_S), *_STEP_S))


def planned(lengths_s: Sequence[float], wanted: Sequence[Span]) -> tuple[list[Span], list[Span]]:
    """The spans to learn from and those to hold back, each in an order that may be broken off anywhere.

    Those that touch a `wanted` span, where the user has labelled or corrected something, come first.
    """
    left_s, taught, held = (1 - _HELD_BACK) * sum(lengths_s), list[Span](), list[Span]()
    for video, length_s in enumerate(lengths_s):
        border_s = min(max(left_s, 0), length_s)
        taught += _cut(Span(video, 0, border_s), _LENGTH_S)
        held += _cut(Span(video, border_s, length_s), _HELD_BACK_LENGTH_S)
        left_s -= length_s

    def ordered(spans: list[Span]) -> list[Span]:
        # Numbers with their bits reversed halve the gaps again and again.
        spread = [spans[row] for row in sorted(range(len(spans)), key=lambda row: f"{row:032b}"[::-1])]
        return sorted(spread, key=lambda span: not any(map(span.touches, wanted)))

    return ordered(taught), ordered(held)


def _cut(span: Span, longest_s: float) -> list[Span]:
    edges_s = np.linspace(span.start_s, span.end_s, math.ceil(span.length_s / longest_s - 1e-6) + 1).tolist()
    return [Span(span.video, start_s, end_s) for start_s, end_s in itertools.pairwise(edges_s)]


def read_passage(
    video: Video, span: Span, step_s: float, detect: Callable[[Frame], Detections], go_on: Callable[[], bool]
) -> Passage | None:
    """As much of the span as there is time for, or None if that is too little to track."""
    times_s, pictures, found = list[float](), [], []
    scale = min(1, _KEPT_SIDE_PX / math.sqrt(video.bounds.width * video.bounds.height))
    with closing(video.frames(lambda: step_s / 2, span.start_s)) as frames:  # type: ignore[type-var]
        for frame in frames:
            if frame.time_s >= span.end_s or not (len(times_s) < MIN_FRAMES or go_on()):
                break
            if not times_s or frame.time_s - times_s[-1] > 0.85 * step_s:
                times_s.append(frame.time_s)
                pictures.append(cv2.imencode(".jpg", scaled(frame.pixels, scale), [cv2.IMWRITE_JPEG_QUALITY, 95])[1])
                found.append(detect(frame))
    enough = len(times_s) >= MIN_FRAMES
    return Passage(span.video, video.bounds.width, np.array(times_s), pictures, found) if enough else None
