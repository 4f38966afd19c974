import numpy as np
import pytest

from tallycam.boxes import Detections, Region, centres
from tallycam.media.frame import Frame
from tallycam.tracking.detector import DetectorConfig
from tallycam.tracking.follow import follow

ROAD = np.random.default_rng(0).integers(60, 90, (240, 640, 1), np.uint8).repeat(3, axis=2)
CAR = np.kron(np.random.default_rng(1).integers(150, 255, (8, 12, 1)), np.ones((4, 4, 3))).astype(np.uint8)


class Bright:
    """Finds the one bright thing, at whatever scale and mirroring it is shown."""

    def __init__(self, **config):
        self.config, self.runs = DetectorConfig(start_score=0.5, interval_s=0.4, **config), 0

    def detect(self, frame):
        self.runs += 1
        rows, columns = np.nonzero(frame.grey > 120)
        boxes = [(columns.min(), rows.min(), columns.max() + 1, rows.max() + 1)] if len(rows) else []
        return Detections(np.array(boxes, float).reshape(-1, 4), np.full(len(boxes), 0.9), np.full(len(boxes), "car"))


def feed(lefts):
    def frames(_):
        for index, left in enumerate(lefts):
            pixels = ROAD.copy()
            pixels[100:132, left : left + 48] = CAR
            yield Frame(pixels, index / 25)

    return frames


@pytest.mark.parametrize("config", [{}, {"object_px": 30, "threads": 2}], ids=["plain", "rescaled"])
def test_optical_flow_moves_the_box_between_detections(config):
    detector = Bright(**config)
    (track,) = follow(feed(range(120, 420, 2)), detector, Region(100, 40, 600, 200))
    assert detector.runs < 25 and (track.score == 0).any()
    assert np.abs(centres(track.xyxy) - np.column_stack([144 + 50 * track.time_s, [116] * len(track.score)])).max() < 3


def test_the_detector_is_idle_while_nothing_moves_and_runs_more_often_when_things_are_fast():
    still, slow, fast = Bright(), Bright(), Bright()
    (track,) = follow(feed([100] * 50), still)
    assert still.runs == 1 and track.end_s > 1.8
    list(follow(feed(range(0, 100, 2)), slow))
    assert len(list(follow(feed(range(0, 550, 11)), fast))) == 1
    assert fast.runs > 1.5 * slow.runs


def test_a_faint_box_starts_a_track_only_where_something_moves():
    class AlsoASign(Bright):
        def detect(self, frame):
            xyxy = np.vstack([super().detect(frame).xyxy, (500, 20, 540, 60)])
            return Detections(xyxy, np.full(2, 0.6), np.full(2, "car"))

    lefts = range(120, 300, 4)
    assert len(list(follow(feed(lefts), AlsoASign()))) == 2
    (track,) = follow(feed(lefts), AlsoASign(static_start_score=0.8))
    assert np.ptp(track.xyxy[:, 0]) > 100


def test_a_secondary_detector_finds_what_the_main_one_misses():
    class Blind(Bright):
        def detect(self, frame):
            return super().detect(frame)[:0]

    (track,) = follow(feed(range(120, 420, 2)), Blind(object_px=30, secondary=Bright()))
    assert track.best_score > 0.5
