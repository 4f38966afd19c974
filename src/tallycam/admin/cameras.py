"""Changing a site's cameras. Every interface does it here, so that each change is checked and logged alike."""

import logging
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

from sqlalchemy import select

from tallycam.edits import ExpectedFields
from tallycam.errors import TallycamError
from tallycam.live import config
from tallycam.live.camera_zone import read_camera_zone
from tallycam.live.config import ConfigFile
from tallycam.live.config_schema import Camera
from tallycam.store.camera_tables import setups
from tallycam.store.changes import changing
from tallycam.store.site import Site, SiteFolder


def add_camera(
    keys: Mapping[str, Any], file: ConfigFile = None, *, by: str | None = None, site: SiteFolder = None
) -> Camera:
    """`keys` are those of a camera in the cameras' file, and its name."""
    camera = config.parse_camera(keys)
    config.add_camera(camera, file, site=site)
    _log_changes([f"{camera.name} added, at {camera.shown_source}"], by, site)
    return camera


def change_camera(
    name: str,
    changes: Mapping[str, Any],
    file: ConfigFile = None,
    *,
    expected: ExpectedFields = None,
    by: str | None = None,
    site: SiteFolder = None,
) -> list[str]:
    """Returns the keys that changed. The log names them without their values, which may be passwords or ids."""
    if changed_keys := config.change_camera(name, changes, file, expected=expected, site=site):
        _log_changes([f"{name} changed: {', '.join(changed_keys)}"], by, site)
    return changed_keys


def remove_camera(name: str, file: ConfigFile = None, *, by: str | None = None, site: SiteFolder = None) -> None:
    config.remove_camera(name, file, site=site)
    _log_changes([f"{name} removed"], by, site)


def disallow_person(
    person: str, file: ConfigFile = None, *, by: str | None = None, site: SiteFolder = None
) -> list[str]:
    """Take an id off every door's list. Returns those doors."""
    doors = config.remove_from_doors(person, file, site=site)
    if not doors:
        raise TallycamError(f"No door allows {person!r}.")
    _log_changes([f"{door} changed: allow" for door in doors], by, site)
    return doors


def refuse_server_files(keys: Mapping[str, Any], site_folder: Path) -> None:
    """For a user who is not on the server, and so must not make it read a file of their choice."""
    from tallycam.admin.detectors import list_site_detectors  # It loads the detectors, which commands do not need.

    names_file = any(keys.get(key) not in (None, "") for key in ("scene", "certificate"))
    if names_file or keys.get("detector") not in (None, "", *list_site_detectors(site_folder)):
        raise TallycamError("Files on the server can be named only by whoever runs it, in the cameras' file.")


def read_camera_zones(site: Site, names: Iterable[str]) -> dict[str, ZoneInfo]:
    with site.reading() as db:
        return {name: read_camera_zone(db, name) for name in names}


def list_counting_cameras(site: Site) -> list[str]:
    """The cameras that have counted traffic, including any that have since been removed."""
    with site.reading() as db:
        return list(db.scalars(select(setups.c.camera).distinct().order_by(setups.c.camera)))


def _log_changes(details: Collection[str], by: str | None, site: SiteFolder) -> None:
    """The file is changed first: doors work while the database is down, so taking someone off one must work too."""
    try:
        with changing(site, by) as change:
            for detail in details:
                change.log("camera", detail)
    except TallycamError as error:
        logging.getLogger("tallycam").warning(
            "The cameras' file was changed, but the log could not be written. %s", error
        )
