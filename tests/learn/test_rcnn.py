import json
import shutil

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tallycam
from tallycam.boxes import iou
from tallycam.learn.rcnn.deltas import apply_deltas, encode_deltas
from tallycam.learn.rcnn.proposers import roi_pool
from tallycam.media.frame import Frame
from tallycam.objects.methods import load_road_detector
from tests.support import people


@given(st.integers(0, 1000))
def test_a_correction_leads_to_the_true_box(seed):
    corners, sides = np.random.default_rng(seed).uniform(20, 35, (2, 2, 5, 2))
    proposed, true = np.concatenate([corners, corners + sides], axis=-1)
    assert np.allclose(apply_deltas(proposed, encode_deltas(proposed, true)), true)


@given(st.integers(0, 5), st.integers(0, 3), st.integers(1, 2))
def test_roi_pooling_gives_each_bins_mean(left, top, step):
    features = np.random.default_rng(0).random((10, 12, 5), np.float32)
    bins = features[top : top + 3 * step, left : left + 3 * step].reshape(3, step, 3, step, 5).mean(axis=(1, 3))
    box = np.array([[left, top, left + 3 * step, top + 3 * step]], float)
    assert np.allclose(roi_pool(features, box)[0], bins.ravel(), atol=1e-3)


def street(seed, at=None):
    """A face and a drawn car among blots. Returns the picture and their boxes."""
    random = np.random.default_rng(seed)
    pixels = people.scene(480, 200)
    for x, y, *colour in random.integers(0, (480, 200, 255, 255, 255), (8, 5)).tolist():
        cv2.circle(pixels, (x, y), 14, colour, -1)
    (x, y), face_x = at or random.integers((200, 20), (380, 130)).tolist(), int(random.integers(10, 90))
    pixels[40:152, face_x : face_x + 92] = people.face(seed % 13)
    cv2.rectangle(pixels, (x, y), (x + 80, y + 40), (30, 30, 220), -1)
    cv2.rectangle(pixels, (x + 20, y + 5), (x + 60, y + 18), (240, 220, 200), -1)
    return pixels, {"face": (face_x + 6, 52, 80, 98), "car": (x, y, 80, 40)}


@pytest.fixture(scope="module")
def labelled(tmp_path_factory):
    folder, lines = tmp_path_factory.mktemp("boxes"), ["image,left,top,width,height,label"]
    for seed in range(8):
        pixels, boxes = street(seed)
        people.saved(pixels, folder / f"{seed}.png")
        lines += [f"{seed}.png,{','.join(map(str, box))},{kind}" for kind, box in boxes.items()]
    (folder / "boxes.csv").write_text("\n".join(lines))
    return folder


@pytest.mark.slow
@pytest.mark.parametrize("method", ["rcnn", "faster-rcnn"])
def test_a_trained_detector_finds_new_faces_and_cars_by_name(need, command, labelled, tmp_path, method):
    need("resnet18")
    assert (
        "Trained on 8 photos with 16 boxes of: car, face" in command("rcnn", "train", labelled, "--method", method).out
    )
    pixels, boxes = street(9)
    face, car = (np.array([[x, y, x + width, y + height]]) for x, y, width, height in boxes.values())
    found = load_road_detector(method, "CPU").detect(Frame(pixels))
    sure = found[found.score > 0.5]
    assert sure.class_name.tolist() == ["car"] and iou(sure.xyxy, car).item() > 0.6
    (seen,) = json.loads(command("faces", people.saved(pixels, tmp_path / "a.png"), "--detector", method, "--json").out)
    assert iou(np.array([seen["box"]]), face).item() > 0.6


@pytest.mark.slow
def test_a_model_serves_by_its_file_and_by_name_in_its_own_site(need, labelled, tmp_path):
    need("resnet18")
    own = tmp_path / "own"
    _, (kept, _) = tallycam.train_rcnn(labelled, method="faster-rcnn", site=own)
    model = shutil.copy(kept, tmp_path / "model")
    clip = people.filmed([street(9, (200 + 5 * step, 80))[0] for step in range(30)], tmp_path / "road.mp4")
    (line,) = tallycam.count(clip, ["320,200,320,0"], detector=model).lines
    assert line.forward + line.backward == {"car": 1}
    people.enroll(people.saved(street(9)[0], tmp_path / "ada.png"), detector=str(model))
    assert tallycam.roll(people.saved(street(22)[0], tmp_path / "room.png")).present == ["ada"]
    assert people.enroll(tmp_path / "ada.png", detector="faster-rcnn", site=own).enrolled == {"ada": 1}


def test_an_untrained_or_damaged_model_is_explained(command, tmp_path):
    photo = people.saved(people.portrait(0), tmp_path / "a.png")
    assert "tallycam rcnn train FOLDER" in command("faces", photo, "--detector", "rcnn", fails=True).err
    assert "is damaged, or is no rcnn model" in command("faces", photo, "--detector", photo, fails=True).err


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("image,left,top\na.png,1,2", "has no column width"),
        ("image,left,top,width,height\na.png,1,2,nan,4", "line 2: needs an image, four numbers"),
        ("image,left,top,width,height,label\na.png,1,2,30,40,cat", "labels no face and no road user"),
    ],
)
def test_bad_labels_are_explained(command, tmp_path, text, message):
    (tmp_path / "boxes.csv").write_text(text)
    assert message in command("rcnn", "train", tmp_path, fails=True).err
