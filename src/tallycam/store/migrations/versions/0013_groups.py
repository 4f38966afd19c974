"""Groups within a course. Every earlier lesson is for its whole course."""

import sqlalchemy as sa
from alembic import op

revision = "0013"
down_revision = "0012"


def _owner(table: str, column: str, owner: str) -> sa.ForeignKeyConstraint:
    return sa.ForeignKeyConstraint([column], [f"{owner}.id"], name=op.f(f"fk_{table}_{column}"), ondelete="CASCADE")


def upgrade() -> None:
    op.create_table(
        "course_groups",
        sa.Column("id", sa.Integer, nullable=False),
        sa.Column("course_id", sa.Integer, nullable=False),
        sa.Column("name", sa.Text, nullable=False),
        _owner("course_groups", "course_id", "courses"),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_course_groups")),
        sa.UniqueConstraint("course_id", "name", name=op.f("uq_course_groups_course_id_name")),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "group_members",
        sa.Column("id", sa.Integer, nullable=False),
        sa.Column("group_id", sa.Integer, nullable=False),
        sa.Column("person_id", sa.Integer, nullable=False),
        sa.Column("first_day", sa.Date),
        sa.Column("last_day", sa.Date),
        sa.Column("listed", sa.Boolean, nullable=False),
        _owner("group_members", "group_id", "course_groups"),
        _owner("group_members", "person_id", "people"),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_group_members")),
    )
    op.create_table(
        "visits",
        sa.Column("lesson_id", sa.Integer, nullable=False),
        sa.Column("person_id", sa.Integer, nullable=False),
        sa.Column("own_lesson_id", sa.Integer),
        sa.Column("replaced", sa.JSON),
        _owner("visits", "lesson_id", "lessons"),
        _owner("visits", "person_id", "people"),
        _owner("visits", "own_lesson_id", "lessons"),
        sa.PrimaryKeyConstraint("lesson_id", "person_id", name=op.f("pk_visits")),
    )
    for table, columns in {
        "group_members": ("group_id", "person_id"),
        "visits": ("person_id", "own_lesson_id"),
    }.items():
        for column in columns:
            op.create_index(op.f(f"ix_{table}_{column}"), table, [column])
    for table in ("lessons", "deleted_lessons"):
        op.add_column(table, sa.Column("group_id", sa.Integer))
