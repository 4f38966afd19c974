import json
import subprocess
import sys
import time
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import tallycam
from tallycam.tools.sample_street import SampleStreet
from tallycam.training.teach import labelling, run
from tallycam.training.teach.result import Teaching
from tallycam.training.teach.validation import ValidationScores
from tests.support.roads import STREET_LINE, street_clip

WITHOUT_TORCH = "import sys; sys.modules.update(torch=None, onnx=None); from tallycam.cli import main; main()"


def plainly(*arguments):
    return subprocess.run([sys.executable, "-c", WITHOUT_TORCH, *map(str, arguments)], capture_output=True, text=True)


@pytest.mark.slow
def test_a_killed_teaching_resumes_and_its_model_counts_other_traffic_without_pytorch(tmp_path, monkeypatch, command):
    clip, model, checkpoint_dir = (
        street_clip(tmp_path / "street.mp4", 0, 16),
        tmp_path / "model",
        tmp_path / "model.teaching",
    )
    arguments = ["teach", clip, "--out", model, "--teacher", "motion", "--line", STREET_LINE, "--json", "--minutes"]
    often = (
        "from tallycam.training.teach import run as t; t._CHECKPOINT_EVERY_S = 0; from tallycam.cli import main; main()"
    )
    with subprocess.Popen([sys.executable, "-c", often, *map(str, arguments), "10"]) as first:
        try:
            while not (checkpoint_dir / "training.pt").exists():
                assert first.poll() is None
                time.sleep(0.1)
            assert "another run" in command(*arguments, 1, fails=True).err
        finally:
            first.kill()
    assert not model.exists()

    # By steps and not by the clock, so that a busy machine learns as much.
    monkeypatch.setattr(run, "_MIN_STEPS", 260)
    monkeypatch.setattr(labelling, "read_clip", None)
    printed = command(*arguments, 0.25)
    report = json.loads(printed.out)
    assert "Resuming" in printed.err and not checkpoint_dir.exists()
    assert report["taught"]["map50"] > 0.5 and report["vehicles"] > 0 and report["stock"]["ms"] > 0

    other = street_clip(tmp_path / "other.mp4", seed=2)
    counted = plainly("count", other, "--line", STREET_LINE, "--detector", model, "--json")
    line = json.loads(counted.stdout)["lines"][0]
    street = SampleStreet(2)
    assert abs(line["forward"]["vehicle"] - street.forward) + abs(line["backward"]["vehicle"] - street.backward) <= 2
    assert "Warning" not in counted.stderr

    turned = street_clip(tmp_path / "turned.mp4", 0, 2, lambda frame: np.ascontiguousarray(frame.pixels.swapaxes(0, 1)))
    assert "another camera" in command("count", turned, "--line", "0,9,99,9", "--detector", model).err
    assert "another camera" in command("track", turned, "--out", tmp_path / "t.txt", "--detector", model).err
    model.write_bytes(model.read_bytes()[:9000])
    assert "damaged" in command("count", turned, "--line", "0,9,99,9", "--detector", model, fails=True).err


def test_without_pytorch_the_extra_is_named(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(tallycam.TallycamError, match="“train” extra"):
        tallycam.teach(tmp_path / "road.mp4", tmp_path / "model")


@pytest.mark.parametrize(
    ("end_s", "change", "options", "cause"),
    [
        (1, None, {}, "at least 3 s"),
        (1, None, {"minutes": float("nan")}, "minutes"),
        (1, None, {"out": "road.mp4"}, "also an input"),
        (4, lambda frame: frame.pixels * 0, {}, "No road user"),
    ],
)
def test_what_cannot_be_taught_is_refused_and_leaves_nothing(tmp_path, monkeypatch, end_s, change, options, cause):
    monkeypatch.chdir(tmp_path)
    clip = street_clip(Path("road.mp4"), 0, end_s, change or (lambda frame: frame.pixels), rate=10)
    with pytest.raises(tallycam.TallycamError, match=cause):
        tallycam.teach(clip, **{"out": "model", "teachers": ["motion"]} | options)
    assert list(tmp_path.iterdir()) == [tmp_path / "road.mp4"]


@pytest.mark.parametrize(
    ("own", "better"),
    [
        ({"ms": 4}, True),
        ({"miscounted": 0}, True),
        ({"map50": 0.9, "any_class_ap50": 0.9}, True),
        ({"ms": 4, "any_class_ap50": 0.7}, False),
        ({}, False),
        ({"ms": 4, "miscounted": 2}, False),
        ({"ms": 4, "map50": 0.7}, False),
    ],
)
def test_it_says_plainly_when_the_taught_model_is_no_better(own, better):
    stock = ValidationScores("yolox-nano", map50=0.8, map=0.5, any_class_ap50=0.8, counted=30, miscounted=1, ms=10)
    result = Teaching(Path("m"), Counter(car=9), [], 1, 1, 1, "cpu", 1, [], 30, replace(stock, **own), stock, [])
    assert result.is_better == better == ("no better" not in result.verdict)
    assert "seen no bus" in result.verdict
