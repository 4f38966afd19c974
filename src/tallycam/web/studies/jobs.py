"""Counting in other processes, so that pages stay quick.

The queue is the studies' table and finished segments are in the track cache, so a restart loses a minute of video
at most. Recounts, corrections and clips have a worker of their own, and never wait for a long count. The check of
a first minute, which runs the detector, has another, and so has the video player.
"""

import logging
import multiprocessing
import signal
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import suppress
from typing import ParamSpec, TypeVar

from filelock import FileLock, Timeout

from tallycam.admin.studies.catalogue import SiteStudy
from tallycam.admin.studies.queue import is_still_queued, read_queue, record_state
from tallycam.errors import TallycamError
from tallycam.store.site import Site
from tallycam.web.studies import work

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")
_SPAWN_CONTEXT = multiprocessing.get_context("spawn")  # A fork would copy the locks that the server's threads hold.
_POLL_INTERVAL_S = 5.0
_WORKER_DIED = (
    "The count stopped unexpectedly, perhaps because memory ran out. Count again: it goes on from where it was."
)


class WorkerProcess:
    """One process for short jobs, which starts when it is first needed."""

    def __init__(self, niceness: int) -> None:
        self._niceness, self._lock = niceness, threading.Lock()
        self._pool: ProcessPoolExecutor | None = None

    def __call__(self, job: Callable[Arguments, Result], *args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        try:
            return self.submit(job, *args, **kwargs).result()
        except BrokenProcessPool:
            self._pool = None
            raise TallycamError("The worker stopped unexpectedly. Try again.") from None

    def submit(self, job: Callable[..., Result], *args: object, **kwargs: object) -> Future[Result]:
        with self._lock:
            self._pool = self._pool or ProcessPoolExecutor(1, _SPAWN_CONTEXT, work.init_worker, (self._niceness,))
            return self._pool.submit(job, *args, **kwargs)

    def close(self) -> None:
        if self._pool:
            self._pool.shutdown(cancel_futures=True)


class StudyJobs:
    def __init__(self, site: Site) -> None:
        self._site, self._changed, self._stopping = site, threading.Event(), False
        self._runner = threading.Thread(target=self._run, daemon=True)
        self.edit_worker, self.video_worker, self.check_worker = WorkerProcess(5), WorkerProcess(5), WorkerProcess(10)
        self._count_lock = threading.Lock()
        self._current_study_id: int | None = None
        self.progress: dict[int, work.StudyProgress] = {}  # by study

    def __enter__(self) -> None:
        self._runner.start()

    def __exit__(self, *_: object) -> None:
        self._stopping = True
        self._changed.set()
        self._runner.join()
        self.edit_worker.close()
        self.video_worker.close()
        self.check_worker.close()

    def notify_changed(self) -> None:
        """Call this when a study has changed."""
        self._changed.set()

    def wait_for_end(self, study: SiteStudy) -> None:
        """Wait until the study's worker has stopped writing. Call it after the count has been cancelled."""
        self.notify_changed()
        if self._current_study_id == study.id:
            with self._count_lock:
                pass

    def warm_up(self, study: SiteStudy) -> None:
        """Have its tracks loaded by the time that someone moves a line."""
        with suppress(BrokenProcessPool):
            self.edit_worker.submit(work.warm_up, study)

    def _run(self) -> None:
        runner_lock = FileLock(self._site.folder / ".jobs.lock", timeout=0)  # in case two servers share the site
        while not self._stopping:
            self._changed.clear()
            try:
                with suppress(Timeout), runner_lock:
                    while not self._stopping and (queue := read_queue(self._site)):
                        self._count(queue[0])
            except Exception:
                logging.getLogger(__name__).exception("The queue of studies could not be worked on")
            if not self._stopping:
                self._changed.wait(_POLL_INTERVAL_S)

    def _count(self, study: SiteStudy) -> None:
        receiver, sender = _SPAWN_CONTEXT.Pipe(duplex=False)
        worker = _SPAWN_CONTEXT.Process(target=work.count_study, args=(study, sender), daemon=True)
        with self._count_lock, receiver:
            self._current_study_id = study.id
            with sender:
                worker.start()
            try:
                is_current, polled_s = record_state(self._site, study, "running"), time.monotonic()
                while is_current and not self._stopping:
                    if receiver.poll(0.1):
                        if not isinstance(message := receiver.recv(), work.StudyProgress):
                            record_state(self._site, study, "failed" if message else "done", message)
                            break
                        self.progress[study.id] = message
                    # Another server, or a restore, does not say that it has changed the study.
                    if self._changed.is_set() or time.monotonic() > polled_s + _POLL_INTERVAL_S:
                        self._changed.clear()
                        is_current = is_still_queued(self._site, study)
                        polled_s = time.monotonic()
            except EOFError:
                worker.join()
                if worker.exitcode != -signal.SIGTERM:  # That is the whole service being stopped.
                    record_state(self._site, study, "failed", _WORKER_DIED)
            finally:
                worker.terminate()
                worker.join()
                self._current_study_id = None
                self.progress.pop(study.id, None)
