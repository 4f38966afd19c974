"""Revoking students' links and sessions, in a way that a restore can repeat."""

from collections.abc import Mapping
from datetime import datetime

from sqlalchemy import ColumnElement, Connection, delete, select

from tallycam.store.rows import add_rows, in_chunks, now
from tallycam.store.student_tables import revoked_student_tokens, student_tokens
from tallycam.store.tables import people


def has_outdated_address() -> ColumnElement[bool]:
    """For a query of tokens and people: the link was mailed to an address that is no longer the person's."""
    return student_tokens.c.sent_to.is_not(None) & student_tokens.c.sent_to.is_distinct_from(people.c.email)


def revoke_student_tokens(db: Connection, *conditions: ColumnElement[bool]) -> int:
    """Returns how many were revoked. The caller logs a change of access."""
    deletion = delete(student_tokens).where(*conditions, student_tokens.c.expires_at > now())
    rows = db.execute(deletion.returning(*student_tokens.c["sha256", "expires_at"]))
    revoked = {row.sha256: row.expires_at for row in rows}
    _record_revoked(db, revoked)
    return len(revoked)


def delete_expired_student_tokens(db: Connection) -> None:
    for table in (student_tokens, revoked_student_tokens):
        db.execute(delete(table).where(table.c.expires_at <= now()))


def read_revoked_student_tokens(db: Connection) -> dict[str, datetime]:
    """When each token that no longer works would have expired, by its hash."""
    outdated = select(*student_tokens.c["sha256", "expires_at"]).join(people).where(has_outdated_address())
    return {
        row.sha256: row.expires_at for query in (select(revoked_student_tokens), outdated) for row in db.execute(query)
    }


def reapply_student_revocations(db: Connection, revoked: Mapping[str, datetime]) -> list[str]:
    """Revoke these tokens in a backup's register. Returns the ids of the people who had any of them."""
    codes = set[str]()
    for chunk in in_chunks(revoked):
        is_revoked = student_tokens.c.sha256.in_(chunk)
        codes.update(db.scalars(select(people.c.code).join(student_tokens).where(is_revoked)))
        db.execute(delete(student_tokens).where(is_revoked))
    _record_revoked(db, revoked)  # Another backup may hold those that this one lacks.
    return sorted(codes)


def _record_revoked(db: Connection, revoked: Mapping[str, datetime]) -> None:
    for chunk in in_chunks(revoked):
        db.execute(delete(revoked_student_tokens).where(revoked_student_tokens.c.sha256.in_(chunk)))
    add_rows(db, revoked_student_tokens, [{"sha256": digest, "expires_at": at} for digest, at in revoked.items()])
