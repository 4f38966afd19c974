"""The lessons from calendars that were deleted by hand, so that a later import leaves them out."""

import sqlalchemy as sa
from alembic import op

revision = "0011"
down_revision = "0010"


def upgrade() -> None:
    op.create_table(
        "deleted_lessons",
        sa.Column("id", sa.Integer, nullable=False),
        sa.Column("course_id", sa.Integer, nullable=False),
        sa.Column("series", sa.Text, nullable=False),
        sa.Column("occurrence", sa.Text, nullable=False),
        sa.Column("starts_at", sa.DateTime, nullable=False),
        sa.Column("title", sa.Text),
        sa.ForeignKeyConstraint(
            ["course_id"], ["courses.id"], name=op.f("fk_deleted_lessons_course_id"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_deleted_lessons")),
    )
    op.create_index(op.f("ix_deleted_lessons_course_id"), "deleted_lessons", ["course_id"])
