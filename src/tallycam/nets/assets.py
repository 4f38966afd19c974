"""Finding models and samples: in the user's folder, in the cache, or at their makers'."""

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
from tallycam.errors import MissingAssetError, TallycamError, file_errors
from tallycam.files import atomic_write
from tallycam.nets import catalogue
from tallycam.nets.catalogue import Asset, HubOrigin, PackageOrigin

_TIMEOUT_S = 20
_RETRY_WAITS_S = (1.0, 3.0, 9.0)  # between the tries at one download
_MAX_WAIT_S = 60.0  # however long a server asks for
_TRANSIENT_STATUSES = (408, 429, 500, 502, 503, 504)
_DISK_ERRORS = (errno.ENOSPC, errno.EACCES, errno.EROFS, errno.EFBIG)


class _TransientDownloadError(MissingAssetError):
    """A download failed in a way that may not last. The server may have said how long to wait."""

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
    """What results say of the models that made them: each file's name and SHA-256."""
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
    for copy in _list_mirrors(asset):
        cached = (
            _find_in_hub_cache(copy, copy.origin)
            if isinstance(copy.origin, HubOrigin)
            else _download_folder() / copy.file
        )
        if cached and cached.is_file() and _sha256(cached) == asset.sha256:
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
            f"{asset.file} has no known hash, so it is never downloaded. "
            f"Save it from {asset.address} into the folder that TALLYCAM_ASSETS names."
        )
    if settings.is_offline():
        raise _unavailable_error(asset, "is not on this machine, and TALLYCAM_OFFLINE forbids downloads")
    return _download(asset)


def _download(asset: Asset) -> Path:
    """Tries each address in turn, and then again those whose failure may not last."""
    copies, failures = _list_mirrors(asset), dict[Asset, MissingAssetError]()
    for wait_s in (*_RETRY_WAITS_S, None):
        for copy in copies:
            try:
                return (
                    _download_from_hub(copy, copy.origin)
                    if isinstance(copy.origin, HubOrigin)
                    else _download_from_url(copy)
                )
            except MissingAssetError as error:
                failures[copy] = error
        asked_s = {copy: error.wait_s for copy, error in failures.items() if isinstance(error, _TransientDownloadError)}
        if wait_s is None or not asked_s:
            break
        copies = list(asked_s)
        time.sleep(min(max(wait_s, *asked_s.values()), _MAX_WAIT_S))
    raise _unavailable_error(asset, ", and ".join(map(str, failures.values()))) from failures[asset]


def pull(names: Iterable[str] | None = None, folder: str | os.PathLike[str] | None = None) -> list[Path]:
    """Fetch models and samples by name and, given a `folder`, copy them into it for use as TALLYCAM_ASSETS."""
    paths, failures = [], []
    for asset in [asset for name in names or catalogue.DEFAULTS for asset in find_assets(name)]:
        try:
            path = fetch(asset)
        except MissingAssetError as error:
            failures.append(str(error))
            continue
        if folder and not isinstance(asset.origin, PackageOrigin):
            with atomic_write(Path(folder, asset.file)) as draft:
                shutil.copyfile(path, draft)
            path = Path(folder, asset.file)
        paths.append(path)
    if failures:
        raise MissingAssetError("\n".join(failures))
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


def _download_folder() -> Path:
    return settings.cache_folder() / "downloads"


def _sha256(path: Path) -> str:
    with file_errors(path, "read"), path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _unavailable_error(asset: Asset, cause: str) -> MissingAssetError:
    return MissingAssetError(
        f"{asset.file} {cause}. On a machine with a network, run `tallycam models pull {asset.name} --to FOLDER`; "
        "then copy the folder here and set TALLYCAM_ASSETS to it."
    )


def _wrong_hash_error(asset: Asset) -> MissingAssetError:
    return MissingAssetError(f"came from {asset.address} with the wrong SHA-256 hash and was refused")


def _download_error(asset: Asset, error: Exception) -> MissingAssetError:
    # The hub's client wraps the server's answer in an error of its own.
    response = getattr(error, "response", getattr(error.__cause__, "response", None))
    status = getattr(response, "status_code", None)
    cause = f"HTTP {status}" if status else getattr(error, "strerror", None) or "the connection failed"
    reason = f"could not be downloaded from {asset.address} ({cause})"
    if status not in (None, *_TRANSIENT_STATUSES) or getattr(error, "errno", None) in _DISK_ERRORS:
        return MissingAssetError(reason)
    passing = _TransientDownloadError(reason)
    if (asked := getattr(response, "headers", {}).get("Retry-After", "")).isdecimal():
        passing.wait_s = float(asked)
    return passing


def _download_from_url(asset: Asset) -> Path:
    import pooch

    pooch.get_logger().setLevel("WARNING")
    download = pooch.HTTPDownloader(progressbar=sys.stderr.isatty(), timeout=_TIMEOUT_S)
    try:
        return Path(pooch.retrieve(asset.address, asset.sha256, asset.file, _download_folder(), downloader=download))
    except OSError as error:
        raise _download_error(asset, error) from error
    except ValueError as error:
        raise _wrong_hash_error(asset) from error


def _import_hub() -> Any:
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    os.environ.setdefault("HF_HUB_VERBOSITY", "error")
    import huggingface_hub

    return huggingface_hub


def _find_in_hub_cache(asset: Asset, hub: HubOrigin) -> Path | None:
    found = _import_hub().try_to_load_from_cache(hub.repository, Path(asset.file).name, revision=hub.revision)
    return Path(found) if isinstance(found, str) else None


def _download_from_hub(asset: Asset, hub: HubOrigin) -> Path:
    spoiled = _find_in_hub_cache(asset, hub) is not None
    try:
        name = Path(asset.file).name
        path = Path(
            _import_hub().hf_hub_download(
                hub.repository, name, revision=hub.revision, token=False, force_download=spoiled
            )
        )
    except Exception as error:  # The hub's client lets its HTTP library's own errors through.
        raise _download_error(asset, error) from error
    if _sha256(path) != asset.sha256:
        path.resolve().unlink()
        raise _wrong_hash_error(asset)
    return path
