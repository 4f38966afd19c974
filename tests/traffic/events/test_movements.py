from collections import Counter

import numpy as np
import pytest

import tallycam
from tallycam.traffic.events.extract import extract_events
from tallycam.traffic.events.movements import turn_between
from tallycam.traffic.scene.file import parse_scene
from tallycam.traffic.scene.scene import Leg, Line
from tests.support import crossroads
from tests.support.roads import track_of


@pytest.fixture
def scene(tmp_path):
    (tmp_path / "scene.toml").write_text(crossroads.scene_text())
    return tmp_path / "scene.toml"


def drive_through(start, end, enters_s=0.0):
    trip = crossroads.Trip(start, end, enters_s, 25, (0, 0, 0))
    return track_of(
        crossroads.pixels(trip.at(np.arange(enters_s, trip.path()[1][-1], 0.1))), 0.1, (30, 30), start_s=enters_s
    )


def movements(scene, *tracks):
    events = extract_events(tracks, parse_scene(scene.read_text(), scene), lambda *_: None).events
    return [(event.from_leg, event.to_leg) for event in events if not event.line]


@pytest.mark.parametrize("start", "NESW")
@pytest.mark.parametrize("end", "NESW")
def test_every_movement_is_found_whole_or_hidden_in_mid_turn(scene, start, end):
    track = drive_through(start, end)
    assert movements(scene, track) == [(start, end)]
    middle_s = track.end_s / 2
    parts = track[track.time_s < middle_s - 1], track[track.time_s > middle_s + 1]
    assert movements(scene, *parts) == [(start, end)]


def test_loose_ends_that_do_not_fit_stay_unmatched(scene):
    first, second = drive_through("N", "S"), drive_through("W", "E", enters_s=20)
    assert movements(scene, first[:60], second[-60:]) == [("N", ""), ("", "E")]


@pytest.mark.parametrize(
    ("compasses", "turns"),
    [("S N E W", "UTRL"), ("E W N S", "UTRL"), ("S NE W", "UTL"), ("S NE NW", "URL"), ("S N NE", "UTR")],
)
def test_turns_from_the_first_leg(compasses, turns):
    legs = [Leg(Line(0, 0, 1, 1, name), name) for name in compasses.split()]
    assert "".join(turn_between(legs[0], leg, legs) for leg in legs) == turns


@pytest.mark.slow
def test_a_drawn_crossroads_is_counted_exactly(scene, tmp_path):
    drawn = crossroads.Crossroads()
    video = drawn.film(tmp_path / "cross_20270301_075940.mp4")
    count = tallycam.count(video, scene=scene, study=tmp_path / "study", detector="motion", zone="UTC")
    assert (
        Counter({(movement.start.name, movement.end.name): len(movement.flow.events) for movement in count.movements})
        == drawn.movements
    )
    assert count.unmatched_share == 0
    crossed = [event for event in count.events if event.line]
    assert Counter((event.direction, event.lane) for event in crossed) == {
        ("forward", "west"): 4,
        ("backward", "east"): 4,
    }
    for event in crossed:
        assert event.speed_kmh == pytest.approx(drawn.trip_at(event.time_s, event.bottom_centre).speed_kmh, rel=0.05)

    *titles, early, late, last = (tmp_path / "study" / "utdf.csv").read_bytes().decode().split("\r\n")
    assert titles[:2] == ["Turning Movement Count", "15 Minute Counts"] and not last
    assert titles[2] == "DATE,TIME,INTID,NBL,NBT,NBR,SBL,SBT,SBR,EBL,EBT,EBR,WBL,WBT,WBR"
    assert early.startswith("03/01/2027,0745,1,") and late.startswith("03/01/2027,0800,1,")
    assert np.array([row.split(",")[3:] for row in (early, late)], int).sum(axis=0).tolist() == [2, 1, 1] * 4
    assert "0745: partial" in (tmp_path / "study" / "utdf-notes.txt").read_text()

    u_turn = next(event for event in count.events if event.from_leg == event.to_leg == "E")
    fixed = tallycam.Corrections(tmp_path / "study").reroute(u_turn.id, "E", "n")
    flows = {
        (movement.start.name, movement.end.name): (len(movement.flow.events), len(movement.flow.raw))
        for movement in fixed.movements
    }
    assert (flows["E", "E"], flows["E", "N"]) == ((0, 1), (2, 1))
