"""The table of queued and sent mail."""

from sqlalchemy import Column, ForeignKey, Index, Integer, LargeBinary, Table, Text

from tallycam.store.tables import UtcDateTime, metadata

# A row outlives its message, so that the same key is never sent to the same recipient again.
mail = Table(
    "mail",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("kind", Text, nullable=False),
    Column("key", Text, nullable=False),  # It is not unique, because a merge brings two people's rows together.
    Column("person_id", Integer, ForeignKey("people.id", ondelete="CASCADE")),  # The recipient is a person
    Column("account_id", Integer, ForeignKey("accounts.id", ondelete="CASCADE"), index=True),  # or an account.
    Column("lesson_id", Integer, ForeignKey("lessons.id", ondelete="SET NULL"), index=True),
    Column("sealed", LargeBinary),  # the subject and the text while it waits, unless they are written on sending
    Column("state", Text, nullable=False),
    Column("queued_at", UtcDateTime, nullable=False),
    Column("due_at", UtcDateTime, nullable=False),  # of the next attempt, or else of the last
    Column("expires_at", UtcDateTime, nullable=False),
    Column("attempts", Integer, nullable=False, default=0),
    Column("error", Text),
    Index(None, "person_id", "key"),
    Index(None, "state", "due_at"),
    sqlite_autoincrement=True,
)
