"""Finding models and samples in the user's folder or the cache, or downloading them from their makers."""

import errno
import hashlib
import importlib.metadata
import os
import shutil
import sys
import time
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from tallycam import settings
from tallycam.errors import FileError, MissingAssetError, TallycamError, file_errors
from tallycam.files import atomic_write
from tallycam.messages import Hint, Message, Term, join_messages
from tallycam.nets import catalogue
from tallycam.nets.catalogue import Asset, HubOrigin, PackageOrigin
from tallycam.nets.download_progress import announce_download, withdrawing_announcement

_RETRY_WAITS_S = (1.0, 3.0, 9.0)  # between the tries at one download
_MAX_WAIT_S = 60.0  # however long a server asks for
_TRANSIENT_STATUSES = (408, 429, 500, 502, 503, 504)
_DISK_ERRORS = (errno.ENOSPC, errno.EDQUOT, errno.EACCES, errno.EROFS, errno.EFBIG)
_UPLOAD_ADVICE = "An admin can upload the file on the Models page."
_DISK_ADVICE = (
    "The server's disk is full, or Tallycam may not write to its cache folder. "
    "Make room, such as by deleting an old study, and try again."
)


class _DownloadError(MissingAssetError):
    """`advice` is what a page says to do about it."""

    advice = f"Check the server's internet connection, and try again. {_UPLOAD_ADVICE}"


class _WrongHashError(_DownloadError):
    advice = f"A web filter or a sign-in page may have answered in place of the file. {_UPLOAD_ADVICE}"


class _DiskError(_DownloadError):
    advice = _DISK_ADVICE


class _TransientDownloadError(_DownloadError):
    """A download failed for a reason that may be temporary. The server may have said how long to wait."""

    wait_s = 0.0


@dataclass(frozen=True)
class ModelFile:
    """Weights on disk, with the hash that results record."""

    name: str
    path: Path
    sha256: str

    @classmethod
    def from_path(cls, path: Path, name: str | None = None) -> Self:
        return cls(name or path.name, path, _sha256(path))


def model_hashes(models: Iterable[ModelFile]) -> dict[str, str]:
    """Return each model file's name and SHA-256, which results record."""
    return {model.path.name: model.sha256 for model in models}


def find_assets(name: str) -> list[Asset]:
    assets = [asset for asset in catalogue.CATALOGUE if asset.name == name]
    if not assets:
        names = ", ".join(dict.fromkeys(asset.name for asset in catalogue.CATALOGUE))
        raise TallycamError(f"There is no model or sample called {name!r}. Choose from: {names}.")
    return assets


def fetch_model_files(name: str) -> list[ModelFile]:
    return [ModelFile.from_path(fetch(asset), name) for asset in find_assets(name)]


def locate(asset: Asset) -> Path | None:
    """Where the asset already is on this machine, if anywhere. Opens no connection."""
    if isinstance(asset.origin, PackageOrigin):
        try:
            return Path(str(importlib.metadata.distribution(asset.origin.distribution).locate_file(asset.file)))
        except importlib.metadata.PackageNotFoundError:
            return None
    # A file in the user's own folder is their choice, whatever its hash.
    if (folder := settings.assets_folder()) and (folder / asset.file).is_file():
        return folder / asset.file
    for mirror in _list_mirrors(asset):
        if (cached := _cache_path(mirror)).is_file() and _sha256(cached) == asset.sha256:
            return cached
    return None


def _list_mirrors(asset: Asset) -> list[Asset]:
    """The asset at each of its makers' addresses."""
    return [asset, *([replace(asset, origin=asset.mirror)] if asset.mirror else [])]


def fetch(asset: Asset) -> Path:
    """The asset's path, after downloading it if need be."""
    if path := locate(asset):
        return path
    if isinstance(asset.origin, PackageOrigin):
        raise MissingAssetError(f"{asset.name} needs {asset.address}: {asset.origin.install_hint}.")
    if asset.sha256 is None:
        raise MissingAssetError(
            Message(
                f"{asset.file} has no known hash, so it is never downloaded.",
                Hint(
                    cli=f"Save it from {asset.address} into the folder that TALLYCAM_ASSETS names.",
                    web="Ask whoever runs the server to fetch it.",
                ),
            )
        )
    if settings.is_offline():
        cause = Term(
            "is not on this machine, and TALLYCAM_OFFLINE forbids downloads",
            "is missing, and this server is set to download nothing",
        )
        raise _unavailable_error(asset, Message(cause), _UPLOAD_ADVICE)
    with withdrawing_announcement(asset):
        return _download(asset)


def install(path: Path) -> Asset:
    """Copy a file that was fetched elsewhere into the cache. Its hash says which asset it is."""
    sha256 = _sha256(path)
    asset = next((asset for asset in catalogue.CATALOGUE if asset.sha256 == sha256), None)
    if asset is None:
        reason = "has the SHA-256 hash of no model that Tallycam knows. It is another file, or a damaged copy"
        raise FileError(path, f"{reason}. Save it again from its link.")
    try:
        with atomic_write(_cache_path(asset)) as draft:
            shutil.copyfile(path, draft)
    except FileError as error:
        raise FileError(path, Message(error.reason, Hint(web=_DISK_ADVICE))) from error
    return asset


