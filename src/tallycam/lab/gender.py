"""The gender tool. It stands alone: it opens no site, and no guess is kept."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import numpy as np

from tallycam.attendance.codes import some
from tallycam.attendance.spreadsheets import Reading, read_table
from tallycam.boxes import Pixels
from tallycam.errors import FileError, TallycamError
from tallycam.faces.gender import FEATURES, GenderModel, training_rows
from tallycam.faces.methods import FINDERS
from tallycam.files import check_output
from tallycam.lab.label_files import IMAGE_COLUMN, image_in, images_beside
from tallycam.lab.photo_faces import in_batches, main_crop, picture_paths, read_faces
from tallycam.learn.classifiers import Recipe
from tallycam.media.sources import Paths, each_opened
from tallycam.output import pictures
from tallycam.output.face_labels import with_names
from tallycam.progress import Progress, reporting, silent
from tallycam.settings import DEFAULT_DEVICE

MIN_PHOTOS = 5  # of each label


@dataclass(frozen=True)
class Training:
    photos: dict[str, int]  # of each label
    passed_over: list[FileError]


@dataclass(frozen=True)
class Guess:
    file: str
    label: str | None  # None where no face could be read
    reason: str = ""


def read_labels(path: Path, images: Path | None = None, encoding: str | None = None) -> dict[Path, str]:
    """Each photo's label, in lower case. There must be two."""
    table = read_table(path, IMAGE_COLUMN | {"label": ["label gender sex class"]}, Reading(encoding=encoding))
    if "label" not in table.columns:
        raise FileError(path, "needs the columns image and label")
    folder, labels = images or images_beside(path), dict[Path, str]()
    for number, row in table.rows():
        if not (row["id"] and row["label"]):
            raise table.error(number, "needs an image and a label")
        if labels.setdefault(image_in(folder, row["id"]), row["label"].lower()) != row["label"].lower():
            raise table.error(number, f"gives {row['id']} another label than an earlier line")
    if len(found := sorted(set(labels.values()))) != 2:
        raise FileError(path, f"must use exactly two labels, but has: {some(found) or 'none'}")
    return labels


def train_gender(
    labels: str | PathLike[str],
    out: str | PathLike[str],
    *,
    images: str | PathLike[str] | None = None,
    features: str | None = None,
    recipe: Recipe | None = None,
    per_label: int | None = None,
    encoding: str | None = None,
    detector: str | None = None,
    device: str = DEFAULT_DEVICE,
    progress: Progress = silent,
) -> Training:
    """Train on the main face of each photo in a table of image and label, or on `per_label` drawn from each label."""
    photos = list(read_labels(Path(labels), Path(images) if images else None, encoding).items())
    check_output(Path(out), [Path(labels), *(path for path, _ in photos)])
    finder, describe = FINDERS.make(detector, device), FEATURES.make(features, device)
    if per_label:
        photos = [photos[row] for row in np.random.default_rng(0).permutation(len(photos))]
    used, failures, counts = list[str](), [], Counter({label: 0 for _, label in photos})

    def crops() -> Iterator[Pixels]:
        for path, label in reporting(photos, "Reading faces", progress):
            if counts[label] == per_label:
                continue
            try:
                yield main_crop(path, finder)
            except FileError as error:
                failures.append(error)
            else:
                used.append(label)
                counts[label] += 1

    rows = [training_rows(describe, batch) for batch in in_batches(crops())]
    if min(counts.values()) < MIN_PHOTOS:
        found = " and ".join(f"{count} of {label}" for label, count in counts.items())
        cause = f"Training needs {MIN_PHOTOS} faces of each label, but found {found}."
        raise TallycamError("\n".join([cause, *map(str, failures[:3])]))
    GenderModel.trained(features or FEATURES.default, np.vstack(rows), used, recipe or Recipe()).write(Path(out))
    return Training(dict(sorted(counts.items())), failures)


def predict_gender(
    model: str | PathLike[str],
    images: Paths,
    *,
    out: str | PathLike[str] | None = None,
    detector: str | None = None,
    device: str = DEFAULT_DEVICE,
    progress: Progress = silent,
) -> list[Guess]:
    """A guess for each photo's main face. `out` is a picture with a box and a label on every face."""
    trained, drawn = GenderModel.read(Path(model)), picture_paths(out, images)
    finder, describe = FINDERS.make(detector, device), FEATURES.make(trained.features, device)
    guesses, failures = [], list[FileError]()
    for photo in each_opened(images, lambda path: read_faces(path, finder, bool(drawn)), failures, progress):
        views = photo.views
        labels = trained.guesses(describe(np.array([view.crop for view in views]))) if views else []
        guesses.append(Guess(str(photo.path), labels[0]) if views else Guess(str(photo.path), None, "shows no face"))
        if drawn:
            tags = [pictures.Label(one.xyxy, label, pictures.BLUE) for one, label in zip(views, labels, strict=True)]
            pictures.save(with_names(photo.pixels, tags), drawn[photo.path])
    return guesses + [Guess(str(failure.path), None, failure.reason) for failure in failures]
