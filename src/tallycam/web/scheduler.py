"""The server's background work. Each job has its own thread, so a slow one does not delay the others."""

import logging
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from tallycam.admin.retention import erase_old_marks
from tallycam.attendance.lms.moodle.push import push_due_courses
from tallycam.attendance.mail.automatic import queue_automatic_mail
from tallycam.attendance.mail.delivery import send_queued_mail
from tallycam.errors import TallycamError
from tallycam.store.site import Site
from tallycam.traffic.tracks.cache import delete_unused_tracks

_STOP_WAIT_S = 2


@dataclass(frozen=True)
class ScheduledJob:
    """Several servers may run a job at once, and it may be killed at any point. It runs first after one interval."""

    name: str
    interval_s: float
    run: Callable[[Site], object]


JOBS = [
    ScheduledJob("Erasing what has expired", 600, Site.purge_expired),
    ScheduledJob("Erasing old marks", 600, erase_old_marks),
    ScheduledJob("Deleting unused tracks", 3600, lambda site: delete_unused_tracks(site.folder)),
    ScheduledJob("Queueing mail", 120, queue_automatic_mail),
    ScheduledJob("Sending mail", 10, send_queued_mail),
    ScheduledJob("Sending marks to Moodle", 30, push_due_courses),
]


@contextmanager
def run_scheduled_jobs(site: Site, jobs: Sequence[ScheduledJob] = JOBS) -> Iterator[None]:
    stop = threading.Event()
    threads = [threading.Thread(target=_repeat, args=(job, site, stop), name=job.name, daemon=True) for job in jobs]
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        stop.set()
        for thread in threads:
            thread.join(_STOP_WAIT_S)


def _repeat(job: ScheduledJob, site: Site, stop: threading.Event) -> None:
    logger, last_error = logging.getLogger("tallycam"), None
    while not stop.wait(job.interval_s):
        try:
            job.run(site)
            last_error = None
        except Exception as error:  # The next run may succeed, so no error ends the job.
            if str(error) != last_error:
                logger.warning("%s failed: %s", job.name, error, exc_info=not isinstance(error, TallycamError))
            last_error = str(error)
