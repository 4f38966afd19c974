"""Changing the register in one transaction, with entries in the audit log."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from datetime import datetime

from sqlalchemy import Connection, true

from tallycam.settings import login_name
from tallycam.store import access_changes
from tallycam.store.closures import apply_closures
from tallycam.store.leave import apply_leave
from tallycam.store.rows import now
from tallycam.store.site import Site, SiteFolder
from tallycam.store.tables import lessons, log, memberships
from tallycam.store.tags import add_id_tags
from tallycam.store.vault import Vault

# A change that logs one of these actions may have altered which lessons there are, where, or whom they expect.
_SCHEDULING_ACTIONS = {"lesson", "course", "campus", "membership", "group", "person", "leave"}
_MAX_SCOPE = 500  # With more courses and people than this, it is as quick to look at everything.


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
        _apply_closures_and_leave(change)
        add_id_tags(db, opened.vault, change.people_with_new_ids)
        if change.entries:
            db.execute(log.insert().values(at=change.at, actor=change.by), change.entries)
        if changes_access := any(entry["action"] in access_changes.ACCESS_ACTIONS for entry in change.entries):
            access_changes.record_access_change(db)
    if changes_access:
        opened.update_erasure_lists()


def _apply_closures_and_leave(change: Change) -> None:
    """Doing this once, for every change, covers each way in which lessons and members can arrive."""
    scopes = {
        (entry["course_id"], None if entry["course_id"] else entry["person_id"])
        for entry in change.entries
        # An entry about a person that names nobody is that of an erasure.
        if entry["action"] in _SCHEDULING_ACTIONS and (entry["action"] != "person" or entry["person_id"])
    }
    if not scopes:
        return
    course_ids, person_ids = (set(ids) - {None} for ids in zip(*scopes, strict=True))
    is_everything = (None, None) in scopes or len(scopes) > _MAX_SCOPE
    if is_everything or course_ids:
        change.entries += apply_closures(change.db, true() if is_everything else lessons.c.course_id.in_(course_ids))
    is_affected = memberships.c.course_id.in_(course_ids) | memberships.c.person_id.in_(person_ids)
    change.entries += apply_leave(change.db, true() if is_everything else is_affected)


def reading(site: SiteFolder) -> AbstractContextManager[Connection]:
    return Site.open(site).reading()
