"""Templates from lessons, and the consent to them, which no earlier consent includes."""

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    op.add_column("consents", sa.Column("learning", sa.Boolean))
    op.create_table(
        "lesson_templates",
        sa.Column("roll_call_id", sa.Integer, sa.ForeignKey("roll_calls.id", ondelete="CASCADE"), primary_key=True),
        sa.Column(
            "person_id", sa.Integer, sa.ForeignKey("people.id", ondelete="CASCADE"), primary_key=True, index=True
        ),
        sa.Column("waits_until", sa.DateTime, index=True),
        sa.Column("sealed", sa.LargeBinary, nullable=False),
    )
