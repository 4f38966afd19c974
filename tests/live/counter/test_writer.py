import gc
import itertools
import sys
from dataclasses import replace

import cv2
import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from sqlalchemy import func, select

from tallycam import TallycamError
from tallycam.live.counter import writer
from tallycam.live.counter.report import build_count_report
from tallycam.live.counter.results import camera_count
from tallycam.store.camera_tables import passages, setups

ZONE = '[[zones]]\nname = "box"\npoints = [[0, 150], [640, 150], [640, 250], [0, 250]]'


def times_s():
    return [round(event.time_s - 8 * 3600, 1) for event in camera_count("road").events]


@settings(max_examples=8, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.sets(st.sampled_from([10, 56.5, 58.9, 59.9, 60, 60.1, 61, 63.2, 117, 119.5, 120.3, 179.4]), max_size=9))
def test_each_car_counts_once_wherever_the_minutes_cut_it(road, opened, crossings_s):
    with opened.writing() as db:
        db.execute(setups.delete())
    camera = road()
    cars = [camera.passing(time_s, x=40 + 65 * lane) for lane, time_s in enumerate(crossings_s)]
    for number in range(5):
        camera.minute(number, cars)
    assert times_s() == sorted(crossings_s)


def test_a_car_that_crosses_and_stays_is_stored_at_once_and_only_once(road):
    camera = road(scene=ZONE)
    parked = camera.car((8, 50), (10, 240), (400, 240), (402, 390))
    for number in range(9):
        camera.minute(number, [parked])
        count = camera_count("road")
        assert len(count.events) == len(count.raw.zone_visits) == 1
    assert count.raw.zone_visits[0].end_s - count.raw.zone_visits[0].start_s == pytest.approx(391, abs=1)


def test_a_long_wait_on_the_line_counts_once(road):
    camera = road()
    waiting = camera.car((48, 50), (50, 198), *((t, 198 + 4 * (t % 2)) for t in range(51, 250)), (252, 390))
    for number in range(7):
        camera.minute(number, [waiting])
    assert len(times_s()) == 1


def test_faults_are_flagged(road):
    camera = road()
    view = cv2.GaussianBlur(
        np.random.default_rng(0).integers(0, 255, camera.setup.thumbnail.shape, np.uint8), (5, 5), 0
    )
    camera.writer._setup = replace(camera.setup, thumbnail=view)
    camera.minute(0, view=view)
    camera.minute(1, view=view, brightness=10)
    camera.minute(2, view=view, overloaded=[(130, 140)], gaps=[(150, 160)])
    camera.minute(3, view=np.roll(view, 50, axis=1))
    camera.minute(4, view=0 * view)
    camera.minute(5, view=view)
    moved = ("out of registration",)
    count = camera_count("road", "2026-03-02T08:00", "2026-03-02T08:07", interval="1m")
    assert [interval.flags for interval in count.intervals] == [
        (),
        ("dark",),
        ("partial", "overloaded"),
        moved,
        moved,
        (),
        ("missing",),
    ]


def test_a_frozen_picture_is_missing_and_never_zero(road):
    camera = road()
    for number in range(4):
        camera.minute(number, [camera.passing(10)], change=lambda time_s: 0 if 58 <= time_s < 150 else 30)
    table = build_count_report(camera_count("road", "2026-03-02T08:00", "2026-03-02T08:04", interval="1m")).table
    cells = [(row[table.header.index("total")], row[table.header.index("flags")]) for row in table.rows[::2]]
    assert cells == [(1, "partial; frozen"), (None, "missing; frozen"), (0, "partial; frozen"), (0, "")]


def test_a_freeze_that_flickers_is_missing_for_as_long_as_it_lasts(road):
    camera = road()
    for number in range(4):
        camera.minute(number, change=lambda time_s: 8 if 58 <= time_s < 180 else 30, halted_s=58)
    assert camera_count("road", "2026-03-02T08:00", "2026-03-02T08:04").footage.covered_s == [(0, 58), (180, 240)]


def test_an_empty_road_that_changes_only_at_key_frames_is_zero(road):
    camera = road()
    for number in range(2):
        camera.minute(number, change=lambda time_s: 0 if time_s % 20 else 6)
    count = camera_count("road", "2026-03-02T08:00", "2026-03-02T08:02")
    assert (count.duration_s, count.flags) == (120, [])


def test_a_line_that_vehicles_stop_reaching_is_flagged_and_the_other_is_not(road):
    camera = road(lines=["near=0,100,640,100", "far=0,300,640,300"])
    whole = [camera.passing(time_s) for time_s in (*range(5, 55, 5), *range(185, 235, 5))]
    hidden = [camera.car((time_s, 50), (time_s + 2, 250)) for time_s in range(65, 115, 5)]
    for number in range(4):
        camera.minute(number, whole + hidden)
    count = camera_count("road", "2026-03-02T08:00", "2026-03-02T08:04", interval="1m")
    assert [interval.flags for interval in count.intervals] == [(), ("covered",), (), ()]
    assert [line.flags for line in count.lines] == [[], ["covered"]] and "Clear the view" in count.notices[0]


def test_the_lines_follow_a_camera_that_is_bumped(road):
    camera = road(lines=["main=280,200,320,200"])
    noise = np.random.default_rng(0).integers(0, 255, camera.setup.thumbnail.shape, np.uint8)
    view = cv2.normalize(cv2.GaussianBlur(noise, (0, 0), 2), None, 0, 255, cv2.NORM_MINMAX)
    camera.writer._setup = replace(camera.setup, thumbnail=view)
    camera.minute(0, [camera.passing(10)], view=view)
    aside_px = 25 * 640 / view.shape[1]
    camera.minute(1, [camera.passing(70, x=300 + aside_px), camera.passing(90)], view=np.roll(view, 25, axis=1))
    assert times_s() == [10, 70] and "out of registration" not in camera_count("road").flags


def test_a_clock_that_is_set_back_counts_no_time_twice(road):
    road().minute(0)
    again = road("2026-03-02T08:00:30")
    with pytest.raises(TallycamError, match="set back"):
        again.minute(0, [again.passing(5)])
    assert times_s() == []


@pytest.mark.slow
def test_memory_and_work_stay_flat_over_100_000_tracks(road, opened, monkeypatch):
    camera, tallied, blocks, tally = road(), [], [], writer.extract_events
    monkeypatch.setattr(
        writer, "extract_events", lambda tracks, *rest: tallied.append(len(tracks)) or tally(tracks, *rest)
    )
    # Most stay short of the line, which keeps the test quick.
    short = [camera.car((t, 50), (t + 0.7, 120), x=x) for t, x in itertools.product(range(5, 55), range(20, 620, 31))]
    tracks = [*short[:980], *(camera.passing(t) for t in range(6, 46, 2))]
    for number in range(100):
        camera.minute(number, [replace(track, time_s=track.time_s + 60 * number) for track in tracks])
        if number in (9, 99):
            gc.collect()
            blocks.append(sys.getallocatedblocks())
    with opened.reading() as db:
        assert db.scalar(select(func.count()).select_from(passages)) == 2000
    assert max(tallied[50:]) <= max(tallied[:10]) and blocks[1] - blocks[0] < 5000


def test_a_detectors_own_class_reaches_the_tables(road):
    camera = road()
    camera.minute(0, [camera.passing(10), replace(camera.passing(20), class_name="van")])
    totals = build_count_report(camera_count("road"), "totals").table
    assert [sum(row[totals.header.index(name)] for row in totals.rows) for name in ("car", "van", "total")] == [1, 1, 2]
