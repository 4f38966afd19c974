import cv2
import numpy as np
import pytest

from tallycam.boxes import centres, iou
from tallycam.faces.methods import FACE_DETECTORS
from tallycam.media.frame import Frame, pad_to_multiple, rescale
from tallycam.media.photo import read_photo
from tests.support.datasets import read_csv
from tests.support.people import face, row, scene


@pytest.fixture(scope="module", params=[*FACE_DETECTORS.preference, "haar"])
def detector(request, need):
    need(request.param)
    return FACE_DETECTORS.make(request.param, "CPU")


def test_each_face_is_found_once_with_its_points_in_order(detector):
    pixels = row(0, 1, 2, 5, 7)
    faces = detector.refine(pixels, detector.detect(Frame(pixels)))
    assert np.abs(np.sort(centres(faces.xyxy)[:, 0]) - [100, 300, 500, 700, 900]).max() < 12
    x, y = faces.landmarks.T
    assert (x[0] < x[2]).all() and (x[2] < x[1]).all() and (x[3] < x[4]).all()
    assert (y[:2] < y[2]).all() and (y[2] < y[3:]).all()
    assert (
        (faces.xyxy[:, :2] < faces.landmarks.swapaxes(0, 1)) & (faces.landmarks.swapaxes(0, 1) < faces.xyxy[:, 2:])
    ).all()


@pytest.mark.parametrize("shape", [(1, 1), (2, 900), (300, 300)])
def test_a_picture_of_any_shape_without_a_face(detector, shape):
    assert not len(detector.detect(Frame(np.random.default_rng(0).integers(0, 255, (*shape, 3), np.uint8))))


@pytest.mark.parametrize("scale", [0.35, 3, 11])
def test_a_face_of_any_size_is_one_face(detector, scale):
    """At the largest scale it fills a 1,200 px photo."""
    pixels = face(2, scale=scale)
    (box,) = detector.detect(Frame(pixels)).xyxy
    assert box[3] - box[1] > 0.55 * len(pixels)


def test_faces_on_the_seams_between_tiles_are_found_once(need):
    need("yunet")
    places = np.arange(100, 4900, 110)
    pixels = scene(5000, 160, *((face(2), x, 80) for x in places))
    found = FACE_DETECTORS.make("yunet", "CPU").detect(Frame(pixels))
    assert np.abs(np.sort(centres(found.xyxy)[:, 0]) - places).max() < 12


def test_yunet_agrees_with_opencvs(need):
    model, photo = need("yunet", "crew-photo")
    pixels = read_photo(photo).frame.pixels
    pixels = pad_to_multiple(rescale(pixels, 900 / pixels.shape[1]), 32)
    reference = cv2.FaceDetectorYN.create(str(model), "", pixels.shape[1::-1], 0.8).detect(pixels)[1]
    ours = FACE_DETECTORS.make("yunet", "CPU").scan(pixels)
    overlap = iou(np.hstack([reference[:, :2], reference[:, :2] + reference[:, 2:4]]), ours.xyxy)
    same = ours[overlap.argmax(axis=1)]
    assert len(reference) == (ours.score > 0.8).sum() == 7 and overlap.max(axis=1).min() > 0.9
    assert np.abs(same.score - reference[:, 14]).max() < 0.02
    assert np.abs(same.landmarks.reshape(-1, 10) - reference[:, 4:14]).max() < 2


@pytest.mark.slow
def test_most_faces_in_real_crowds_are_found(data, detector):
    labels, found = read_csv(data / "wider/boxes.csv"), []
    for path in sorted((data / "wider/images").iterdir())[:: 5 if detector.name == "haar" else 1]:
        columns = ("left", "top", "width", "height")
        boxes = np.array([[float(label[key]) for key in columns] for label in labels if label["image"] == path.name])
        boxes = boxes[boxes[:, 3] >= 20]
        boxes[:, 2:] += boxes[:, :2]
        found += list(iou(boxes, detector.detect(read_photo(path).frame).xyxy).max(axis=1, initial=0) > 0.4)
    assert np.mean(found) > {"yunet": 0.88, "mtcnn": 0.75, "haar": 0.3}[detector.name]
