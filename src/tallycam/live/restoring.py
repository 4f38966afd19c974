"""Restoring a site: its register, its files, and its doors' lists less those who have been forgotten."""

from os import PathLike
from pathlib import Path

from tallycam.live.config import disallow
from tallycam.progress import Progress, silent
from tallycam.settings import login_name
from tallycam.store.backups.restoring import Restored, Restoring
from tallycam.store.site import SiteFolder, folder_of


def restore(
    backup: str | PathLike[str],
    *,
    key: str | PathLike[str] | None = None,
    erasures: str | PathLike[str] | None = None,
    without_erasures: bool = False,
    replace: bool = False,
    by: str | None = None,
    site: SiteFolder = None,
    progress: Progress = silent,
) -> Restored:
    """Bring back a backup, less everything that has been erased or has expired since. The site may be running.

    A new folder needs the `key`, and the list of `erasures` unless that lies beside the backup. A site that holds
    data is left alone unless `replace` is set.
    """
    folder = folder_of(site)
    restored = Restoring(Path(backup), None if key is None else Path(key), folder).run(
        erasures=None if erasures is None else Path(erasures),
        without_erasures=without_erasures,
        replace=replace,
        by=by or login_name(),
        progress=progress,
    )
    for person in restored.forgotten:
        disallow(person, site=folder)
    return restored
