"""Listing the portraits in files, folders and ZIP archives."""

import lzma
import os
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from tallycam.errors import FileError, file_errors
from tallycam.input_files import MAX_BYTES
from tallycam.media.sources import is_system_file, list_folder

_MAX_MEMBERS = 200_000
_MAX_EXPANSION = 20  # Photos hardly compress, so an archive that grows more than this holds something else.
_ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, NotImplementedError, ValueError)


@dataclass(frozen=True)
class PortraitFile:
    path: Path  # For a member of an archive, this is the archive's path and then the member's.
    folder: str | None = None  # the subfolder that it lies in, which may be named after the person
    wrapper: str | None = None  # or else the folder that holds everything in its archive
    member: tuple[zipfile.ZipFile, zipfile.ZipInfo] | None = None

    @contextmanager
    def on_disk(self) -> Iterator[Path]:
        """A member is unpacked alone, under a name of ours, and deleted as soon as it has been read."""
        if self.member is None:
            yield self.path
            return
        archive, info = self.member
        if info.flag_bits & 1:
            raise FileError(self.path, "is protected by a password; unpack the archive first")
        if info.file_size > MAX_BYTES:
            raise FileError(self.path, f"is larger than {MAX_BYTES // 2**20} MB")
        with tempfile.TemporaryDirectory() as folder:
            copy = Path(folder) / "portrait"
            with _zip_errors(self.path), archive.open(info) as packed, copy.open("wb") as unpacked:
                shutil.copyfileobj(packed, unpacked)
            try:
                yield copy
            except FileError as error:
                raise FileError(self.path, error.reason) from error


def list_portrait_files(paths: list[Path]) -> Iterator[PortraitFile]:
    """An archive stays open until its files are no longer referred to."""
    for path in paths:
        files = list_folder(path) if path.is_dir() else [path]
        if not files:
            raise FileError(path, "holds no files")
        for file in files:
            subfolders = file.relative_to(path).parts[:-1]
            if file.suffix.lower() == ".zip":
                yield from _list_archive(file)
            else:
                yield PortraitFile(file, subfolders[-1] if subfolders else None)


def _list_archive(path: Path) -> Iterator[PortraitFile]:
    with _zip_errors(path):
        archive = zipfile.ZipFile(path)
        max_bytes = max(MAX_BYTES, _MAX_EXPANSION * path.stat().st_size)
    members = [(PurePosixPath(info.filename.replace("\\", "/").lstrip("/")), info) for info in archive.infolist()]
    members = [
        (name, info)
        for name, info in members
        if name.parts and not (info.is_dir() or any(map(is_system_file, name.parts)))
    ]
    if not members:
        raise FileError(path, "holds no files")
    if len(members) > _MAX_MEMBERS or sum(info.file_size for _, info in members) > max_bytes:
        raise FileError(path, "unpacks to far more than portraits would; split it, or unpack it first")
    root = PurePosixPath(os.path.commonpath([name.parent for name, _ in members]))
    for name, info in sorted(members, key=lambda member: member[0]):
        folder = None if name.parent == root else name.parent.name
        yield PortraitFile(path / name, folder, None if folder else root.name or path.stem, (archive, info))


@contextmanager
def _zip_errors(path: Path) -> Iterator[None]:
    try:
        with file_errors(path, "unpacked"):
            yield
    except _ZIP_ERRORS as error:
        raise FileError(path, f"cannot be unpacked ({error}); copy or pack it again") from error
