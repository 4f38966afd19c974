import itertools
import sys
from types import SimpleNamespace
from unittest.mock import MagicMock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tallycam import TallycamError
from tallycam.media.addresses import CameraAddress
from tallycam.media.frame import Frame
from tallycam.media.streams import ArrivalClock, receive_packets, rotate_frame
from tests.support import people


def read(stamps_s, arrivals_s):
    return np.array(list(map(ArrivalClock().read, stamps_s, arrivals_s)))


def test_frames_that_come_in_a_rush_keep_their_spacing():
    stamps_s = 0.04 * np.arange(200)
    arrivals_s = 100 + np.where((stamps_s > 2) & (stamps_s < 2.4), 2.4, stamps_s)
    assert np.diff(read(stamps_s + 5e4, arrivals_s)) == pytest.approx(0.04)


@pytest.mark.parametrize("pace", [0.9, 1.1])
def test_a_camera_whose_clock_drifts_stays_on_ours(pace):
    arrivals_s = 0.04 * np.arange(5000)
    assert np.abs(read(pace * arrivals_s, arrivals_s) - arrivals_s).max() < 0.6


@given(st.lists(st.tuples(st.none() | st.floats(-1e6, 1e6), st.floats(0.001, 3)), min_size=2, max_size=30))
def test_times_rise_and_stay_near_the_arrivals_whatever_the_stamps(frames):
    stamps_s, steps_s = zip(*frames, strict=True)
    times_s, arrivals_s = read(stamps_s, itertools.accumulate(steps_s)), np.cumsum(steps_s)
    assert (np.diff(times_s) > 0).all() and (arrivals_s - times_s > -0.001).all() and (arrivals_s - times_s < 6).all()


@pytest.mark.parametrize("rotate", [0, 90, 180, 270])
def test_turning_is_clockwise(rotate):
    frame = Frame(np.random.default_rng(0).integers(0, 255, (4, 6, 3), np.uint8))
    turned, expected = rotate_frame(frame, rotate), Frame(np.ascontiguousarray(np.rot90(frame.pixels, -rotate // 90)))
    assert (turned.pixels == expected.pixels).all() and (turned.grey == expected.grey).all()
    assert turned.bounds == expected.bounds


def test_a_usb_camera_gives_frames_until_it_is_unplugged(tmp_path):
    stand_in = people.filmed([np.full((48, 64, 3), 128, np.uint8)] * 2, tmp_path / "video0.mp4")
    arriving = receive_packets(CameraAddress("usb", str(stand_in), "usb:0"), 1)
    assert [next(arriving).decode(0)[0].bounds.width for _ in range(2)] == [64, 64]
    with pytest.raises(TallycamError, match="plugged in"):
        next(arriving)


def test_the_pi_camera_is_let_go_when_it_fails(monkeypatch):
    library = MagicMock()
    library.return_value.__enter__.return_value.capture_array.side_effect = [
        np.zeros((4, 6, 3), np.uint8),
        TimeoutError(),
    ]
    library.return_value.__exit__.return_value = False
    monkeypatch.setitem(sys.modules, "picamera2", SimpleNamespace(Picamera2=library))
    arriving = receive_packets(CameraAddress.parse("picamera:1"), 1)
    assert next(arriving).decode(0)[0].bounds.width == 6
    with pytest.raises(TallycamError, match="cable"):
        next(arriving)
    library.assert_called_once_with(1)
    library.return_value.__exit__.assert_called_once()


def test_without_picamera2_the_cure_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "picamera2", None)
    with pytest.raises(TallycamError, match="python3-picamera2"):
        next(receive_packets(CameraAddress.parse("picamera"), 1))
