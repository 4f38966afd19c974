"""The pictures that are stored with the tracks."""

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tallycam
from tallycam.boxes import Detections, Region
from tallycam.media.frame import Frame, Pyramid, resize
from tallycam.media.video import Video
from tallycam.tracking.detector import DetectorConfig
from tallycam.traffic.exports.proof import make_strips, sample_segments
from tallycam.traffic.tracks.segment import read_thumbnails
from tallycam.traffic.tracks.site_picture import SitePictureMaker
from tests.support.crossroads import Crossroads


def decode(jpeg):
    return cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR)


@given(st.lists(st.integers(0, 20), min_size=4, max_size=4), st.integers(1, 60), st.integers(1, 60), st.booleans())
def test_a_pyramid_gives_exactly_what_resizing_does(margins, width, height, is_odd):
    pixels = np.random.default_rng(0).integers(0, 256, (96 + is_odd, 128), np.uint8)
    region, pyramid = Region(*margins[:2], 128 - margins[2], 96 - margins[3]), Pyramid(pixels)
    for _ in range(2):
        assert (pyramid.crop_and_resize(region, (width, height)) == resize(region.crop(pixels), width, height)).all()


class FixedBoxes:
    config = DetectorConfig(0.2, 0)

    def __init__(self, *boxes_and_scores):
        self.rows = np.array(boxes_and_scores, float)

    def detect(self, frame):
        return Detections(self.rows[:, :4], self.rows[:, 4], np.array(["car"] * len(self.rows)))


def test_the_site_picture_is_sharp_but_for_those_who_stood_still():
    road = np.kron(np.indices((90, 160)).sum(axis=0) % 2 * 200, np.ones((4, 4))).astype(np.uint8)
    parked, faint_and_huge = (400, 200, 560, 320, 0.2), (0, 0, 640, 360, 0.3)
    maker = SitePictureMaker(FixedBoxes(parked, faint_and_huge), 0, 7)
    for second in range(7):
        pixels = cv2.cvtColor(road, cv2.COLOR_GRAY2BGR)
        pixels[40:100, 60 * second : 60 * second + 60] = (0, 0, 255)
        maker.add_frame(Frame(pixels, second))
    picture = decode(maker.finish())
    assert np.abs(picture[:180, :, 2].astype(int) - road[:180]).max() < 30
    assert picture[200:320, 400:560].std() < road.std() / 4


def test_a_passing_vehicle_is_not_in_the_site_picture_of_a_video_with_a_gap():
    maker = SitePictureMaker(FixedBoxes((0, 0, 1, 1, 0)), 0, 60)
    for time_s in (0, *np.arange(30, 45, 0.04)):
        maker.add_frame(Frame(np.full((36, 64, 3), 255 * (30 <= time_s < 31), np.uint8), time_s))
    assert decode(maker.finish()).max() < 10


@pytest.mark.slow
def test_a_study_and_a_moved_line_need_no_second_decoding(tmp_path, monkeypatch):
    video = Crossroads(movements=[("N", "S"), ("S", "N")]).film(tmp_path / "road.mp4")
    bounds, passes, frames = Video(video).bounds, [], Video.frames
    lines = [(0, y, bounds.width, y) for y in (bounds.height * 0.4, bounds.height * 0.6)]
    first = tallycam.count(video, lines[:1], detector="motion")
    monkeypatch.setattr(Video, "frames", lambda *arguments: passes.append(1) or frames(*arguments))
    moved = tallycam.count(video, lines[1:], detector="motion", study=tmp_path / "study")
    assert not passes and len(moved.events) == len(first.events) == 2

    thumbnails = read_thumbnails([None, *(event.thumbnail for event in moved.events)])
    assert thumbnails[0] is None and all(decode(jpeg).std() > 10 for jpeg in thumbnails[1:])
    ((row,),) = make_strips(moved, sample_segments(moved, 5)).values()
    strip = decode(row.jpeg).astype(int)
    change = np.abs(strip - np.median(strip, axis=1, keepdims=True)).max(axis=(0, 2))
    columns = [round((event.time_s - row.start_s) / row.length_s * len(change)) for event in moved.events]
    assert all(change[column - 7 : column + 7].max() > 60 for column in columns) and np.median(change) < 30
