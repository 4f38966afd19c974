"""The tables for accounts, tokens and jobs."""

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    pass
