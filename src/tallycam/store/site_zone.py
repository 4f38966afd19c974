"""The time zone of a site, for work that needs nothing else of its register."""

from os import PathLike
from pathlib import Path

from tallycam import settings

_SIGNS_OF_A_REGISTER = ("tallycam.db", "database-url")  # The store takes long to load, so it is not asked.


def site_zone(site: str | PathLike[str] | None) -> str | None:
    """None for a site that has no register; this never starts one. It needs no key, and upgrades nothing."""
    folder = settings.site_folder() if site is None else Path(site)
    if not any((folder / name).exists() for name in _SIGNS_OF_A_REGISTER):
        return None
    from tallycam.store.location import Location
    from tallycam.store.rows import read_fact

    database = Location(folder, None).database()
    with database.reading() as db:
        return str(read_fact(db, "policy")["time_zone"]) if database.revision(db) else None
