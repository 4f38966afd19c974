"""`gender train` and `gender predict`. They open no site and store no prediction."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import numpy as np

from tallycam.boxes import Pixels
from tallycam.errors import FileError, TallycamError
from tallycam.evaluation.labels.gender import MIN_PHOTOS_PER_LABEL, read_gender_labels
from tallycam.faces.gender import FEATURES, GenderModel, extract_training_features
from tallycam.faces.methods import FACE_DETECTORS
from tallycam.faces.photo_faces import batch_crops, crop_main_face, read_photo_faces
from tallycam.files import check_output
from tallycam.learn.classifiers import Recipe
from tallycam.media.sources import Paths, open_each
from tallycam.output import pictures
from tallycam.output.annotated_copies import plan_annotated_copies
from tallycam.output.face_labels import draw_names
from tallycam.progress import Progress, ignore_progress, with_progress
from tallycam.settings import DEFAULT_DEVICE


@dataclass(frozen=True)
class GenderTrainingResult:
    photos: dict[str, int]  # of each label
    passed_over: list[FileError]


@dataclass(frozen=True)
class GenderPrediction:
    file: str
    label: str | None  # None where no face could be read
    reason: str = ""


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
    progress: Progress = ignore_progress,
) -> GenderTrainingResult:
    """Train on the main face of each photo in a table of image and label, or on `per_label` drawn from each label."""
    recipe = recipe or Recipe()
    recipe.check_installed()
    photos = list(read_gender_labels(Path(labels), Path(images) if images else None, encoding).items())
    check_output(Path(out), [Path(labels), *(path for path, _ in photos)])
    face_detector, extract_features = FACE_DETECTORS.make(detector, device), FEATURES.make(features, device)
    if per_label:
        photos = [photos[row] for row in np.random.default_rng(0).permutation(len(photos))]
    row_labels, failures, counts = list[str](), [], Counter({label: 0 for _, label in photos})

    def read_crops() -> Iterator[Pixels]:
        for path, label in with_progress(photos, "Reading faces", progress):
            if counts[label] == per_label:
                continue
            try:
                yield crop_main_face(path, face_detector)
            except FileError as error:
                failures.append(error)
            else:
                row_labels.append(label)
                counts[label] += 1

    rows = [extract_training_features(extract_features, batch) for batch in batch_crops(read_crops())]
    if min(counts.values()) < MIN_PHOTOS_PER_LABEL:
        summary = " and ".join(f"{count} of {label}" for label, count in counts.items())
        cause = f"Training needs {MIN_PHOTOS_PER_LABEL} faces of each label, but found {summary}."
        raise TallycamError("\n".join([cause, *map(str, failures[:3])]))
    GenderModel.train(features or FEATURES.default, np.vstack(rows), row_labels, recipe).write(Path(out))
    return GenderTrainingResult(dict(sorted(counts.items())), failures)


def predict_gender(
    model: str | PathLike[str],
    images: Paths,
    *,
    out: str | PathLike[str] | None = None,
    detector: str | None = None,
    device: str = DEFAULT_DEVICE,
    progress: Progress = ignore_progress,
) -> list[GenderPrediction]:
    """Predict a label for each photo's main face. `out` is a picture with a box and a label on every face."""
    gender_model, out_paths = GenderModel.read(Path(model)), plan_annotated_copies(out, images)
    face_detector, extract_features = (
        FACE_DETECTORS.make(detector, device),
        FEATURES.make(gender_model.features, device),
    )
    predictions, failures = [], list[FileError]()
    for photo in open_each(
        images, lambda path: read_photo_faces(path, face_detector, bool(out_paths)), failures, progress
    ):
        samples = photo.views
        labels = (
            gender_model.predict(extract_features(np.array([sample.crop for sample in samples]))) if samples else []
        )
        predictions.append(
            GenderPrediction(str(photo.path), labels[0])
            if samples
            else GenderPrediction(str(photo.path), None, "shows no face")
        )
        if out_paths:
            box_labels = [
                pictures.BoxLabel(sample.xyxy, label, pictures.BLUE)
                for sample, label in zip(samples, labels, strict=True)
            ]
            pictures.save_picture(draw_names(photo.pixels, box_labels), out_paths[photo.path])
    return predictions + [GenderPrediction(str(failure.path), None, failure.reason) for failure in failures]
