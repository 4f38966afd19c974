"""A USB camera's size, on a stand-in that behaves as OpenCV's V4L2 backend does."""

import cv2
import numpy as np
import pytest

from tallycam import TallycamError
from tallycam.live.config import add_camera, change_camera, find_camera, parse_camera
from tallycam.live.probe import probe_camera

MJPG, YUYV = (cv2.VideoWriter.fourcc(*name) for name in ("MJPG", "YUYV"))
WEBCAM = {YUYV: [(640, 480), (1280, 720)], MJPG: [(640, 480), (1280, 720), (1920, 1080), (2560, 1440)]}


@pytest.fixture
def plug_in(monkeypatch):
    def plug(modes, max_width_px=9999):
        class Capture:
            """It starts uncompressed at 640 x 480, takes a size once both sides are set, and gives its nearest."""

            is_open = False

            def __init__(self, _):
                assert not Capture.is_open
                Capture.is_open, self.format, self.wanted, self.sides = True, YUYV, (640, 480), {}

            def set(self, name, value):
                if name == cv2.CAP_PROP_FOURCC:
                    self.format = value if value in modes else self.format
                else:
                    self.sides[{cv2.CAP_PROP_FRAME_WIDTH: 0, cv2.CAP_PROP_FRAME_HEIGHT: 1}[name]] = value
                    self.wanted = (self.sides[0], self.sides[1]) if len(self.sides) == 2 else self.wanted

            def read(self):
                width, height = min(modes[self.format], key=lambda size: np.abs(np.subtract(size, self.wanted)).sum())
                return (True, np.zeros((height, width, 3), np.uint8)) if width <= max_width_px else (False, None)

            def release(self):
                Capture.is_open = False

        monkeypatch.setattr(cv2, "VideoCapture", Capture)

    return plug


def width_of(**keys):
    return probe_camera(parse_camera({"name": "a", "source": "usb:0", "role": "room", "room": "A1", **keys})).width


def test_it_gives_its_best_size_for_its_job_or_the_size_that_is_set(plug_in):
    plug_in(WEBCAM)
    assert [width_of(), width_of(role="door", allow=["a"]), width_of(size="640 x 480")] == [2560, 1280, 640]
    plug_in({YUYV: WEBCAM[YUYV]})
    assert width_of() == 1280


def test_on_a_crowded_bus_it_steps_down_unless_its_size_is_set(plug_in):
    plug_in(WEBCAM, max_width_px=640)
    assert width_of() == 640
    with pytest.raises(TallycamError, match="smaller size"):
        width_of(size="1920x1080")


def test_lines_keep_the_pixels_in_which_they_were_drawn(plug_in, site):
    plug_in(WEBCAM)
    site.mkdir()
    (site / "cameras.toml").write_text('[cameras.old]\nrole = "traffic"\nsource = "usb:0"\nlines = ["0,9,99,9"]\n')
    add_camera(parse_camera({"name": "new", "role": "traffic", "source": "usb:0", "lines": ["0,9,99,9"]}))
    assert [probe_camera(camera).width for camera in (find_camera("old"), find_camera("new"), "usb:0")] == [
        640,
        1920,
        1920,
    ]
    add_camera(parse_camera({"name": "net", "role": "traffic", "source": "rtsp://192.0.2.1/", "lines": ["0,9,99,9"]}))
    for name in ("old", "net"):
        change_camera(name, {"source": "usb:1"})
    assert [probe_camera(find_camera(name)).width for name in ("old", "net")] == [640, 1920]


@pytest.mark.parametrize("keys", [{"size": "big"}, {"size": "0x0"}, {"size": "640x480", "source": "rtsp://192.0.2.1/"}])
def test_a_size_that_means_nothing_is_refused(keys):
    with pytest.raises(TallycamError, match="size"):
        parse_camera({"name": "a", "source": "usb:0", "role": "room", "room": "A1", **keys})
