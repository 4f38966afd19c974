"""A road video, and the few facts of it that a recount needs."""

from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any, Self

from tallycam.boxes import Region
from tallycam.errors import FileError
from tallycam.media.video import Video
from tallycam.progress import Progress, silent


def open_road_video(path: Path, progress: Progress = silent) -> Video:
    video = Video(path, progress, "Tracking")
    if video.is_still:
        raise FileError(path, "is a single picture; this needs a video")
    return video


@dataclass(frozen=True)
class Clip:
    path: Path
    content: tuple[int, str]  # the file's size, and a hash of samples from it
    bounds: Region
    duration_s: float | None  # as the file declares it
    taken_at: datetime | None
    can_seek: bool

    @classmethod
    def from_facts(cls, path: Path, content: tuple[int, str], facts: list[Any]) -> Self:
        bounds, duration_s, taken_at, can_seek = facts
        return cls(path, content, Region(*bounds), duration_s, taken_at and datetime.fromisoformat(taken_at), can_seek)


def facts_of(video: Video) -> list[Any]:
    """In values that JSON can hold."""
    return [video.bounds, video.duration_s, video.taken_at and video.taken_at.isoformat(), video.can_seek]
