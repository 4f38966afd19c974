"""Erasing, merging and renaming people. Each frees an id, so each also removes it from the doors and returns them."""

from collections.abc import Mapping

from tallycam.admin.leavers import erase_in_turns
from tallycam.attendance.people.details import set_person
from tallycam.attendance.people.lookup import find_person, find_row_id
from tallycam.attendance.people.merge import merge_people
from tallycam.attendance.people.merge_preview import check_same_person, find_merge_pair
from tallycam.errors import TallycamError
from tallycam.live.config import remove_from_doors
from tallycam.store import tables
from tallycam.store.site import Site, SiteFolder
from tallycam.text import clean_code, short_list


def forget(person: str, *, site: SiteFolder = None, by: str | None = None) -> list[str]:
    """Erase a person with their consents, faces and marks. Returns the doors that no longer admit their id."""
    opened = Site.open(site)
    code = _resolve_id(opened, person)
    try:
        # The doors come first, because the id is unknown after the erasure.
        return remove_from_doors(code, site=opened)
    finally:  # An error in the cameras' file must not prevent an erasure.
        with opened.reading() as db:
            person_id = find_person(db, code).id
        erase_in_turns(opened, [person_id], by)


def merge(
    duplicate: str, into: str, *, anyway: bool = False, site: SiteFolder = None, by: str | None = None
) -> list[str]:
    """Make one person of two records, as `merge_people` does."""
    opened = Site.open(site)
    code = _resolve_id(opened, duplicate)
    with opened.reading() as db:  # The doors come first here too, so a merge that would be refused must stop now.
        pair = find_merge_pair(db, code, into)
        if not anyway:
            check_same_person(db, *pair)
    doors = remove_from_doors(code, site=opened)
    merge_people(code, into, anyway=anyway, site=opened, by=by)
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
    """Change someone's id, or the `details` that `set_person` takes."""
    opened = Site.open(site)
    code = _resolve_id(opened, person, is_freed=new_id is not None)
    set_person(code, new_id=new_id, add=False, expected=expected, site=opened, by=by, **details)
    return [] if _resolve_id(opened, new_id or code, is_freed=False) == code else remove_from_doors(code, site=opened)


def _resolve_id(site: Site, person: str, *, is_freed: bool = True) -> str:
    """Return the person's main id, because doors do not know their other ids.

    If an id that is to be freed is only on a door's list, an interrupted run left it there, and it is removed now.
    """
    with site.reading() as db:
        if not is_freed or find_row_id(db, tables.people, clean_code(person)) is not None:
            return find_person(db, person).code
    doors = remove_from_doors(clean_code(person), site=site)
    removal = f" It is now off the list of {short_list(doors)}." if doors else ""
    raise TallycamError(f"Nobody has the id {person!r}.{removal}")
