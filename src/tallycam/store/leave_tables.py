"""The tables for people's leave and for closures. Both days of a range are included."""

from sqlalchemy import Column, Date, ForeignKey, Integer, LargeBinary, Table, Text

from tallycam.store.tables import UtcDateTime, metadata

leaves = Table(
    "leaves",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("person_id", Integer, ForeignKey("people.id", ondelete="CASCADE"), nullable=False, index=True),
    Column("course_id", Integer, ForeignKey("courses.id", ondelete="CASCADE"), index=True),  # null for every course
    Column("first_day", Date, nullable=False),
    Column("last_day", Date, nullable=False, index=True),
    Column("sealed_reason", LargeBinary),  # It may be about their health.
    Column("given_by", Text),  # A campus box is told neither this, nor the time, nor the reason.
    Column("given_at", UtcDateTime),
    sqlite_autoincrement=True,
)

closures = Table(
    "closures",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("campus_id", Integer, ForeignKey("campuses.id", ondelete="CASCADE")),  # null for the whole site
    Column("first_day", Date, nullable=False),
    Column("last_day", Date, nullable=False),
    Column("title", Text),
    sqlite_autoincrement=True,
)
