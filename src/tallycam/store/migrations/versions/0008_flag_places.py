"""The line or leg at which a live camera's flag held. Earlier flags have neither: they held for the whole picture."""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    op.add_column("spans", sa.Column("line", sa.Text))
    op.add_column("spans", sa.Column("leg", sa.Text))
