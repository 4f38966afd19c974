"""Importing a roster, and removing from the doors any ids that it changes."""

from functools import wraps
from os import PathLike
from typing import Any

from tallycam.attendance.rosters import importing
from tallycam.attendance.rosters.changes import RosterChanges
from tallycam.errors import FileError
from tallycam.messages import Message
from tallycam.store.site import SiteFolder
from tallycam.text import short_list


@wraps(importing.import_roster)
def import_roster(
    path: str | PathLike[str], *, dry_run: bool = False, site: SiteFolder = None, **options: Any
) -> RosterChanges:
    changes = importing.import_roster(path, dry_run=dry_run, site=site, **options)
    if changes.freed_ids:
        try:
            changes.notices += _remove_freed_ids(set(changes.freed_ids), dry_run, site)
        except FileError as error:  # The roster has been imported, so this is a notice and not an error.
            changes.notices.append(
                Message(f"Take the former ids {short_list(changes.freed_ids)} off any door's list: ", error.message)
            )
    return changes


def _remove_freed_ids(ids: set[str], dry_run: bool, site: SiteFolder) -> list[str]:
    from tallycam.live.config import list_cameras, remove_from_doors  # pydantic is slow to import.

    by_door = {door.name: door_ids for door in list_cameras(site=site) if (door_ids := ids.intersection(door.allow))}
    if not dry_run:
        for code in set().union(*by_door.values()):
            remove_from_doors(code, site=site)
    return [
        f"Ids that change are taken off the door {door}: {short_list(sorted(door_ids))}. Put the new ones on its list."
        for door, door_ids in by_door.items()
    ]
