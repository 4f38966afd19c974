from pathlib import Path

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from tallycam.errors import TallycamError
from tallycam.traffic.events.crossings import find_crossings
from tallycam.traffic.events.extract import extract_events
from tallycam.traffic.scene.file import parse_scene
from tallycam.traffic.scene.identity import identify_shapes
from tallycam.traffic.scene.scene import Line, Scene, format_line
from tests.support.roads import STREET, drive, totals, track_of

VEE = Line.through([(0, 150), (200, 300), (400, 150)])
STEP = Line.through([(0, 200), (200, 200), (200, 320), (400, 320)])
HOOK = Line.through([(0, 200), (400, 200), (400, 500), (200, 500), (200, 420)])


def directions(track, line):
    return [crossing.direction for crossing in find_crossings(track, line)]


@pytest.mark.parametrize("line", [VEE, STEP, Line.through([(0, 300), (200, 100), (400, 300)])])
@given(st.one_of(st.just(200), st.floats(185, 215), st.floats(20, 380)), st.integers(0, 2**32 - 1), st.booleans())
def test_a_wobbling_vehicle_counts_once_wherever_it_passes(line, x, seed, is_down):
    points = np.linspace((x, -100), (x, 600), 141) + np.random.default_rng(seed).uniform(-3, 3, (141, 2)) * (seed % 2)
    assert directions(track_of(points[:: 1 if is_down else -1]), line) == ["forward" if is_down else "backward"]


@pytest.mark.parametrize(
    ("line", "start", "end"),
    [
        (VEE, (200, 0), (200, 250)),
        (VEE, (430, 0), (430, 500)),
        (HOOK, (100, 300), (330, 330)),
        (HOOK, (0, 400), (0, 230)),
    ],
    ids=["stops-past-the-chord", "beside", "into-a-hook", "towards-a-hook"],
)
def test_only_the_drawn_line_counts(line, start, end):
    assert directions(drive(start, end), line) == []


def test_two_tracks_of_one_vehicle_on_either_side_of_a_bend_count_once():
    tracks = [drive((x, 100), (x, 500)) for x in (197, 203)]
    assert len(extract_events(tracks, Scene(lines=(VEE,)), lambda *_: None).events) == 1


@given(st.lists(st.tuples(st.integers(10, 200), st.integers(-200, 200)), min_size=2, max_size=6), st.floats(0, 1))
def test_positions_and_text_come_back(steps, position):
    line = Line.through(np.cumsum([(0, 0), *steps], axis=0))
    assume(line.bends)
    point = np.array([line.point_at(position)])
    assert line.project(point) == pytest.approx([position], abs=1e-6)
    assert line.signed_distance(point) == pytest.approx([0], abs=1e-6)
    assert (line.signed_distance(point + np.array([0, 1])) > 0).all()
    assert identify_shapes(Scene(lines=(line,)), [])[0].line == line


@pytest.mark.parametrize(
    "points",
    [
        [[0, 0], [9, 9], [9, 0], [0, 9]],
        [[0, 0], [9, 0], [4, 0]],
        [[0, 0], [9, 0], [9, 9], [0, 0]],
        [[0, 0], [0, 0], [9, 9]],
    ],
)
def test_a_line_without_two_sides_is_refused(points):
    with pytest.raises(TallycamError, match=r"lines\[1\].points"):
        parse_scene(f'[[lines]]\nname = "a"\npoints = {points}', Path("scene.toml"))
    with pytest.raises(TallycamError):
        Line.parse(format_line(np.ravel(points).tolist()))


@pytest.mark.slow
def test_a_bent_line_counts_the_street_without_flags(recount, tmp_path):
    result = recount(["180,150,320,220,460,150"], study=tmp_path / "study", out=tmp_path / "out.mp4")
    assert (totals(result), result.flags) == ([STREET], [])
    assert result.as_json()["lines"][0]["line"] == [180, 150, 320, 220, 460, 150]
