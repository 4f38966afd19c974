"""The folder that holds unfinished teaching, so that the same command resumes after it was killed."""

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

from tallycam.errors import FileError, TallycamError, file_errors
from tallycam.files import atomic_write
from tallycam.messages import Hint, Message
from tallycam.training.teach.clips import TrainingClip

_STATE_FILE = "teaching.json"


@dataclass
class TeachingState:
    job: str  # a hash of all that the work depends on
    prepared_s: float  # spent before the labelling began
    spent_s: float = 0.0
    labelled: bool = False
    trained: float = 0.0  # the share of the training that the checkpoint holds


class CheckpointDir:
    def __init__(self, folder: Path, job: str, start_s: float) -> None:
        self._folder, self.checkpoint = folder, folder / "training.pt"
        self.state = new_state = TeachingState(job, time.monotonic() - start_s)
        with suppress(OSError, ValueError, TypeError):
            self.state = TeachingState(**json.loads((folder / _STATE_FILE).read_bytes()))
        if self.state.job != job or not self.state.spent_s:
            self.state = new_state
            for path in (folder / _STATE_FILE, *folder.glob("*.npz"), self.checkpoint):
                path.unlink(missing_ok=True)
        self._start_s = start_s - self.state.spent_s

    @property
    def spent_s(self) -> float:
        """The time spent in this run and in the runs that it resumes."""
        return time.monotonic() - self._start_s

    def save_state(self) -> None:
        self.state.spent_s = self.spent_s
        with atomic_write(self._folder / _STATE_FILE) as draft:
            draft.write_text(json.dumps(asdict(self.state)))

    def load_clip(self, name: str) -> TrainingClip | None:
        with suppress(OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile):
            return TrainingClip.load(self._folder / f"{name}.npz")
        return None

    def save_clip(self, name: str, clip: TrainingClip) -> None:
        clip.save(self._folder / f"{name}.npz")
        self.save_state()


@contextmanager
def open_checkpoint_dir(model: Path, job: object, start_s: float) -> Iterator[CheckpointDir]:
    """A locked folder beside the model. It is deleted once the model is written."""
    folder = model.with_name(f"{model.name}.teaching")
    lock = FileLock(folder / f"{_STATE_FILE}.lock", blocking=False)
    with file_errors(folder, "used for unfinished work"):
        folder.mkdir(0o700, exist_ok=True)
        if any(folder.iterdir()) and not any(folder.glob(f"{_STATE_FILE}*")):
            raise FileError(
                folder,
                Message(
                    "is needed for unfinished work, and holds other files",
                    Hint(cli="Choose another --out", python="Choose another `out`"),
                ),
            )
        try:
            lock.acquire()
        except Timeout:
            raise FileError(model, "is being taught by another run") from None
    can_delete = False
    try:
        yield CheckpointDir(folder, hashlib.sha256(repr(job).encode()).hexdigest(), start_s)
        can_delete = True
    except TallycamError as error:
        # The work can resume after a full disk, but not if the videos are unsuitable.
        can_delete = not isinstance(error, FileError)
        raise
    finally:
        lock.release()
        if can_delete:
            shutil.rmtree(folder, ignore_errors=True)
