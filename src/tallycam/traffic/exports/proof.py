"""Slit-scans: the pixels under a line, laid side by side over time, so that each passing vehicle is one blob."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from tallycam.boxes import Floats, Pixels
from tallycam.media.frame import resize
from tallycam.traffic.results.count import VideoCount
from tallycam.traffic.tracks.merge import PlacedSegment
from tallycam.traffic.tracks.preview import MAX_RATE, preview_scale, scaled_size
from tallycam.traffic.tracks.segment import read_pictures
from tallycam.traffic.tracks.stabilise import FIXED_CAMERA

# No road user is drawn larger than this, so a plate is about eight pixels wide and a face fewer.
_ROAD_USER_PX = 30
_MAX_HEIGHT_PX = 110


@dataclass(frozen=True)
class StripRow:
    """A minute of one line. Time runs to the right, and the line's first point is at the top."""

    start_s: float
    length_s: float
    jpeg: bytes


def sample_segments(count: VideoCount, limit: int) -> list[PlacedSegment]:
    """Divide the study into at most `limit` equal periods, and return the busiest minute of each."""
    segments, times_s = count.footage.segments, np.sort([event.time_s for event in count.events])
    volumes = np.diff(times_s.searchsorted([(segment.start_s, segment.end_s) for segment in segments]))[:, 0]
    periods = np.array_split(np.arange(len(segments)), min(limit, len(segments)))
    return [segments[rows[volumes[rows].argmax()]] for rows in periods]


def make_strips(count: VideoCount, segments: Iterable[PlacedSegment]) -> dict[str, list[StripRow]]:
    """Return a row for each segment, by a line's name or by "leg" and a leg's name. No video is read."""
    gates = {line.name: line for line in count.scene.lines} | {f"leg {leg.name}": leg.gate for leg in count.scene.legs}
    scale, strips = coarse_scale(count), {name: list[StripRow]() for name in gates}
    points = [gate.spread_points(max(2, round(gate.length_px * scale))) for gate in gates.values()]
    for segment in segments if gates else ():
        for rows, scan in zip(strips.values(), _scan(count, segment, points, scale), strict=True):
            jpeg = cv2.imencode(".jpg", scan, (cv2.IMWRITE_JPEG_QUALITY, 80))[1].tobytes()
            rows.append(StripRow(segment.start_s, segment.end_s - segment.start_s, jpeg))
    return strips


def coarse_scale(count: VideoCount) -> float:
    """Return the scale at which no plate or face of the counted road users can be read."""
    sizes_px = [track_path.size_px for track_path in count.raw.paths] or [count.footage.bounds.width / 4]
    return min(preview_scale(count.footage.bounds), _ROAD_USER_PX / float(np.quantile(sizes_px, 0.9)))


def _scan(count: VideoCount, segment: PlacedSegment, gates: Sequence[Floats], scale: float) -> list[Pixels]:
    """Return one slit-scan for the points of each gate."""
    bounds, camera_path, preview = count.footage.bounds, count.footage.camera_path, read_pictures(segment.path).preview
    size, points, times_s = scaled_size(bounds, scale), np.vstack(gates), preview.time_s + segment.offset_s
    columns: list[Pixels] = []
    for time_s, pixels in zip(times_s, preview.frames(size), strict=True):
        if not columns or camera_path is not FIXED_CAMERA:
            in_frame = camera_path.at(time_s).inverse().transform(points) * size / bounds[2:]
            x, y = (in_frame - 0.5).astype(np.float32).T[..., None]
        columns.append(cv2.remap(pixels, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE))
    column_times_s = np.arange(segment.start_s, segment.end_s, 1 / MAX_RATE)
    nearest = np.interp(column_times_s, times_s, np.arange(len(times_s))).round().astype(int)
    scan = np.hstack(columns)[:, nearest]
    scan[:, np.abs(times_s[nearest] - column_times_s) > 1] = 255  # a gap in the video
    parts = np.split(scan, np.cumsum([len(gate) for gate in gates])[:-1])
    return [resize(part, part.shape[1], min(len(part), _MAX_HEIGHT_PX)) for part in parts]
