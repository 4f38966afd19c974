"""The tables as they are now. Every change here needs a migration."""

import secrets
from datetime import UTC, datetime

from sqlalchemy import (
    JSON,
    Boolean,
    Column,
    Date,
    DateTime,
    Dialect,
    Float,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    TypeDecorator,
    UniqueConstraint,
    false,
    text,
)

REVISION = "0017"  # This is the newest migration. Stating it here avoids importing Alembic at every start.


class UtcDateTime(TypeDecorator[datetime]):
    """A datetime with a zone, stored as UTC."""

    impl = DateTime
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.astimezone(UTC).replace(tzinfo=None)

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.replace(tzinfo=UTC)


def _owner(name: str, table: str, *, primary_key: bool = False, index: bool = True) -> Column[int]:
    """The row that this one belongs to, and is deleted with. A key's first column needs no index of its own."""
    key = ForeignKey(f"{table}.id", ondelete="CASCADE")
    return Column(name, Integer, key, nullable=False, primary_key=primary_key, index=index)


def _link(name: str, table: str, on_delete: str = "SET NULL") -> Column[int]:
    """A row that this one may refer to."""
    return Column(name, Integer, ForeignKey(f"{table}.id", ondelete=on_delete), index=True)


def new_tag() -> str:
    return secrets.token_hex(12)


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

campuses = Table(
    "campuses",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("code", Text, nullable=False, unique=True),
    Column("zone", Text),  # an IANA name; without one, the site's
    Column("source_id", Text),  # here and below: OneRoster's sourcedId
)

rooms = Table(
    "rooms",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("code", Text, nullable=False, index=True),  # Two campuses may each have a room 101.
    _link("campus_id", "campuses"),
)

people = Table(
    "people",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("code", Text, nullable=False, unique=True),  # the id that users know
    Column("name", Text),
    Column("email", Text),
    Column("username", Text),
    _link("campus_id", "campuses"),
    Column("source_id", Text, index=True),
    Column("by_hand", Text),  # why the camera is never to mark them
    Column("twins", Text, index=True),  # shared by people whom the camera cannot tell apart
    Column("tags", Text, default=new_tag),  # a random one, one for each id, and those of merged records
    Column("canvas_id", Text, index=True),  # Canvas's own. Where it is also their `code`, they have no SIS id.
    sqlite_autoincrement=True,
)