def _download(asset: Asset) -> Path:
    """Try each address in turn, and then retry those whose failure may be temporary."""
    mirrors, failures = _list_mirrors(asset), dict[Asset, _DownloadError]()
    for wait_s in (*_RETRY_WAITS_S, None):
        for mirror in mirrors:
            try:
                return _download_from_url(mirror)
            except _DownloadError as error:
                failures[mirror] = error
        retry_after_s = {
            mirror: error.wait_s for mirror, error in failures.items() if isinstance(error, _TransientDownloadError)
        }
        if wait_s is None or not retry_after_s:
            break
        mirrors = list(retry_after_s)
        time.sleep(min(max(wait_s, *retry_after_s.values()), _MAX_WAIT_S))
    decisive = max(failures.values(), key=lambda error: isinstance(error, _DiskError))  # No upload would help then.
    raise _unavailable_error(asset, ", and ".join(map(str, failures.values())), decisive.advice) from failures[asset]


def pull(names: Iterable[str] | None = None, folder: str | os.PathLike[str] | None = None) -> list[Path]:
    """Fetch models and samples by name and, given a `folder`, copy them into it for use as TALLYCAM_ASSETS."""
    paths, failures = [], []
    for asset in [asset for name in names or catalogue.DEFAULTS for asset in find_assets(name)]:
        try:
            path = fetch(asset)
        except MissingAssetError as error:
            failures.append(error.message)
            continue
        if folder and not isinstance(asset.origin, PackageOrigin):
            with atomic_write(Path(folder, asset.file)) as draft:
                shutil.copyfile(path, draft)
            path = Path(folder, asset.file)
        paths.append(path)
    if failures:
        raise MissingAssetError(join_messages("\n", failures))
    return paths


def list_assets() -> list[dict[str, Any]]:
    """What is known of each file in the catalogue, with its path if it is on this machine."""
    return [
        {
            "name": asset.name,
            "file": asset.file,
            "licence": asset.licence,
            "bytes": path.stat().st_size if path and path.is_file() else asset.size_bytes,
            "path": path and str(path),
            "address": asset.address,
            "sha256": asset.sha256,
        }
        for asset, path in zip(catalogue.CATALOGUE, map(locate, catalogue.CATALOGUE), strict=True)
    ]


def _cache_path(asset: Asset) -> Path:
    if isinstance(hub := asset.origin, HubOrigin):
        repository = settings.hub_cache_folder() / f"models--{hub.repository.replace('/', '--')}"
        return repository / "snapshots" / hub.revision / Path(asset.file).name
    return settings.cache_folder() / "downloads" / asset.file


def _sha256(path: Path) -> str:
    with file_errors(path, "read"), path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _unavailable_error(asset: Asset, cause: str, page_advice: str) -> MissingAssetError:
    return MissingAssetError(
        Message(
            f"{asset.file} ",
            cause,
            ".",
            Hint(
                cli=f"On a machine with a network, run `tallycam models pull {asset.name} --to FOLDER`; "
                "then copy the folder here and set TALLYCAM_ASSETS to it.",
                web=page_advice,
                python=f"On a machine with a network, call `pull` with {asset.name} and a folder; then copy "
                "the folder here and set TALLYCAM_ASSETS to it.",
            ),
        )
    )


def _download_error(asset: Asset, error: OSError) -> _DownloadError:
    response = getattr(error, "response", None)
    status = getattr(response, "status_code", None)
    cause = f"HTTP {status}" if status else error.strerror or "the connection failed"
    reason = f"could not be downloaded from {asset.address} ({cause})"
    if error.errno in _DISK_ERRORS:
        return _DiskError(reason)
    if status not in (None, *_TRANSIENT_STATUSES):
        return _DownloadError(reason)
    transient = _TransientDownloadError(reason)
    if (retry_after := getattr(response, "headers", {}).get("Retry-After", "")).isdecimal():
        transient.wait_s = float(retry_after)
    return transient


def _download_from_url(asset: Asset) -> Path:
    import pooch

    pooch.get_logger().setLevel("WARNING")
    downloader = pooch.HTTPDownloader(progressbar=sys.stderr.isatty(), timeout=settings.download_timeout_s())
    path = _cache_path(asset)

    def download(address: str, partial_path: str, registry: object) -> None:
        announce_download(asset, partial_path)
        downloader(address, partial_path, registry)

    try:
        return Path(pooch.retrieve(asset.address, asset.sha256, path.name, path.parent, downloader=download))
    except OSError as error:
        raise _download_error(asset, error) from error
    except ValueError as error:
        raise _WrongHashError(f"came from {asset.address} with the wrong SHA-256 hash and was refused") from error
