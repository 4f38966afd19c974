"""Scoring a detector against COCO labels."""

from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from tallycam.boxes import Detections
from tallycam.errors import FileError
from tallycam.evaluation.average_precision import mean_scores, score_classes
from tallycam.evaluation.labels.coco import CocoId, CocoLabels, read_coco_labels, read_coco_results
from tallycam.evaluation.labels.files import default_image_folder, image_path
from tallycam.media.photo import read_photo
from tallycam.objects.methods import load_road_detector
from tallycam.objects.road_users import map_model_classes
from tallycam.progress import Progress, ignore_progress, with_progress
from tallycam.settings import DEFAULT_DEVICE
from tallycam.tracking.detector import Detector
from tallycam.tracking.single_image import detect_in_image


def score_boxes(
    labels: str | PathLike[str],
    *,
    images: str | PathLike[str] | None = None,
    results: str | PathLike[str] | None = None,
    min_score: float = 0.3,
    detector: str | PathLike[str] | None = None,
    device: str = DEFAULT_DEVICE,
    progress: Progress = ignore_progress,
) -> dict[str, Any]:
    """Score the `results` file, or else the detector on the labels' classes of road user.

    Precision and recall are of the boxes with at least `min_score`, at an IoU of 0.5.
    """
    truth = read_coco_labels(Path(labels))
    labelled = {name for boxes in truth.boxes.values() for name in boxes.class_name.tolist()}
    names = [name for name in truth.class_names.values() if name in labelled]
    road_users = {names[row]: class_name for row, class_name in map_model_classes(names, 0).items()}
    if results is None:
        names = list(road_users)
    if not names:
        raise FileError(Path(labels), "has no boxes of a class that can be scored, such as car, bus or person")
    if results is None:
        folder = Path(images) if images else default_image_folder(Path(labels))
        detections = _detect(load_road_detector(detector, device), truth, folder, road_users, progress)
    else:
        detections = read_coco_results(Path(results), truth)
    scores = score_classes(((detections[image_id], boxes) for image_id, boxes in truth.boxes.items()), min_score)
    scores = {name: scores[name] for name in names if name in scores}
    return {**mean_scores(scores.values()), "classes": {name: row._asdict() for name, row in scores.items()}}


def _detect(
    detector: Detector, truth: CocoLabels, folder: Path, road_users: dict[str, str], progress: Progress
) -> dict[CocoId, Detections]:
    """The detections under the labels' own class names. `road_users` maps those names to the detector's."""
    label_names = {class_name: name for name, class_name in reversed(road_users.items())}
    detections = {}
    for image_id, file_name in with_progress(list(truth.file_names.items()), "Detecting", progress):
        boxes = detect_in_image(detector, read_photo(image_path(folder, str(file_name))).frame)
        boxes = boxes[np.isin(boxes.class_name, list(label_names))]
        detections[image_id] = replace(
            boxes, class_name=np.array([label_names[name] for name in boxes.class_name], str)
        )
    return detections
