"""Finding the data sets in a folder, by the files that each kind has."""

import hashlib
import re
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from tallycam.errors import FileError, blaming
from tallycam.lab.labelled_boxes import LABEL_FILES
from tallycam.media.sources import files_in

MIN_PEOPLE = 4
_PHOTOS = {".jpg", ".jpeg", ".png", ".webp", ".heic", ".heif", ".avif", ".tif", ".tiff", ".bmp", ".gif", ".pgm", ".ppm"}
_YALE = re.compile(r"(subject\d+)\.\w+.*")

People = dict[str, list[Path]]


@dataclass
class Layouts:
    boxes: list[Path] = field(default_factory=list)
    pairs: Path | None = None
    gender: Path | None = None
    counts: Path | None = None
    classes: list[Path] = field(default_factory=list)  # each one's truth.csv
    people: People = field(default_factory=dict)  # those with two or more different photos

    def __bool__(self) -> bool:
        return any(vars(self).values())


def find_layouts(folder: Path) -> Layouts:
    if not folder.is_dir():
        raise FileError(folder, "is not a folder")
    files, named = files_in(folder), defaultdict(list)
    for path in files:
        named[path.name].append(path)
    found = Layouts(
        [path for name in LABEL_FILES for path in named[name]],
        *(next(iter(named[name]), None) for name in ("pairs.txt", "gender.csv", "counts.csv")),  # type: ignore[arg-type]
    )
    found.classes = [path for path in named["truth.csv"] if path.with_name("photos").is_dir()]
    # Any other folder whose subfolders hold photos is one of people. The user's own come first, then Yale, then LFW.
    taken = {path.parent for path in (*found.boxes, *found.classes)}
    sets: dict[Path, People] = defaultdict(lambda: defaultdict(list))
    lit = set()
    for path in files:
        if yale := _YALE.fullmatch(path.name):
            sets[path.parent][yale[1]].append(path)
            lit.add(path.parent)
        elif path.suffix.lower() in _PHOTOS and path.parent != folder and taken.isdisjoint(path.parents):
            sets[path.parent.parent][path.parent.name].append(path)
    labelled = found.pairs.parent if found.pairs else None
    for home in sorted(sets, key=lambda home: (labelled in home.parents, home in lit, -len(sets[home]))):
        if len(people := _distinct(sets[home])) >= MIN_PEOPLE:
            found.people = people
            break
    if not found:
        raise FileError(
            folder,
            f"holds nothing to compare methods on. It needs a subfolder for each of {MIN_PEOPLE} or more people, with "
            "two or more photos in each; or a boxes.csv, instances.json, pairs.txt, gender.csv or counts.csv",
        )
    return found


def content_of(path: Path) -> bytes:
    with blaming(path, "read"), path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()


def without_copies(paths: list[Path]) -> list[Path]:
    """A copy of a training photo must not turn up as a test. A file that cannot be read is left to its reader."""
    firsts: dict[bytes | Path, Path] = {}
    for path in paths:
        try:
            firsts.setdefault(content_of(path) if path.is_file() else path, path)
        except FileError:
            firsts[path] = path
    return list(firsts.values())


def _distinct(people: People) -> People:
    kept = set(without_copies([path for paths in people.values() if len(paths) > 1 for path in paths]))
    people = {name: [path for path in paths if path in kept] for name, paths in people.items()}
    return {name: paths for name, paths in people.items() if len(paths) > 1}
