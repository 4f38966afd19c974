"""A road video, and the metadata that a recount needs."""

from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any, BinaryIO, Self

from tallycam.boxes import Region
from tallycam.errors import FileError, TallycamError
from tallycam.media.video import Video
from tallycam.messages import Hint, Message
from tallycam.progress import Progress, ignore_progress

_MIN_FPS, _MAX_FPS = 0.01, 1000.0


def open_road_video(path: Path, progress: Progress = ignore_progress, fps: float | None = None) -> Video:
    video = Video(path, progress, "Tracking", fps=fps)
    if video.is_still:
        raise FileError(path, "is a single picture; this needs a video")
    return video


def check_fps(fps: float | None) -> float | None:
    if fps is not None and not _MIN_FPS <= fps <= _MAX_FPS:
        raise TallycamError(f"The frame rate must be from {_MIN_FPS:g} to {_MAX_FPS:g} frames a second, not {fps:g}.")
    return fps and float(fps)


@dataclass(frozen=True)
class RoadVideo:
    path: Path
    fingerprint: tuple[int, str]  # the file's size, and a hash of samples from it
    bounds: Region
    duration_s: float | None  # as the file declares it
    taken_at: datetime | None
    can_seek: bool
    states_rate: bool = True
    time_scale: float = 1.0  # the true length of a second on FFmpeg's clock for the file
    fps: float | None = None  # the rate that the user gave

    @classmethod
    def from_metadata(cls, path: Path, fingerprint: tuple[int, str], metadata: list[Any]) -> Self:
        bounds, duration_s, taken_at, *rest = metadata
        return cls(path, fingerprint, Region(*bounds), duration_s, taken_at and datetime.fromisoformat(taken_at), *rest)

    @property
    def id(self) -> str:
        """It stays the same when the file is renamed, moved or copied."""
        size, digest = self.fingerprint
        return f"{size}-{digest[:16]}"

    def open(self, progress: Progress = ignore_progress, task: str = "Tracking", file: BinaryIO | None = None) -> Video:
        return Video(self.path, progress, task, file, fps=self.fps)

    def check_rate(self) -> None:
        if not (self.states_rate or self.fps):
            raise FileError(
                self.path,
                Message(
                    "states no frame rate, so its times are unknown",
                    Hint(
                        cli="Give it to `count` with --fps RATE",
                        web="Give it under “Videos”, in “Times”",
                        python="Give it to `count` as `fps`",
                    ),
                ),
            )


def read_metadata(path: Path, fps: float | None) -> list[Any]:
    """Read the metadata as values that JSON can hold."""
    video = open_road_video(path, fps=fps)
    taken_at = video.taken_at and video.taken_at.isoformat()
    return [video.bounds, video.duration_s, taken_at, video.can_seek, video.states_rate, video.time_scale, fps]
