"""Whatever frees an id in the register also takes it off the doors. Each returns the doors that had admitted it."""

from collections.abc import Mapping

from tallycam.attendance import merging, people
from tallycam.attendance.codes import clean_code, some
from tallycam.attendance.lookup import find_person, row_id
from tallycam.attendance.merge_preview import find_two, refuse_two_people
from tallycam.errors import TallycamError
from tallycam.live.config import disallow
from tallycam.store import tables
from tallycam.store.changes import changing
from tallycam.store.erasure import erase_people
from tallycam.store.evidence import drop_settled_photos
from tallycam.store.site import Site, SiteFolder


def forget(person: str, *, site: SiteFolder = None, by: str | None = None) -> list[str]:
    """Erase a person with their consents, faces and marks. Returns the doors that no longer admit their id."""
    opened = Site.of(site)
    code = _own_id(opened, person)
    try:
        return disallow(code, site=opened)  # The doors come first: after the erasure, nothing says what the id was.
    finally:  # A fault in the cameras' file must not hold up an erasure.
        with changing(opened, by) as change:
            erase_people(change.db, [find_person(change.db, code).id])
            drop_settled_photos(change.db)
            change.log("person", "someone was forgotten")
        opened.tidy()


def merge(
    duplicate: str, into: str, *, anyway: bool = False, site: SiteFolder = None, by: str | None = None
) -> list[str]:
    """Make one person of two records, as `merging.merge_people` does."""
    opened = Site.of(site)
    code = _own_id(opened, duplicate)
    with opened.reading() as db:  # The doors come first here too, so a merge that would be refused must stop now.
        both = find_two(db, code, into)
        if not anyway:
            refuse_two_people(db, *both)
    doors = disallow(code, site=opened)
    merging.merge_people(code, into, anyway=anyway, site=opened, by=by)
    return doors


def change_person(
    person: str,
    *,
    new_id: str | None = None,
    expected: Mapping[str, str | None] | None = None,
    site: SiteFolder = None,
    by: str | None = None,
    **details: str | None,
) -> list[str]:
    """Change someone's id, or the `details` that `people.set_person` takes."""
    opened = Site.of(site)
    code = _own_id(opened, person, is_freed=new_id is not None)
    people.set_person(code, new_id=new_id, add=False, expected=expected, site=opened, by=by, **details)
    return [] if _own_id(opened, new_id or code, is_freed=False) == code else disallow(code, site=opened)


def _own_id(site: Site, person: str, *, is_freed: bool = True) -> str:
    """Someone may be named by a second id, which no door knows.

    An id that is to be freed, and that only a door still has, was left by a run that was interrupted.
    """
    with site.reading() as db:
        if not is_freed or row_id(db, tables.people, clean_code(person)) is not None:
            return find_person(db, person).code
    doors = disallow(clean_code(person), site=site)
    raise TallycamError(f"Nobody has the id {person!r}." + f" It is now off the list of {some(doors)}." * bool(doors))
