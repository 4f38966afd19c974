"""Slit-scans: the pixels under a line, laid side by side over time, so that each passing vehicle is one blob."""

import hashlib
import math
import zipfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

from tallycam.boxes import Pixels
from tallycam.errors import FileError
from tallycam.files import atomic_write
from tallycam.media.frame import resize
from tallycam.progress import Progress
from tallycam.traffic.results.count import VideoCount
from tallycam.traffic.tracks.timeline import TimelineVideo

PROOF_ACTION = "Making the proof strips of"  # how its progress is labelled
ROW_S = 60.0
_COLUMNS_PER_SECOND = 15
# No road user is drawn larger than this, so a plate is about eight pixels wide and a face fewer.
_ROAD_USER_PX = 30
_MAX_SIDE_PX = 480
_MAX_HEIGHT_PX = 110
_BACKGROUND_FRAMES = 9


@dataclass(frozen=True)
class StripRow:
    """A minute of one line. Time runs to the right, and the line's first point is at the top."""

    start_s: float
    length_s: float
    jpeg: bytes


@dataclass(frozen=True)
class ProofImages:
    background: bytes  # the road with its traffic averaged away, as a JPEG
    strips: dict[str, list[StripRow]]  # by line, and by leg


def make_proof(count: VideoCount, progress: Progress) -> ProofImages:
    """Make the images by reading the videos again. They are cached beside the tracks."""
    sizes_px = [track_path.size_px for track_path in count.raw.paths] or [count.footage.bounds.width / 4]
    scale = min(1.0, _MAX_SIDE_PX / max(count.footage.bounds[2:]), _ROAD_USER_PX / float(np.quantile(sizes_px, 0.9)))
    names = [line.name for line in count.scene.lines] + [f"leg {leg.name}" for leg in count.scene.legs]
    strips, backgrounds = defaultdict(list), []
    for timeline_video in count.footage.timeline.videos:
        pictures = _load_or_scan(count, timeline_video, round(scale, 3), progress)
        backgrounds.append(pictures["background"].tobytes())
        for number, start_s in enumerate(np.arange(0, timeline_video.duration_s, ROW_S).tolist()):
            for index, name in enumerate(names):
                if f"{index}-{number}" in pictures and start_s + ROW_S > timeline_video.overlap_s:
                    length_s = min(ROW_S, timeline_video.duration_s - start_s)
                    strips[name].append(
                        StripRow(timeline_video.start_s + start_s, length_s, pictures[f"{index}-{number}"].tobytes())
                    )
    return ProofImages(backgrounds[0], strips)


def _load_or_scan(count: VideoCount, timeline_video: TimelineVideo, scale: float, progress: Progress) -> dict[str, Any]:
    ends = np.array([line.ends for line in (*count.scene.lines, *(leg.gate for leg in count.scene.legs))])
    cache_key = (ends.tolist(), scale, count.footage.camera_path.at(timeline_video.start_s))
    path = (
        count.footage.videos[timeline_video.path].folder
        / f"proof-{hashlib.sha256(repr(cache_key).encode()).hexdigest()[:16]}.npz"
    )
    with suppress(OSError, ValueError, EOFError, zipfile.BadZipFile), path.open("rb") as file:
        return dict(np.load(file))
    pictures: dict[str, Any] = {
        name: cv2.imencode(".jpg", pixels, (cv2.IMWRITE_JPEG_QUALITY, 80))[1]
        for name, pixels in _scan(count, timeline_video, ends, scale, progress)
    }
    with suppress(FileError), atomic_write(path) as draft:
        np.savez(draft, **pictures)
    return pictures


def _scan(
    count: VideoCount, timeline_video: TimelineVideo, ends: Any, scale: float, progress: Progress
) -> Iterator[tuple[str, Pixels]]:
    bounds, camera_path = count.footage.bounds, count.footage.camera_path
    width, height = (2 * max(1, round(side * scale / 2)) for side in bounds[2:])
    to_small = np.divide((width, height), bounds[2:])
    lengths = [max(2, round(math.dist(*line) * scale)) for line in ends]
    points = np.vstack([np.empty((0, 2)), *(np.linspace(a, b, n) for (a, b), n in zip(ends, lengths, strict=True))])
    stills: list[Pixels] = []
    times_s: list[float] = []
    columns: list[Pixels] = []

    def rows() -> Iterator[tuple[str, Pixels]]:
        number = int(times_s[0] // ROW_S)
        column_times_s = np.arange(
            number * ROW_S, min((number + 1) * ROW_S, timeline_video.duration_s), 1 / _COLUMNS_PER_SECOND
        )
        nearest = np.interp(column_times_s, times_s, np.arange(len(times_s))).round().astype(int)
        scan = np.hstack(columns)[:, nearest]
        scan[:, np.abs(np.take(times_s, nearest) - column_times_s) > 1] = 255  # a gap in the video
        for index, part in enumerate(np.split(scan, np.cumsum(lengths)[:-1]) if len(column_times_s) else ()):
            yield f"{index}-{number}", resize(part, part.shape[1], min(len(part), _MAX_HEIGHT_PX))
        times_s.clear()
        columns.clear()

    video = count.footage.videos[timeline_video.path].video.open(progress, PROOF_ACTION)
    for frame in video.frames(lambda: 1 / _COLUMNS_PER_SECOND):
        if times_s and frame.time_s // ROW_S != times_s[0] // ROW_S:
            yield from rows()
        small, pose = (
            frame.crop_and_resize(bounds, (width, height)),
            camera_path.at(timeline_video.start_s + frame.time_s),
        )
        if frame.time_s >= len(stills) * timeline_video.duration_s / _BACKGROUND_FRAMES:
            rotation, shift = pose.rotation, pose.shift * to_small[0]
            matrix = np.array([[rotation.real, -rotation.imag, shift.real], [rotation.imag, rotation.real, shift.imag]])
            stills.append(cv2.warpAffine(small, matrix, (width, height), borderMode=cv2.BORDER_REPLICATE))
        if len(points):
            x, y = (pose.inverse().transform(points) * to_small - 0.5).astype(np.float32).T[..., None]
            times_s.append(frame.time_s)
            columns.append(cv2.remap(small, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE))
    if times_s:
        yield from rows()
    yield "background", np.median(stills, axis=0).astype(np.uint8)
