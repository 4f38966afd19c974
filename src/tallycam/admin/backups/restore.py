"""Restoring a site: its register, its files, and its cameras' file less what has been taken out of it since."""

import os
from os import PathLike
from pathlib import Path

from tallycam.admin.backups.restorer import Restorer, RestoreResult
from tallycam.errors import FileError, file_errors
from tallycam.live.config import remove_from_doors, restrict_to_later_config
from tallycam.progress import Progress, ignore_progress
from tallycam.settings import login_name
from tallycam.store.site import SiteFolder, resolve_site_folder
from tallycam.text import short_list


def restore(
    backup: str | PathLike[str],
    *,
    key: str | PathLike[str] | None = None,
    erasures: str | PathLike[str] | None = None,
    without_erasures: bool = False,
    replace: bool = False,
    by: str | None = None,
    site: SiteFolder = None,
    progress: Progress = ignore_progress,
) -> RestoreResult:
    """Bring back a backup, less everything that has been erased, taken away or has expired since.

    The site may be running. A new folder needs the `key`, and the list of `erasures` unless that lies beside the
    backup. A site that holds data is left alone unless `replace` is set.
    """
    restored = Restorer(Path(backup), None if key is None else Path(key), resolve_site_folder(site)).run(
        erasures=None if erasures is None else Path(erasures),
        without_erasures=without_erasures,
        replace=replace,
        by=by or login_name(),
        limit_cameras=_limit_cameras,
        progress=progress,
    )
    restored.notices[:0] = [f"{heading}: {short_list(names)}." for heading, names in restored.later_changes.items()]
    return restored


def _limit_cameras(path: Path, later_text: str | None, restored: RestoreResult) -> None:
    with file_errors(path, "written"):
        changed_ns = path.stat().st_mtime_ns
        try:
            for person in restored.forgotten:
                remove_from_doors(person, path)
            for door, codes in ({} if later_text is None else restrict_to_later_config(path, later_text)).items():
                restored.later_changes[f"Ids that stay off the door {door}"] = codes
        except FileError as error:
            restored.notices.append(f"Check the doors' lists: {path.name}, then or since, {error.reason}")
        os.utime(path, ns=(changed_ns, changed_ns))  # It is no newer word on the doors than the backup's was.
