"""The lock that allows only one `watch` on a site at a time."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from tallycam.errors import TallycamError, file_errors
from tallycam.messages import Hint, Message


@contextmanager
def watch_lock(folder: Path) -> Iterator[None]:
    with file_errors(folder, "written"):
        try:
            lock = FileLock(folder / "watch.lock", timeout=0).acquire()
        except Timeout:
            raise TallycamError(
                Message(
                    f"The cameras of {folder} are already being watched.",
                    Hint(cli="`tallycam watch` is already running. Stop it first."),
                )
            ) from None
    with lock:
        yield
