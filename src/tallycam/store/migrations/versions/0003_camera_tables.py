"""The tables for what live cameras record."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def _needed(kind: Any, *names: str) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind, nullable=False) for name in names]


def _id() -> sa.Column[int]:
    return sa.Column("id", sa.Integer, primary_key=True)


def _index(table: str, *columns: str) -> None:
    op.create_index("_".join(("ix", table, *columns)), table, list(columns))


def _counted(table: str, time: str, *columns: sa.Column[Any]) -> None:
    setup = sa.Column("setup_id", sa.Integer, sa.ForeignKey("setups.id", ondelete="CASCADE"), nullable=False)
    op.create_table(table, _id(), setup, *_needed(sa.Float, time), *columns)
    _index(table, "setup_id", time)


def upgrade() -> None:
    op.create_table(
        "outages",
        _id(),
        *_needed(sa.Text, "camera"),
        *_needed(sa.DateTime, "started_at"),
        sa.Column("ended_at", sa.DateTime),
        *_needed(sa.Text, "reason"),
    )
    _index("outages", "camera", "started_at")
    op.create_table("heartbeats", sa.Column("camera", sa.Text, primary_key=True), *_needed(sa.DateTime, "at"))
    op.create_table(
        "door_failures",
        sa.Column("camera", sa.Text, primary_key=True),
        *_needed(sa.Integer, "in_a_row"),
        *_needed(sa.DateTime, "last_at"),
    )
    op.create_table(
        "queued_events",
        _id(),
        *_needed(sa.Text, "receiver", "topic"),
        *_needed(sa.JSON, "body"),
        sa.Column("person_id", sa.Integer, sa.ForeignKey("people.id", ondelete="CASCADE")),
        sqlite_autoincrement=True,
    )
    _index("queued_events", "receiver")
    _index("queued_events", "person_id")
    op.create_table(
        "setups",
        _id(),
        *_needed(sa.Text, "camera"),
        *_needed(sa.JSON, "drawing"),
        *_needed(sa.Integer, "width", "height"),
        *_needed(sa.LargeBinary, "thumbnail"),
    )
    _index("setups", "camera")
    _counted("spans", "end_s", *_needed(sa.Float, "start_s"), *_needed(sa.Text, "flag"))
    names = _needed(sa.Text, "kind", "line", "direction", "lane", "from_leg", "to_leg")
    _counted("passages", "time_s", *names, sa.Column("speed_kmh", sa.Float))
    _counted("zone_stays", "end_s", *_needed(sa.Float, "start_s"), *_needed(sa.Text, "zone"))
