"""Work that takes some seconds, which a page starts and then watches."""

import logging
import threading
from collections.abc import Callable, Sequence

from tallycam.errors import ConflictError, TallycamError
from tallycam.progress import Progress


class BackgroundTask:
    """It runs one job at a time, and keeps the latest job's progress and errors for pages to show."""

    def __init__(self, busy_message: str) -> None:
        self._busy_message = busy_message
        self._lock = threading.Lock()  # It is held while a job runs.
        self.step = ""
        self.share: float | None = None  # of that step, if it is known
        self.errors: Sequence[TallycamError] = ()

    @property
    def is_running(self) -> bool:
        return self._lock.locked()

    def check_idle(self) -> None:
        if self.is_running:
            raise ConflictError(self._busy_message)

    def start(self, job: Callable[[Progress], Sequence[TallycamError]]) -> None:
        if not self._lock.acquire(blocking=False):
            raise ConflictError(self._busy_message)
        self.step, self.share, self.errors = "Starting", None, ()
        threading.Thread(target=self._run, args=(job,), daemon=True).start()

    def _report(self, task: str, done: float, total: float | None) -> None:
        self.step, self.share = task, done / total if total else None

    def _run(self, job: Callable[[Progress], Sequence[TallycamError]]) -> None:
        try:
            self.errors = job(self._report)
        except TallycamError as error:
            self.errors = [error]
        except Exception:
            logging.getLogger(__name__).exception("A background task failed")
            self.errors = [TallycamError("The server could not do that. Its log says why.")]
        finally:
            self._lock.release()
