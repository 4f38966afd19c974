"""Letting one process see how far another has come with a download. A count fetches its models in a worker."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from tallycam import settings
from tallycam.nets import catalogue
from tallycam.nets.catalogue import Asset

_ABANDONED_AFTER_S = 90  # A process that was killed leaves its marker. This is longer than any wait between tries.


@dataclass(frozen=True)
class Download:
    file: str
    received_bytes: int
    size_bytes: int | None


def _marker_path(asset: Asset) -> Path:
    return settings.cache_folder() / "downloading" / str(asset.sha256)


def announce_download(asset: Asset, partial_path: str) -> None:
    """Say which file the asset is being written to."""
    with suppress(OSError):  # If the disk is full, the download itself will report that.
        _marker_path(asset).parent.mkdir(parents=True, exist_ok=True)
        _marker_path(asset).write_text(partial_path, "utf-8")


@contextmanager
def withdrawing_announcement(asset: Asset) -> Iterator[None]:
    try:
        yield
    finally:
        with suppress(OSError):
            _marker_path(asset).unlink()


def list_downloads() -> list[Download]:
    downloads = []
    for asset in catalogue.CATALOGUE:
        with suppress(OSError):
            marker = _marker_path(asset)
            partial, active_at, received_bytes = Path(marker.read_text("utf-8")), marker.stat().st_mtime, 0
            if partial.is_file():  # It is missing between two tries.
                status = partial.stat()
                active_at, received_bytes = status.st_mtime, status.st_size
            if time.time() - active_at < _ABANDONED_AFTER_S:
                downloads.append(Download(asset.file, received_bytes, asset.size_bytes))
    return downloads
