"""The format of a backup file: a header line, then the files in encrypted and numbered chunks."""

import hashlib
import itertools
import os
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from pydantic import AwareDatetime, BaseModel, Field, ValidationError

from tallycam.errors import FileError, file_errors
from tallycam.progress import Progress
from tallycam.store.tables import REVISION
from tallycam.store.vault import Vault

MAGIC = b"Tallycam backup\n"
_FORMAT = 1
_CHUNK_BYTES = 1 << 20
_MAX_SEALED_BYTES = 2 * _CHUNK_BYTES
_MAX_HEADER_BYTES = 1000


class BackupHeader(BaseModel):
    """The header is not encrypted, but no chunk can be decrypted if it has been changed."""

    format: int = _FORMAT
    revision: str = REVISION
    key_check: str = Field(pattern="^[0-9a-f]{56}$")
    made_at: AwareDatetime


class _Entry(BaseModel):
    """An entry is followed by its file's chunks and an empty chunk. An empty chunk in its place ends the backup."""

    name: str
    changed_ns: int = Field(ge=0, lt=2**63)  # Cached tracks identify their video by this time.
    deflated: bool


def pack(path: Path, header: BackupHeader, vault: Vault, files: Iterable[tuple[str, Path]], progress: Progress) -> None:
    """Write a backup file. A file that was deleted after it was listed is skipped."""
    line, written_bytes = header.model_dump_json().encode() + b"\n", 0
    purposes = _purposes(line)
    path.touch(0o600)
    with path.open("wb") as archive:
        archive.write(MAGIC + line)
        for chunk in itertools.chain(*(_read_chunks(*file) for file in files), [b""]):
            sealed = vault.seal(chunk, next(purposes))
            written_bytes += archive.write(len(sealed).to_bytes(4) + sealed)
            progress("Backing up", written_bytes, None)
    progress("Backing up", written_bytes, written_bytes)


def _read_chunks(name: str, path: Path) -> Iterator[bytes]:
    with file_errors(path, "read"):
        try:
            file = path.open("rb")
        except FileNotFoundError:
            return
        with file:
            entry = _Entry(
                name=os.fsencode(name).decode("latin-1"),  # A file name need not be valid UTF-8.
                changed_ns=max(0, os.fstat(file.fileno()).st_mtime_ns),
                deflated=path.suffix == ".db",  # Videos, tracks and models would not shrink.
            )
            yield entry.model_dump_json().encode()
            while chunk := file.read(_CHUNK_BYTES):
                yield zlib.compress(chunk, 1) if entry.deflated else chunk
    yield b""


def read_header(path: Path) -> BackupHeader:
    with file_errors(path, "read"), path.open("rb") as archive:
        return _parse_header(path, archive)[0]


def _parse_header(path: Path, archive: BinaryIO) -> tuple[BackupHeader, bytes]:
    if archive.read(len(MAGIC)) != MAGIC:
        raise FileError(path, "is not a backup that Tallycam made")
    line = archive.readline(_MAX_HEADER_BYTES)
    try:
        header = BackupHeader.model_validate_json(line)
    except ValidationError:
        raise damaged_backup_error(path) from None
    if header.format > _FORMAT or header.revision > REVISION:
        raise FileError(path, "was made by a newer Tallycam; upgrade to restore it")
    return header, line


def unpack(path: Path, vault: Vault, folder: Path, progress: Progress) -> list[Path]:
    """Unpack a backup into an empty folder. Returns the files' paths within it."""
    names = []
    with file_errors(path, "read"), path.open("rb") as archive, suppress(ValueError, zlib.error):
        chunks = _unseal_chunks(path, archive, vault, progress)
        while entry_json := next(chunks):
            entry = _Entry.model_validate_json(entry_json)
            name = Path(os.fsdecode(entry.name.encode("latin-1")))
            if name.anchor or ".." in name.parts:
                break
            with file_errors(folder.parent, "written"):
                (folder / name).parent.mkdir(0o700, parents=True, exist_ok=True)
                (folder / name).touch(0o600, exist_ok=False)
                with (folder / name).open("wb") as file:
                    while chunk := next(chunks):
                        file.write(zlib.decompressobj().decompress(chunk, _CHUNK_BYTES) if entry.deflated else chunk)
                os.utime(folder / name, ns=(entry.changed_ns, entry.changed_ns))
            names.append(name)
        else:
            return names
    raise damaged_backup_error(path)


def _unseal_chunks(path: Path, archive: BinaryIO, vault: Vault, progress: Progress) -> Iterator[bytes]:
    size = os.fstat(archive.fileno()).st_size
    for purpose in _purposes(_parse_header(path, archive)[1]):
        with file_errors(path, "read"):
            sealed = archive.read(min(int.from_bytes(archive.read(4)), _MAX_SEALED_BYTES))
        progress("Reading the backup", archive.tell(), size)
        try:
            chunk = vault.open(sealed, purpose)
        except (FileError, ValueError):
            raise damaged_backup_error(path) from None
        yield chunk


def _purposes(header_line: bytes) -> Iterator[str]:
    """Yield the associated data of each chunk, which binds it to its position in this backup."""
    backup = hashlib.sha256(header_line).hexdigest()
    return (f"backup {backup} {number}" for number in itertools.count())


def damaged_backup_error(path: Path) -> FileError:
    return FileError(path, "is damaged, cut short or tampered with. Nothing was changed; try another backup")
