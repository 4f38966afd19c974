"""Tags and tombstones, by which a restore erases again; and three indexes."""

import secrets

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.add_column("people", sa.Column("tags", sa.Text))
    db = op.get_bind()
    person_ids = db.scalars(sa.text("SELECT id FROM people"))
    if rows := [{"id": person_id, "tag": secrets.token_hex(12)} for person_id in person_ids]:
        db.execute(sa.text("UPDATE people SET tags = :tag WHERE id = :id"), rows)
    op.create_table(
        "tombstones",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("tag", sa.Text, nullable=False),
        sa.Column("why", sa.Text, nullable=False),
        sa.Column("at", sa.DateTime, nullable=False),
    )
    for table, column in (("people", "twins"), ("courses", "source_id"), ("tokens", "expires_at")):
        op.create_index(f"ix_{table}_{column}", table, [column])
