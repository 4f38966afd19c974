"""Stored tracks, so that a moved line or a killed job costs no second detection."""

import hashlib
import os
import shutil
import time
import zipfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from os import PathLike
from pathlib import Path

from tallycam import settings
from tallycam.boxes import Region
from tallycam.errors import blaming
from tallycam.files import check_output
from tallycam.media.frame import Feed
from tallycam.media.video import Video
from tallycam.tracking.track import Track
from tallycam.traffic.footage.stretch import Stretch, stretches

_KEPT_S = 90 * 24 * 3600  # since they were last used
_SAMPLED_BYTES = 2**16
_MAKERS = ("boxes.py", "media/*.py", "objects/*.py", "tracking/*.py", "traffic/footage/*.py")


@dataclass(frozen=True)
class Tracked:
    """One video's stored stretches."""

    video: Video
    folder: Path
    files: list[Path]
    duration_s: float
    reused_s: float
    notices: list[str]

    def __iter__(self) -> Iterator[Stretch]:
        return self.stretches(with_tracks=True)

    def stretches(self, with_tracks: bool) -> Iterator[Stretch]:
        for path in self.files:
            with blaming(path, "read"):
                stretch = Stretch.load(path, with_tracks=with_tracks)
            yield stretch


class TrackStore:
    """Holds tracks by video, by `method` (all settings and models that shape them) and by the area searched."""

    def __init__(self, site: str | PathLike[str] | None, method: object, stretch_s: float, register: bool) -> None:
        self._folder = (settings.site_folder() if site is None else Path(site)) / "tracks"
        self._method, self._stretch_s, self._register = method, stretch_s, register
        with blaming(self._folder.parent, "used as a site"):
            self._folder.parent.mkdir(0o700, parents=True, exist_ok=True)
            self._folder.mkdir(0o700, exist_ok=True)
        check_output(self._folder / "tracks")
        for entry in self._folder.iterdir():
            with suppress(OSError):
                if entry.stat().st_mtime < time.time() - _KEPT_S:
                    shutil.rmtree(entry)

    def track(
        self,
        video: Video,
        wanted: Region,
        needed: Region,
        follow: Callable[[Region, Feed], Iterable[Track]],
        fresh: bool,
    ) -> Tracked:
        """Use what is stored for any area that covers `needed`, and track the rest. A new job searches `wanted`."""
        facts = (fingerprint(video.path), self._method, self._stretch_s, self._register, _code())
        home = self._folder / hashlib.sha256(repr(facts).encode()).hexdigest()[:24]
        if fresh:
            shutil.rmtree(home, ignore_errors=True)
        stored = (Region(*map(int, one.name.split("_"))) for one in home.glob("[0-9]*_*_*_*[0-9]"))
        fitting = (region for region in stored if region.covers(needed))
        region = min(fitting, key=lambda one: (one != wanted, one.width * one.height), default=wanted)
        folder = home / "_".join(map(str, region))
        files: list[Path] = []
        last = None
        with suppress(OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile):  # What is missing is made again.
            os.utime(home)
            while last is None or not last.is_last:
                last = Stretch.load(path := folder / f"{len(files)}.npz", with_tracks=False)
                files.append(path)
        reused_s = last.end_s if last else 0.0
        if last is None or not last.is_last:
            for last in stretches(video, reused_s, self._stretch_s, lambda feed: follow(region, feed), self._register):
                files.append(folder / f"{len(files)}.npz")
                last.save(files[-1])
        assert last is not None
        return Tracked(video, folder, files, last.end_s, reused_s, last.notices)


def fingerprint(path: Path) -> tuple[int, int, str]:
    """Reading all of a long video would take longer than the recount."""
    with blaming(path, "read"), path.open("rb") as file:
        facts, digest = path.stat(), hashlib.sha256()
        for part in range(9):
            file.seek(max(0, facts.st_size - _SAMPLED_BYTES) * part // 8)
            digest.update(file.read(_SAMPLED_BYTES))
    return facts.st_size, facts.st_mtime_ns, digest.hexdigest()


@cache
def _code() -> str:
    """Tracks made by another version of the tracker are not this version's answer."""
    package = Path(settings.__file__).parent
    sources = sorted(path for pattern in _MAKERS for path in package.glob(pattern))
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()
