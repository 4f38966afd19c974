"""Students' links and sessions, their queries about marks, and check-ins by code."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0014"
down_revision = "0013"


def upgrade() -> None:
    _create_table(
        "student_tokens",
        sa.Column("sha256", sa.Text, nullable=False),
        sa.Column("person_id", sa.Integer, nullable=False),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("sent_to", sa.Text),
        sa.Column("device", sa.Text),
        sa.Column("made_at", sa.DateTime, nullable=False),
        sa.Column("expires_at", sa.DateTime, nullable=False),
        owners={"person_id": "people"},
        indexed=("device", "expires_at"),
    )
    _create_table(
        "revoked_student_tokens",
        sa.Column("sha256", sa.Text, nullable=False),
        sa.Column("expires_at", sa.DateTime, nullable=False),
        owners={},
        indexed=(),
    )
    _create_table(
        "mark_queries",
        sa.Column("id", sa.Integer, nullable=False),
        sa.Column("person_id", sa.Integer, nullable=False),
        sa.Column("lesson_id", sa.Integer, nullable=False),
        sa.Column("status", sa.Text, nullable=False),
        sa.Column("text", sa.Text, nullable=False),
        sa.Column("asked_at", sa.DateTime, nullable=False),
        sa.Column("answer", sa.Text),
        sa.Column("new_status", sa.Text),
        sa.Column("answered_by", sa.Text),
        sa.Column("answered_at", sa.DateTime),
        owners={"person_id": "people", "lesson_id": "lessons"},
        indexed=("answered_at",),
    )
    _create_table(
        "code_check_ins",
        sa.Column("id", sa.Integer, nullable=False),
        sa.Column("person_id", sa.Integer, nullable=False),
        sa.Column("roll_call_id", sa.Integer, nullable=False),
        sa.Column("at", sa.DateTime, nullable=False),
        sa.Column("device", sa.Text, nullable=False),
        sa.Column("network", sa.Text, nullable=False),
        sa.Column("refused", sa.Boolean, nullable=False),
        sa.Column("new_device", sa.Boolean, nullable=False),
        sa.Column("shared_device", sa.Boolean, nullable=False),
        owners={"person_id": "people", "roll_call_id": "roll_calls"},
        indexed=("device",),
    )


def _create_table(name: str, *columns: sa.Column[Any], owners: dict[str, str], indexed: tuple[str, ...]) -> None:
    """The first column is the primary key."""
    foreign_keys = (
        sa.ForeignKeyConstraint([column], [f"{table}.id"], name=op.f(f"fk_{name}_{column}"), ondelete="CASCADE")
        for column, table in owners.items()
    )
    primary_key = sa.PrimaryKeyConstraint(columns[0].name, name=op.f(f"pk_{name}"))
    op.create_table(name, *columns, *foreign_keys, primary_key, sqlite_autoincrement=columns[0].name == "id")
    for column in (*owners, *indexed):
        op.create_index(op.f(f"ix_{name}_{column}"), name, [column])
