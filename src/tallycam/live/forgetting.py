"""Whatever frees an id in the register also takes it off the doors. Each returns the doors that had admitted it."""

from tallycam.attendance import people
from tallycam.attendance.lookup import find_person
from tallycam.live.config import disallow
from tallycam.store.site import Site, SiteFolder


def forget(person: str, *, site: SiteFolder = None, by: str | None = None) -> list[str]:
    """Erase a person with their consents, faces and marks. Returns the doors that no longer admit their id."""
    opened = Site.of(site)
    code = _own_id(opened, person)
    people.forget(code, site=opened, by=by)
    return disallow(code, site=opened)


def merge(duplicate: str, into: str, *, site: SiteFolder = None, by: str | None = None) -> list[str]:
    """Make one person of two records, as `people.merge_people` does."""
    opened = Site.of(site)
    code = _own_id(opened, duplicate)
    people.merge_people(code, into, site=opened, by=by)
    return disallow(code, site=opened)


def change_person(
    person: str, *, new_id: str | None = None, site: SiteFolder = None, by: str | None = None, **details: str | None
) -> list[str]:
    """Change someone's id, or the `details` that `people.set_person` takes."""
    opened = Site.of(site)
    code = _own_id(opened, person)
    people.set_person(code, new_id=new_id, add=False, site=opened, by=by, **details)
    return [] if _own_id(opened, new_id or code) == code else disallow(code, site=opened)


def _own_id(site: Site, person: str) -> str:
    """Someone may be named by a second id, which no door knows."""
    with site.reading() as db:
        return find_person(db, person).code
