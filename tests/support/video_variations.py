"""One clip as other cameras would have recorded it."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from tallycam.evaluation.count_scores import TrueCount
from tallycam.media.frame import Frame
from tallycam.media.video import Video
from tallycam.output.video import write_video


def _five_a_second(video: Video) -> Iterator[Frame]:
    return (frame for index, frame in enumerate(video.frames()) if index % round(video.rate / 5) == 0)


def _dropped(video: Video) -> Iterator[Frame]:
    random = np.random.default_rng(0)
    return (frame for frame in video.frames() if not frame.time_s or random.random() > 0.4)


def _sped_up(video: Video) -> Iterator[Frame]:
    return (Frame(frame.pixels, frame.time_s / 4) for index, frame in enumerate(video.frames()) if index % 4 == 0)


def _sized(width: int, height: int) -> Callable[[Video], Iterator[Frame]]:
    method = cv2.INTER_AREA if width < 352 else cv2.INTER_CUBIC
    return lambda video: (
        Frame(cv2.resize(f.pixels, (width, height), interpolation=method), f.time_s) for f in video.frames()
    )


def _swaying(video: Video) -> Iterator[Frame]:
    size = np.array(video.bounds[2:])
    for frame in video.frames():
        shift = size * (
            0.02 * np.sin(frame.time_s / np.array([2, 3])) + 0.004 * np.sin(frame.time_s * np.array([5, 7]))
        )
        matrix = np.column_stack([np.eye(2), shift])
        yield Frame(cv2.warpAffine(frame.pixels, matrix, size.tolist(), borderMode=cv2.BORDER_REPLICATE), frame.time_s)


VARIATIONS = {
    "5 frames a second": _five_a_second,
    "40% of frames dropped": _dropped,
    "Sped up four times": _sped_up,
    "320 x 240": _sized(320, 240),
    "1080p": _sized(1920, 1080),
    "Drifting and swaying": _swaying,
}


def varied(clip: Path, truths: list[TrueCount], name: str, folder: Path) -> tuple[Path, list[TrueCount]]:
    """The new clip, and its lines at its own size."""
    video, path = Video(clip), folder / clip.name
    write_video(VARIATIONS[name](video), path, 5 if VARIATIONS[name] is _five_a_second else video.rate)
    scale = np.tile(np.divide(Video(path).bounds[2:], video.bounds[2:]), 2)
    lines = ((np.array(truth.line.split(","), float) * scale).round() for truth in truths)
    return path, [replace(truth, line=",".join(map(str, line))) for truth, line in zip(truths, lines, strict=True)]
