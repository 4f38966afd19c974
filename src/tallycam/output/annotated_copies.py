"""Naming the annotated copies of a set of photos."""

from os import PathLike
from pathlib import Path

from tallycam.files import check_output, numbered_paths
from tallycam.media.sources import Paths, list_files
from tallycam.output import pictures


def plan_annotated_copies(out: str | PathLike[str] | None, photos: Paths) -> dict[Path, Path]:
    """Where each photo's annotated copy goes, checked before any work."""
    if out is None:
        return {}
    pictures.check_picture_format(Path(out))
    files = list_files(photos)
    outputs = numbered_paths(Path(out), len(files))
    for path in outputs:
        check_output(path, files)
    return dict(zip(files, outputs, strict=True))
