"""`cluster`: sorting photos by person. It opens no site and stores no template."""

import shutil
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path

import numpy as np

from tallycam.boxes import Pixels
from tallycam.errors import FileError, TallycamError, file_errors
from tallycam.extras import Extra, require_extra
from tallycam.faces.grouping import group_faces
from tallycam.faces.methods import FACE_DETECTORS, RECOGNISERS
from tallycam.faces.photo_faces import batch_crops, read_photo_faces
from tallycam.media.sources import Paths, list_files, open_each
from tallycam.progress import Progress, ignore_progress
from tallycam.settings import DEFAULT_DEVICE

MAX_FACES = 10_000  # Every pair is compared, which then takes 1.3 GB.
_MIN_FACE_PX = 28
_BACKGROUND_FACE_RATIO = 0.35  # A face under this share of the main one's height is in the background.


@dataclass
class PhotoClusters:
    people: dict[str, list[Path]] = field(default_factory=dict)  # The person with the most photos comes first.
    no_face: list[Path] = field(default_factory=list)
    unreadable: list[FileError] = field(default_factory=list)

    def as_json(self) -> dict[str, object]:
        return {
            "people": [{"name": name, "files": list(map(str, files))} for name, files in self.people.items()],
            "no_face": list(map(str, self.no_face)),
            "unreadable": [{"file": str(error.path), "reason": error.reason} for error in self.unreadable],
        }


def cluster(
    photos: Paths,
    *,
    out: str | PathLike[str] | None = None,
    everyone: bool = False,
    detector: str | None = None,
    recogniser: str | None = None,
    device: str = DEFAULT_DEVICE,
    progress: Progress = ignore_progress,
) -> PhotoClusters:
    """Group photos by their main face or, with `everyone`, by each face in the foreground.

    `out` is a new or empty folder, which gets a subfolder of copies for each person.
    """
    require_extra(Extra.RESEARCH, "Grouping photos", "scipy")
    if out is not None:
        with file_errors(Path(out), "used as a folder"):
            if Path(out).exists() and any(Path(out).iterdir()):
                raise FileError(Path(out), "is not empty; give a new folder, so that two sortings are not mixed")
    _check_count(len(list_files(photos)))
    face_detector, face_recogniser = FACE_DETECTORS.make(detector, device), RECOGNISERS.make(recogniser, device)
    result, paths = PhotoClusters(), list[Path]()

    def read_crops() -> Iterator[Pixels]:
        for photo in open_each(
            photos, lambda path: read_photo_faces(path, face_detector, everyone), result.unreadable, progress
        ):
            min_height_px = max(_MIN_FACE_PX, _BACKGROUND_FACE_RATIO * photo.views[0].height_px if photo.views else 0)
            usable = [sample.crop for sample in photo.views if sample.height_px >= min_height_px]
            if not usable:
                result.no_face.append(photo.path)
            paths.extend([photo.path] * len(usable))
            _check_count(len(paths))
            yield from usable

    faces = [row[None] for batch in batch_crops(read_crops()) for row in face_recogniser.portrait_templates(batch)]
    groups = defaultdict(list)
    photo_numbers = np.unique(list(map(str, paths)), return_inverse=True)[1]
    for group, path in zip(group_faces(faces, photo_numbers, face_recogniser), paths, strict=True):
        groups[group].append(path)
    for number, files in enumerate(sorted(groups.values(), key=len, reverse=True), start=1):
        result.people[f"person-{number:0{len(str(len(groups)))}}"] = files
    if out is not None:
        for name, files in result.people.items():
            _copy_photos(files, Path(out, name))
    return result


def _check_count(count: int) -> None:
    if count > MAX_FACES:
        raise TallycamError(f"At most {MAX_FACES:,} photos or faces can be grouped at once; split the folder.")


def _copy_photos(files: list[Path], folder: Path) -> None:
    with file_errors(folder, "written"):
        folder.mkdir(parents=True, exist_ok=True)
        for number, file in enumerate(files):
            target = folder / file.name
            while target.exists():  # Two cameras both have an IMG_0001.jpg.
                target = target.with_stem(f"{target.stem}-{number}")
            shutil.copy2(file, target)
