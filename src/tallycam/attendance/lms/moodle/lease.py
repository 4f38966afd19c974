"""Only one process pushes a course at a time, or two could each create the same session."""

import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

from tallycam.errors import ConflictError
from tallycam.store.changes import Change, changing
from tallycam.store.moodle_tables import moodle_links
from tallycam.store.rows import now
from tallycam.store.site import Site

LEASE = timedelta(minutes=5)  # This is far longer than a call may take. A killed process holds up its course so long.
_RENEWAL_S = 30


class CourseBusyError(ConflictError):
    """Another process is pushing the course, or it was unlinked during the push."""


class PushLease:
    """The database's write lock is never held during a call to Moodle, so this takes its place."""

    def __init__(self, site: Site, course_id: int, by: str | None) -> None:
        self._site, self._by, self._token = site, by, secrets.token_hex(8)
        self._update = moodle_links.update().filter_by(course_id=course_id)
        self._renewed_s = time.monotonic()
        is_free = moodle_links.c.lease.is_(None) | (moodle_links.c.lease_expires_at <= now())
        with site.writing() as db:
            taking = self._update.where(is_free).values(lease=self._token, lease_expires_at=now() + LEASE)
            if not db.execute(taking).rowcount:
                raise CourseBusyError("Its marks are already being sent. Look again in a few minutes.")

    @contextmanager
    def changing(self) -> Iterator[Change]:
        """Open a transaction, provided that the lease is still held, and renew the lease."""
        with changing(self._site, self._by) as change:
            renewal = self._update.filter_by(lease=self._token).values(lease_expires_at=change.at + LEASE)
            if not change.db.execute(renewal).rowcount:
                raise CourseBusyError("Its link to Moodle changed while its marks were being sent.")
            self._renewed_s = time.monotonic()
            yield change

    def keep_alive(self) -> None:
        if time.monotonic() - self._renewed_s > _RENEWAL_S:
            with self.changing():
                pass

    def release(self, **link_values: object) -> None:
        with self._site.writing() as db:
            db.execute(
                self._update.filter_by(lease=self._token).values(lease=None, lease_expires_at=None, **link_values)
            )
