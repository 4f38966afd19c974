import base64

import pytest

from tallycam import TallycamError
from tallycam.live.config import parse_camera
from tallycam.live.probe import probe_camera
from tallycam.media.photo import read_photo
from tests.support import cameras, people
from tests.support.servers import free_port, mediamtx, publishing

PASSWORD = "SECRET#1@+"


def camera_at(source, **more):
    return parse_camera({"name": "a", "role": "room", "room": "A", "source": source, "username": "me"} | more)


def test_one_upright_frame(webcam):
    found = probe_camera(camera_at(webcam.address, password=PASSWORD, rotate=90))
    assert (found.width, found.height) == (96, 128) and found.jpeg.startswith(b"\xff\xd8")


def test_the_command_saves_it(webcam, command, tmp_path):
    assert "128 x 96" in command("camera", "test", webcam.address, "--out", tmp_path / "frame.png").out
    assert read_photo(tmp_path / "frame.png").bounds.width == 128


@pytest.mark.parametrize(
    ("path", "complaint"), [("private", "refused the username"), ("index.html", "an MJPEG stream")]
)
def test_a_wrong_address_is_explained(webcam, path, complaint):
    with pytest.raises(TallycamError, match=complaint) as raised:
        probe_camera(camera_at(webcam.address.replace("video", f"{path}?key=SECRET"), password=PASSWORD))
    assert "SECRET" not in str(raised.value) and base64.b64encode(b"me:SECRET").decode() not in str(raised.value)


def test_a_closed_port_and_a_silent_camera(webcam):
    with pytest.raises(TallycamError, match="refused the connection"):
        probe_camera(f"rtsp://127.0.0.1:{free_port()}/a")
    webcam.silent = True
    with pytest.raises(TallycamError, match=r"no picture within 0\.2 s"):
        probe_camera(webcam.address, 0.2)


def test_a_proxy_is_not_shown_the_camera(webcam, monkeypatch):
    with cameras.webcam() as proxy:
        monkeypatch.setenv("http_proxy", proxy.address)
        monkeypatch.delenv("no_proxy", raising=False)
        assert probe_camera(webcam.address).width == 128 and not proxy.visits


@pytest.mark.slow
@cameras.needs("mediamtx")
def test_rtsp_with_a_login(tmp_path):
    clip = people.filmed([cameras.GREY] * 5, tmp_path / "clip.mp4")
    with mediamtx(tmp_path, ("me", PASSWORD)) as server, publishing(clip, f"{server}/a"):
        assert probe_camera(camera_at(f"{server}/a", password=PASSWORD)).width == 128
        with pytest.raises(TallycamError, match="refused the username or password"):
            probe_camera(f"{server}/a")
        with pytest.raises(TallycamError, match="no stream at that path"):
            probe_camera(camera_at(f"{server}/b", password=PASSWORD))
