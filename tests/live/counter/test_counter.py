import itertools
import time
from datetime import timedelta

import pytest

from tallycam.live.counter import counter
from tallycam.live.counter.results import camera_count
from tallycam.live.status import read_outages
from tallycam.media.frame import Frame, rescale
from tallycam.objects.motion import MotionDetector
from tallycam.store.rows import now
from tallycam.tools.sample_street import LINE, SampleStreet
from tallycam.traffic.tracks import segment
from tests.support import cameras
from tests.support.cameras import status, until, watching
from tests.support.servers import mediamtx, publishing

pytestmark = pytest.mark.slow
ROAD = {"role": "traffic", "lines": [f"main={LINE.coordinates}"], "detector": "motion"}


@pytest.fixture(autouse=True)
def _short_segments(monkeypatch, opened):
    monkeypatch.setattr(counter, "SEGMENT_S", 4.0)


@cameras.needs("mediamtx")
def test_a_street_over_rtsp_is_counted_exactly_and_its_outage_is_missing(tmp_path, hook, command):
    street, start = SampleStreet(), now()
    frames = list(street.frames(rate=10))
    # An empty road at first lets the camera connect before the first car.
    cameras.filmed_live([frames[0].pixels] * 30 + [frame.pixels for frame in frames], tmp_path / "street.mp4", rate=10)
    with mediamtx(tmp_path) as server, watching({"road": ROAD | {"source": f"{server}/road"}}, webhook=hook.settings):
        with publishing(tmp_path / "street.mp4", f"{server}/road"):
            time.sleep(22.5)
        until(lambda: status("road").state == "down")
        time.sleep(1)
        with publishing(tmp_path / "street.mp4", f"{server}/road"):
            until(lambda: status("road").healthy)
            time.sleep(0.5)
    count = camera_count("road", start, interval="1s")
    (line,) = count.lines
    assert (line.forward.total(), line.backward.total()) == (street.forward, street.backward)
    outage = next(
        gap for gap in read_outages("road") if gap.started_at > start + timedelta(seconds=10) and gap.ended_at
    )
    assert count.intervals[count.intervals.row_at((outage.started_at - start).total_seconds() + 1.05)].covered_s < 1
    assert len(count.footage.covered_s) == 2 and hook.of("count")[-1]["today"] <= len(count.events)
    online = [body["online"] for body in hook.of("camera")]
    assert online[online.index(True) :][:3] == [True, False, True]
    assert "ended its stream" in command("camera", "gaps", "road").out


def test_a_detector_slower_than_the_camera_drops_frames_and_says_so(webcam, monkeypatch):
    ages_s, detect, road = [], MotionDetector.detect, next(SampleStreet().frames()).pixels
    monkeypatch.setattr(
        MotionDetector,
        "detect",
        lambda *given: ages_s.append(status("road").lag_s) or time.sleep(0.7) or detect(*given),
    )
    webcam.show, start = lambda: road, now()
    with watching({"road": ROAD | {"source": webcam.address}}):
        until(lambda: len(ages_s) > 7)
        assert status("road").dropped > 30
    assert max(ages_s) < 3 and "overloaded" in camera_count("road", start).flags  # Without dropping, it would be 5 s.


def test_no_frames_are_lost_while_a_busy_minutes_classes_are_decided(webcam, monkeypatch):
    calls, mended = [], segment.postprocess_tracks
    monkeypatch.setattr(
        segment, "postprocess_tracks", lambda *given: time.sleep(2) or calls.append(1) or mended(*given)
    )
    pictures = itertools.cycle([frame.pixels for frame in SampleStreet().frames(rate=10)])
    webcam.show, webcam.rate, start = lambda: next(pictures), 10, now()
    with watching({"road": ROAD | {"source": webcam.address}}):
        until(lambda: len(calls) > 1)
    assert "overloaded" not in camera_count("road", start).flags


def test_a_frozen_camera_says_so_and_its_time_is_missing(webcam):
    webcam.show, start = next(SampleStreet().frames()).pixels.copy, now()
    with watching({"road": ROAD | {"source": webcam.address}}):
        until(lambda: "frozen" in status("road").detail)
    count = camera_count("road", start, interval="2s")
    assert "frozen" in count.flags and count.duration_s < 1


def test_a_camera_that_is_too_slow_for_its_traffic_says_so(webcam):
    pictures = itertools.cycle([frame.pixels for frame in SampleStreet().frames(rate=1.5)])
    webcam.show, webcam.rate, start = lambda: next(pictures), 3, now()
    with watching({"road": ROAD | {"source": webcam.address}}):
        until(lambda: "low frame rate" in status("road").detail)
    assert "low frame rate" in camera_count("road", start).lines[0].flags


def test_lines_keep_their_place_when_the_camera_returns_at_another_size(webcam, monkeypatch):
    widths, detect, road = [], MotionDetector.detect, next(SampleStreet().frames()).pixels
    monkeypatch.setattr(
        MotionDetector, "detect", lambda motion, frame: widths.append(frame.bounds.width) or detect(motion, frame)
    )
    for scale in (1, 0.5):
        webcam.show, seen = lambda scale=scale: rescale(road, scale), len(widths)
        with watching({"road": ROAD | {"source": webcam.address}}):
            until(lambda seen=seen: len(widths) > seen)
            assert status("road").width == Frame(rescale(road, scale)).bounds.width
    assert len(set(widths)) == 1


def test_counts_move_with_a_clock_that_is_set(webcam, monkeypatch):
    webcam.show, start, offset_s = next(SampleStreet().frames()).pixels.copy, now(), counter.unix_offset_s()
    monkeypatch.setattr(counter, "unix_offset_s", lambda: offset_s - 3600)
    with watching({"road": ROAD | {"source": webcam.address}}):
        for _ in range(2):
            until(lambda: status("road").lag_s)
            time.sleep(0.7)
            monkeypatch.setattr(counter, "unix_offset_s", lambda: offset_s)
    (first_s, _), (second_s, _) = camera_count("road", start - timedelta(hours=2)).footage.covered_s
    assert second_s - first_s == pytest.approx(3600, abs=30)
