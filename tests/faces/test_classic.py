import json
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest

from tallycam.faces.detectors.haar import Haar
from tallycam.faces.detectors.skin import skin_regions
from tallycam.faces.methods import FACE_DETECTORS, RECOGNISERS
from tallycam.faces.recogniser import score_threshold
from tallycam.media.frame import Frame
from tests.support import people
from tests.support.accuracy.recognisers import CLASSICS

ENROLLED = 9


@pytest.fixture(scope="module")
def crops():
    return np.array([[people.crop(person, shot) for shot in range(5)] for person in range(13)])


@pytest.mark.parametrize("name", CLASSICS)
def test_a_trained_method_names_its_people_and_no_stranger(crops, name):
    trained, recalled = RECOGNISERS.make(name, "CPU"), RECOGNISERS.make(name, "CPU")
    known = [trained.portrait_templates(own[:4]) for own in crops[:ENROLLED]]
    recalled.load_state(trained.learn(known, ENROLLED))
    faces = list(trained.templates(crops[:, 4])[:, None])
    scores = recalled.fit(known).scores(faces)
    assert np.allclose(scores, trained.fit(known).scores(faces), atol=1e-3)
    assert (scores[:ENROLLED].argmax(axis=1) == np.arange(ENROLLED)).sum() >= 8
    assert (scores.diagonal() > score_threshold(0.0025, 30)).sum() >= (5 if name in ("lbph", "sift") else 3)
    assert scores[ENROLLED:].max() < score_threshold(0.0025, 30)


@pytest.mark.parametrize("name", CLASSICS)
def test_before_training_a_copy_is_noticed_and_no_other_face_passes(crops, name):
    method = RECOGNISERS.make(name, "CPU")
    faces = list(method.templates(np.vstack([crops[:, 0], 0 * crops[:1, 0]]))[:, None])
    scores = method.fit(faces[:13]).scores(faces)
    assert scores.diagonal().min() > 6.5 and scores[~np.eye(14, 13, dtype=bool)].max() < score_threshold(0.0025, 30)


@pytest.mark.slow
@pytest.mark.parametrize("name", CLASSICS)
def test_capture_train_and_recognise(command, tmp_path, name):
    for person in (0, 1, 5, 9):
        clip = people.filmed([people.portrait(person, shot) for shot in range(6)], tmp_path / "clip.mp4")
        command("capture", f"p{person}", clip, "--out", tmp_path / "samples", "--samples", 6, "--detector", "haar")
    command("enroll", tmp_path / "samples", "--consent", "Public sample", "--detector", "haar", "--recogniser", name)
    room = people.saved(people.row(0, 1, 7, shot=0), tmp_path / "room.png")
    roll = json.loads(command("roll", room, "--json").out)
    assert (
        roll["present"] and set(roll["present"]) <= {"p0", "p1"} and {"p5", "p9"} <= {*roll["absent"], *roll["review"]}
    )


def test_haar_finds_eyes_where_the_networks_do():
    pixels, haar = people.row(0, 2, 9), Haar()
    faces = people.finder().refine(pixels, people.finder().detect(Frame(pixels)))
    off_px = np.linalg.norm(haar.eyes(pixels, faces.xyxy) - faces.landmarks[:, :2], axis=2)
    assert np.isfinite(off_px).sum() >= 4 and np.nanmax(off_px) < 6
    assert np.isnan(haar.eyes(0 * pixels, faces.xyxy)).all()


@pytest.mark.parametrize("tone", [(190, 215, 245), (110, 150, 200), (28, 38, 62)], ids=["light", "middle", "dark"])
def test_the_skin_prefilter_narrows_the_search_and_keeps_every_tone(tone):
    pixels = np.full((400, 900, 3), (120, 90, 40), np.uint8)
    pixels[150:262, 600:692] = (people.face(2) / 190 * tone).clip(0, 255)
    (region,) = skin_regions(pixels)
    assert region.width * region.height < 0.15 * 400 * 900
    detector = FACE_DETECTORS.make("skin+haar", "CPU")
    assert len(detections := detector.detect(Frame(pixels))) == 1 and 590 < detections.xyxy[0, 0] < 620
    assert detector.name == "skin+haar" and not len(detector.detect(Frame(pixels[:, :500].copy())))


def test_the_skin_prefilter_hides_nothing_in_a_grey_picture():
    pixels = cv2.add(people.row(0, 2), (0, 1, 0, 0))
    assert len(FACE_DETECTORS.make("skin+haar", "CPU").detect(Frame(pixels))) == 2


def test_threads_can_share_one_haar():
    detector = FACE_DETECTORS.make("haar", "CPU")
    frames = [Frame(people.row(*range(count))) for count in (1, 2, 3)] * 2
    with ThreadPoolExecutor(3) as pool:
        assert list(map(len, pool.map(detector.detect, frames))) == [len(detector.detect(frame)) for frame in frames]
