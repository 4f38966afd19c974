"""Alembic's entry point. `Site` hands it an open transaction."""

from alembic import context

from tallycam.store import schema  # noqa: F401 - It completes the metadata.
from tallycam.store.tables import metadata

context.configure(connection=context.config.attributes["connection"], target_metadata=metadata, render_as_batch=True)
context.run_migrations()
