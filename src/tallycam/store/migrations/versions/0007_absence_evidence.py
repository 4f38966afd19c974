"""The verdict on each roll call, absences that wait for the end of their lesson, and an index of the unmarked."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    op.add_column("roll_calls", sa.Column("verdict", sa.JSON))
    op.add_column("marks", sa.Column("absent_at_end", sa.Boolean, nullable=False, server_default=sa.false()))
    op.create_index(
        "ix_marks_absent_at_end",
        "marks",
        ["lesson_id"],
        sqlite_where=sa.text("absent_at_end = 1"),
        postgresql_where=sa.text("absent_at_end"),
    )
    unmarked = sa.text("status = 'by_hand'")
    op.create_index("ix_marks_unmarked", "marks", ["lesson_id"], sqlite_where=unmarked, postgresql_where=unmarked)
