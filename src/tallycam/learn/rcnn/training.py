"""Training the second stage: a linear SVM for each class, and the box regression."""

from collections.abc import Iterator, Sequence

import numpy as np

from tallycam.boxes import Floats, Ints, Pixels, any_per_row, containment, iou, sizes
from tallycam.errors import TallycamError
from tallycam.extras import Extra, require_extra
from tallycam.learn.classifiers import train_linear_svm
from tallycam.learn.labelled_photo import LabelledPhoto
from tallycam.learn.projections import fit_pca
from tallycam.learn.rcnn.deltas import apply_deltas, encode_deltas
from tallycam.learn.rcnn.model import BACKBONE, METHODS, RcnnModel, resize_to_working_size
from tallycam.media.photo import read_photo
from tallycam.nets.assets import fetch_model_files
from tallycam.progress import Progress, ignore_progress, with_progress

MAX_PHOTOS = 400  # Linear models on frozen features gain little from more, and memory grows with them.
MIN_BOXES = 3  # of one class
_MIN_SIDE_PX = 6  # at the working size
_OBJECT_IOU, _BACKGROUND_IOU, _REGRESSION_IOU = 0.55, 0.35, 0.4
_OBJECTS_PER_PHOTO, _BACKGROUND_PER_PHOTO = 40, 90
_COMPONENTS = 256
_COST, _OBJECT_WEIGHT, _RIDGE = 0.01, 2.0, 300.0
_BACKGROUND, _IGNORED = -1, -2


def _read_examples(
    photos: Sequence[LabelledPhoto], task: str, progress: Progress
) -> Iterator[tuple[Pixels, LabelledPhoto]]:
    """At the working size, where a box of a few pixels is ignored."""
    for photo in with_progress(photos, task, progress):
        pixels, scale = resize_to_working_size(read_photo(photo.path).frame.pixels)
        xyxy = (photo.xyxy * scale).clip(0, pixels.shape[1::-1] * 2)
        yield (
            pixels,
            LabelledPhoto(photo.path, xyxy, photo.class_name, photo.ignored | (sizes(xyxy).min(1) < _MIN_SIDE_PX)),
        )


def _sample_regions(
    photo: LabelledPhoto, proposals: Floats, class_names: list[str], random: np.random.Generator
) -> tuple[Floats, Ints, Floats]:
    """Training boxes, with each one's class number and its deltas or NaN."""
    is_target = ~photo.ignored & np.isin(photo.class_name, class_names)
    true, numbers = photo.xyxy[is_target], np.searchsorted(class_names, photo.class_name[is_target])
    jittered = np.tile(true, (5, 1))
    boxes = np.vstack(
        [true, apply_deltas(jittered, random.normal(0, (0.12, 0.12, 0.2, 0.2), jittered.shape)), proposals]
    )
    overlap = iou(boxes, true).max(axis=1, initial=0)
    labels, deltas = np.where(overlap < _BACKGROUND_IOU, _BACKGROUND, _IGNORED), np.full(boxes.shape, np.nan)
    near = np.flatnonzero(overlap > _REGRESSION_IOU)
    if len(near):
        nearest = iou(boxes[near], true).argmax(axis=1)
        labels[near] = np.where(overlap[near] > _OBJECT_IOU, numbers[nearest], _IGNORED)
        deltas[near] = encode_deltas(boxes[near], true[nearest])
    background = np.flatnonzero(
        (labels == _BACKGROUND) & ~any_per_row(containment(boxes, photo.xyxy[~is_target]) > 0.5)
    )
    rows = np.r_[random.permutation(near)[:_OBJECTS_PER_PHOTO], random.permutation(background)[:_BACKGROUND_PER_PHOTO]]
    return boxes[rows], labels[rows], deltas[rows]


def train(photos: Sequence[LabelledPhoto], method: str, device: str, progress: Progress = ignore_progress) -> RcnnModel:
    if method not in METHODS:
        raise TallycamError(f"There is no method called {method!r}. Choose from: {', '.join(METHODS)}.")
    require_extra(Extra.RESEARCH, f"Training {method}", "sklearn")
    random, regions = np.random.default_rng(0), METHODS[method](fetch_model_files(BACKBONE)[0], device)
    photos = [photos[row] for row in sorted(random.permutation(len(photos))[:MAX_PHOTOS])]
    resized_photos = [photo for _, photo in _read_examples(photos, "Reading photos", progress)]
    boxes = np.vstack([photo.xyxy[~photo.ignored] for photo in resized_photos])
    names, counts = np.unique(
        np.concatenate([photo.class_name[~photo.ignored] for photo in resized_photos]), return_counts=True
    )
    if not (class_names := names[counts >= MIN_BOXES].tolist()):
        raise TallycamError(f"Training needs at least {MIN_BOXES} boxes of one kind that lie within their photos.")
    examples = (
        (pixels, photo.xyxy[~photo.ignored])
        for pixels, photo in _read_examples(photos, "Learning to propose", progress)
    )
    first_stage, samples = regions.learn(examples, boxes), []
    for pixels, photo in _read_examples(photos, "Describing regions", progress):
        proposals, extract_features = regions.propose(pixels, first_stage)
        xyxy, *targets = _sample_regions(photo, proposals, class_names, random)
        if len(xyxy):
            samples.append((extract_features(xyxy).astype(np.float16), *targets))
    features, labels, deltas = (np.concatenate(column) for column in zip(*samples, strict=True))
    # In crowded photos, none of a rare class's boxes may have been sampled.
    sampled_classes = [number for number in range(len(class_names)) if (labels == number).any()]
    if not (labels == _BACKGROUND).any():
        raise TallycamError("The boxes fill their photos, so there is no background to tell them from.")
    weights, biases = _fit_linear_models(features, labels, deltas, sampled_classes)
    return RcnnModel(
        method,
        [class_names[number] for number in sampled_classes],
        len(photos),
        len(boxes),
        first_stage,
        weights,
        biases,
    )


def _fit_linear_models(
    features: Floats, labels: Ints, deltas: Floats, class_numbers: list[int]
) -> tuple[Floats, Floats]:
    """The models are fitted on principal components for speed, and returned as weights for the features."""
    from sklearn.linear_model import Ridge

    pca = fit_pca(features[:: 1 + len(features) // 3000].astype(np.float32), _COMPONENTS, power_iterations=1)
    axes = pca.axes / np.sqrt(pca.variances + pca.variances.mean())
    inputs = np.vstack([(part - pca.mean) @ axes for part in np.array_split(features, 1 + len(features) // 2000)])
    is_labelled, near = labels != _IGNORED, np.isfinite(deltas[:, 0])
    svms = [
        train_linear_svm(inputs[is_labelled], labels[is_labelled] == number, _COST, _OBJECT_WEIGHT)
        for number in class_numbers
    ]
    regression = Ridge(_RIDGE).fit(inputs[near], deltas[near])
    weights = axes @ np.column_stack([*(svm[0] for svm in svms), regression.coef_.T])
    biases = np.concatenate([*(svm[1] for svm in svms), regression.intercept_]) - pca.mean @ weights
    return weights.astype(np.float32), biases.astype(np.float32)
