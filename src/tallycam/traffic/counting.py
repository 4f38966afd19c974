"""Counting road users by line, direction and class."""

import itertools
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any

from tallycam.errors import FileError, TallycamError
from tallycam.files import check_output, numbered
from tallycam.media.sources import Paths, each_opened
from tallycam.media.video import Video
from tallycam.nets.assets import hashes
from tallycam.objects.methods import road_user_detector
from tallycam.output import video as video_output
from tallycam.progress import Progress, silent
from tallycam.settings import DEFAULT_DEVICE
from tallycam.tracking.follow import follow
from tallycam.tracking.track import Track
from tallycam.traffic.crossings import crossings
from tallycam.traffic.film import annotated_frames
from tallycam.traffic.main_flow import is_moving, propose_line
from tallycam.traffic.scene import Line, surroundings

LineLike = Line | str | Sequence[float]
_TRACKS_TO_PROPOSE = 200


@dataclass
class LineCount:
    line: Line
    forward: Counter[str] = field(default_factory=Counter)
    backward: Counter[str] = field(default_factory=Counter)

    def add(self, track: Track) -> None:
        for crossing in crossings(track, self.line):
            (self.forward if crossing.direction == "forward" else self.backward)[crossing.kind] += 1


@dataclass
class Count:
    lines: list[LineCount]
    detector: str
    models: dict[str, str]
    duration_s: float = 0.0
    videos: list[Path] = field(default_factory=list)  # the annotated ones
    notices: list[str] = field(default_factory=list)

    def as_json(self) -> dict[str, Any]:
        lines = [
            {
                "name": one.line.name,
                "line": one.line.ends.ravel().tolist(),
                "forward": one.forward,
                "backward": one.backward,
            }
            for one in self.lines
        ]
        return vars(self) | {
            "lines": lines,
            "duration_s": round(self.duration_s, 2),
            "videos": list(map(str, self.videos)),
        }


def count(
    videos: Paths,
    lines: Iterable[LineLike] = (),
    *,
    out: str | PathLike[str] | None = None,
    detector: str | PathLike[str] | None = None,
    device: str = DEFAULT_DEVICE,
    progress: Progress = silent,
) -> Count:
    """Count what crosses each line, summed over the videos. Without lines, one is proposed across the main flow."""
    drawn = [_as_line(line) for line in ([lines] if isinstance(lines, str) else lines)]
    failures: list[FileError] = []
    opened = list(each_opened(videos, lambda path: open_road_video(path, drawn, progress), failures))
    notices = [f"Passed over {failure}" for failure in failures]
    films = _film_paths(out, opened)
    method = road_user_detector(detector, device)
    result = Count([LineCount(line) for line in drawn], method.name, hashes(method.models), notices=notices)
    for video, film in itertools.zip_longest(opened, films):
        tracks: Iterable[Track] = follow(video.frames, method, surroundings(drawn, video.bounds) if drawn else None)
        if film:
            tracks = list(tracks)
        for track in tracks if result.lines else _after_proposing(iter(tracks), video, result):
            for tally in result.lines:
                tally.add(track)
        result.duration_s += video.read_s
        result.notices += video.notices
        if film:
            again = Video(video.path, progress, "Drawing")
            frames = annotated_frames(again, list(tracks), [tally.line for tally in result.lines])
            video_output.write_video(frames, film, video.rate)
            result.videos.append(film)
    if not result.lines:
        raise TallycamError("Nothing was seen to travel, so no line can be proposed. Give one with --line.")
    return result


def open_road_video(path: Path, lines: Sequence[Line], progress: Progress) -> Video:
    video = Video(path, progress, "Tracking")
    if video.is_still:
        raise FileError(path, "is a single picture; this needs a video")
    for line in lines:
        if not line.fits(video.bounds):
            size = f"{video.bounds.width} x {video.bounds.height}"
            raise FileError(path, f"the line {line.coordinates} is outside its picture, which is {size} pixels")
    return video


def _as_line(line: LineLike) -> Line:
    return line if isinstance(line, Line) else Line.parse(line if isinstance(line, str) else ",".join(map(str, line)))


def _film_paths(out: str | PathLike[str] | None, videos: Sequence[Video]) -> list[Path]:
    if out is None:
        return []
    video_output.check_format(Path(out))
    paths = numbered(Path(out), len(videos))
    for path in paths:
        check_output(path, [video.path for video in videos])
    return paths


def _after_proposing(tracks: Iterator[Track], video: Video, result: Count) -> Iterator[Track]:
    """Pass the tracks on, once the first of them have settled where the line goes."""
    held, moving = [], []
    for track in tracks:
        held.append(track)
        moving += [track] * is_moving(track)
        if len(moving) == _TRACKS_TO_PROPOSE:
            break
    if moving:
        line = propose_line(moving, video.bounds)
        result.lines.append(LineCount(line))
        result.notices.append(f"No line was given, so the main flow was counted at --line {line.coordinates}")
    return itertools.chain(held, tracks)
