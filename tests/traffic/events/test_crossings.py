from dataclasses import replace

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from tallycam.traffic.events.crossings import find_crossings
from tallycam.traffic.events.extract import extract_events
from tallycam.traffic.scene.scene import Line, Scene
from tests.support.roads import drive, track_of

LEVEL = Line(0, 100, 200, 100)
angles, seeds = st.floats(0, 2 * np.pi), st.integers(0, 2**32 - 1)


def directions(track, line=LEVEL):
    return [crossing.direction for crossing in find_crossings(track, line)]


def at_heights(heights, **facts):
    return track_of([(100, y) for y in heights], **facts)


@pytest.mark.parametrize(
    ("track", "expected"),
    [
        (at_heights([*range(40, 100, 5), *[97, 103] * 100, *range(105, 170, 5)]), ["forward"]),
        (at_heights([60, 60, 60, 140, 60, 60, 60]), []),
        (at_heights([70, 70]), []),
        (at_heights([70, 130]), []),
        (drive((230, 20), (230, 180)), []),
        (at_heights([*range(20, 98, 4), *[98] * 2250, *range(99, 180, 4)]), ["forward"]),
        (at_heights([*range(20, 102, 4), *[102] * 2250]), ["forward"]),
        (at_heights([*[99] * 200, 110, 125, 140, 120, *[101] * 200]), []),
        (at_heights([*range(20, 180, 4), *range(180, 20, -4)]), ["forward", "backward"]),
        (drive((100, 20), (100, 180), score=0.15), []),
    ],
    ids=["wobble", "glitch", "brief", "two-boxes", "past-the-end", "red-light", "stops", "parked", "u-turn", "faint"],
)
def test_field_reports(track, expected):
    assert directions(track) == expected


@pytest.mark.parametrize(
    ("line", "end", "expected"),
    [
        ((0, 100, 200, 100), (100, 180), "forward"),
        ((200, 100, 0, 100), (100, 180), "backward"),
        ((100, 0, 100, 200), (20, 100), "forward"),
        ((100, 200, 100, 0), (20, 100), "backward"),
        ((0, 0, 200, 200), (20, 180), "forward"),
        ((200, 200, 0, 0), (20, 180), "backward"),
    ],
)
def test_forward_is_from_left_to_right_when_walking_along_the_line(line, end, expected):
    assert directions(drive(200 - np.array(end), end), Line(*line)) == [expected]


@given(angles, st.floats(-1.2, 1.2), st.floats(0.02, 0.98), st.integers(4, 300), seeds)
def test_a_pass_counts_once_at_any_angle_rate_and_wobble(angle, slant, position, rows, seed):
    along = 150 * np.array([np.cos(angle), np.sin(angle)])
    line = Line(*(300 - along), *(300 + along))
    heading = np.cos(slant) * line.forward + np.sin(slant) * along / 150
    feet = line.point_at(position) + np.outer(np.linspace(-150, 150, rows), heading)
    wobble = np.outer(np.random.default_rng(seed).uniform(-1.5, 1.5, rows), heading)
    (crossing,) = find_crossings(track_of(feet + wobble, step_s=4 / (rows - 1)), line)
    assert crossing.direction == "forward"
    assert crossing.position == pytest.approx(position, abs=1e-6)
    assert crossing.time_s == pytest.approx(2, abs=0.05)


@given(seeds)
def test_directions_alternate_and_flip_with_the_line(seed):
    heights = 100.5 + np.random.default_rng(seed).normal(0, 6, 400).cumsum()
    found = directions(at_heights(heights))
    assert all(first != second for first, second in zip(found, found[1:], strict=False))  # noqa: RUF007
    flipped = directions(at_heights(heights), Line(200, 100, 0, 100))
    assert flipped == ["backward" if direction == "forward" else "forward" for direction in found]


@given(seeds, st.floats(0.25, 8))
def test_the_count_is_the_same_at_any_size_of_picture(seed, scale):
    track = at_heights(100.5 + np.random.default_rng(seed).normal(0, 6, 300).cumsum())
    larger = replace(track, xyxy=track.xyxy * scale)
    assert directions(larger, Line(*LEVEL.ends.ravel() * scale)) == directions(track)


@given(seeds, st.floats(-3, 3))
def test_a_parked_car_never_counts(seed, offset):
    assume(offset)
    assert directions(at_heights(100 + offset + np.random.default_rng(seed).uniform(-3, 3, 500))) == []


def count_tracks(*tracks):
    return len(extract_events(tracks, Scene(lines=(LEVEL,)), lambda *_: None).events)


def test_two_tracks_on_one_vehicle_count_once_but_neighbours_count_apart():
    car = drive((100, 20), (100, 180))
    assert count_tracks(car, drive((104, 16), (104, 176))) == 1
    assert count_tracks(car, drive((135, 20), (135, 180))) == 2
    assert count_tracks(car, drive((100, -5), (100, 155))) == 2


def test_a_faint_and_brief_box_counts_only_where_all_are_faint():
    def traffic(score):
        return [drive((100, 20), (100, 180), start_s=3 * turn, score=score) for turn in range(12)]

    glimpse = drive((30, 20), (30, 180), rows=4, step_s=0.5, start_s=10, score=0.3)
    assert count_tracks(*traffic(0.9), glimpse) == 12
    assert count_tracks(*traffic(0.4), glimpse) == 13
