"""Pedestrians and cyclists who cross a junction's legs."""

from dataclasses import replace

import numpy as np
import pytest

from tallycam.output.document_page import render_document_page
from tallycam.traffic.events.crosswalks import name_direction
from tallycam.traffic.events.extract import extract_events
from tallycam.traffic.flags import Flag, FlagPlace, FlagSpans
from tallycam.traffic.results.survey.survey import Survey
from tallycam.traffic.results.survey.tables import crosswalks_table
from tallycam.traffic.scene.scene import Leg, Line, Scene
from tests.support.roads import track_of
from tests.support.surveys import make_count, make_document

GATES = {"N": (200, 200, 400, 200), "E": (400, 400, 400, 200), "S": (200, 400, 400, 400), "W": (200, 400, 200, 200)}
SCENE = Scene(legs=tuple(Leg(Line(*points, side), side) for side, points in GATES.items()))


def travel(*corners, class_name="person", start_s=0.0):
    steps = np.linspace(0, len(corners) - 1, 100)
    points = np.column_stack([np.interp(steps, range(len(corners)), axis) for axis in np.transpose(corners)])
    return replace(track_of(points, 0.1, (12, 30), start_s=start_s), class_name=class_name)


def find_passes(*tracks):
    legs = {leg.name: leg for leg in SCENE.legs}
    passes = extract_events(tracks, SCENE, lambda *_: None).crosswalk_passes
    return [(event.from_leg, name_direction(legs[event.from_leg], event.direction)) for event in passes]


@pytest.mark.parametrize("class_name", ["person", "bicycle"])
@pytest.mark.parametrize(
    ("corners", "expected"),
    [
        ([(190, 180), (410, 180)], [("N", "eastbound")]),
        ([(390, 190), (300, 210), (210, 190)], [("N", "westbound")]),  # to and fro over the gate
        ([(420, 190), (420, 410)], [("E", "southbound")]),
        ([(190, 420), (410, 420), (190, 420)], [("S", "eastbound"), ("S", "westbound")]),
        ([(180, 410), (180, 180), (410, 180)], [("N", "eastbound"), ("W", "northbound")]),
        ([(190, 100), (410, 100)], []),  # far up the road
        ([(290, 100), (310, 260)], []),  # along the road
        ([(285, 180), (315, 180)], []),  # a post whose box is dragged along
    ],
)
def test_those_who_travel_along_a_gate_cross_its_leg(corners, expected, class_name):
    assert find_passes(travel(*corners, class_name=class_name)) == expected


def test_vehicles_and_cyclists_on_the_road_cross_no_leg_and_two_tracks_on_one_person_count_once():
    along_the_east_gate = (380, 500), (380, 100)
    assert find_passes(*(travel(*along_the_east_gate, class_name=name) for name in ("car", "bicycle"))) == []
    assert find_passes(travel(*along_the_east_gate), travel(*along_the_east_gate)) == [("E", "northbound")]


def test_the_report_has_each_crossing_and_the_cyclists_on_the_road_apart_from_vehicles():
    tracks = [travel((190, 180), (410, 180), start_s=start_s) for start_s in (10, 50, 1000)]
    tracks += [travel((380, 500), (380, 100), class_name=name) for name in ("car", "bicycle")]
    raw = extract_events(tracks, SCENE, lambda *_: None)
    excluded = [FlagSpans(Flag.EXCLUDED, FlagPlace(leg="N"), [(900, 1800)])]
    count = replace(make_count(SCENE, raw.events, [(0, 1800)], flag_spans=excluded), raw=raw)
    survey = Survey(count)
    assert [row[3:5] for row in crosswalks_table(survey).rows if row[1:3] == ["N", "eastbound"]] == [[2, 0], [None] * 2]
    assert [sum(station.totals) for station in (survey.junction, survey.crosswalks, survey.road_cyclists)] == [1, 2, 1]
    page = render_document_page(make_document(count))
    assert "who cross each leg" in page and "Through to N" in page
