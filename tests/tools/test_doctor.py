import json
from types import SimpleNamespace

import numpy as np
import pytest

from tests.support import people


@pytest.fixture
def doctor(command, monkeypatch):
    monkeypatch.setattr("tallycam.tools.doctor.list_local_cameras", list)  # Leave the developer's own camera alone.

    monkeypatch.setattr("tallycam.tools.doctor._is_synchronised", lambda: None)

    def run(*options, fails=False):
        findings = json.loads(command("doctor", "--json", *options, fails=fails).out)
        return {finding["check"]: f"{finding['state']}: {finding['detail']}" for finding in findings}

    return run


@pytest.fixture
def no_models(monkeypatch):
    monkeypatch.setattr("tallycam.nets.assets.locate", lambda asset: None)


def test_each_model_that_is_here_is_run(doctor, site):
    found = doctor()
    assert all(found[name].startswith("ok: runs in") for name in people.best_methods().values())
    assert "CPU" in found["processor"] and found["camera"].startswith("note") and not site.exists()


def test_a_missing_model_is_a_note_with_its_cure(doctor, no_models):
    assert "note: not here yet. `tallycam models pull sface`" in doctor()["sface"]


def test_a_wrong_device_is_a_fault(doctor):
    assert doctor("--device", "tpu", fails=True)["mtcnn"].startswith("fault: mtcnn cannot run on the device TPU")


def test_a_mistyped_folder_of_assets_is_a_fault(doctor, no_models, tmp_path, monkeypatch):
    monkeypatch.setenv("TALLYCAM_ASSETS", str(tmp_path / "modles"))
    assert "modles" in doctor(fails=True)["assets"]


def test_a_damaged_site_is_a_fault(doctor, site, tmp_path, request):
    people.enroll_named(tmp_path, {"ada": 0})
    request.getfixturevalue("no_models")
    assert doctor()["site"].startswith("ok")
    max(site.iterdir(), key=lambda file: file.stat().st_size).write_bytes(b"not a database" * 100)
    assert doctor(fails=True)["site"].startswith("fault")


@pytest.mark.parametrize(("level", "finding"), [(128, "ok: "), (0, "the picture is black")])
def test_a_camera_is_tried(doctor, no_models, tmp_path, level, finding):
    stand_in = people.filmed([np.full((48, 64, 3), level, np.uint8)] * 2, tmp_path / "camera.mp4")
    assert all(part in doctor("--camera", stand_in)["camera"] for part in (finding, "64 x 48"))


def test_a_camera_that_is_missing_or_silent_is_a_fault(doctor, no_models, tmp_path):
    assert "no such camera" in doctor("--camera", tmp_path / "video9", fails=True)["camera"]
    (tmp_path / "video9").touch()
    assert "gives no picture" in doctor("--camera", tmp_path / "video9", fails=True)["camera"]


def test_a_32_bit_system_is_a_fault(doctor, no_models, monkeypatch):
    assert doctor()["system"].startswith("ok: 64-bit")
    monkeypatch.setattr("tallycam.tools.doctor.struct", SimpleNamespace(calcsize=lambda _: 4))
    assert "fault: this is a 32-bit system" in doctor(fails=True)["system"]


def test_a_clock_that_was_never_set_is_a_fault(doctor, no_models, monkeypatch):
    assert doctor()["clock"].startswith("ok")
    monkeypatch.setattr("tallycam.media.wall_clock.unix_offset_s", lambda: 0)
    assert "fault: The clock is not set: it says 197" in doctor(fails=True)["clock"]


def test_a_clock_with_no_time_server_needs_a_battery(doctor, no_models, monkeypatch, tmp_path):
    monkeypatch.setattr("tallycam.tools.doctor._is_synchronised", lambda: False)
    monkeypatch.setattr("tallycam.tools.doctor._BATTERY_CLOCK", tmp_path / "rtc0")
    assert "no time server has set it" in doctor(fails=True)["clock"]
    (tmp_path / "rtc0").touch()
    assert doctor()["clock"].startswith("note")
