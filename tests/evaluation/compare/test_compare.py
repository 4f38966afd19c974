import json
import shutil

import pytest

import tallycam
from tallycam.evaluation.compare.context import CompareContext
from tallycam.evaluation.compare.datasets import find_datasets
from tallycam.evaluation.compare.gender_task import split_by_person
from tallycam.evaluation.compare.measure_recogniser import STRANGER
from tallycam.evaluation.compare.recognition_task import _make_pairs, _sample_identification, _sample_roll_calls
from tallycam.progress import ignore_progress
from tests.support import people


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("people")
    for person in range(12):
        for shot in range(3):
            people.saved(people.portrait(person, shot), folder / f"p{person}" / f"{shot}.png")
        shutil.copy(folder / f"p{person}/0.png", folder / f"p{person}/copy.png")
    (folder / "p0/broken.jpg").write_text("no photo")
    return folder


def test_training_and_tests_share_no_photo_and_folds_no_person(folder, tmp_path):
    found = find_datasets(folder).people
    assert len(found) == 12 and not any(path.stem == "copy" for paths in found.values() for path in paths)
    folds = [{name for pair in fold for name, _ in pair} for fold in _make_pairs(found)]
    assert len(folds) == 3 and sum(map(len, folds)) == len(set().union(*folds)) == 12
    bench = CompareContext(True, (), "CPU", tmp_path, ignore_progress)
    lineup = _sample_identification(bench, found, bench.sizes)
    enrolled = {crop.tobytes() for own in lineup.gallery for crop in own}
    assert STRANGER in lineup.probes.person and enrolled.isdisjoint(crop.tobytes() for crop in lineup.probes.crops)


@pytest.mark.slow
def test_a_folder_of_people_gives_json_a_table_and_a_page(command, folder, tmp_path, monkeypatch):
    people.hide_assets(tmp_path, monkeypatch)
    arguments = "compare", folder, "--quick", "--out", tmp_path / "page.html", "--method=lbph", "--method=sface"
    rows = json.loads(command(*arguments, "--json", "--watts=10", "--kwh-price=0.3", "--budget=5").out)
    lbph, sface = ([row for row in rows if row["method"] == name] for name in ("lbph", "sface"))
    assert [row["task"] for row in lbph] == ["verification", "identification"] and lbph[0]["accuracy"] > 0.6
    for row in lbph:
        assert row["interval"][0] <= row["accuracy"] <= row["interval"][1] and row["ms"] > 0 and row["peak_mb"] > 20
        assert list(row["conditions"]) == ["normal", "dim", "harsh", "side", "small"] and row["kwh"] >= row["cost"] > 0
    assert lbph[1]["chosen"] and all(row["accuracy"] is None and "models pull sface" in row["reason"] for row in sface)
    printed, page = command(*arguments).out, (tmp_path / "page.html").read_text()
    assert all(part in printed and part in page for part in ("pairs", "lbph", "CPU-hours", "models pull sface"))
    assert page.count("<svg") == 2


@pytest.mark.slow
def test_every_kind_of_data_is_found_and_measured(need, data, tmp_path):
    need("yunet", "sface", "yolox-nano")
    methods = ["yunet", "lbph", "bp-pixels", "yolox-nano"]
    result = tallycam.compare(data, quick=True, methods=methods, out=tmp_path / "page.html")
    scores = {(row["task"], row["method"]): row["accuracy"] for row in result.as_json()}
    floors = {
        ("face-detection", "yunet"): 0.75,
        ("verification", "lbph"): 0.6,
        ("identification", "lbph"): 0.5,
        ("roll-call", "lbph"): 0.05,
        ("gender", "bp-pixels"): 0.65,
        ("road-user-detection", "yolox-nano"): 0.5,
        ("counting", "yolox-nano"): 0.8,
    }
    assert scores.keys() == floors.keys() and all(scores[key] >= floor for key, floor in floors.items()), scores
    assert "precision against recall" in (tmp_path / "page.html").read_text() and not result.notices


@pytest.mark.slow
def test_a_two_stage_detector_is_trained_on_other_photos_of_the_same_folder(need, data):
    need("resnet18")
    (row,) = tallycam.compare(data / "wider", quick=True, methods=["faster-rcnn"]).as_json()
    assert row["accuracy"] > 0.3 and row["training_s"] > 0 and row["trained_on"].startswith("10 other photos")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--method=sfaec"], "Choose from: yunet"),
        (["--budget=0"], "frame rate above 0"),
        (["--kwh-price=1"], "Add --watts"),
        ([], "a subfolder for each of 4 or more people"),
    ],
)
def test_mistakes_are_explained(command, tmp_path, options, message):
    assert message in command("compare", tmp_path, *options, fails=True).err


def test_a_class_that_shares_people_with_another_is_passed_over(tmp_path):
    for name, persons in {"monday": (0, 1, 2), "tuesday": (2, 3, 4), "wednesday": (5, 6, 7)}.items():
        for person in persons:
            people.saved(people.portrait(person), tmp_path / name / "photos" / f"{person}.png")
        people.saved(people.row(*persons), tmp_path / name / "room.png")
        (tmp_path / name / "truth.csv").write_text("id,status\n" + "".join(f"{person},present\n" for person in persons))
    bench = CompareContext(False, (), "CPU", tmp_path, ignore_progress)
    assert len(_sample_roll_calls(bench, find_datasets(tmp_path).classes)) == 2
    assert "tuesday: shares people" in bench.notices[-1]


@pytest.mark.parametrize("name", ["IMG_{number:04}", "{label}_{number}", "{label} person {letter}_{number}"])
def test_numbered_photos_are_split_with_no_person_on_both_sides(tmp_path, name):
    rows = [{"number": row, "label": ("female", "male")[row % 2], "letter": "abcdef"[row // 4]} for row in range(24)]
    lessons, tests = split_by_person({tmp_path / f"{name.format(**row)}.png": row["label"] for row in rows}, (99, 99))
    assert {row[1] for row in lessons} == {row[1] for row in tests} == {"female", "male"}
    assert {row[2] for row in lessons}.isdisjoint(row[2] for row in tests)
    assert len({row[2] for row in lessons + tests}) == (12 if "letter" in name else 24)


def test_one_labelled_photo_is_too_few_to_train_on(need, tmp_path):
    need("resnet18")
    people.saved(people.portrait(0), tmp_path / "a.png")
    (tmp_path / "boxes.csv").write_text("image,left,top,width,height\na.png,60,60,80,100")
    (row,) = tallycam.compare(tmp_path, methods=["rcnn"]).as_json()
    assert "a second labelled photo" in row["reason"]
