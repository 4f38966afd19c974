"""Finding the data sets in a folder, by the files that each kind has."""

import hashlib
import re
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from tallycam.errors import FileError, file_errors
from tallycam.evaluation.labels.boxes import LABEL_FILES
from tallycam.media.sources import list_folder

MIN_PEOPLE = 4
_PHOTO_SUFFIXES = {
    ".jpg",
    ".jpeg",
    ".png",
    ".webp",
    ".heic",
    ".heif",
    ".avif",
    ".tif",
    ".tiff",
    ".bmp",
    ".gif",
    ".pgm",
    ".ppm",
}
_YALE = re.compile(r"(subject\d+)\.\w+.*")

PhotosByPerson = dict[str, list[Path]]


@dataclass
class Datasets:
    boxes: list[Path] = field(default_factory=list)
    pairs: Path | None = None
    gender: Path | None = None
    counts: Path | None = None
    classes: list[Path] = field(default_factory=list)  # each one's truth.csv
    people: PhotosByPerson = field(default_factory=dict)  # those with two or more different photos

    def __bool__(self) -> bool:
        return any(vars(self).values())


def find_datasets(folder: Path) -> Datasets:
    if not folder.is_dir():
        raise FileError(folder, "is not a folder")
    files, named = list_folder(folder), defaultdict(list)
    for path in files:
        named[path.name].append(path)
    found = Datasets(
        [path for name in LABEL_FILES for path in named[name]],
        *(next(iter(named[name]), None) for name in ("pairs.txt", "gender.csv", "counts.csv")),  # type: ignore[arg-type]
    )
    found.classes = [path for path in named["truth.csv"] if path.with_name("photos").is_dir()]
    # Any other folder whose subfolders hold photos is one of people. The user's own come first, then Yale, then LFW.
    taken = {path.parent for path in (*found.boxes, *found.classes)}
    sets: dict[Path, PhotosByPerson] = defaultdict(lambda: defaultdict(list))
    lit = set()
    for path in files:
        if yale := _YALE.fullmatch(path.name):
            sets[path.parent][yale[1]].append(path)
            lit.add(path.parent)
        elif path.suffix.lower() in _PHOTO_SUFFIXES and path.parent != folder and taken.isdisjoint(path.parents):
            sets[path.parent.parent][path.parent.name].append(path)
    labelled = found.pairs.parent if found.pairs else None
    for home in sorted(sets, key=lambda home: (labelled in home.parents, home in lit, -len(sets[home]))):
        if len(people := _drop_duplicate_photos(sets[home])) >= MIN_PEOPLE:
            found.people = people
            break
    if not found:
        raise FileError(
            folder,
            f"holds nothing to compare methods on. It needs a subfolder for each of {MIN_PEOPLE} or more people, with "
            "two or more photos in each; or a boxes.csv, instances.json, pairs.txt, gender.csv or counts.csv",
        )
    return found


def hash_file(path: Path) -> bytes:
    with file_errors(path, "read"), path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()


def drop_duplicates(paths: list[Path]) -> list[Path]:
    """A copy of a training photo must not turn up as a test. A file that cannot be read is left to its reader."""
    firsts: dict[bytes | Path, Path] = {}
    for path in paths:
        try:
            firsts.setdefault(hash_file(path) if path.is_file() else path, path)
        except FileError:
            firsts[path] = path
    return list(firsts.values())


def _drop_duplicate_photos(people: PhotosByPerson) -> PhotosByPerson:
    kept = set(drop_duplicates([path for paths in people.values() if len(paths) > 1 for path in paths]))
    people = {name: [path for path in paths if path in kept] for name, paths in people.items()}
    return {name: paths for name, paths in people.items() if len(paths) > 1}
