"""Restoring a site: its register, its files, and its cameras' file less what has been taken out of it since."""

import os
from os import PathLike
from pathlib import Path

from tallycam.attendance.codes import some
from tallycam.errors import FileError, blaming
from tallycam.live.config import disallow, limit_config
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
    """Bring back a backup, less everything that has been erased, taken away or has expired since.

    The site may be running. A new folder needs the `key`, and the list of `erasures` unless that lies beside the
    backup. A site that holds data is left alone unless `replace` is set.
    """
    restored = Restoring(Path(backup), None if key is None else Path(key), folder_of(site)).run(
        erasures=None if erasures is None else Path(erasures),
        without_erasures=without_erasures,
        replace=replace,
        by=by or login_name(),
        limit_cameras=_limit_cameras,
        progress=progress,
    )
    restored.notices[:0] = [f"{heading}: {some(names)}." for heading, names in restored.kept.items()]
    return restored


def _limit_cameras(path: Path, later_text: str | None, restored: Restored) -> None:
    with blaming(path, "written"):
        changed_ns = path.stat().st_mtime_ns
        try:
            for person in restored.forgotten:
                disallow(person, path)
            for door, codes in ({} if later_text is None else limit_config(path, later_text)).items():
                restored.kept[f"Ids that stay off the door {door}"] = codes
        except FileError as error:
            restored.notices.append(f"Check the doors' lists: {path.name}, then or since, {error.reason}")
        os.utime(path, ns=(changed_ns, changed_ns))  # It is no newer word on the doors than the backup's was.
