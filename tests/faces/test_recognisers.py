import cv2
import numpy as np
import pytest

from tallycam.boxes import normalise
from tallycam.errors import FileError
from tallycam.faces.align import without_margin
from tallycam.faces.methods import RECOGNISERS
from tallycam.faces.recogniser import score_threshold
from tests.support.accuracy.recognisers import CLASSICS
from tests.support.people import crop

PEOPLE = (0, 1, 5, 9)


@pytest.fixture(scope="module")
def crops():
    return [np.array([crop(person, shot) for person in PEOPLE]) for shot in (0, 1)]


@pytest.mark.parametrize("name", [name for name in RECOGNISERS.factories if name not in CLASSICS])
def test_each_recogniser_tells_people_apart_on_the_common_scale(need, crops, name):
    need("sface" if name.startswith("siamese") else name)
    recogniser = RECOGNISERS.make(name, "CPU")
    people = list(recogniser.portrait_templates(crops[0])[:, None])
    matcher = recogniser.fit(people)
    assert matcher.scores(people).diagonal().min() > 6.5, "a photo enrolled twice must be noticed"
    scores = matcher.scores(list(recogniser.templates(crops[1])[:, None]))
    assert scores.diagonal().min() > score_threshold(1e-4) > scores[~np.eye(len(PEOPLE), dtype=bool)].max()


@pytest.mark.parametrize("integers", [False, True])
def test_sface_agrees_with_opencvs(need, crops, monkeypatch, integers):
    """With `integers`, in 8 bits on a processor with AVX2."""
    (model,) = need("sface")
    if not integers:
        monkeypatch.setattr(cv2, "checkHardwareSupport", lambda feature: False)
    both, reference = np.concatenate(crops), cv2.FaceRecognizerSF.create(str(model), "")
    expected = np.vstack([reference.feature(crop.copy()) for crop in without_margin(both)])
    ours = RECOGNISERS.make("sface", "CPU").templates(both)
    assert (normalise(ours) * normalise(expected)).sum(axis=1).min() > 0.98
    assert np.allclose(*(np.linalg.norm(rows, axis=1) for rows in (ours, expected)), rtol=0.05)


def test_a_damaged_or_misnamed_model_in_the_users_folder_is_named(need, tmp_path, monkeypatch):
    (other,) = need("yunet")
    for file in ("mobilefacenet.pt", "face_recognition_sface_2021dec_int8bq.onnx"):
        (tmp_path / file).write_bytes(other.read_bytes()[:5000])
    monkeypatch.setenv("TALLYCAM_ASSETS", str(tmp_path))
    for name in ("mobilefacenet", "sface"):
        with pytest.raises(FileError, match=f"{name}.*: is not"):
            RECOGNISERS.make(name, "CPU")


def test_dlib_names_nobody_beyond_its_euclidean_limit(need, crops):
    need("dlib-resnet")
    recogniser = RECOGNISERS.make("dlib-resnet", "CPU")
    known = recogniser.templates(crops[0][:1])
    near, far = (known * (1 + distance / np.linalg.norm(known)) for distance in (0.55, 0.65))
    near_score, far_score = recogniser.fit([known]).scores([near, far]).ravel()
    assert near_score > 5 > score_threshold(0.005) > far_score


@pytest.mark.parametrize("name", ["siamese", "siamese-arcface"])
def test_a_trained_head_is_recalled_exactly(need, crops, name):
    need("sface")
    first, second = (RECOGNISERS.make(name, "CPU") for _ in range(2))
    people, faces = list(first.portrait_templates(crops[0])[:, None]), list(first.templates(crops[1])[:, None])
    untrained = second.fit(people).scores(faces)
    second.load_state(first.learn(people, len(people)))
    scores = second.fit(people).scores(faces)
    assert np.array_equal(scores, first.fit(people).scores(faces)) and not np.allclose(scores, untrained)
    assert scores.argmax(axis=1).tolist() == [0, 1, 2, 3]


@pytest.mark.slow
def test_mobilefacenet_on_lfw(data, need):
    from tests.support.accuracy.recognisers import lfw_accuracy, lfw_crops

    need("yunet", "mobilefacenet")
    assert lfw_accuracy("mobilefacenet", lfw_crops()) >= 0.992
