import json
import os
import re
import socket
import subprocess
import sys
import tempfile
from contextlib import closing
from http.client import HTTPConnection

import pytest
from prometheus_client.parser import text_string_to_metric_families

from tallycam import TallycamError, reembed
from tallycam.live import outages
from tallycam.live.config import add_camera, config_path, parse_camera, remove_camera
from tallycam.live.models import CameraModels
from tallycam.live.status import ENDPOINT_FILE, fetch_door_screen, fetch_preview, read_camera_statuses, read_outages
from tallycam.live.watch import watch
from tallycam.store.templates import decode_jpeg
from tests.support import people
from tests.support.cameras import configure, status, until, watching
from tests.support.servers import free_port


@pytest.fixture
def road(webcam, opened):
    source = webcam.address.replace("//", "//me:SECRET@")
    return {"role": "traffic", "source": source, "lines": ["0,50,100,50"], "detector": "motion"}


def get(port, path):
    with closing(HTTPConnection("127.0.0.1", port)) as connection:
        connection.request("GET", path)
        answer = connection.getresponse()
        return answer.status, answer.read().decode()


def health_port(log):
    return int(re.search(r":(\d+)/healthz", "".join(log))[1])


def test_health_metrics_and_previews(road, site):
    with watching({"road": road}) as log:
        until(lambda: status("road").healthy and status("road").fps)
        port = health_port(log)
        assert get(port, "/healthz") == (200, json.dumps({"healthy": True, "cameras": {"road": "watching"}}))
        families = {family.name: family.samples for family in text_string_to_metric_families(get(port, "/metrics")[1])}
        assert [(sample.labels["camera"], sample.value) for sample in families["tallycam_camera_up"]] == [("road", 1)]
        assert decode_jpeg(fetch_preview("road", width_px=64)).shape == (48, 64, 3) and fetch_preview("other") is None
        contact = site / ENDPOINT_FILE
        assert get(port, "/preview?camera=road&width_px=64")[0] == 404 and contact.stat().st_mode & 0o777 == 0o600
        assert get(json.loads(contact.read_text())["port"], "/preview?camera=road&width_px=64")[0] == 401
        with pytest.raises(TallycamError, match="already being watched"):
            watch()
    assert status("road").state == "stopped" and fetch_door_screen("road").state == "off" and not contact.exists()


@pytest.mark.slow
def test_one_cameras_trouble_stops_no_other_and_shows_no_password(road, site):
    cameras = {
        "road": road,
        "gone": road | {"source": f"rtsp://me:SECRET@127.0.0.1:{free_port()}/a?key=SECRET"},
        "wide": road | {"lines": ["0,50,900,50"]},
        "hall": {"role": "room", "source": road["source"], "room": "A1"},
    }
    with watching(cameras) as log:
        until(lambda: [status.state for status in read_camera_statuses()] == ["watching", "down", "failed", "failed"])
        details = [status.detail for status in read_camera_statuses()[1:]]
        assert all(map(str.__contains__, details, ["refused the connection", "outside the picture", "no room 'A1'"]))
        assert get(health_port(log), "/healthz")[0] == 503
        shown = [*log, read_camera_statuses(), get(health_port(log), "/metrics")]
    assert "SECRET" not in str(shown) and b"SECRET" not in (site / "tallycam.db").read_bytes()


@pytest.mark.slow
def test_it_follows_the_file_and_leaves_other_cameras_alone(road, webcam):
    with watching({"road": road}) as log:
        add_camera(parse_camera(road | {"name": "new"}))
        until(lambda: status("new").healthy and status("road").healthy)
        remove_camera("new")
        until(lambda: len(read_camera_statuses()) == 1)
        config_path().write_text("[cameras")
        until(lambda: any("not valid TOML" in line for line in log))
        assert fetch_preview("road") and len(webcam.visits) == 2


def test_nothing_is_recorded_by_a_clock_that_is_not_set(road, monkeypatch):
    monkeypatch.setattr("tallycam.media.wall_clock.unix_offset_s", lambda: 0)
    with watching({"road": road}):
        until(lambda: "clock is not set" in status("road").detail)


def test_cameras_share_models_but_not_a_learned_road(opened, need):
    need("intel-2004", "yolox-nano")
    models = CameraModels(opened, opened.folder, "CPU")
    assert (
        models.get_road_detector(None) is models.get_road_detector("intel-2004")
        and not models.get_road_detector(None).config.threads
    )
    assert models.get_road_detector("motion") is not models.get_road_detector("motion")


@pytest.mark.slow
def test_a_road_detector_is_loaded_before_its_camera_starts(opened, need):
    need("intel-2004", "yolox-nano")
    with pytest.raises(TallycamError, match="cannot run on the device"):
        CameraModels(opened, opened.folder, "NOWHERE").get_road_detector(None)


def test_face_models_follow_the_site(opened, need, tmp_path):
    need("yunet", "sface", "mobilefacenet")
    people.enroll_named(tmp_path, {"ada": 0})
    models = CameraModels(opened, opened.folder, "CPU")
    assert models.get_face_models("door") is models.get_face_models("door")
    reembed("mobilefacenet")
    assert models.get_face_models("door").recogniser.name == "mobilefacenet"


_NOTING_CONNECTIONS = """
import sys
sys.addaudithook(lambda name, given: name in ("socket.connect", "socket.getaddrinfo") and print(given[1], flush=True))
from tallycam.cli import main
main()
"""


@pytest.mark.slow
def test_as_a_service_it_reports_in_survives_a_kill_and_connects_to_nothing_else(road):
    configure({"road": road})
    with tempfile.TemporaryDirectory() as folder, socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(address := f"{folder}/notify")
        systemd.settimeout(60)
        for ending in (subprocess.Popen.kill, subprocess.Popen.terminate):
            command, environment = (
                [sys.executable, "-c", _NOTING_CONNECTIONS, "watch"],
                os.environ | {"NOTIFY_SOCKET": address},
            )
            with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE) as child:
                try:
                    until(lambda: systemd.recv(99) == b"READY=1")
                    assert systemd.recv(99) == b"WATCHDOG=1"
                    until(lambda: status("road").healthy)
                finally:
                    ending(child)
                assert child.stdout.read() == b""
            assert status("road").state == "stopped"
    stopped, killed = read_outages("road")
    assert child.returncode == 0 and stopped.reason == killed.reason == outages.NOT_WATCHED
    assert killed.ended_at > killed.started_at and stopped.ended_at is None


def test_the_unit_names_this_installation(command, monkeypatch, tmp_path):
    monkeypatch.setenv("TALLYCAM_SITE", str(tmp_path / '100% "site"'))
    monkeypatch.setenv("TALLYCAM_ASSETS", "models")
    monkeypatch.chdir(tmp_path)
    unit = command("camera", "service").out
    settings = dict(line.split("=", 1) for line in unit.splitlines() if "=" in line)
    assert settings["WorkingDirectory"] == f"/run/{settings['RuntimeDirectory']}"  # lgpio makes a pipe there.
    assert f'"TALLYCAM_ASSETS={tmp_path}/models"' in settings["Environment"]
    cameras = f'"{tmp_path}/100%% \\"site\\"/cameras.toml"'
    assert (
        f'ExecStart="{sys.executable}" -m tallycam watch {cameras}' in unit and f"camera lock --file {cameras}" in unit
    )
