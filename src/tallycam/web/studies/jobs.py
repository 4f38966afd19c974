"""Counting in other processes, so that pages stay quick.

The queue is the studies' table and finished stretches are in the track store, so a restart loses a minute of video
at most. Recounts, corrections and clips have a worker of their own, and never wait for a long count. So has the
check of a first minute, which runs the detector.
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
from typing import Any, ParamSpec, TypeVar

from filelock import FileLock, Timeout
from sqlalchemy import update

from tallycam.admin.studies.catalogue import ACTIVE_STATES, SiteStudy, StudyState, read_studies
from tallycam.errors import TallycamError
from tallycam.store.site import Site
from tallycam.store.web_tables import studies
from tallycam.web.studies import work

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")
_SPAWN_CONTEXT = multiprocessing.get_context("spawn")  # A fork would copy the locks that the server's threads hold.
_POLL_INTERVAL_S = 5.0
_WORKER_DIED = "The count stopped unexpectedly, perhaps for want of memory. Count again: it goes on from where it was."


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
        self.edit_worker, self.check_worker = WorkerProcess(5), WorkerProcess(10)
        self._count_lock = threading.Lock()
        self._current_study_id: int | None = None
        self.progress: dict[int, dict[str, Any]] = {}  # by study

    def __enter__(self) -> None:
        self._runner.start()

    def __exit__(self, *_: object) -> None:
        self._stopping = True
        self._changed.set()
        self._runner.join()
        self.edit_worker.close()
        self.check_worker.close()

    def notify_changed(self) -> None:
        """Call this when a study has changed."""
        self._changed.set()

    def wait_for_end(self, study: SiteStudy) -> None:
        """Once it is neither queued nor running: until its worker has stopped writing."""
        self.notify_changed()
        if self._current_study_id == study.id:
            with self._count_lock:
                pass

    def warm_up(self, study: SiteStudy) -> None:
        """Have its tracks loaded by the time that someone moves a line."""
        with suppress(BrokenProcessPool):
            self.edit_worker.submit(work.warm_up, study)

    def _run(self) -> None:
        only_runner = FileLock(self._site.folder / ".jobs.lock", timeout=0)  # in case two servers share the site
        while not self._stopping:
            self._changed.clear()
            try:
                with suppress(Timeout), only_runner:
                    while not self._stopping and (waiting := self._waiting()):
                        self._count(waiting[0])
            except Exception:
                logging.getLogger(__name__).exception("The queue of studies could not be worked on")
            if not self._stopping:
                self._changed.wait(_POLL_INTERVAL_S)

    def _waiting(self) -> list[SiteStudy]:
        with self._site.reading() as db:
            return read_studies(db, self._site, studies.c.state.in_(ACTIVE_STATES))

    def _count(self, study: SiteStudy) -> None:
        ours, theirs = _SPAWN_CONTEXT.Pipe(duplex=False)
        worker = _SPAWN_CONTEXT.Process(target=work.count_study, args=(study, theirs), daemon=True)
        with self._count_lock, ours:
            self._current_study_id = study.id
            with theirs:
                worker.start()
            try:
                wanted, looked_s = self._set(study, "running"), time.monotonic()
                while wanted and not self._stopping:
                    if ours.poll(0.1):
                        if not isinstance(message := ours.recv(), dict):
                            self._set(study, "failed" if message else "done", message)
                            break
                        self.progress[study.id] = message
                    # Another server, or a restore, does not say that it has changed the study.
                    if self._changed.is_set() or time.monotonic() > looked_s + _POLL_INTERVAL_S:
                        self._changed.clear()
                        wanted = any(
                            (site_study.id, site_study.changed_at) == (study.id, study.changed_at)
                            for site_study in self._waiting()
                        )
                        looked_s = time.monotonic()
            except EOFError:
                worker.join()
                if worker.exitcode != -signal.SIGTERM:  # That is the whole service being stopped.
                    self._set(study, "failed", _WORKER_DIED)
            finally:
                worker.terminate()
                worker.join()
                self._current_study_id = None
                self.progress.pop(study.id, None)

    def _set(self, study: SiteStudy, state: StudyState, error: str | None = None) -> bool:
        """Returns False if the study has been changed or deleted since it was read."""
        unchanged = update(studies).filter_by(id=study.id, changed_at=study.changed_at)
        with self._site.writing() as db:
            return bool(db.execute(unchanged.values(state=state, error=error)).rowcount)
