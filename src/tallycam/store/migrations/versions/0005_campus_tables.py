"""The tables by which a campus's marks reach the register exactly once."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.create_table(
        "queued_sightings",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("at", sa.DateTime, nullable=False),
        sa.Column("sealed", sa.LargeBinary, nullable=False),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "receipts", sa.Column("id", sa.Text, primary_key=True), sa.Column("at", sa.DateTime, nullable=False)
    )
    op.create_index("ix_receipts_at", "receipts", ["at"])
