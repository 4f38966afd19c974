"""The annotated video: a second pass that draws the finished tracks, so it shows exactly what was counted."""

from collections import Counter, deque
from collections.abc import Iterator, Sequence
from pathlib import Path

import cv2
import numpy as np

from tallycam.boxes import Floats, Pixels, Region, bottom_centres, sizes
from tallycam.errors import FileError
from tallycam.files import check_output, numbered_paths
from tallycam.media.frame import Frame, rescale
from tallycam.media.video import Video
from tallycam.output import pictures
from tallycam.output.pictures import AMBER, BLUE, GREEN, WHITE, BoxLabel
from tallycam.output.video import check_video_format, write_video
from tallycam.progress import Progress
from tallycam.tracking.track import Track
from tallycam.traffic.results.count import VideoCount
from tallycam.traffic.scene.scene import Line
from tallycam.traffic.tracks.confidence import is_road_user
from tallycam.traffic.tracks.registration import CameraPose
from tallycam.traffic.tracks.timeline import TimelineVideo

_MIN_WIDTH_PX = 700  # CCTV clips are enlarged, or the text would hide the road.


def check_video_output(out: Path, inputs: Sequence[Path]) -> None:
    check_video_format(out)
    check_output(out, inputs)


def write_annotated_videos(count: VideoCount, out: Path, progress: Progress) -> list[Path]:
    """One video goes to `out`; several are numbered after it."""
    timeline_videos = count.footage.timeline.videos
    paths = numbered_paths(out, len(timeline_videos))
    for timeline_video, path in zip(timeline_videos, paths, strict=True):
        check_output(path, [timeline_video.path for timeline_video in timeline_videos])
        video = count.footage.videos[timeline_video.path].video.open(progress, "Drawing")
        write_video(_draw_frames(count, timeline_video, video), path, video.rate)
    return paths


def save_frame(path: Path, at_s: float, out: Path) -> Region:
    pictures.check_picture_format(out)
    check_output(out, [path])
    frame = next(Video(path).frames(start_s=at_s), None) if 0 <= at_s < 1e7 else None
    if frame is None:
        raise FileError(path, f"has no frame at {at_s:g} s")
    pictures.save_picture(frame.pixels, out)
    return frame.bounds


def _draw_frames(count: VideoCount, timeline_video: TimelineVideo, video: Video) -> Iterator[Frame]:
    scale, scene = max(1, round(_MIN_WIDTH_PX / video.bounds.width)), count.scene
    tracks = (
        track
        for track in count.footage.tracks()
        if track.end_s >= timeline_video.start_s and track.start_s <= timeline_video.end_s
    )
    later_tracks = deque(sorted(filter(is_road_user, tracks), key=lambda track: track.start_s))
    later_events = deque(event for event in count.events if not event.is_removed)
    totals: Counter[tuple[str, str]] = Counter()
    in_view: list[Track] = []
    counted_classes: dict[int, str] = {}
    for frame in video.frames():
        time_s = timeline_video.start_s + frame.time_s
        while later_tracks and later_tracks[0].start_s <= time_s:
            in_view.append(later_tracks.popleft())
        while later_events and later_events[0].time_s <= time_s:
            event = later_events.popleft()
            totals[event.line, event.direction] += 1
            for track in in_view:
                box = track.box_at(event.time_s)
                if (np.abs(bottom_centres(box) - event.bottom_centre) < 0.1 * sizes(box)).all():
                    counted_classes[track.id] = event.class_name
        in_view = [track for track in in_view if track.end_s >= time_s]
        to_frame = count.footage.camera_path.at(time_s).inverse().then(CameraPose(scale)).transform
        labels = [
            BoxLabel(
                to_frame(track.box_at(time_s).reshape(2, 2)).ravel(),
                counted_classes.get(track.id, ""),
                GREEN if track.id in counted_classes else BLUE,
            )
            for track in in_view
        ]
        pixels = pictures.draw_labels(rescale(frame.pixels, scale), labels)
        for shapes, is_closed in ((scene.lanes + scene.zones, True), ([leg.gate for leg in scene.legs], False)):
            outlines = [to_frame(shape.points).round().astype(np.int32) for shape in shapes]
            cv2.polylines(pixels, outlines, is_closed, WHITE, 1, cv2.LINE_AA)
        for row, line in enumerate(scene.lines, start=1):
            _draw_line(pixels, line, to_frame(np.vstack([line.points, line.point_at(0.5)])))
            sums = (
                f"{totals[line.name, direction]} {line.direction_name(direction)}"
                for direction in ("forward", "backward")
            )
            pictures.draw_tag(
                pixels, f"{line.name}: {', '.join(sums)}", WHITE, 0, row * round(1.35 * pictures.text_size_px(pixels))
            )
        yield Frame(pixels, frame.time_s)


def _draw_line(pixels: Pixels, line: Line, in_frame: Floats) -> None:
    """Draw the line with an arrow that points forward. `in_frame` holds its points, and last its middle."""
    arrow = line.forward_at(line.point_at(0.5)) * 2 * pictures.text_size_px(pixels)
    tail, tip = np.round([in_frame[-1], in_frame[-1] + arrow]).astype(int).tolist()
    cv2.polylines(pixels, [in_frame[:-1].round().astype(np.int32)], False, AMBER, 2, cv2.LINE_AA)
    cv2.arrowedLine(pixels, tail, tip, AMBER, 2, cv2.LINE_AA, tipLength=0.35)
