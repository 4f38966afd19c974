"""The mail queue, accounts' email addresses, and each course's own thresholds."""

import sqlalchemy as sa
from alembic import op

revision = "0012"
down_revision = "0011"


def upgrade() -> None:
    op.add_column("courses", sa.Column("risk_percent", sa.Integer))
    op.add_column("courses", sa.Column("risk_run", sa.Integer))
    op.add_column("accounts", sa.Column("email", sa.Text))
    op.create_table(
        "mail",
        sa.Column("id", sa.Integer, nullable=False),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("key", sa.Text, nullable=False),
        sa.Column("person_id", sa.Integer),
        sa.Column("account_id", sa.Integer),
        sa.Column("lesson_id", sa.Integer),
        sa.Column("sealed", sa.LargeBinary),
        sa.Column("state", sa.Text, nullable=False),
        sa.Column("queued_at", sa.DateTime, nullable=False),
        sa.Column("due_at", sa.DateTime, nullable=False),
        sa.Column("expires_at", sa.DateTime, nullable=False),
        sa.Column("attempts", sa.Integer, nullable=False),
        sa.Column("error", sa.Text),
        sa.ForeignKeyConstraint(["person_id"], ["people.id"], name=op.f("fk_mail_person_id"), ondelete="CASCADE"),
        sa.ForeignKeyConstraint(["account_id"], ["accounts.id"], name=op.f("fk_mail_account_id"), ondelete="CASCADE"),
        sa.ForeignKeyConstraint(["lesson_id"], ["lessons.id"], name=op.f("fk_mail_lesson_id"), ondelete="SET NULL"),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_mail")),
        sqlite_autoincrement=True,
    )
    for columns in (["account_id"], ["lesson_id"], ["person_id", "key"], ["state", "due_at"]):
        op.create_index(op.f(f"ix_mail_{'_'.join(columns)}"), "mail", columns)
