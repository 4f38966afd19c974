"""The tables for what live cameras record. A camera is known by its name in the cameras' file."""

from sqlalchemy import Column, Index, Integer, Table, Text

from tallycam.store.tables import Moment, metadata

outages = Table(
    "outages",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("camera", Text, nullable=False),
    Column("started_at", Moment, nullable=False),
    Column("ended_at", Moment),
    Column("reason", Text, nullable=False),
    Index(None, "camera", "started_at"),
)
