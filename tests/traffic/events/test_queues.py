from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tallycam.traffic.exports.sections.queues import queue_sections
from tallycam.traffic.flags import WHOLE_PICTURE, Flag, FlagSpans
from tallycam.traffic.results.queues import measure_queues, queues_table
from tallycam.traffic.scene.scene import Scene, SceneArea
from tests.support.counts import volumes_of
from tests.support.roads import track_of

SCENE = Scene(zones=(SceneArea("approach", np.array([(0, 100), (200, 100), (200, 600), (0, 600)])),))


def trip(*moments, **facts):
    """Each moment is a time and how far down the picture the vehicle is then."""
    times_s, heights = np.array(moments, float).T
    y = np.interp(np.arange(times_s[0], times_s[-1], 0.2), times_s, heights)
    jitter = np.random.default_rng(0).uniform(-1.3, 1.3, (len(y), 2))
    return track_of(np.column_stack([np.full(len(y), 100), y]) + jitter, 0.2, start_s=times_s[0], **facts)


def stopping(from_s, until_s, y=500, **facts):
    return trip((from_s - 5, 0), (from_s, y), (until_s, y), (until_s + 5, 900), **facts)


def queues(*tracks, length_s=120):
    return measure_queues(volumes_of(SCENE, tracks, length_s=length_s, interval_s=60))


def test_dense_or_slow_traffic_that_never_stops_is_no_queue():
    tracks = [trip((start_s, 0), (start_s + 60, 700)) for start_s in range(0, 50, 4)]
    assert [(queue.longest, queue.waits_s, queue.total_wait_s) for queue in queues(*tracks)] == [(0, [], 0)] * 2


def test_a_red_light_across_two_intervals():
    tracks = [stopping(40, 70, 500), stopping(45, 72, 440), stopping(50, 74, 380), stopping(64, 76, 320)]
    first, second = queues(*tracks, stopping(30, 80, 200, kind="person"), trip((45, 0), (52, 700)))
    assert (first.longest, second.longest) == (3, 4)
    assert (first.longest_at_s, second.longest_at_s) == pytest.approx((50, 64), abs=0.6)
    assert [*first.waits_s, *second.waits_s] == pytest.approx([30, 27, 24, 12], abs=1)
    assert (first.total_wait_s, second.total_wait_s) == pytest.approx((45, 48), abs=2)


def test_moving_up_is_one_wait():
    first, _ = queues(trip((5, 0), (10, 300), (20, 300), (23, 400), (40, 400), (45, 900)))
    assert first.waits_s == pytest.approx([30], abs=1)


def test_a_queued_vehicle_that_is_hidden_for_a_while_waits_once():
    track = stopping(10, 50)
    first, _ = queues(track[track.time_s < 25], track[track.time_s > 33])
    assert first.longest == 1 and first.waits_s == pytest.approx([40], abs=1)


def test_the_next_vehicle_at_the_stop_line_has_a_wait_of_its_own():
    assert len(queues(stopping(10, 20), stopping(26, 40))[0].waits_s) == 2


def test_a_long_vehicle_that_leaves_the_picture_is_not_standing():
    track = trip((0, 200), (6, 500))
    xyxy = track.xyxy.copy()
    xyxy[:, 3] = 590
    assert queues(replace(track, xyxy=xyxy))[0].longest == 0


@pytest.mark.parametrize(("best_score", "certainty", "longest"), [(0.6, 0.8, 1), (0.35, 0.8, 0), (0.6, 0.3, 0)])
def test_a_half_hidden_vehicle_stands_in_the_queue_and_a_sign_does_not(best_score, certainty, longest):
    track = trip((0, 300), (20, 300), score=0.3)
    track.score[:3] = best_score
    assert queues(replace(track, certainty=certainty))[0].longest == longest


def test_a_parked_vehicle_is_listed_apart():
    first = queues(stopping(10, 800, 200), stopping(20, 30), length_s=900)[0]
    assert (first.longest, first.parked) == (1, 1) and first.waits_s == pytest.approx([10], abs=1)


@given(st.lists(st.tuples(st.integers(6, 60), st.integers(4, 45)), max_size=6))
def test_waiting_adds_up_over_the_intervals(stops):
    found = queues(*(stopping(from_s, from_s + length_s) for from_s, length_s in stops))
    assert sum(len(queue.waits_s) for queue in found) == len(stops)
    assert sum(queue.total_wait_s for queue in found) == pytest.approx(sum(sum(queue.waits_s) for queue in found))


def test_the_report_takes_no_frozen_picture_for_a_queue():
    count = volumes_of(SCENE, [stopping(10, 40)])
    frozen = replace(count, flag_spans=[FlagSpans(Flag.FROZEN, WHOLE_PICTURE, [(10, 40)])])
    assert queue_sections(count)[0].blocks[0].rows[0].cells[1] == 1
    assert queue_sections(frozen) == []


def test_the_table():
    table = queues_table(volumes_of(SCENE, [stopping(10, 40)]))
    row = dict(zip(table.header, table.rows[0], strict=True))
    assert (row["longest_queue"], row["stopped"], row["mean_wait_s"]) == (1, 1, pytest.approx(30, abs=1))
