"""Courses that are linked to Moodle, their sessions there, and the marks as they were last compared."""

import sqlalchemy as sa
from alembic import op

revision = "0015"
down_revision = "0014"


def _owner(table: str, column: str, owner: str) -> sa.ForeignKeyConstraint:
    return sa.ForeignKeyConstraint([column], [f"{owner}.id"], name=op.f(f"fk_{table}_{column}"), ondelete="CASCADE")


def upgrade() -> None:
    op.create_table(
        "moodle_links",
        sa.Column("course_id", sa.Integer, nullable=False),
        sa.Column("moodle_course_id", sa.Integer, nullable=False),
        sa.Column("moodle_course", sa.Text, nullable=False),
        sa.Column("moodle_attendance_id", sa.Integer, nullable=False),
        sa.Column("moodle_module_id", sa.Integer, nullable=False),
        sa.Column("activity", sa.Text, nullable=False),
        sa.Column("status_sets", sa.JSON, nullable=False),
        sa.Column("chosen_statuses", sa.JSON, nullable=False),
        sa.Column("pushed_at", sa.DateTime),
        sa.Column("pushed_log_at", sa.DateTime),
        sa.Column("compared_at", sa.DateTime),
        sa.Column("error", sa.Text),
        sa.Column("failures", sa.Integer, nullable=False),
        sa.Column("retry_at", sa.DateTime),
        sa.Column("lease", sa.Text),
        sa.Column("lease_expires_at", sa.DateTime),
        _owner("moodle_links", "course_id", "courses"),
        sa.PrimaryKeyConstraint("course_id", name=op.f("pk_moodle_links")),
        sa.UniqueConstraint("moodle_attendance_id", name=op.f("uq_moodle_links_moodle_attendance_id")),
    )
    op.create_table(
        "moodle_sessions",
        sa.Column("lesson_id", sa.Integer, nullable=False),
        sa.Column("state", sa.Text, nullable=False),
        sa.Column("moodle_session_id", sa.Integer),
        sa.Column("choices", sa.JSON, nullable=False),
        _owner("moodle_sessions", "lesson_id", "lessons"),
        sa.PrimaryKeyConstraint("lesson_id", name=op.f("pk_moodle_sessions")),
    )
    op.create_table(
        "moodle_marks",
        sa.Column("lesson_id", sa.Integer, nullable=False),
        sa.Column("person_id", sa.Integer, nullable=False),
        sa.Column("state", sa.Text, nullable=False),
        sa.Column("status", sa.Text),
        sa.Column("moodle_user_id", sa.Integer),
        sa.Column("moodle_status_id", sa.Integer),
        sa.Column("moodle_status", sa.Text),
        sa.Column("sending_status_id", sa.Integer),
        sa.Column("remark", sa.Text),
        sa.Column("obstacle", sa.Text),
        _owner("moodle_marks", "lesson_id", "lessons"),
        _owner("moodle_marks", "person_id", "people"),
        sa.PrimaryKeyConstraint("lesson_id", "person_id", name=op.f("pk_moodle_marks")),
        sqlite_with_rowid=False,
    )
    op.create_index(op.f("ix_moodle_marks_person_id"), "moodle_marks", ["person_id"])
    is_open = sa.text("state = 'conflict' OR obstacle IS NOT NULL")
    op.create_index(
        "ix_moodle_marks_open", "moodle_marks", ["lesson_id"], sqlite_where=is_open, postgresql_where=is_open
    )
