"""A study's count before its corrections, kept so that a correction need not read the tracks again.

It is a pickle, so it lies in the user's own cache beside the compiled models, and never in a study's folder or a site,
which people pass on. Losing it costs only the time of a recount.
"""

import gc
import hashlib
import io
import os
import pickle
import time
from contextlib import suppress
from dataclasses import dataclass, fields, replace
from functools import cache, lru_cache
from operator import attrgetter
from os import PathLike
from pathlib import Path
from typing import Any

from tallycam import settings
from tallycam.errors import FileError
from tallycam.files import write_private
from tallycam.traffic.events.event import TrafficEvent
from tallycam.traffic.results.count import VideoCount
from tallycam.traffic.study.folder import Study
from tallycam.traffic.tracks.stabilise import FIXED_CAMERA

_MAX_AGE_S = 30 * 24 * 3600


@dataclass(frozen=True)
class CachedCount:
    stamp: str
    count: VideoCount


class _Pickler(pickle.Pickler):
    def reducer_override(self, value: object) -> Any:
        return (_get_fixed_camera, ()) if value is FIXED_CAMERA else NotImplemented


def _get_fixed_camera() -> object:
    """It is recognised by its identity, which a copy would lack."""
    return FIXED_CAMERA


def cache_count(count: VideoCount, study: Study, site: str | PathLike[str] | None) -> None:
    # As columns, a day's events load in a third of the time.
    columns = [list(map(attrgetter(field.name), count.raw.events)) for field in fields(TrafficEvent)]
    rest = replace(count, raw=replace(count.raw, events=[]), events=[], notices=[], videos=[], files=[])
    rest.audit_record = None  # It changes by itself, so it is read from the study each time.
    file, path = io.BytesIO(), _cache_path(study, site)
    with suppress(FileError, OSError):
        file.write(_hash_sources())
        _Pickler(file, pickle.HIGHEST_PROTOCOL).dump((_stamp_inputs(count, study), rest, columns))
        path.parent.mkdir(0o700, parents=True, exist_ok=True)
        write_private(path, file.getvalue())
        for old in path.parent.iterdir():
            if _is_expired(old.stat()):
                old.unlink()


def read_cached_count(study: Study, site: str | PathLike[str] | None) -> VideoCount | None:
    """Return the study's count, with `raw` but no `events`, if it is cached and its inputs are unchanged."""
    path = _cache_path(study, site)
    with suppress(Exception):  # A damaged pickle, or one of another library's version, can raise any error.
        status = path.stat()
        # Loading a pickle runs code, and a cache folder may be shared with other users.
        is_own = not hasattr(os, "getuid") or status.st_uid == os.getuid()
        cached = _load(path, status.st_mtime_ns) if is_own and not _is_expired(status) else None
        if cached and cached.stamp == _stamp_inputs(cached.count, study):
            return cached.count
    return None


def forget_count(study: Study, site: str | PathLike[str] | None) -> None:
    with suppress(OSError):
        _cache_path(study, site).unlink()


@lru_cache(maxsize=1)
def _load(path: Path, _changed_ns: int) -> CachedCount | None:
    was_collecting = gc.isenabled()
    gc.disable()  # Collecting garbage would take as long as the loading itself.
    try:
        with path.open("rb") as file:
            if file.read(len(_hash_sources())) != _hash_sources():
                return None
            stamp, count, columns = pickle.load(file)
        count.raw.events = list(map(TrafficEvent, *columns))
        return CachedCount(stamp, count)
    finally:
        if was_collecting:
            gc.enable()


def _cache_path(study: Study, site: str | PathLike[str] | None) -> Path:
    folders = study.folder.resolve(), (settings.default_site_folder() if site is None else Path(site)).resolve()
    return settings.cache_folder() / "counts" / hashlib.sha256(repr(folders).encode()).hexdigest()[:24]


def _is_expired(status: os.stat_result) -> bool:
    """The recount that follows also marks the tracks as used, which keeps them stored."""
    return status.st_mtime < time.time() - _MAX_AGE_S


def _stamp_inputs(count: VideoCount, study: Study) -> str:
    """Hash what a count depends on, apart from its corrections and the survey's details, which are read each time."""
    paths = (file for path, video in count.footage.videos.items() for file in (path, *video.ends_s))
    files = [(status.st_size, status.st_mtime_ns) for status in map(os.stat, paths)]
    return hashlib.sha256(repr((study.count_id, replace(study.request, details={}), files)).encode()).hexdigest()


@cache
def _hash_sources() -> bytes:
    sources = sorted(Path(settings.__file__).parent.glob("**/*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).digest()
