import json

import pytest


@pytest.fixture
def labels(tmp_path):
    boxes = [{"id": n, "image_id": 1, "category_id": 3, "bbox": [100 * n, 0, 50, 50]} for n in range(4)]
    content = {"images": [{"id": 1}], "categories": [{"id": 3, "name": "car"}], "annotations": boxes}
    (tmp_path / "labels.json").write_text(json.dumps(content), "utf-8-sig")
    return tmp_path / "labels.json"


def evaluate_results(command, labels, results, **options):
    labels.with_name("results.json").write_text(json.dumps(results))
    return command("evaluate", "boxes", labels, "--results", labels.with_name("results.json"), "--json", **options)


def test_stored_results(command, labels):
    detections = [(0, 0.9), (100, 0.8), (900, 0.7), (200, 0.1)]
    results = [{"image_id": 1, "category_id": 3, "bbox": [x, 0, 50, 50], "score": score} for x, score in detections]
    car = json.loads(evaluate_results(command, labels, results).out)["classes"]["car"]
    assert car == pytest.approx({"labels": 4, "precision": 2 / 3, "recall": 0.5, "ap50": 0.69, "ap": 0.69}, abs=0.01)
    assert json.loads(evaluate_results(command, labels, []).out)["map"] == 0
    assert "results.json: is not a list" in evaluate_results(command, labels, [{"image_id": 7}], fails=True).err


@pytest.mark.slow
def test_the_stock_detector(command, data, need):
    need("intel-2004", "yolox-nano")
    assert json.loads(command("evaluate", "boxes", data / "coco" / "instances.json", "--json").out)["map50"] > 0.35
