"""Reading COCO's two JSON formats: labels and results."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from tallycam.boxes import Detections, Floats
from tallycam.errors import FileError, file_errors
from tallycam.evaluation.average_precision import TrueBoxes

MAX_BYTES = 2**30
_MALFORMED = (KeyError, TypeError, ValueError, IndexError, AttributeError, OverflowError)

CocoId = int | str
_Entry = Mapping[str, Any]


@dataclass(frozen=True)
class CocoLabels:
    class_names: dict[CocoId, str]  # by category id, sorted
    file_names: dict[CocoId, str | None]  # by image id, sorted
    boxes: dict[CocoId, TrueBoxes]  # by image id


def read_coco_labels(path: Path) -> CocoLabels:
    """Boxes of an image or a category that the file does not list are left out."""
    dataset = _read_json(path)
    try:
        class_names = dict(sorted((entry["id"], str(entry["name"] or "")) for entry in dataset["categories"]))
        file_names = dict(sorted({entry["id"]: entry.get("file_name") for entry in dataset["images"]}.items()))
        if not (all(class_names.values()) and file_names):
            raise ValueError
        annotations = (entry for entry in dataset["annotations"] if entry["image_id"] in file_names)
        boxes = {
            image_id: TrueBoxes(
                _read_xyxy(entries),
                np.array([class_names[entry["category_id"]] for entry in entries], str),
                np.array([bool(entry.get("iscrowd")) for entry in entries], bool),
            )
            for image_id, entries in _group_by_image(annotations, file_names, class_names).items()
        }
    except _MALFORMED as error:
        raise FileError(path, "is not a COCO file: it needs images, categories, and annotations with a bbox") from error
    return CocoLabels(class_names, file_names, boxes)


def read_coco_results(path: Path, labels: CocoLabels) -> dict[CocoId, Detections]:
    """The detections in each of the labels' images. Those of a category that the labels lack are left out."""
    results = _read_json(path)
    try:
        if not isinstance(results, list):
            raise TypeError
        return {
            image_id: Detections(
                _read_xyxy(entries),
                np.array([float(entry["score"]) for entry in entries]),
                np.array([labels.class_names[entry["category_id"]] for entry in entries], str),
            )
            for image_id, entries in _group_by_image(results, labels.file_names, labels.class_names).items()
        }
    except _MALFORMED as error:
        reason = "is not a list of image_id, category_id, bbox and score for these labels' images"
        raise FileError(path, reason) from error


def _read_json(path: Path) -> Any:
    with file_errors(path, "read"):
        if path.stat().st_size > MAX_BYTES:
            raise FileError(path, "is larger than 1 GiB; split it")
        try:
            return json.loads(path.read_bytes())
        except (ValueError, RecursionError) as error:
            raise FileError(path, f"is not JSON: {error}") from None


def _group_by_image(
    entries: Iterable[_Entry], image_ids: Iterable[CocoId], class_names: Mapping[CocoId, str]
) -> dict[CocoId, list[_Entry]]:
    groups = {image_id: list[_Entry]() for image_id in image_ids}
    for entry in entries:
        group = groups[entry["image_id"]]
        if entry["category_id"] in class_names:
            group.append(entry)
    return groups


def _read_xyxy(entries: list[_Entry]) -> Floats:
    xywh = np.array([entry["bbox"] for entry in entries], float).reshape(len(entries), 4)
    if not np.isfinite(xywh).all():
        raise ValueError
    return np.hstack([xywh[:, :2], xywh[:, :2] + xywh[:, 2:]])
