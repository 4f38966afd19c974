import itertools
import json
import shutil
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tallycam
from tallycam.evaluation.compare.gender_task import split_by_person
from tallycam.evaluation.labels.gender import read_gender_labels
from tallycam.faces.detectors.haar import Haar
from tallycam.faces.grouping import group_faces
from tallycam.faces.photo_faces import read_photo_faces
from tallycam.media.frame import Frame
from tallycam.media.photo import read_photo
from tallycam.tools import capture
from tests.support import people


@pytest.fixture
def methods():
    return [f"--{option}={name}" for option, name in people.best_methods().items()]


def test_cluster_sorts_photos_by_person_and_keeps_files_of_one_name(command, methods, tmp_path, site):
    for person, shots in ((0, 4), (1, 3), (5, 1)):
        for shot in range(shots):
            people.saved(people.portrait(person, shot), tmp_path / "in" / str(shot) / f"{person}.png")
    people.saved(people.scene(200, 200), tmp_path / "in/wall.png")
    (tmp_path / "in/notes.txt").write_text("no photo")
    result = json.loads(command("cluster", tmp_path / "in", "--out", tmp_path / "out", "--json", *methods).out)
    assert [[file[-5] for file in person["files"]] for person in result["people"]] == [["0"] * 4, ["1"] * 3, ["5"]]
    assert len(result["no_face"]) == len(result["unreadable"]) == 1 and not site.exists()
    assert [len(list(folder.iterdir())) for folder in sorted((tmp_path / "out").iterdir())] == [4, 3, 1]
    assert "is not empty" in command("cluster", tmp_path / "in", "--out", tmp_path / "out", fails=True).err


def test_a_group_photo_goes_to_everyone_in_it_on_request(tmp_path):
    for name, pixels in {"a": people.portrait(0), "b": people.portrait(1), "both": people.row(0, 1)}.items():
        people.saved(pixels, tmp_path / f"{name}.png")
    found = tallycam.cluster(tmp_path, everyone=True, **people.best_methods()).people.values()
    assert sorted([path.stem for path in files] for files in found) == [["a", "both"], ["b", "both"]]


@given(st.lists(st.integers(0, 4), min_size=2, max_size=10))
def test_two_faces_in_one_photo_are_never_one_person(photos):
    groups = group_faces([np.ones((1, 128), np.float32)] * len(photos), np.array(photos), people.recogniser())
    assert len(set(zip(groups, photos, strict=True))) == len(photos)
    assert len(set(photos)) < len(photos) or len(set(groups)) == 1


def test_capture_takes_spaced_samples_of_one_face_from_a_camera_and_replaces_none(tmp_path, monkeypatch):
    views = [people.row(0, 1)] * 5 + [people.portrait(0)] * 20
    frames = [Frame(pixels, index / 10) for index, pixels in enumerate(views)]
    monkeypatch.setattr(capture, "read_camera_frames", lambda camera: iter(frames))
    first, second = (tallycam.capture("ada", tmp_path, samples=count, detector="haar") for count in (2, 50))
    assert [path.name for path in first + second] == [f"{number:03}.jpg" for number in range(1, 8)]
    for person, message in (("../ada", "cannot name a folder"), ("ada", "No sample was taken")):
        del frames[5:]
        with pytest.raises(tallycam.TallycamError, match=message):
            tallycam.capture(person, tmp_path, detector="haar")


@pytest.fixture(scope="module")
def labels(tmp_path_factory):
    """Two labels that the faces do show: which of two people each is."""
    folder = tmp_path_factory.mktemp("labels")
    rows = [
        (people.saved(people.portrait(person, shot), folder / f"{person}-{shot}.png").name, label)
        for person, label in ((0, "Left"), (1, "right"))
        for shot in range(6)
    ]
    (folder / "labels.csv").write_text("\n".join(map(";".join, [("Image", "Label"), *rows, ("lost.png", "left")])))
    return folder / "labels.csv"


@pytest.mark.parametrize(
    "options",
    [
        pytest.param([], marks=pytest.mark.slow),
        ["--features=pixels", "--hidden=4"],
        ["--features=hog", "--classifier=svm"],
    ],
)
def test_gender_trains_predicts_draws_and_stores_nothing(need, command, labels, tmp_path, site, options):
    need("yunet", "sface")
    assert "lost.png" in command("gender", "train", labels, "--out", tmp_path / "model", *options).err
    pictures = people.portrait(0, 6), people.portrait(1, 6), people.scene(99, 99)
    photos = [people.saved(pixels, tmp_path / f"{number}.png") for number, pixels in enumerate(pictures)]
    printed = command("gender", "predict", tmp_path / "model", *photos, "--json", "--out", tmp_path / "drawn.png").out
    assert [(row["file"], row["label"]) for row in json.loads(printed)] == list(
        zip(map(str, photos), ("left", "right", None), strict=True)
    )
    assert np.ptp(read_photo(tmp_path / "drawn-1.png").frame.pixels, axis=2).max() > 100 and not site.exists()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("image,label\na.png,f\nb.png,f", "exactly two labels"),
        ("image,label\na.png,f\na.png,m", "line 3: gives a.png another label"),
        ("image,label\na.png,f\nb.png,m", "needs 5 faces of each label"),
    ],
)
def test_bad_labels_are_explained(command, tmp_path, text, message):
    (tmp_path / "labels.csv").write_text(text)
    arguments = "--out", tmp_path / "model", "--detector=haar", "--features=hog"
    assert message in command("gender", "train", tmp_path / "labels.csv", *arguments, fails=True).err


def test_a_file_that_is_no_model_is_refused(command, labels, tmp_path):
    np.savez(tmp_path / "other.npz", facts=np.array([{"kind": "gender"}]))
    for path in (shutil.copy(labels, tmp_path), tmp_path / "other.npz"):
        assert "is no gender model" in command("gender", "predict", path, labels.with_name("0-0.png"), fails=True).err


@pytest.mark.slow
def test_the_default_reaches_92_percent_on_other_people(need, data, tmp_path):
    need("yunet", "sface")
    lessons, tests = split_by_person(read_gender_labels(data / "lfw/gender.csv"), (200, 120))
    assert not {row[2] for row in lessons} & {row[2] for row in tests}
    (tmp_path / "labels.csv").write_text("\n".join(["image,label", *(f"{path},{label}" for path, label, _ in lessons)]))
    tallycam.train_gender(tmp_path / "labels.csv", tmp_path / "model")
    guesses = tallycam.predict_gender(tmp_path / "model", [row[0] for row in tests])
    assert (
        len(tests) == 240
        and np.mean([prediction.label == row[1] for prediction, row in zip(guesses, tests, strict=True)]) >= 0.92
    )


@pytest.mark.parametrize(("scale", "width_px"), [(5, 1200), (0.7, 2400)])
def test_a_large_photo_is_read_whole_only_for_a_distant_main_face(tmp_path, scale, width_px):
    path = people.saved(people.scene(2400, 1400, (people.face(0, scale=scale), 1200, 700)), tmp_path / "a.jpg")
    found = read_photo_faces(path, people.finder(), everyone=False)
    assert len(found.views) == 1 and found.pixels.shape[1] == width_px


def test_capture_looks_only_now_and_then_while_there_is_no_face():
    looks, haar = [], Haar()
    finder = SimpleNamespace(config=haar.config, detect=lambda frame: looks.append(frame) or haar.detect(frame))
    frames = (Frame(people.scene(64, 64), index / 30) for index in itertools.count())
    assert not list(capture._take_samples(frames, finder, gap_s=0.4, timeout_s=3)) and 5 < len(looks) <= 11
