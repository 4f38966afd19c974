from dataclasses import dataclass, replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tallycam.media.frame import Frame
from tallycam.tracking.crops import Crop
from tallycam.tracking.lighting import apply_gamma, make_gamma_table
from tallycam.tracking.postprocess import postprocess_tracks
from tallycam.tracking.track import Track

FRAME = Frame(np.full((90, 120, 3), 128, np.uint8))
CAR, HEAVY = {"car": 0.6, "truck": 0.15}, {"car": 0.1, "truck": 0.5, "bus": 0.2}


@dataclass
class Saying:
    answer: dict

    def classify(self, pixels, xyxy):
        return dict.fromkeys(("car", "truck", "bus"), 0) | self.answer


def passing(number, size=(1, 1), seen=CAR, kind="car", lane=0.0, seconds=4.0, score=0.7, start_s=None, horizon=-40):
    """Towards a camera on a pole. `size` is in cars, and `lane` in car widths from the middle."""
    y = horizon + 1 / np.linspace(1 / (80 - horizon), 1 / (340 - horizon), 25)
    unit = 0.2 * (y - horizon)
    x, (width, height) = 320 + lane * unit, np.outer(size, unit)
    time_s = (5 * number if start_s is None else start_s) + np.linspace(0, seconds, 25)
    crops = (Crop.from_frame(FRAME, np.array([40.0, 30, 80, 60]), 1, Saying(seen)).compress(),)
    xyxy = np.column_stack([x - width / 2, y - height, x + width / 2, y])
    return Track(number, kind, time_s, xyxy, np.full(25, score), np.zeros(25, bool), {kind: 25 * score}, crops)


def kinds(*tracks, cars=9, horizon=-40):
    traffic = [passing(20 + number, horizon=horizon) for number in range(cars)]
    classified = {track.id: track.class_name for track in postprocess_tracks([*tracks, *traffic], 0, 200)}
    assert all(classified[car.id] == "car" for car in traffic)
    return [classified.get(track.id) for track in tracks]


@settings(max_examples=8)
@given(horizon=st.floats(-2000, 40), lane=st.floats(-3, 3))
def test_size_against_the_cars_decides_the_class_from_any_height_of_camera(horizon, lane):
    doubtful = {"car": 0.4, "truck": 0.35}
    sizes = [(1, 1), (1.15, 1.4), (1.5, 2.3)]
    tracks = [passing(number, size, doubtful, lane=lane, horizon=horizon) for number, size in enumerate(sizes)]
    assert kinds(*tracks, horizon=horizon) == ["car", "van", "truck"]


def test_a_lane_of_lorries_does_not_become_the_measure():
    lorries = [passing(number, (1.5, 2.2), HEAVY, lane=3) for number in range(8)]
    assert kinds(*lorries, cars=3) == ["truck"] * 8


@pytest.mark.parametrize("cars", [0, 1])
@pytest.mark.parametrize("lorries", [2, 8, 19])
def test_on_a_road_of_lorries_they_are_not_taken_for_its_cars(lorries, cars):
    seen = {"car": 0.15, "truck": 0.5}
    assert kinds(*(passing(number, (1.5, 2.2), seen) for number in range(lorries)), cars=cars) == ["truck"] * lorries


@pytest.mark.parametrize(("seen", "kind"), [(CAR, "car"), (HEAVY, "truck"), ({"bus": 0.7, "truck": 0.1}, "bus")])
def test_with_no_cars_to_compare_the_crops_decide(seen, kind):
    assert kinds(passing(0, seen=seen), cars=0) == [kind]


@pytest.mark.parametrize(
    ("facts", "kind"),
    [
        ({}, "motorcycle"),
        ({"seconds": 40}, "person"),
        ({"lane": 4, "seconds": 12}, "person"),
        ({"lane": 4, "seen": {"motorcycle": 0.4}}, "motorcycle"),
        ({"seen": {"bicycle": 0.5, "motorcycle": 0.2}}, "bicycle"),
        ({"kind": "car"}, "motorcycle"),
    ],
    ids=["keeps pace", "strolls", "on the pavement", "wheels seen", "pedals", "taken for a car"],
)
def test_riders_and_walkers(facts, kind):
    assert kinds(passing(0, (0.33, 1), **{"kind": "person", "seen": {"person": 0.5}} | facts)) == [kind]


def test_a_lorrys_load_is_dropped_but_not_the_car_beside_it():
    lorry, beside = passing(0, (1.8, 2.4), HEAVY), passing(2, lane=1.2, start_s=0)
    load = passing(1, lane=-0.8, score=0.45, start_s=0)
    load = replace(load, xyxy=load.xyxy - np.outer(load.xyxy[:, 3] - load.xyxy[:, 1], (0, 1.3, 0, 1.3)))
    assert kinds(lorry, load, beside) == ["truck", None, "car"]


def test_a_faint_box_with_nothing_in_it_is_dropped_unless_all_are_so():
    faint = [passing(number, seen={}, lane=-4, score=0.4) for number in range(6)]
    assert kinds(faint[0]) == [None]
    assert kinds(*faint, cars=0) == ["car"] * 6


@given(corner=st.tuples(st.floats(-30, 125), st.floats(-30, 95)), side=st.floats(0.5, 400), mirrored=st.booleans())
def test_any_box_can_be_cropped_and_is_shown_in_the_middle(corner, side, mirrored):
    class Centred:
        def classify(self, pixels, xyxy):
            assert pixels.shape == (32, 32, 3) and np.allclose(xyxy[:2] + xyxy[2:], 32)
            return {"car": 1}

    crop = Crop.from_frame(FRAME, np.array([*corner, *np.add(corner, side)]), 1, Centred())
    assert crop.compress().classify(32, mirrored) == {"car": 1}


def test_only_a_dark_picture_is_brightened():
    dark = FRAME.pixels // 4
    assert make_gamma_table(FRAME.pixels) is None and 80 < apply_gamma(dark, make_gamma_table(dark)).mean() < 100


def test_among_motorcycles_a_doubtful_two_wheeler_is_one_too():
    doubtful = passing(0, (0.33, 1), {"bicycle": 0.4, "motorcycle": 0.3}, "motorcycle")
    others = [passing(number, (0.33, 1), {"motorcycle": 0.6}, "motorcycle") for number in (1, 2, 3)]
    assert kinds(doubtful) == ["bicycle"] and kinds(doubtful, *others) == ["motorcycle"] * 4
