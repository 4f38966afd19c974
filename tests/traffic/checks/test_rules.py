"""Flags from made-up tracks and blobs."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tallycam.boxes import Region
from tallycam.traffic.checks.checker import CountChecker
from tallycam.traffic.checks.rules import FaultThreshold, is_frequent
from tallycam.traffic.events.event import TrafficEvent
from tallycam.traffic.flags import FlagPlace
from tallycam.traffic.scene.homography import Homography
from tallycam.traffic.scene.scene import Leg, Line, Scene
from tallycam.traffic.tracks.blobs import BLOB
from tallycam.traffic.tracks.merge import SegmentImages
from tallycam.traffic.tracks.stabilise import FIXED_CAMERA, CameraPath
from tests.support.roads import drive

BOUNDS, HOUR = Region(0, 0, 640, 400), [(0.0, 3600.0)]
MAIN = Scene(lines=(Line(100, 200, 540, 200, "main"),))
JUNCTION = Scene(legs=(Leg(Line(100, 100, 540, 100, "north"), "N"), Leg(Line(100, 300, 540, 300, "south"), "S")))
ROAD = np.random.default_rng(0).integers(90, 130, (200, 320), np.uint8)


def cars(to_y=350, from_s=10, number=10, from_y=60, **facts):
    return [drive((300, from_y), (300, to_y), start_s=from_s + 5 * car, **facts) for car in range(number)]


def blobs(number=12, box=(280, 180, 320, 210), overlap=0.9, step_s=0.04, glare=0, tracked=True):
    return np.array([(11 + 4 * row, box, overlap, step_s, glare, tracked) for row in range(number)], BLOB)


def find_flags(tracks=(), seen=None, thumbnails=(), scene=MAIN, events=(), camera_path=FIXED_CAMERA):
    checker = CountChecker(scene, BOUNDS)
    checker.add_tracks(list(tracks), HOUR)
    checker.add_images(SegmentImages(blobs(0) if seen is None else seen, list(thumbnails)), camera_path)
    return checker.find_flags(list(events), HOUR)


def flags(*given, **named):
    return {spans.flag for spans in find_flags(*given, **named)}


def test_plain_traffic_and_an_empty_road_are_not_flagged():
    assert not flags(cars(), blobs(), [(0, ROAD), (60, ROAD)]) and not flags([], None, [(0, ROAD), (60, ROAD)])


@pytest.mark.parametrize(
    ("tracks", "seen", "flag"),
    [
        (cars(), blobs(overlap=0.1), "low frame rate"),
        (cars(), blobs(overlap=0.7, step_s=1), "low frame rate"),
        ([], blobs(overlap=0.55), "low frame rate"),
        (cars(size=(12, 9)), blobs(), "small vehicles"),
        (cars(), blobs(glare=0.2), "glare"),
        (cars(to_y=170), blobs(), "broken tracks"),
        (cars(to_y=170), None, "covered"),
        (cars(from_y=240), None, "covered"),
        ([], blobs(tracked=False), "uncounted traffic"),
        ([], blobs(box=(300, 192, 310, 202), tracked=False), "small vehicles"),
    ],
)
def test_each_fault_is_named(tracks, seen, flag):
    assert flags(tracks, seen) == {flag}


def test_leaves_among_larger_vehicles_are_no_traffic():
    assert not flags(cars(), blobs(40, box=(110, 192, 122, 204), tracked=False))


def test_a_vehicle_that_is_found_again_and_counted_is_not_lost():
    first_parts = cars(to_y=140, rows=25)
    second_parts = cars(from_y=160, to_y=300, from_s=11.2, rows=40)
    assert not flags(first_parts + second_parts, blobs())


def test_only_the_time_of_the_fault_is_flagged():
    (spans,) = find_flags(cars(number=100) + cars(to_y=170, from_s=1800, number=20) + cars(from_s=2500, number=100))
    ((start_s, end_s),) = spans.spans_s
    assert spans.place == FlagPlace("main") and 1790 < start_s < 1805 and 1895 < end_s < 1910


def test_a_line_at_the_edge_and_one_that_has_left_the_picture():
    assert flags(scene=Scene(lines=(Line(0, 398, 640, 398),))) == {"near the edge"}
    turned_away = CameraPath(np.zeros(1), np.ones(1, complex), np.array([300 + 0j]))
    assert flags([], None, [(5, ROAD)], camera_path=turned_away) == {"out of view"}


@pytest.mark.parametrize(("shift", "expected"), [(40j, []), (40, []), (-40, ["out of registration"])])
def test_a_drift_is_flagged_only_if_it_takes_traffic_past_the_end_of_a_fixed_line(shift, expected):
    drift = CameraPath(np.zeros(1), np.ones(1, complex), np.array([shift], complex))
    checker = CountChecker(Scene(lines=(Line(280, 200, 400, 200),)), BOUNDS, drift)
    checker.add_tracks(cars(), HOUR)
    assert [spans.flag for spans in checker.find_flags([], HOUR)] == expected


def test_a_line_that_turns_blank_is_covered_but_smooth_asphalt_is_not():
    smooth, covered = ROAD.copy(), ROAD.copy()
    smooth[80:120], covered[80:120] = 110, 40
    assert not flags(cars(), blobs(), [(0, smooth), (600, smooth)])
    (spans,) = find_flags(cars(), blobs(), [(0, smooth), (540, smooth), (600, covered), (660, covered)])
    assert (spans.flag, spans.spans_s) == ("covered", [(570, 690)])


def test_neither_a_queue_nor_sunshine_covers_a_line():
    leaves, sunny = ROAD.copy(), ROAD.copy()
    leaves[80:120, 80:240], sunny[80:120] = ROAD[:40, :160] // 2, ROAD[80:120] + 60
    lorry = drive((320, 240), (320, 240), size=(340, 90), start_s=500, step_s=4)
    assert flags(cars(), blobs(), [(0, ROAD), (600, leaves)]) == {"covered"}
    assert not flags([*cars(), lorry], blobs(), [(0, ROAD), (600, leaves)])
    assert not flags(cars(), blobs(), [(0, ROAD), (600, sunny)])


def test_unmatched_movements_flag_every_leg_but_not_at_the_videos_ends():
    def entering(first_s, unmatched):
        exits = ["south"] * (12 - unmatched) + [""] * unmatched
        return [
            TrafficEvent(first_s + row / 2, "car", (0, 0), from_leg="north", to_leg=to) for row, to in enumerate(exits)
        ]

    found = find_flags(scene=JUNCTION, events=entering(100, 5))
    assert [(spans.flag, spans.place.leg) for spans in found] == [
        ("unmatched movements", leg) for leg in ("north", "south")
    ]
    assert not find_flags(scene=JUNCTION, events=entering(100, 2)) and not find_flags(
        scene=JUNCTION, events=entering(3593, 5)
    )


def test_ground_points_that_give_cars_the_wrong_size_or_a_changing_one():
    def with_ground(scale, tracks):
        pixels = np.array([(100.0, 50), (540, 50), (540, 350), (100, 350)])
        return flags(tracks, scene=replace(MAIN, homography=Homography.fit(pixels, scale * pixels)))

    assert not with_ground(0.07, cars())
    assert (
        with_ground(0.07 * 3.28, cars())
        == with_ground(0.07, cars(size=(20, 18)) + cars(size=(70, 60)))
        == {"ground points"}
    )


@settings(max_examples=40)
@given(st.lists(st.tuples(st.floats(0, 3000), st.booleans()), max_size=80), st.integers(0, 79))
def test_one_more_fault_never_takes_a_flag_away(observations, row):
    time_s, faulty = np.reshape(sorted(observations), (-1, 2)).T
    before, after = (
        is_frequent(time_s, marks, FaultThreshold(0.3, 3))
        for marks in (faulty > 0, (faulty > 0) | (np.arange(len(time_s)) == row))
    )
    assert (after >= before).all() and (before <= faulty).all()
