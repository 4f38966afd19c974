from urllib.parse import quote, unquote, urlsplit

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tallycam import TallycamError
from tallycam.media.addresses import CameraAddress


@pytest.mark.parametrize(
    ("text", "kind", "shown"),
    [
        (" RTSP://admin:p@ss@cam.test:554/live ", "rtsp", "rtsp://cam.test:554/live"),
        ("http://cam.test/mjpeg.cgi?usr=admin&pwd=pass", "http", "http://cam.test/mjpeg.cgi?..."),
        ("rtsp://cam.test/user=admin_password=pass_channel=1", "rtsp", "rtsp://cam.test/user=..."),
        ("rtsps://[::1]:322/a", "rtsp", "rtsps://[::1]:322/a"),
        ("usb:1", "usb", "usb:1"),
        ("/dev/video2", "usb", "/dev/video2"),
        ("picamera", "picamera", "picamera"),
    ],
)
def test_what_is_shown(text, kind, shown):
    address = CameraAddress.parse(text)
    assert (address.kind, str(address)) == (kind, shown) and "pass" not in repr(address)


@pytest.mark.parametrize(
    "text",
    ["", "clip.mp4", "file:clip.mp4", "concat:a|b", "rtsp://", "rtsp://cam.test:port/", "http://cam.test/\r\nA: b"],
)
def test_only_cameras_are_addresses(text):
    with pytest.raises(TallycamError, match="rtsp://HOST/PATH"):
        CameraAddress.parse(text)


@given(st.text("ab1:@/?#%= ", max_size=6), st.text("ab1:@/?#%= ", max_size=6))
def test_no_password_is_ever_shown(before, after):
    password = f"{before}SECRET{after}"
    for text in (f"rtsp://me:{password}@cam.test/a", f"http://cam.test/a?pwd={password}"):
        try:
            shown = repr(CameraAddress.parse(text))
        except TallycamError as error:
            shown = str(error)
        assert "SECRET" not in shown.upper()
    assert str(CameraAddress.parse(f"rtsp://me:{quote(password, safe='')}@cam.test/a")) == "rtsp://cam.test/a"
    assert unquote(urlsplit(CameraAddress.parse("rtsp://cam.test/a", "me", password).target).password) == password
