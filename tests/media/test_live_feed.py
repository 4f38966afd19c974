import itertools
import time
from contextlib import closing

import numpy as np
import pytest

from tallycam.media import live_feed
from tallycam.media.addresses import CameraAddress
from tallycam.media.live_feed import LiveFeed, backoff_delays
from tallycam.media.video import Video
from tests.support import cameras
from tests.support.servers import mediamtx, publishing


@pytest.fixture
def webcam():
    with cameras.webcam() as camera:
        yield camera


def feed_of(address, changes=None):
    reasons = [] if changes is None else changes
    return closing(LiveFeed(CameraAddress.parse(address), 0, 0.2, lambda reason, _: reasons.append(reason)))


def test_waits_double_up_to_a_limit():
    waits_s = list(itertools.islice(backoff_delays(1, 8), 6))
    assert all(0.8 * full <= wait_s <= full for wait_s, full in zip(waits_s, (1, 2, 4, 8, 8, 8), strict=True))


@pytest.mark.slow
@pytest.mark.parametrize("scheme", ["http", "rtsp"])
def test_a_camera_that_accepts_and_sends_nothing_times_out_and_is_tried_again(webcam, monkeypatch, scheme):
    monkeypatch.setattr(live_feed, "TIMEOUT_S", 0.5)
    monkeypatch.setattr("http.server.BaseHTTPRequestHandler.handle", lambda _: webcam.visits.append(1) or time.sleep(3))
    with feed_of(webcam.address.replace("http", scheme)) as feed:
        assert not feed.wait_until_up() and "sent no picture within 0.5 s" in feed.fault
        cameras.until(lambda: len(webcam.visits) > 1)


def test_a_camera_that_drops_returns(webcam):
    changes = []
    with feed_of(webcam.address, changes) as feed:
        assert feed.wait_until_up()
        webcam.show = lambda: None
        list(feed.frames())
        assert not feed.is_up
        webcam.show = lambda: cameras.GREY
        cameras.until(feed.wait_until_up)
    assert changes[0] is None and webcam.address in changes[1] and changes[-1] is None


def test_a_camera_that_sends_rubbish_is_down(webcam, monkeypatch):
    monkeypatch.setattr(live_feed, "_GARBLED_S", 0.2)
    with feed_of(webcam.address) as feed:
        assert feed.wait_until_up()
        webcam.show = lambda: b"\xff\xd8 no picture \xff\xd9"
        list(feed.frames())
        assert "cannot be decoded" in feed.fault


@pytest.mark.slow
@cameras.needs("mediamtx")
def test_a_camera_that_refuses_tcp_is_read_over_udp(tmp_path):
    cameras.filmed_live([cameras.GREY] * 20, clip := tmp_path / "clip.mp4", rate=20)
    with (
        mediamtx(tmp_path, transport="udp") as server,
        publishing(clip, f"{server}/a", transport="udp"),
        feed_of(f"{server}/a") as feed,
    ):
        assert feed.wait_until_up(), feed.fault
        assert [frame.bounds.width for frame in itertools.islice(feed.frames(), 5)] == [128] * 5


def ages_for_a_slow_reader(feed):
    """Each frame takes as long as six do to arrive. Without dropping, the last would be over 2 s old."""
    assert feed.wait_until_up()
    ages_s = []
    for frame in itertools.islice(feed.frames(), 12):
        ages_s.append(time.monotonic() - frame.time_s)
        time.sleep(0.3)
    assert feed.dropped_frames > 30
    return ages_s


@pytest.mark.slow
def test_a_slow_reader_of_mjpeg_is_given_fresh_frames(webcam):
    with feed_of(webcam.address) as feed:
        assert np.median(ages_for_a_slow_reader(feed)[6:]) < 1


@pytest.mark.slow
@cameras.needs("mediamtx")
def test_a_slow_reader_of_h264_is_given_fresh_whole_frames(tmp_path):
    pattern = np.random.default_rng(0).integers(0, 255, (12, 16, 3), np.uint8).repeat(8, 0).repeat(8, 1)
    cameras.filmed_live([np.roll(pattern, 3 * n, axis=1) for n in range(40)], clip := tmp_path / "clip.mp4", rate=20)
    whole = {frame.grey.tobytes() for frame in Video(clip).frames()}
    with mediamtx(tmp_path) as server, publishing(clip, f"{server}/a"), feed_of(f"{server}/a") as feed:
        assert np.median(ages_for_a_slow_reader(feed)[6:]) < 1
        feed.idle(1.2)  # Only key frames are decoded, so those that follow have nothing to build on.
        assert len(whole & {frame.grey.tobytes() for frame in itertools.islice(feed.frames(), 9)}) == 9
