"""The tables for what live cameras record. A camera is identified by its name in the cameras' file."""

from sqlalchemy import JSON, Column, Float, ForeignKey, Index, Integer, LargeBinary, Table, Text

from tallycam.store.tables import UtcDateTime, metadata

outages = Table(
    "outages",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("camera", Text, nullable=False),
    Column("started_at", UtcDateTime, nullable=False),
    Column("ended_at", UtcDateTime),
    Column("reason", Text, nullable=False),
    Index(None, "camera", "started_at"),
)

# When each camera was last known to be watched: after a power cut, its outage starts there.
heartbeats = Table(
    "heartbeats",
    metadata,
    Column("camera", Text, primary_key=True),
    Column("at", UtcDateTime, nullable=False),
)

door_failures = Table(
    "door_failures",
    metadata,
    Column("camera", Text, primary_key=True),
    Column("in_a_row", Integer, nullable=False),
    Column("last_at", UtcDateTime, nullable=False),
)

# An event names a person only through `person_id`, so that it is deleted when they are erased.
queued_events = Table(
    "queued_events",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("receiver", Text, nullable=False, index=True),  # webhook or mqtt
    Column("topic", Text, nullable=False),
    Column("body", JSON, nullable=False),
    Column("person_id", Integer, ForeignKey("people.id", ondelete="CASCADE"), index=True),
    sqlite_autoincrement=True,
)

# A traffic camera's lines, scene and view. A change of lines or source starts a new setup.
setups = Table(
    "setups",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("camera", Text, nullable=False, index=True),
    Column("drawing", JSON, nullable=False),
    Column("width", Integer, nullable=False),
    Column("height", Integer, nullable=False),
    Column("thumbnail", LargeBinary, nullable=False),
)


def _count_table(name: str, time: str, *columns: Column[str] | Column[float]) -> Table:
    """These tables grow to millions of rows, so their times are plain Unix seconds."""
    setup = Column("setup_id", Integer, ForeignKey("setups.id", ondelete="CASCADE"), nullable=False)
    key, when = Column("id", Integer, primary_key=True), Column(time, Float, nullable=False)
    return Table(name, metadata, key, setup, when, *columns, Index(None, "setup_id", time))


# A row without a flag is a counted period. A row with one is a flagged period at a line, at a leg or everywhere.
spans = _count_table(
    "spans",
    "end_s",
    Column("start_s", Float, nullable=False),
    Column("flag", Text, nullable=False),
    Column("line", Text),
    Column("leg", Text),
)

passages = _count_table(
    "passages",
    "time_s",
    *(Column(name, Text, nullable=False) for name in ("kind", "line", "direction", "lane", "from_leg", "to_leg")),
    Column("speed_kmh", Float),
)

zone_stays = _count_table(
    "zone_stays", "end_s", Column("start_s", Float, nullable=False), Column("zone", Text, nullable=False)
)

# In a campus's replica: the sightings that have not yet reached the register.
queued_sightings = Table(
    "queued_sightings",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("at", UtcDateTime, nullable=False),
    Column("sealed", LargeBinary, nullable=False),
    sqlite_autoincrement=True,
)

# In the register: the sightings that it has received, so that a repeat changes nothing.
receipts = Table(
    "receipts",
    metadata,
    Column("id", Text, primary_key=True),
    Column("at", UtcDateTime, nullable=False, index=True),
)
