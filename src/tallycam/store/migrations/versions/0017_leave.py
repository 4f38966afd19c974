"""Leave and closures. No earlier mark or lesson is affected by either."""

import sqlalchemy as sa
from alembic import op

revision = "0017"
down_revision = "0016"


def _owner(table: str, column: str, owner: str) -> sa.ForeignKeyConstraint:
    return sa.ForeignKeyConstraint([column], [f"{owner}.id"], name=op.f(f"fk_{table}_{column}"), ondelete="CASCADE")


def upgrade() -> None:
    op.create_table(
        "leaves",
        sa.Column("id", sa.Integer, nullable=False),
        sa.Column("person_id", sa.Integer, nullable=False),
        sa.Column("course_id", sa.Integer),
        sa.Column("first_day", sa.Date, nullable=False),
        sa.Column("last_day", sa.Date, nullable=False),
        sa.Column("sealed_reason", sa.LargeBinary),
        sa.Column("given_by", sa.Text),
        sa.Column("given_at", sa.DateTime),
        _owner("leaves", "person_id", "people"),
        _owner("leaves", "course_id", "courses"),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_leaves")),
        sqlite_autoincrement=True,
    )
    for column in ("person_id", "course_id", "last_day"):
        op.create_index(op.f(f"ix_leaves_{column}"), "leaves", [column])
    op.create_table(
        "closures",
        sa.Column("id", sa.Integer, nullable=False),
        sa.Column("campus_id", sa.Integer),
        sa.Column("first_day", sa.Date, nullable=False),
        sa.Column("last_day", sa.Date, nullable=False),
        sa.Column("title", sa.Text),
        _owner("closures", "campus_id", "campuses"),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_closures")),
        sqlite_autoincrement=True,
    )
    op.add_column("lessons", sa.Column("despite_closure", sa.Boolean))
    op.add_column("marks", sa.Column("without_leave", sa.Text))
    on_leave = sa.text("without_leave IS NOT NULL")
    op.create_index("ix_marks_on_leave", "marks", ["lesson_id"], sqlite_where=on_leave, postgresql_where=on_leave)
