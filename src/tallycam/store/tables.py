"""The tables as they are now. Every change here needs a migration."""

from datetime import UTC, datetime

from sqlalchemy import (
    JSON,
    Column,
    DateTime,
    Dialect,
    Float,
    ForeignKey,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    TypeDecorator,
    UniqueConstraint,
)

REVISION = "0001"  # The newest migration: knowing it spares every start the cost of loading Alembic.


class Moment(TypeDecorator[datetime]):
    """A time with a zone, kept as UTC."""

    impl = DateTime
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.astimezone(UTC).replace(tzinfo=None)

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.replace(tzinfo=UTC)


def _owner(name: str, table: str, *, primary_key: bool = False) -> Column[int]:
    """The row that this one belongs to, and is deleted with."""
    key = ForeignKey(f"{table}.id", ondelete="CASCADE")
    return Column(name, Integer, key, nullable=False, primary_key=primary_key, index=True)


metadata = MetaData(
    naming_convention={
        "ix": "ix_%(table_name)s_%(column_0_N_name)s",
        "uq": "uq_%(table_name)s_%(column_0_N_name)s",
        "fk": "fk_%(table_name)s_%(column_0_name)s",
        "pk": "pk_%(table_name)s",
    }
)

facts = Table(
    "facts",
    metadata,
    Column("name", Text, primary_key=True),
    Column("value", JSON, nullable=False),
)

people = Table(
    "people",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("code", Text, nullable=False, unique=True),  # the id that users know
    Column("twins", Text),  # shared by people whom the camera cannot tell apart
)

consents = Table(
    "consents",
    metadata,
    Column("id", Integer, primary_key=True),
    _owner("person_id", "people"),
    Column("note", Text, nullable=False),
    Column("recorded_at", Moment, nullable=False),
)

# A template reaches its person only through a consent record, so neither can exist without one.
templates = Table(
    "templates",
    metadata,
    Column("id", Integer, primary_key=True),
    _owner("consent_id", "consents"),
    Column("sealed_template", LargeBinary, nullable=False),
    Column("sealed_crop", LargeBinary, nullable=False),
)

# What a recogniser has learned from the templates. It goes whenever any of them is erased.
learned = Table(
    "learned",
    metadata,
    Column("recogniser", Text, primary_key=True),
    Column("sealed", LargeBinary, nullable=False),
)

courses = Table(
    "courses",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("code", Text, nullable=False, unique=True),
)

memberships = Table(
    "memberships",
    metadata,
    _owner("course_id", "courses", primary_key=True),
    _owner("person_id", "people", primary_key=True),
)

lessons = Table(
    "lessons",
    metadata,
    Column("id", Integer, primary_key=True),
    _owner("course_id", "courses"),
    Column("starts_at", Moment, nullable=False),
    UniqueConstraint("course_id", "starts_at"),
)

roll_calls = Table(
    "roll_calls",
    metadata,
    Column("id", Integer, primary_key=True),
    _owner("lesson_id", "lessons"),
    Column("taken_at", Moment, nullable=False),
    Column("models", JSON, nullable=False),
    Column("liveness", Text, nullable=False),
)

marks = Table(
    "marks",
    metadata,
    _owner("lesson_id", "lessons", primary_key=True),
    _owner("person_id", "people", primary_key=True),
    _owner("roll_call_id", "roll_calls"),
    Column("status", Text, nullable=False),
    Column("score", Float),
)
