"""The time zone of a site, for work that needs nothing else of its register."""

from os import PathLike
from pathlib import Path

from tallycam import settings

_REGISTER_FILES = ("tallycam.db", "database-url")  # These names are repeated here because the store is slow to import.


def read_site_zone(site: str | PathLike[str] | None) -> str | None:
    """Return None for a site without a register. This needs no key, and creates and upgrades nothing."""
    folder = settings.default_site_folder() if site is None else Path(site)
    if not any((folder / name).exists() for name in _REGISTER_FILES):
        return None
    from tallycam.store.location import DatabaseLocation
    from tallycam.store.rows import read_fact

    database = DatabaseLocation(folder, None).open_database()
    with database.reading() as db:
        return str(read_fact(db, "policy")["time_zone"]) if database.revision(db) else None
