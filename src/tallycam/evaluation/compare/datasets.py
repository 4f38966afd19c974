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
    ".jpg", ".jpeg", ".png", ".webp", ".heic", ".heif", ".avif", ".tif", ".tiff", ".bmp", ".gif", ".pgm", ".ppm",
}  # fmt: skip
_YALE = re.compile(r"(subject\d+)\.\w+.*")

PhotosByPerson = dict[str, list[Path]]


@dataclass
class Datasets:
    boxes: list[Path] = field(default_factory=list)
    pairs: Path | None = None
    gender: Path | None = None
    counts: Path | None = None
    classes: list[Path] = field(default_factory=list)  # the truth.csv of each class
    people: PhotosByPerson = field(default_factory=dict)  # those with two or more different photos

    def __bool__(self) -> bool:
        return any(vars(self).values())


def find_datasets(folder: Path) -> Datasets:
    if not folder.is_dir():
        raise FileError(folder, "is not a folder")
    files, paths_by_name = list_folder(folder), defaultdict(list)
    for path in files:
        paths_by_name[path.name].append(path)
    datasets = Datasets(
        [path for name in LABEL_FILES for path in paths_by_name[name]],
        *(next(iter(paths_by_name[name]), None) for name in ("pairs.txt", "gender.csv", "counts.csv")),  # type: ignore[arg-type]
    )
    datasets.classes = [path for path in paths_by_name["truth.csv"] if path.with_name("photos").is_dir()]
    # In any other folder, each subfolder of photos is a person. The user's own come first, then Yale, then LFW.
    labelled_folders = {path.parent for path in (*datasets.boxes, *datasets.classes)}
    people_by_folder: dict[Path, PhotosByPerson] = defaultdict(lambda: defaultdict(list))
    yale_folders = set()
    for path in files:
        if yale := _YALE.fullmatch(path.name):
            people_by_folder[path.parent][yale[1]].append(path)
            yale_folders.add(path.parent)
        elif (
            path.suffix.lower() in _PHOTO_SUFFIXES
            and path.parent != folder
            and labelled_folders.isdisjoint(path.parents)
        ):
            people_by_folder[path.parent.parent][path.parent.name].append(path)
    lfw_folder = datasets.pairs.parent if datasets.pairs else None
    for parent in sorted(
        people_by_folder,
        key=lambda parent: (lfw_folder in parent.parents, parent in yale_folders, -len(people_by_folder[parent])),
    ):
        if len(people := _drop_duplicate_photos(people_by_folder[parent])) >= MIN_PEOPLE:
            datasets.people = people
            break
    if not datasets:
        raise FileError(
            folder,
            f"holds nothing to compare methods on. It needs a subfolder for each of {MIN_PEOPLE} or more people, with "
            "two or more photos in each; or a boxes.csv, instances.json, pairs.txt, gender.csv or counts.csv",
        )
    return datasets


def hash_file(path: Path) -> bytes:
    with file_errors(path, "read"), path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()


def drop_duplicates(paths: list[Path]) -> list[Path]:
    """A copy of a training photo must not become a test photo. An unreadable file is kept, for its reader to report."""
    first_paths: dict[bytes | Path, Path] = {}
    for path in paths:
        try:
            first_paths.setdefault(hash_file(path) if path.is_file() else path, path)
        except FileError:
            first_paths[path] = path
    return list(first_paths.values())


def _drop_duplicate_photos(people: PhotosByPerson) -> PhotosByPerson:
    unique_paths = set(drop_duplicates([path for paths in people.values() if len(paths) > 1 for path in paths]))
    people = {name: [path for path in paths if path in unique_paths] for name, paths in people.items()}
    return {name: paths for name, paths in people.items() if len(paths) > 1}