consents = Table(
    "consents",
    metadata,
    Column("id", Integer, primary_key=True),
    _owner("person_id", "people"),
    Column("note", Text, nullable=False),
    Column("given_by", Text),  # a guardian; otherwise the person gave it
    Column("given_on", Date, nullable=False),
    Column("purpose", Text, nullable=False),
    Column("last_day", Date, nullable=False),
    Column("expires_at", UtcDateTime, nullable=False),  # the end of that day
    Column("recorded_by", Text, nullable=False),
    Column("recorded_at", UtcDateTime, nullable=False),
    Column("state", Text, nullable=False),  # active, renewed, withdrawn or expired
    Column("ended_at", UtcDateTime),
    Column("learning", Boolean),  # whether lessons may add templates; null if the person was not asked
    Index(None, "state", "expires_at"),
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

# What a recogniser has learned from the templates. It is deleted whenever any of them is erased.
learned = Table(
    "learned",
    metadata,
    Column("recogniser", Text, primary_key=True),
    Column("sealed", LargeBinary, nullable=False),
)

# What a restore must erase again. Without the key, a tag does not identify its person.
tombstones = Table(
    "tombstones",
    metadata,
    Column("id", Text, primary_key=True, default=new_tag),
    Column("tag", Text, nullable=False),
    Column("why", Text, nullable=False),  # forgotten, withdrawn or expired
    Column("at", UtcDateTime, nullable=False),
)

courses = Table(
    "courses",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("code", Text, nullable=False, unique=True),
    Column("title", Text),
    _link("campus_id", "campuses"),
    Column("source_id", Text, index=True),
    Column("has_roster", Boolean, nullable=False, default=False),
    Column("risk_percent", Integer),  # Without these two, the site's settings apply.
    Column("risk_run", Integer),
)

# Someone who left and came back has a row for each period. Both days are included, and either may be null.
memberships = Table(
    "memberships",
    metadata,
    Column("id", Integer, primary_key=True),
    _owner("course_id", "courses", index=False),
    _owner("person_id", "people"),
    Column("first_day", Date),
    Column("last_day", Date),
    Column("listed", Boolean, nullable=False),  # by a roster, not just added by hand
    Column("dropped", Boolean),  # They were taken off; otherwise any last day was stated when they joined.
    Index(None, "course_id", "person_id"),
)

lessons = Table(
    "lessons",
    metadata,
    Column("id", Integer, primary_key=True),
    _owner("course_id", "courses", index=False),
    Column("starts_at", UtcDateTime, nullable=False),
    Column("ends_at", UtcDateTime, nullable=False),
    Column("zone", Text, nullable=False),
    Column("day", Date, nullable=False, index=True),  # in that zone
    _link("room_id", "rooms"),
    Column("title", Text),
    Column("series", Text),  # a calendar's UID or a weekly rule; a lesson made on the spot has none
    Column("occurrence", Text),  # its original start in the series
    Column("cancelled", Text),  # by "hand", by the "timetable" or by a "closure"
    Column("campus_id", Integer),  # if one was named for it; otherwise its room's or its course's
    Column("local_time", Boolean),  # Its start was given without a zone, and follows the campus's. Null if unknown.
    Column("edited", Boolean),  # by hand, so that no timetable changes it back
    Column("group_id", Integer),  # the one group that it is for; otherwise the whole course
    Column("despite_closure", Boolean),  # Someone added or restored it by hand while its campus was closed.
    Index(None, "course_id", "day"),
    UniqueConstraint("course_id", "series", "occurrence"),
    sqlite_autoincrement=True,
)

deleted_lessons = Table(  # by hand, so that their calendar does not bring them back
    "deleted_lessons",
    metadata,
    Column("id", Integer, primary_key=True),
    _owner("course_id", "courses"),
    Column("series", Text, nullable=False),
    Column("occurrence", Text, nullable=False),
    Column("starts_at", UtcDateTime, nullable=False),
    Column("title", Text),
    Column("group_id", Integer),
)

roll_calls = Table(
    "roll_calls",
    metadata,
    Column("id", Integer, primary_key=True),
    _owner("lesson_id", "lessons"),
    Column("kind", Text, nullable=False),  # "roll"; or "door" or "kiosk", of which one holds all a lesson's check-ins
    Column("taken_at", UtcDateTime, nullable=False),
    Column("late_after", UtcDateTime, nullable=False),
    Column("taken_by", Text, nullable=False),
    Column("models", JSON, nullable=False),
    Column("liveness", Text, nullable=False),
    Column("verdict", JSON(none_as_null=True)),  # whether its evidence shows who is absent
    sqlite_autoincrement=True,
)

media = Table(
    "media",
    metadata,
    _owner("roll_call_id", "roll_calls", primary_key=True, index=False),
    Column("sha256", Text, primary_key=True, index=True),
)

# One roll call's result for one person. Marks are derived from findings, so a roll call can be undone.
findings = Table(
    "findings",
    metadata,
    _owner("roll_call_id", "roll_calls", primary_key=True, index=False),
    _owner("person_id", "people", primary_key=True),
    # present, review, rejected (in review), turned_away (perhaps, by a kiosk), absent (not found) or by_hand
    Column("outcome", Text, nullable=False),
    Column("score", Float),  # of someone who was not found: the nearest face's
    Column("seen_at", UtcDateTime),
    Column("face", Integer),  # its number in the roll call's photos
    sqlite_with_rowid=False,
)

marks = Table(
    "marks",
    metadata,
    _owner("lesson_id", "lessons", primary_key=True, index=False),
    _owner("person_id", "people", primary_key=True),
    Column("status", Text, nullable=False),
    _link("roll_call_id", "roll_calls"),  # whose finding is the evidence
    Column("queued", Boolean, nullable=False, default=False),  # for review
    Column("counts", Boolean, nullable=False, default=True),  # false while the lesson lies outside the membership
    Column("decided_by", Text),  # a person; otherwise the camera decided
    Column("settled", Boolean, nullable=False, default=False),  # The decision answered a review of that roll call.
    Column("note", Text),
    Column("absent_at_end", Boolean, nullable=False, server_default=false()),  # unless they check in at the kiosk
    Column("imported", Boolean, nullable=False, server_default=false()),  # from a sheet of past marks
    Column("without_leave", Text),  # While leave makes the status "excused": what it would be otherwise.
    # The conditions for PostgreSQL stand in the migrations alone: naming that dialect here would slow every start.
    Index("ix_marks_absent_at_end", "lesson_id", sqlite_where=text("absent_at_end = 1")),
    Index("ix_marks_unmarked", "lesson_id", sqlite_where=text("status = 'by_hand'")),
    Index("ix_marks_on_leave", "lesson_id", sqlite_where=text("without_leave IS NOT NULL")),
    Index("ix_marks_queued", "lesson_id", sqlite_where=text("queued = 1")),
    sqlite_with_rowid=False,
)

crops = Table(
    "crops",
    metadata,
    _owner("roll_call_id", "roll_calls", primary_key=True, index=False),
    _owner("person_id", "people", primary_key=True),
    Column("expires_at", UtcDateTime, nullable=False, index=True),
    Column("sealed", LargeBinary, nullable=False),
)

# A template from a roll call. It is deleted with the portraits, or when the mark no longer supports it.
lesson_templates = Table(
    "lesson_templates",
    metadata,
    _owner("roll_call_id", "roll_calls", primary_key=True, index=False),
    _owner("person_id", "people", primary_key=True),
    Column("waits_until", UtcDateTime, index=True),  # While this is set, the face is in review and is not used.
    Column("sealed", LargeBinary, nullable=False),
)

photos = Table(
    "photos",
    metadata,
    Column("id", Integer, primary_key=True),
    _owner("roll_call_id", "roll_calls"),
    Column("expires_at", UtcDateTime, nullable=False, index=True),
    Column("boxes", JSON, nullable=False),  # by face number
    Column("sealed", LargeBinary, nullable=False),
)

# The marks as each learning management system last received them.
exported = Table(
    "exported",
    metadata,
    _owner("lesson_id", "lessons", primary_key=True, index=False),
    Column("target", Text, primary_key=True),
    _owner("person_id", "people", primary_key=True),
    Column("status", Text, nullable=False),
    sqlite_with_rowid=False,
)

# What undoing a merge needs. It is deleted when the remaining person is erased.
merges = Table(
    "merges",
    metadata,
    Column("id", Integer, primary_key=True),
    _owner("person_id", "people"),
    Column("code", Text, nullable=False),  # the id that the merge took away
    Column("record", JSON, nullable=False),
)

# An entry names a person only through `person_id`, so that it is deleted when they are erased.
log = Table(
    "log",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("at", UtcDateTime, nullable=False),
    Column("actor", Text, nullable=False),
    Column("action", Text, nullable=False),
    Column("detail", Text, nullable=False),
    _link("person_id", "people", "CASCADE"),
    _link("course_id", "courses"),
    Column("lesson", Text),  # its start, as the register shows it
)
