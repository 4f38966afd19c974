import json

import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from tallycam.evaluation.box_scores import score_boxes


def make_box(random):
    """Boxes on a coarse grid often tie in IoU, and land exactly on a threshold."""
    box = (5 * random.integers((0, 0, 4, 4), (6, 3, 8, 8))).tolist()
    return {"image_id": int(random.integers(4)), "category_id": int(random.integers(1, 4)), "bbox": box}


@pytest.mark.parametrize(("seed", "result_count"), [(0, 10), (1, 80), (2, 80), (3, 1500)])
def test_ap_is_that_of_pycocotools(tmp_path, seed, result_count):
    random = np.random.default_rng(seed)
    annotations = [make_box(random) | {"id": n + 1, "area": 1, "iscrowd": int(n % 9 == 0)} for n in range(50)]
    results = [make_box(random) | {"score": round(random.random(), 1)} for _ in range(result_count)]
    categories = [{"id": n, "name": name} for n, name in enumerate(("car", "bus", "kite"), start=1)]
    labels = {"info": {}, "images": [{"id": n} for n in (3, 0, 2, 1)], "categories": categories}
    (tmp_path / "labels.json").write_text(json.dumps(labels | {"annotations": annotations}))
    (tmp_path / "results.json").write_text(json.dumps(results))

    truth = COCO(tmp_path / "labels.json")
    reference = COCOeval(truth, truth.loadRes(results), "bbox")
    reference.params.areaRng = reference.params.areaRng[:1]
    reference.evaluate()
    reference.accumulate()
    precision = reference.eval["precision"][:, :, :, 0, -1]

    scores = score_boxes(tmp_path / "labels.json", results=tmp_path / "results.json")
    assert list(scores["classes"]) == ["car", "bus", "kite"]
    for column, row in enumerate(scores["classes"].values()):
        expected = precision[0, :, column].mean(), precision[..., column].mean()
        assert (row["ap50"], row["ap"]) == pytest.approx(expected, abs=1e-4)
    assert (scores["map50"], scores["map"]) == pytest.approx((precision[0].mean(), precision.mean()), abs=1e-4)
