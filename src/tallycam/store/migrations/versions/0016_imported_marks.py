"""Which marks were imported from a sheet of past marks."""

import sqlalchemy as sa
from alembic import op

revision = "0016"
down_revision = "0015"


def upgrade() -> None:
    op.add_column("marks", sa.Column("imported", sa.Boolean, nullable=False, server_default=sa.false()))
