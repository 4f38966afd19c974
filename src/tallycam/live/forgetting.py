"""Forgetting a person at the doors as well as in the register."""

from tallycam.attendance import people
from tallycam.live.config import disallow
from tallycam.store.site import SiteFolder


def forget(person: str, *, site: SiteFolder = None, by: str | None = None) -> list[str]:
    """Erase a person with their consents, faces and marks. Returns the doors that no longer admit their id."""
    people.forget(person, site=site, by=by)
    return disallow(person, site=site)
