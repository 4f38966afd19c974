"""A study's count before its corrections, kept so that a correction need not read the tracks again.

It is a pickle, so it lies in the user's own cache beside the compiled models, and never in a study's folder or a site,
which people pass on. Losing it costs only the time of a recount.
"""

import gc
import hashlib
import io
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
from tallycam.traffic.tracks.cache import code_hash
from tallycam.traffic.tracks.stabilise import FIXED_CAMERA

_MAX_AGE_S = 30 * 24 * 3600


@dataclass(frozen=True)
class CachedCount:
    count_id: str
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
    _Pickler(file, pickle.HIGHEST_PROTOCOL).dump((_version(), study.count_id))
    _Pickler(file, pickle.HIGHEST_PROTOCOL).dump((rest, columns))
    with suppress(FileError, OSError):
        write_private(path, file.getvalue())
        for old in path.parent.iterdir():
            if old.stat().st_mtime < time.time() - _MAX_AGE_S:
                old.unlink()


def read_cached_count(study: Study, site: str | PathLike[str] | None) -> VideoCount | None:
    """Return the study's count, with `raw` but no `events`, if it is cached and its videos and tracks are in place."""
    path = _cache_path(study, site)
    try:
        cached = _load(path, path.stat().st_mtime_ns)
    except (OSError, EOFError, ValueError, pickle.UnpicklingError):
        return None
    if cached is None or cached.count_id != study.count_id:
        return None
    videos = cached.count.footage.videos.items()
    return cached.count if all(path.exists() and video.folder.exists() for path, video in videos) else None


def forget_count(study: Study, site: str | PathLike[str] | None) -> None:
    with suppress(OSError):
        _cache_path(study, site).unlink()


@lru_cache(maxsize=1)
def _load(path: Path, _changed_ns: int) -> CachedCount | None:
    was_collecting = gc.isenabled()
    gc.disable()  # Collecting garbage would take as long as the loading itself.
    try:
        with path.open("rb") as file:
            version, count_id = pickle.load(file)
            if version != _version():
                return None
            count, columns = pickle.load(file)
        count.raw.events = list(map(TrafficEvent, *columns))
        return CachedCount(count_id, count)
    finally:
        if was_collecting:
            gc.enable()


def _cache_path(study: Study, site: str | PathLike[str] | None) -> Path:
    folders = study.folder.resolve(), (settings.default_site_folder() if site is None else Path(site)).resolve()
    return settings.cache_folder() / "counts" / hashlib.sha256(repr(folders).encode()).hexdigest()[:24]


@cache
def _version() -> str:
    sources = sorted(Path(__file__).parents[1].glob("**/*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest() + code_hash()
