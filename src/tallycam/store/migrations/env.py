"""Alembic's entry point. `Site` hands it an open transaction."""

from alembic import context

from tallycam.store import camera_tables, web_tables  # noqa: F401 - They add to the metadata.
from tallycam.store.tables import metadata

context.configure(connection=context.config.attributes["connection"], target_metadata=metadata, render_as_batch=True)
context.run_migrations()
