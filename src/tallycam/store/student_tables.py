"""The tables for students' own pages, their queries about marks, and checking in by code."""

from sqlalchemy import Boolean, Column, ForeignKey, Integer, Table, Text

from tallycam.store.tables import UtcDateTime, metadata


def _person() -> Column[int]:
    return Column("person_id", Integer, ForeignKey("people.id", ondelete="CASCADE"), nullable=False, index=True)


# Only a token's hash is stored, so a copy of the database cannot be used to sign in.
student_tokens = Table(
    "student_tokens",
    metadata,
    Column("sha256", Text, primary_key=True),
    _person(),
    Column("kind", Text, nullable=False),  # link or session
    Column("sent_to", Text),  # A mailed link and its sessions work only while this is the person's email address.
    Column("device", Text, index=True),  # of a session: the hash of its browser's random id
    Column("made_at", UtcDateTime, nullable=False),
    Column("expires_at", UtcDateTime, nullable=False, index=True),
)

# What a restore must revoke again. A row is kept until its token would have expired.
revoked_student_tokens = Table(
    "revoked_student_tokens",
    metadata,
    Column("sha256", Text, primary_key=True),
    Column("expires_at", UtcDateTime, nullable=False),
)

mark_queries = Table(
    "mark_queries",
    metadata,
    Column("id", Integer, primary_key=True),
    _person(),
    Column("lesson_id", Integer, ForeignKey("lessons.id", ondelete="CASCADE"), nullable=False, index=True),
    Column("status", Text, nullable=False),  # the mark that was queried
    Column("text", Text, nullable=False),
    Column("asked_at", UtcDateTime, nullable=False),
    Column("answer", Text),
    Column("new_status", Text),  # the mark after the answer
    Column("answered_by", Text),
    Column("answered_at", UtcDateTime, index=True),
    sqlite_autoincrement=True,
)

# Where a check-in by code came from. The mark itself is derived from the roll call's finding.
code_check_ins = Table(
    "code_check_ins",
    metadata,
    Column("id", Integer, primary_key=True),
    _person(),
    Column("roll_call_id", Integer, ForeignKey("roll_calls.id", ondelete="CASCADE"), nullable=False, index=True),
    Column("at", UtcDateTime, nullable=False),
    Column("device", Text, nullable=False, index=True),
    Column("network", Text, nullable=False),  # a keyed digest of the address, which differs between roll calls
    Column("refused", Boolean, nullable=False),  # The device had already checked in someone else.
    Column("new_device", Boolean, nullable=False),  # They had checked in before, but never from this device.
    Column("shared_device", Boolean, nullable=False),  # Another student had used this device.
    sqlite_autoincrement=True,
)
