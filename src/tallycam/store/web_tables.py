"""The tables for accounts, tokens and jobs."""

from sqlalchemy import JSON, Column, ForeignKey, Integer, Table, Text

from tallycam.store.tables import UtcDateTime, metadata

accounts = Table(
    "accounts",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("name", Text, nullable=False, unique=True),
    Column("role", Text, nullable=False),
    Column("password_hash", Text),  # none until its one-time link has been used
    Column("email", Text),  # for reminders
    sqlite_autoincrement=True,
)

teaching = Table(
    "teaching",
    metadata,
    Column("account_id", Integer, ForeignKey("accounts.id", ondelete="CASCADE"), primary_key=True),
    Column("course_id", Integer, ForeignKey("courses.id", ondelete="CASCADE"), primary_key=True),
)

# Only a token's hash is stored, so a copy of the database cannot be used to sign in.
tokens = Table(
    "tokens",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("sha256", Text, nullable=False, unique=True),
    Column("kind", Text, nullable=False),  # session, api, link or kiosk
    Column("account_id", Integer, ForeignKey("accounts.id", ondelete="CASCADE"), index=True),
    Column("label", Text, nullable=False),
    Column("options", JSON, nullable=False),  # a kiosk's place
    Column("made_at", UtcDateTime, nullable=False),
    Column("expires_at", UtcDateTime, index=True),
    sqlite_autoincrement=True,
)

studies = Table(
    "studies",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("name", Text, nullable=False),
    Column("made_by", Text, nullable=False),
    Column("made_at", UtcDateTime, nullable=False),
    Column("videos", JSON, nullable=False),
    Column("scene", JSON, nullable=False),  # as a scene file has it
    Column("options", JSON, nullable=False),
    Column("state", Text, nullable=False),  # draft, queued, running, done or failed
    Column("changed_at", UtcDateTime, nullable=False),  # A job that began before this is out of date.
    Column("error", Text),
    sqlite_autoincrement=True,
)
