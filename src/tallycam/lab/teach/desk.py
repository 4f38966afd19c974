"""Where unfinished teaching is kept, so that the same command takes it up again after a kill."""

import hashlib
import json
import shutil
import time
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from tallycam.errors import FileError, TallycamError, blaming
from tallycam.files import replacing
from tallycam.lab.teach.passages import Passage

_NOTES = "teaching.json"


@dataclass
class Notes:
    job: str  # a hash of all that the work depends on
    prepared_s: float  # spent before the labelling began
    spent_s: float = 0.0
    labelled: bool = False
    trained: float = 0.0  # the share of the training that the checkpoint holds


class Desk:
    def __init__(self, folder: Path, job: str, started: float) -> None:
        self._folder, self.checkpoint = folder, folder / "training.pt"
        self.notes = afresh = Notes(job, time.monotonic() - started)
        with suppress(OSError, ValueError, TypeError):
            self.notes = Notes(**json.loads((folder / _NOTES).read_bytes()))
        if self.notes.job != job or not self.notes.spent_s:
            self.notes = afresh
            for path in (folder / _NOTES, *folder.glob("*.npz"), self.checkpoint):
                path.unlink(missing_ok=True)
        self._started = started - self.notes.spent_s

    @property
    def spent_s(self) -> float:
        """In this run and in those that it takes up."""
        return time.monotonic() - self._started

    def note(self) -> None:
        self.notes.spent_s = self.spent_s
        with replacing(self._folder / _NOTES) as draft:
            draft.write_text(json.dumps(asdict(self.notes)))

    def passage(self, name: str) -> Passage | None:
        with suppress(OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile):
            return Passage.load(self._folder / f"{name}.npz")
        return None

    def keep(self, name: str, passage: Passage) -> None:
        passage.save(self._folder / f"{name}.npz")
        self.note()


@contextmanager
def desk_for(model: Path, job: object, started: float) -> Iterator[Desk]:
    """A folder beside the model, which goes when the model is made."""
    folder = model.with_name(f"{model.name}.teaching")
    lock = FileLock(folder / f"{_NOTES}.lock", blocking=False)
    with blaming(folder, "used for unfinished work"):
        folder.mkdir(0o700, exist_ok=True)
        if any(folder.iterdir()) and not any(folder.glob(f"{_NOTES}*")):
            raise FileError(folder, "is needed for unfinished work, and holds other files; choose another --out")
        try:
            lock.acquire()
        except Timeout:
            raise FileError(model, "is being taught by another run") from None
    finished = False
    try:
        yield Desk(folder, hashlib.sha256(repr(job).encode()).hexdigest(), started)
        finished = True
    except TallycamError as error:
        finished = not isinstance(error, FileError)  # A full disk can be mended, but these videos will never serve.
        raise
    finally:
        lock.release()
        if finished:
            shutil.rmtree(folder, ignore_errors=True)
