"""MOTChallenge text: `frame,id,left,top,width,height,score,x,y,z`, with frames and ids from 1."""

import csv
import math
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from tallycam.boxes import Detections, Floats, sizes
from tallycam.errors import FileError, file_errors
from tallycam.tracking.track import Track

MAX_BYTES = 2**30
MAX_BOXES_PER_FRAME = 2000
# The Gaussian's deviation. Longer removes more jitter, but cuts corners. `benchmarks/tracking.py` checks it.
_SMOOTHING_S = 0.1


def read_rows(path: Path, columns: int, optional: Sequence[float] = (), *, may_be_empty: bool = False) -> Floats:
    """Read each line's first `columns` numbers, then one more for each `optional` default, in order of frame.

    Commas, semicolons or spaces separate the numbers.
    """
    with file_errors(path, "read"):
        if path.stat().st_size > MAX_BYTES:
            raise FileError(path, f"is larger than {MAX_BYTES // 2**30} GiB; split it")
        text = path.read_text("utf-8-sig", errors="replace")
    rows: list[list[float]] = []
    for line_number, line in enumerate(text.splitlines(), start=1):
        if not line.strip(',;" \t') or (not rows and re.match(r'[\s"]*[#A-Za-z]', line)):
            continue  # an empty row, or a title or header above the data
        delimiter = next((mark for mark in ";\t," if mark in line), " ")
        try:
            cells = next(csv.reader([line.strip()], delimiter=delimiter, skipinitialspace=True))
            numbers = cells if delimiter == "," else [cell.replace(",", ".") for cell in cells]
            row = [float(cell) for cell in numbers[: columns + len(optional)]]
        except (ValueError, csv.Error):
            row = []
        if len(row) < columns or not math.isfinite(sum(row)) or row[0] < 0 or row[0] % 1:
            raise FileError(path, f"line {line_number} is not frame,id,left,top,width,height,score: {line[:60]!a}")
        rows.append([*row, *optional[len(row) - columns :]])
    if not rows and not may_be_empty:
        raise FileError(path, "holds no boxes")
    table = np.array(rows).reshape(-1, columns + len(optional))
    return table[table[:, 0].argsort(kind="stable")]


def rows_to_xyxy(table: Floats) -> Floats:
    return np.hstack([table[:, 2:4], table[:, 2:4] + table[:, 4:6]])


def read_detections(path: Path) -> dict[int, Detections]:
    """Each frame's boxes, by frame number."""
    table = read_rows(path, 7)
    table = table[(table[:, 4:6] > 0).all(axis=1)]
    frames, starts, counts = np.unique(table[:, 0], return_index=True, return_counts=True)
    if counts.max(initial=0) > MAX_BOXES_PER_FRAME:
        raise FileError(path, f"has more than {MAX_BOXES_PER_FRAME} boxes in frame {frames[counts.argmax()]:.0f}")
    score = table[:, 6]
    if (score == -1).all():  # The format's mark for an unused column.
        score = np.ones_like(score)
    elif score.max() > 1:  # Percentages, or an SVM's margins.
        score = score / score.max()
    detections = Detections(rows_to_xyxy(table), score.clip(1e-3), np.full(len(table), "object"))
    return {
        int(frame): detections[start : start + count]
        for frame, start, count in zip(frames, starts, counts, strict=True)
    }


def track_to_rows(track: Track, frames: Floats, time_s: Floats) -> Floats:
    """A track's rows for the given frame numbers, which fall at `time_s`."""
    xyxy, detected = smooth_boxes(track.box_at(time_s), time_s), track.score > 0
    score = np.interp(time_s, track.time_s[detected], track.score[detected])
    return np.column_stack([frames, np.full(len(frames), track.id), xyxy[:, :2], sizes(xyxy), score])


def smooth_boxes(xyxy: Floats, time_s: Floats) -> Floats:
    """Remove the detector's jitter. Mirroring through the ends keeps a steady motion as it is."""
    if len(xyxy) < 3:
        return xyxy
    deviation = _SMOOTHING_S * (len(time_s) - 1) / (time_s[-1] - time_s[0])
    radius = min(math.ceil(3 * deviation), len(xyxy) - 1)
    kernel = np.exp(-0.5 * (np.arange(-radius, radius + 1) / deviation) ** 2)
    padded = np.pad(xyxy, ((radius, radius), (0, 0)), "reflect", reflect_type="odd")
    return np.column_stack([np.convolve(edge, kernel / kernel.sum(), "valid") for edge in padded.T])
