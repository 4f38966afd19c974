"""Scoring a detector against COCO labels."""

import io
import json
from contextlib import redirect_stdout
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from tallycam.boxes import sizes
from tallycam.errors import FileError, file_errors
from tallycam.evaluation.labels.files import default_image_folder, image_path
from tallycam.media.photo import read_photo
from tallycam.objects.methods import load_road_detector
from tallycam.objects.road_users import map_model_classes
from tallycam.progress import Progress, ignore_progress, with_progress
from tallycam.settings import DEFAULT_DEVICE
from tallycam.tracking.single_image import detect_in_image

MAX_BYTES = 2**30
_MALFORMED = (KeyError, TypeError, ValueError, IndexError, AttributeError, AssertionError)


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

    Precision and recall are of boxes from `min_score` up, at an overlap of a half.
    """
    truth = read_coco(Path(labels))
    classes = sorted({label["category_id"] for label in truth.anns.values()} & truth.cats.keys())
    if results is None:
        kinds = {
            classes[row]: kind for row, kind in map_model_classes([truth.cats[c]["name"] for c in classes], 0).items()
        }
        classes, found = list(kinds), _detect(truth, Path(labels), images, kinds, detector, device, progress)
    else:
        found = _read_json(Path(results))
    if not classes:
        raise FileError(Path(labels), "has no boxes of a class that can be scored, such as car, bus or person")
    try:
        return score_results(truth, found, classes, min_score)
    except _MALFORMED as error:
        reason = (
            "is no list of COCO results, each with an image, a category, a box and a score, for these labels' images"
        )
        raise FileError(Path(results or labels), reason if results else "holds a box that cannot be read") from error


def score_results(truth: Any, found: list[dict[str, Any]], classes: list[int], min_score: float) -> dict[str, Any]:
    """The means, and each class's own scores, of COCO results. `classes` are category ids."""
    with redirect_stdout(io.StringIO()):  # pycocotools reports as it goes.
        scoring = COCOeval(truth, truth.loadRes(found) if found != [] else COCO(), "bbox")
        scoring.params.catIds, scoring.params.areaRng = classes, scoring.params.areaRng[:1]
        scoring.evaluate()
        scoring.accumulate()
    ordered = enumerate(scoring.params.catIds)
    rows = {truth.cats[one]["name"]: _class_scores(scoring, row, min_score) for row, one in ordered}
    rows = {name: row for name, row in rows.items() if row["labels"]}
    keys = {"precision": "precision", "recall": "recall", "map50": "ap50", "map": "ap"}
    means = {name: sum(row[key] for row in rows.values()) / max(len(rows), 1) for name, key in keys.items()}
    return {name: round(mean, 4) for name, mean in means.items()} | {"classes": rows}


def _read_json(path: Path) -> Any:
    with file_errors(path, "read"):
        if path.stat().st_size > MAX_BYTES:
            raise FileError(path, "is larger than 1 GiB; split it")
        try:
            return json.loads(path.read_bytes())
        except (ValueError, RecursionError) as error:
            raise FileError(path, f"is not JSON: {error}") from None


def read_coco(path: Path) -> Any:
    try:
        truth = index_coco(_read_json(path))
        if not (all(cat["name"] for cat in truth.cats.values()) and truth.imgs):
            raise ValueError
    except _MALFORMED as error:
        raise FileError(path, "is no COCO file: it needs images, categories, and annotations with a bbox") from error
    return truth


def index_coco(dataset: dict[str, Any]) -> Any:
    """Index the images, categories and annotations of a COCO file."""
    # pycocotools takes the id 0 for no match, and labelling tools leave the other two out.
    labels = [
        label | {"id": number, "area": label["bbox"][2] * label["bbox"][3], "iscrowd": label.get("iscrowd", 0)}
        for number, label in enumerate(dataset["annotations"], start=1)
    ]
    truth = COCO()
    truth.dataset = {"info": {}} | dataset | {"annotations": labels}
    with redirect_stdout(io.StringIO()):
        truth.createIndex()
    return truth


def _detect(
    truth: Any,
    labels: Path,
    images: str | PathLike[str] | None,
    kinds: dict[int, str],
    detector: str | PathLike[str] | None,
    device: str,
    progress: Progress,
) -> list[dict[str, Any]]:
    method, found = load_road_detector(detector, device), []
    folder = Path(images) if images else default_image_folder(labels)
    categories = {kind: category for category, kind in reversed(kinds.items())}
    for image in with_progress(list(truth.imgs.values()), "Detecting", progress):
        frame = read_photo(image_path(folder, str(image.get("file_name")))).frame
        boxes = detect_in_image(method, frame)
        xywh = np.hstack([boxes.xyxy[:, :2], sizes(boxes.xyxy)]).tolist()
        found += [
            {"image_id": image["id"], "category_id": categories[kind], "bbox": box, "score": score}
            for kind, box, score in zip(boxes.class_name.tolist(), xywh, boxes.score.tolist(), strict=True)
            if kind in categories
        ]
    return found


def _class_scores(scoring: Any, row: int, min_score: float) -> dict[str, float]:
    count = len(scoring.params.imgIds)
    images = [one for one in scoring.evalImgs[row * count : (row + 1) * count] if one]
    labels = sum(int(np.sum(np.asarray(image["gtIgnore"]) == 0)) for image in images)
    counted = [(np.asarray(image["dtScores"]) >= min_score) & ~image["dtIgnore"][0].astype(bool) for image in images]
    right = sum(int(np.sum(rows & (one["dtMatches"][0] > 0))) for one, rows in zip(images, counted, strict=True))
    precision = scoring.eval["precision"][:, :, row, 0, -1]
    shares = {
        "precision": right / max(sum(int(rows.sum()) for rows in counted), 1),
        "recall": right / max(labels, 1),
        "ap50": precision[0].mean(),
        "ap": precision.mean(),
    }
    return {"labels": labels} | {name: round(float(share), 4) for name, share in shares.items()}
