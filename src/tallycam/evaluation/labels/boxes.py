"""Reading a folder of photos with labelled boxes, and training a detector on it."""

import math
from collections import defaultdict
from os import PathLike
from pathlib import Path

import numpy as np

from tallycam.errors import FileError
from tallycam.evaluation.box_scores import read_coco
from tallycam.evaluation.labels.files import IMAGE_COLUMN, default_image_folder, image_path
from tallycam.files import check_output
from tallycam.learn.labelled_photo import LabelledPhoto
from tallycam.learn.rcnn.model import FACE, RcnnModel, site_model_path
from tallycam.learn.rcnn.training import train
from tallycam.objects.road_users import map_model_classes
from tallycam.progress import Progress, ignore_progress
from tallycam.settings import DEFAULT_DEVICE
from tallycam.tabular.table import Reading, read_table

LABEL_FILES = ("boxes.csv", "instances.json")
MIN_FACE_PX = 20
_BOX_COLUMNS = {"left": ["left x"], "top": ["top y"], "width": ["width w"], "height": ["height h"]}

_LabelledBox = tuple[list[float], str, bool]  # left, top, width and height; the kind; whether it is a crowd


def read_labelled_photos(path: Path) -> list[LabelledPhoto]:
    """From a folder with one of `LABEL_FILES`, or from such a file itself."""
    if path.is_dir():
        if not (found := [path / name for name in LABEL_FILES if (path / name).exists()]):
            raise FileError(path, f"holds no labelled boxes: it needs a {' or an '.join(LABEL_FILES)}")
        path = found[0]
    labels, folder = (
        _read_coco_boxes(path) if path.suffix.lower() == ".json" else _read_table_boxes(path),
        default_image_folder(path),
    )
    if not any(labels.values()):
        raise FileError(path, "holds no boxes")
    return [_make_photo(image_path(folder, name), boxes) for name, boxes in sorted(labels.items())]


def _make_photo(path: Path, boxes: list[_LabelledBox]) -> LabelledPhoto:
    xywh = np.array([box for box, _, _ in boxes], float).reshape(-1, 4)
    kind = np.array([kind.lower() for _, kind, _ in boxes], str)
    small = (xywh[:, 2:].min(axis=1) <= 0) | ((kind == FACE) & (xywh[:, 3] < MIN_FACE_PX))
    crowd = np.array([crowd for _, _, crowd in boxes], bool)
    return LabelledPhoto(path, np.hstack([xywh[:, :2], xywh[:, :2] + xywh[:, 2:]]), kind, small | crowd)


def _read_table_boxes(path: Path) -> dict[str, list[_LabelledBox]]:
    table = read_table(path, IMAGE_COLUMN | _BOX_COLUMNS | {"kind": ["label class kind category"]}, Reading())
    if missing := [side for side in _BOX_COLUMNS if side not in table.columns]:
        raise FileError(path, f"has no column {missing[0]}; it needs image, left, top, width and height")
    labels = defaultdict(list)
    for number, row in table.rows():
        try:
            box = [float(row[side]) for side in _BOX_COLUMNS]
        except ValueError:
            box = [math.nan]
        if not (math.isfinite(sum(box)) and row["id"] and row.get("kind", FACE)):
            raise table.error(number, "needs an image, four numbers such as 12 or 12.5, and a label if others have one")
        labels[row["id"]].append((box, row.get("kind", FACE), False))
    return labels


def _read_coco_boxes(path: Path) -> dict[str, list[_LabelledBox]]:
    truth = read_coco(path)
    try:
        return {
            str(image["file_name"]): [
                (np.array(one["bbox"], float).reshape(4).tolist(), str(truth.cats[one["category_id"]]["name"]), crowd)
                for one in truth.imgToAnns[number]
                for crowd in [bool(one["iscrowd"])]
            ]
            for number, image in truth.imgs.items()
        }
    except (KeyError, TypeError, ValueError) as error:
        raise FileError(path, "has an image with no file name, or a box that cannot be read") from error


def train_rcnn(
    labels: str | PathLike[str],
    *,
    out: str | PathLike[str] | None = None,
    method: str = "rcnn",
    site: str | PathLike[str] | None = None,
    device: str = DEFAULT_DEVICE,
    progress: Progress = ignore_progress,
) -> tuple[RcnnModel, list[Path]]:
    """Train `rcnn` or `faster-rcnn`. Without `out` it is kept in the site, to be chosen by that name.

    Returns the model and where it was written.
    """
    photos = read_labelled_photos(Path(labels))
    kinds = sorted({kind for photo in photos for kind in photo.class_name.tolist()})
    if FACE not in kinds and not map_model_classes(kinds, 0):
        raise FileError(Path(labels), f"labels no face and no road user, such as car or person, only: {kinds[:8]}")
    if out:
        check_output(Path(out), [Path(labels), *(Path(labels, name) for name in LABEL_FILES)])
    model = train(photos, method, device, progress)
    jobs = {True: FACE in model.kinds, False: bool(map_model_classes(model.kinds, 0))}
    paths = [Path(out)] if out else [site_model_path(site, method, faces) for faces, known in jobs.items() if known]
    for path in paths:
        model.write(path)
    return model, paths
