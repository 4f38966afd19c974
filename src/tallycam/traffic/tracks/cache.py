"""The cache of tracks, so that moving a line or resuming a count does not run the detector again."""

import hashlib
import itertools
import json
import os
import shutil
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from os import PathLike
from pathlib import Path

from tallycam import settings
from tallycam.boxes import Pixels
from tallycam.errors import FileError, file_errors
from tallycam.files import atomic_write, check_output
from tallycam.media.sources import check_file
from tallycam.traffic.tracks.jobs import SEGMENT_S, TrackingJob
from tallycam.traffic.tracks.road_video import RoadVideo, read_metadata
from tallycam.traffic.tracks.segment import Segment, SegmentHeader, segment_number_at
from tallycam.traffic.tracks.segment_file import SUFFIX

_MAX_UNUSED_S = 90 * 24 * 3600  # since they were last used
_SAMPLED_BYTES = 2**16
_TRACKING_SOURCES = (
    "boxes.py",
    "media/*.py",
    "objects/*.py",
    "tracking/*.py",
    "traffic/tracks/*.py",
    "traffic/cluster/*.py",
)


class TrackCache:
    """The stored segments of one video. Any of them may be missing, because they can be tracked in any order."""

    def __init__(self, job: TrackingJob, folder: Path) -> None:
        self.job, self.folder = job, folder
        self._headers: dict[int, SegmentHeader] = {}
        for path in folder.glob(f"[0-9]*{SUFFIX}"):
            with suppress(FileError, ValueError):  # What is damaged is made again.
                self._headers[int(path.stem)] = SegmentHeader.read(path)

    @property
    def stored_s(self) -> float:
        return sum(header.end_s - header.start_s for header in self._headers.values())

    def missing_jobs(self) -> list[TrackingJob]:
        return [replace(self.job, first=first, stop=stop) for first, stop in self._walk() if first not in self._headers]

    def store(self, number: int, content: bytes) -> None:
        with atomic_write(path := self._path(number)) as draft:
            draft.write_bytes(content)
        self._headers[number] = SegmentHeader.read(path)

    def whole_video(self) -> "TrackedVideo":
        if missing := self.missing_jobs():
            at_s = missing[0].first * SEGMENT_S
            raise FileError(self.job.video.path, f"gave no picture from {at_s:g} s on; was it changed meanwhile?")
        headers = {self._path(number): self._headers[number] for number, _ in self._walk()}
        notices = dict.fromkeys(notice for header in headers.values() for notice in header.notices)
        return TrackedVideo(
            self.job.video, self.folder, {path: header.end_s for path, header in headers.items()}, list(notices)
        )

    def first_segment(self) -> "TrackedVideo | None":
        """Return the first segment as if it were the whole video, or None if it is not stored yet."""
        header = self._headers.get(0)
        return TrackedVideo(self.job.video, self.folder, {self._path(0): header.end_s}, []) if header else None

    def _path(self, number: int) -> Path:
        return self.folder / f"{number}{SUFFIX}"

    def _walk(self) -> Iterator[tuple[int, int | None]]:
        """Yield the number of each segment or run of missing ones, and the next number. Gaps in the video have none."""
        number: int | None = 0
        stored_numbers = iter(sorted(self._headers))
        while number is not None:
            if header := self._headers.get(number):
                next_number = None if header.is_last else segment_number_at(header.end_s, SEGMENT_S)
            else:
                next_number = next((stored_number for stored_number in stored_numbers if stored_number > number), None)
            yield number, next_number
            number = next_number


@dataclass(frozen=True)
class TrackedVideo:
    """All the segments of one video."""

    video: RoadVideo
    folder: Path
    ends_s: dict[Path, float]  # of each segment's file, in order
    notices: list[str]

    @property
    def duration_s(self) -> float:
        return max(self.ends_s.values())

    def thumbnails(self) -> Iterator[Pixels]:
        """Yield thumbnails of the first few minutes."""
        return (segment.last for segment in itertools.islice(self.segments(with_tracks=False), 3))

    def segments(self, with_tracks: bool, after_s: float = 0.0) -> Iterator[Segment]:
        return (Segment.load(path, with_tracks=with_tracks) for path, end_s in self.ends_s.items() if end_s > after_s)


class TrackCacheFolder:
    """A site's caches, keyed by video, by the region searched and by every setting and model that affects tracks."""

    def __init__(self, site: str | PathLike[str] | None) -> None:
        self._folder = (settings.default_site_folder() if site is None else Path(site)) / "tracks"
        self._video_folders: dict[Path, Path] = {}
        with file_errors(self._folder.parent, "used as a site"):
            self._folder.parent.mkdir(0o700, parents=True, exist_ok=True)
            self._folder.mkdir(0o700, exist_ok=True)
        check_output(self._folder / "tracks")
        delete_unused_tracks(self._folder.parent)

    def read_video(self, path: Path, fps: float | None = None) -> RoadVideo:
        """Read a video's metadata, from the cache if the video has been opened before."""
        check_file(path)
        size, changed_ns, digest = read_fingerprint(path)
        name = f"{_hash_values(size, changed_ns, digest)}-{_hash_values(fps, code_hash())}"
        video_folder = self._video_folders[path] = self._folder / name
        with suppress(OSError, ValueError, TypeError):
            os.utime(video_folder)
            return RoadVideo.from_metadata(path, (size, digest), json.loads((video_folder / "video.json").read_bytes()))
        metadata = read_metadata(path, fps)
        with (
            suppress(FileError),
            atomic_write(video_folder / "video.json") as draft,
        ):  # A full disk must not make the video unreadable.
            draft.write_text(json.dumps(metadata))
        return RoadVideo.from_metadata(path, (size, digest), metadata)

    def open_cache(self, job: TrackingJob, detector: object, fresh: bool) -> TrackCache:
        """Open the cache of exactly this job. Using another job's tracks would make a count depend on earlier ones."""
        folder = self._video_folders[job.video.path] / _hash_values(
            detector, job.region, job.association, job.stabilise, SEGMENT_S
        )
        if fresh:
            shutil.rmtree(folder, ignore_errors=True)
        return TrackCache(job, folder)


def delete_unused_tracks(site_folder: Path) -> None:
    for folder in site_folder.glob("tracks/*"):
        with suppress(OSError):
            if folder.stat().st_mtime < time.time() - _MAX_UNUSED_S:
                shutil.rmtree(folder)


def delete_tracks(site_folder: Path, video: Path) -> None:
    """Delete what is stored for a video under any settings, since that includes pictures of it."""
    if video.is_file():
        for folder in site_folder.glob(f"tracks/{_hash_values(*read_fingerprint(video))}-*"):
            with file_errors(folder, "deleted"):
                shutil.rmtree(folder)


def _hash_values(*values: object) -> str:
    return hashlib.sha256(repr(values).encode()).hexdigest()[:24]


def read_fingerprint(path: Path) -> tuple[int, int, str]:
    """Return the size, modification time and a hash of samples. Hashing it all would be slower than a recount."""
    with file_errors(path, "read"), path.open("rb") as file:
        status, digest = path.stat(), hashlib.sha256()
        for part in range(9):
            file.seek(max(0, status.st_size - _SAMPLED_BYTES) * part // 8)
            digest.update(file.read(_SAMPLED_BYTES))
    return status.st_size, status.st_mtime_ns, digest.hexdigest()


@cache
def code_hash() -> str:
    """Hash the tracking code, so that tracks from another version are never used."""
    package = Path(settings.__file__).parent
    sources = sorted(path for pattern in _TRACKING_SOURCES for path in package.glob(pattern))
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()
