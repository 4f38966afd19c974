import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from tallycam import FileError
from tallycam.boxes import iou
from tallycam.media.frame import Frame
from tallycam.media.video import Video
from tallycam.objects.methods import DEFAULT_MODELS, load_road_detector
from tallycam.objects.motion import MotionDetector, find_foreground_threshold
from tallycam.objects.road_users import select_road_users

CELLS = 16 * 16 + 8 * 8 + 4 * 4  # of a 128 px input


def constant_model(path, table, names=None):
    """A file shaped like a real export, whose output is given."""
    nodes = [
        helper.make_node("Reshape", ["images", "flat"], ["row"]),
        helper.make_node("ReduceMin", ["row"], ["least"]),
        helper.make_node("Min", ["least", "zero"], ["nothing"]),
        helper.make_node("Add", ["table", "nothing"], ["output"]),
    ]
    values = {
        "flat": np.array([3 * 128 * 128]),
        "zero": np.zeros(1, np.float32),
        "table": table[None].astype(np.float32),
    }
    ends = (
        [helper.make_tensor_value_info(name, 1, shape)]
        for name, shape in (("images", [1, 3, 128, 128]), ("output", None))
    )
    graph = helper.make_graph(nodes, "yolo", *ends, [numpy_helper.from_array(v, name) for name, v in values.items()])
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)])
    helper.set_model_props(model, {"names": repr(names)} if names else {})
    onnx.save(model, path)
    return path


def table_with(rows, columns, row, values):
    table = np.zeros((rows, columns))
    table[row, list(values)] = list(values.values())
    return table


BUS = {0: 28, 1: 20, 2: 16, 3: 16}
FAMILIES = {
    "yolox": (table_with(CELLS, 85, 2 * 16 + 3, {0: 0.5, 1: 0.5, 2: np.log(2), 3: np.log(2), 4: 1, 10: 0.9}), None),
    "yolov5": (table_with(3 * CELLS, 85, 7, BUS | {4: 1, 10: 0.9}), None),
    "yolov8": (table_with(CELLS, 84, 7, BUS | {9: 0.9}).T, None),
    "yolo26": (table_with(300, 6, 0, {0: 20, 1: 12, 2: 36, 3: 28, 4: 0.9, 5: 5}), None),
    "own-classes": (table_with(CELLS, 6, 7, BUS | {5: 0.9}).T, {0: "cone", 1: "Coach"}),
}


@pytest.mark.parametrize("family", FAMILIES)
def test_each_family_of_yolo_is_read_by_its_shape(family, tmp_path):
    detector = load_road_detector(constant_model(tmp_path / "model.onnx", *FAMILIES[family]), "CPU")
    detections = detector.detect(Frame(np.zeros((96, 128, 3), np.uint8)))
    assert detections.class_name.tolist() == ["bus"]
    assert detections.xyxy[0] == pytest.approx((20, 12, 36, 28), abs=0.5)


def test_an_export_of_one_fixed_size_classifies_crops_of_any(tmp_path):
    detector = load_road_detector(constant_model(tmp_path / "model.onnx", *FAMILIES["yolov8"]), "CPU")
    crop = np.zeros((256, 256, 3), np.uint8)
    assert detector.classify(crop, np.array([40.0, 24, 72, 56]))["bus"] == pytest.approx(0.9, abs=0.01)


def test_other_models_are_refused(tmp_path):
    (tmp_path / "text.onnx").write_text("no model")
    for path in (constant_model(tmp_path / "classifier.onnx", np.zeros(1000)), tmp_path / "text.onnx"):
        with pytest.raises(FileError, match=path.name):
            load_road_detector(path, "CPU").detect(Frame(np.zeros((96, 128, 3), np.uint8)))


def test_a_rider_and_a_driver_are_no_people_but_a_walker_is():
    boxes = np.array([(0, 30, 30, 70), (5, 0, 25, 55), (100, 0, 200, 70), (120, 10, 135, 30), (300, 0, 320, 60)], float)
    detections = select_road_users(boxes, 0.9 * np.eye(3)[[1, 0, 2, 0, 0]], ["person", "bicycle", "car"])
    assert dict(zip(detections.class_name, detections.xyxy[:, [0, 1]].tolist(), strict=True)) == {
        "car": [100, 0],
        "bicycle": [0, 0],
        "person": [300, 0],
    }
    assert len(detections) == 3


@pytest.mark.slow
@pytest.mark.parametrize("name", ["intel-2004", "yolox-nano", "yolov5n", "detr"])
def test_stock_models_find_labelled_vehicles(name, need, data):
    need(*DEFAULT_MODELS if name in DEFAULT_MODELS else [name])
    detections = load_road_detector(name, "CPU").detect(
        next(Video(data / "traffic" / "blackfriars-flowing.mp4").frames())
    )
    truth = np.loadtxt(data / "traffic" / "blackfriars-flowing.gt.txt", delimiter=",")
    truth = truth[truth[:, 0] == 1, 2:6]
    truth[:, 2:] += truth[:, :2]
    assert (iou(truth, detections.xyxy).max(axis=1) > 0.5).sum() >= 4


def test_the_threshold_parts_vehicles_from_noise_and_finds_nothing_in_noise_alone():
    noise = np.abs(np.random.default_rng(0).normal(0, 2.5, (100, 100))).astype(np.uint8)
    assert find_foreground_threshold(noise) > noise.max()
    noise[:20, :20], noise[50:70, :20] = 64, 40
    assert 14 < find_foreground_threshold(noise) < 40


def test_a_vehicle_in_the_first_frame_leaves_no_ghost():
    detector = MotionDetector()
    for step in range(30):
        pixels = np.full((120, 320, 3), 100, np.uint8)
        pixels[50:80, 8 * step : 8 * step + 40] = 220
        detections = detector.detect(Frame(pixels, step / 10))
    assert detections.xyxy.tolist() == [[232, 50, 272, 80]]


@pytest.mark.slow
def test_the_default_finds_the_same_in_floats_as_in_integers(need, data, monkeypatch):
    need(*DEFAULT_MODELS)
    frame = next(Video(data / "traffic" / "blackfriars-flowing.mp4").frames())
    usual = load_road_detector(None, "CPU").detect(frame)
    monkeypatch.setattr("platform.machine", lambda: "aarch64")
    floats = load_road_detector(None, "CPU").detect(frame)
    clear = usual[usual.score > 0.5]
    assert len(clear) >= 3 and (iou(clear.xyxy, floats.xyxy).max(axis=1) > 0.7).all()
