"""The annotated video: a second pass that draws the finished tracks, so it shows exactly what was counted."""

from collections import Counter, deque
from collections.abc import Iterator, Sequence

import cv2
import numpy as np

from tallycam.boxes import Pixels
from tallycam.media.frame import Frame, Source, scaled
from tallycam.output import pictures
from tallycam.output.pictures import AMBER, BLUE, GREEN, WHITE, Label
from tallycam.tracking.track import Track
from tallycam.traffic.crossings import MIN_DETECTIONS, crossings
from tallycam.traffic.scene import Line

_MIN_WIDTH_PX = 700  # CCTV clips are enlarged, or the text would hide the road.


def annotated_frames(video: Source, tracks: Sequence[Track], lines: Sequence[Line]) -> Iterator[Frame]:
    scale = max(1, round(_MIN_WIDTH_PX / video.bounds.width))
    waiting = deque(sorted((t for t in tracks if t.times_detected >= MIN_DETECTIONS), key=lambda t: t.start_s))
    events = ((one, line) for line in lines for track in tracks for one in crossings(track, line))
    coming = deque(sorted(events, key=lambda event: event[0].time_s))
    totals: Counter[tuple[Line, str]] = Counter()
    counted: set[int] = set()
    in_view: list[Track] = []
    for frame in video.frames():
        while waiting and waiting[0].start_s <= frame.time_s:
            in_view.append(waiting.popleft())
        while coming and coming[0][0].time_s <= frame.time_s:
            crossing, line = coming.popleft()
            totals[line, crossing.direction] += 1
            counted.add(crossing.track_id)
        in_view = [track for track in in_view if track.end_s >= frame.time_s]
        labels = [
            Label(track.at(frame.time_s) * scale, *((track.kind, GREEN) if track.id in counted else ("", BLUE)))
            for track in in_view
        ]
        pixels = pictures.annotated(scaled(frame.pixels, scale), labels)
        for row, line in enumerate(lines, start=1):
            _draw_line(pixels, line, scale)
            caption = f"{line.name}: {totals[line, 'forward']} forward, {totals[line, 'backward']} backward"
            pictures.draw_tag(pixels, caption, WHITE, 0, row * round(1.35 * pictures.text_px(pixels)))
        yield Frame(pixels, frame.time_s)


def _draw_line(pixels: Pixels, line: Line, scale: int) -> None:
    """With an arrow that points forward."""
    middle = line.ends.mean(axis=0) * scale
    points = np.vstack([line.ends * scale, middle, middle + line.forward * 2 * pictures.text_px(pixels)])
    start, end, tail, tip = points.round().astype(int).tolist()
    cv2.line(pixels, start, end, AMBER, 2, cv2.LINE_AA)
    cv2.arrowedLine(pixels, tail, tip, AMBER, 2, cv2.LINE_AA, tipLength=0.35)
