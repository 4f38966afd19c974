"""Stored tracks, so that a moved line or a killed job costs no second detection."""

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
from tallycam.errors import FileError, blaming
from tallycam.files import check_output, replacing
from tallycam.media.sources import check_file
from tallycam.traffic.footage.clip import Clip, read_facts
from tallycam.traffic.footage.jobs import STRETCH_S, Job
from tallycam.traffic.footage.stretch import Ending, Stretch, number_at

_KEPT_S = 90 * 24 * 3600  # since they were last used
_SAMPLED_BYTES = 2**16
_MAKERS = ("boxes.py", "media/*.py", "objects/*.py", "tracking/*.py", "traffic/footage/*.py", "traffic/cluster/*.py")


class Shelf:
    """The stretches of one `job`, which is a whole video. Any may be missing, since they are made in any order."""

    def __init__(self, job: Job, folder: Path) -> None:
        self.job, self.folder = job, folder
        self._endings: dict[int, Ending] = {}
        for path in folder.glob("[0-9]*.npz"):
            with suppress(FileError, ValueError):  # What is damaged is made again.
                self._endings[int(path.stem)] = Ending.read(path)

    @property
    def stored_s(self) -> float:
        return sum(one.end_s - one.start_s for one in self._endings.values())

    def missing(self) -> list[Job]:
        return [replace(self.job, first=a, stop=b) for a, b in self._walk() if a not in self._endings]

    def keep(self, number: int, packed: bytes) -> None:
        with replacing(path := self._path(number)) as draft:
            draft.write_bytes(packed)
        self._endings[number] = Ending.read(path)

    def tracked(self) -> "Tracked":
        if missing := self.missing():
            at_s = missing[0].first * STRETCH_S
            raise FileError(self.job.clip.path, f"gave no picture from {at_s:g} s on; was it changed meanwhile?")
        endings = {self._path(number): self._endings[number] for number, _ in self._walk()}
        notices = dict.fromkeys(notice for one in endings.values() for notice in one.notices)
        return Tracked(self.job.clip, self.folder, {path: one.end_s for path, one in endings.items()}, list(notices))

    def opening(self) -> "Tracked | None":
        """The first stretch as if it were the whole video, once it is stored."""
        ending = self._endings.get(0)
        return Tracked(self.job.clip, self.folder, {self._path(0): ending.end_s}, []) if ending else None

    def _path(self, number: int) -> Path:
        return self.folder / f"{number}.npz"

    def _walk(self) -> Iterator[tuple[int, int | None]]:
        """The number of each stretch or missing run, and of the next. A gap in the video leaves numbers out."""
        number: int | None = 0
        stored = iter(sorted(self._endings))
        while number is not None:
            if ending := self._endings.get(number):
                following = None if ending.is_last else number_at(ending.end_s, STRETCH_S)
            else:
                following = next((one for one in stored if one > number), None)
            yield number, following
            number = following


@dataclass(frozen=True)
class Tracked:
    """All the stretches of one video."""

    clip: Clip
    folder: Path
    ends_s: dict[Path, float]  # of each stretch's file, in order
    notices: list[str]

    @property
    def duration_s(self) -> float:
        return max(self.ends_s.values())

    def thumbnails(self) -> Iterator[Pixels]:
        """Of its first few minutes."""
        return (one.last for one in itertools.islice(self.stretches(with_tracks=False), 3))

    def stretches(self, with_tracks: bool, after_s: float = 0.0) -> Iterator[Stretch]:
        return (Stretch.load(path, with_tracks=with_tracks) for path, end_s in self.ends_s.items() if end_s > after_s)


class TrackStore:
    """Holds tracks by video, by all settings and models that shape them, and by the area searched."""

    def __init__(self, site: str | PathLike[str] | None) -> None:
        self._folder = (settings.site_folder() if site is None else Path(site)) / "tracks"
        self._homes: dict[Path, Path] = {}
        with blaming(self._folder.parent, "used as a site"):
            self._folder.parent.mkdir(0o700, parents=True, exist_ok=True)
            self._folder.mkdir(0o700, exist_ok=True)
        check_output(self._folder / "tracks")
        for entry in self._folder.iterdir():
            with suppress(OSError):
                if entry.stat().st_mtime < time.time() - _KEPT_S:
                    shutil.rmtree(entry)

    def clip(self, path: Path, fps: float | None = None) -> Clip:
        """A video that has been seen before is not opened."""
        check_file(path)
        size, changed_ns, digest = fingerprint(path)
        home = self._homes[path] = self._folder / _hashed(size, changed_ns, digest, fps, code_hash())
        with suppress(OSError, ValueError, TypeError):
            os.utime(home)
            return Clip.from_facts(path, (size, digest), json.loads((home / "video.json").read_bytes()))
        facts = read_facts(path, fps)
        with suppress(FileError), replacing(home / "video.json") as draft:  # A full disk is no fault of the video's.
            draft.write_text(json.dumps(facts))
        return Clip.from_facts(path, (size, digest), facts)

    def shelf(self, job: Job, detector: object, fresh: bool) -> Shelf:
        """Only tracks of the very same job serve, or a count would depend on what was counted before."""
        folder = self._homes[job.clip.path] / _hashed(detector, job.region, job.pairing, job.register, STRETCH_S)
        if fresh:
            shutil.rmtree(folder, ignore_errors=True)
        return Shelf(job, folder)


def _hashed(*facts: object) -> str:
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:24]


def fingerprint(path: Path) -> tuple[int, int, str]:
    """Reading all of a long video would take longer than the recount."""
    with blaming(path, "read"), path.open("rb") as file:
        facts, digest = path.stat(), hashlib.sha256()
        for part in range(9):
            file.seek(max(0, facts.st_size - _SAMPLED_BYTES) * part // 8)
            digest.update(file.read(_SAMPLED_BYTES))
    return facts.st_size, facts.st_mtime_ns, digest.hexdigest()


@cache
def code_hash() -> str:
    """Tracks made by another version of the tracker are not this version's answer."""
    package = Path(settings.__file__).parent
    sources = sorted(path for pattern in _MAKERS for path in package.glob(pattern))
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()
