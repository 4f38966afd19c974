"""Reading a roster, a calendar or a grades file, within a size limit."""

import stat
import zipfile
from pathlib import Path

from tallycam.errors import FileError, TallycamError, file_errors
from tallycam.messages import Message

MAX_BYTES = 200 * 2**20  # also for what a zip or a workbook unpacks to


def read_bytes(path: Path) -> bytes:
    with file_errors(path, "read"):
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise FileError(path, "is not an ordinary file")
        _check_size(path, status.st_size)
        if not status.st_size:
            raise FileError(path, "is empty")
        return path.read_bytes()


def check_archive(path: Path, archive: zipfile.ZipFile) -> None:
    _check_size(path, sum(member.file_size for member in archive.infolist()))


def _check_size(path: Path, size: int) -> None:
    if size > MAX_BYTES:
        raise FileError(path, f"holds more than {MAX_BYTES // 2**20} MB; split it")


def decode_text(path: Path, content: bytes, encoding: str | None, advice: str) -> str:
    try:
        return content.decode(encoding or "utf-8-sig")
    except LookupError:
        raise TallycamError(f"There is no encoding called {encoding!r}. Try cp1252, cp1250 or utf-16.") from None
    except UnicodeError:
        raise FileError(path, Message(f"is not {encoding or 'UTF-8'} text; ", advice)) from None
