"""Reading a folder of photos with labelled boxes."""

import math
from collections import defaultdict
from pathlib import Path

import numpy as np

from tallycam.boxes import sizes
from tallycam.errors import FileError
from tallycam.evaluation.average_precision import TrueBoxes
from tallycam.evaluation.labels.coco import read_coco_labels
from tallycam.evaluation.labels.files import IMAGE_COLUMN, default_image_folder, image_path
from tallycam.learn.labelled_photo import LabelledPhoto
from tallycam.learn.rcnn.model import FACE
from tallycam.tabular.table import Reading, read_table

LABEL_FILES = ("boxes.csv", "instances.json")
MIN_FACE_PX = 20
_BOX_COLUMNS = {"left": ["left x"], "top": ["top y"], "width": ["width w"], "height": ["height h"]}


def read_labelled_photos(path: Path) -> list[LabelledPhoto]:
    """Read a folder that holds one of `LABEL_FILES`, or such a file itself."""
    if path.is_dir():
        if not (label_files := [path / name for name in LABEL_FILES if (path / name).exists()]):
            raise FileError(path, f"holds no labelled boxes: it needs a {' or an '.join(LABEL_FILES)}")
        path = label_files[0]
    labels = _read_coco_boxes(path) if path.suffix.lower() == ".json" else _read_table_boxes(path)
    if not any(len(boxes.xyxy) for boxes in labels.values()):
        raise FileError(path, "holds no boxes")
    folder = default_image_folder(path)
    return [_make_photo(image_path(folder, name), labels[name]) for name in sorted(labels)]


def _make_photo(path: Path, boxes: TrueBoxes) -> LabelledPhoto:
    class_name, size_px = np.char.lower(boxes.class_name), sizes(boxes.xyxy)
    too_small = (size_px.min(axis=1) <= 0) | ((class_name == FACE) & (size_px[:, 1].round(6) < MIN_FACE_PX))
    return LabelledPhoto(path, boxes.xyxy, class_name, too_small | boxes.ignored)


def _read_table_boxes(path: Path) -> dict[str, TrueBoxes]:
    table = read_table(path, IMAGE_COLUMN | _BOX_COLUMNS | {"kind": ["label class kind category"]}, Reading())
    if missing := [side for side in _BOX_COLUMNS if side not in table.columns]:
        raise FileError(path, f"has no column {missing[0]}; it needs image, left, top, width and height")
    boxes, class_names = defaultdict(list), defaultdict(list)
    for number, row in table.rows():
        try:
            left, top, width, height = (float(row[side]) for side in _BOX_COLUMNS)
        except ValueError:
            left = top = width = height = math.nan
        if not (math.isfinite(left + top + width + height) and row["id"] and row.get("kind", FACE)):
            raise table.error(number, "needs an image, four numbers such as 12 or 12.5, and a label if others have one")
        boxes[row["id"]].append((left, top, left + width, top + height))
        class_names[row["id"]].append(row.get("kind", FACE))
    return {
        name: TrueBoxes(np.array(xyxy), np.array(class_names[name], str), np.zeros(len(xyxy), bool))
        for name, xyxy in boxes.items()
    }


def _read_coco_boxes(path: Path) -> dict[str, TrueBoxes]:
    labels = read_coco_labels(path)
    if None in labels.file_names.values():
        raise FileError(path, "has an image with no file_name")
    return {str(name): labels.boxes[image_id] for image_id, name in labels.file_names.items()}
