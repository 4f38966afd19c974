"""Changing the register in one transaction, with entries in the audit log."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from datetime import datetime

from sqlalchemy import Connection

from tallycam.settings import login_name
from tallycam.store import access_changes
from tallycam.store.rows import now
from tallycam.store.site import Site, SiteFolder
from tallycam.store.tables import log
from tallycam.store.tags import add_id_tags
from tallycam.store.vault import Vault


class Change:
    def __init__(self, db: Connection, vault: Vault, by: str) -> None:
        self.db, self.vault, self.by = db, vault, by
        self.at: datetime = now()
        self.entries: list[dict[str, object]] = []
        self.people_with_new_ids: set[int] = set()  # people who were added, or given another id

    def log(
        self,
        action: str,
        detail: str,
        *,
        person_id: int | None = None,
        course_id: int | None = None,
        lesson: str | None = None,
    ) -> None:
        """Add a log entry.

        Keep other people's names and ids out of `detail`, because it remains after their erasure.
        """
        about = {"person_id": person_id, "course_id": course_id, "lesson": lesson}
        self.entries.append({"action": action, "detail": detail, **about})


@contextmanager
def changing(site: SiteFolder, by: str | None, *, dry_run: bool = False) -> Iterator[Change]:
    """Open a logged transaction. `by` defaults to the user who runs this program. A `dry_run` is rolled back."""
    opened = Site.open(site)
    with opened.writing() as db:
        change = Change(db, opened.vault, (by or "").strip() or login_name())
        yield change
        if dry_run:
            db.rollback()
            return
        add_id_tags(db, opened.vault, change.people_with_new_ids)
        if change.entries:
            db.execute(log.insert().values(at=change.at, actor=change.by), change.entries)
        if changes_access := any(entry["action"] in access_changes.ACCESS_ACTIONS for entry in change.entries):
            access_changes.record_access_change(db)
    if changes_access:
        opened.update_erasure_lists()


def reading(site: SiteFolder) -> AbstractContextManager[Connection]:
    return Site.open(site).reading()
