"""Counts of made-up events, with no video, for testing what a survey reports."""

from dataclasses import dataclass, field
from datetime import datetime
from zoneinfo import ZoneInfo

import numpy as np

from tallycam.output.document import Document
from tallycam.traffic.events.event import TrafficEvent
from tallycam.traffic.events.extract import RawCount
from tallycam.traffic.exports.report import list_volume_sections
from tallycam.traffic.exports.sections import summary
from tallycam.traffic.exports.sections.tally import SurveyCells
from tallycam.traffic.results.count import Count
from tallycam.traffic.results.survey.survey import Survey
from tallycam.traffic.scene.details import SurveyDetails, parse_details
from tallycam.traffic.scene.scene import Leg, Line, Scene
from tallycam.traffic.tracks.timeline import Timeline

ROAD = Line(0, 100, 200, 100, "High Street", ("southbound", "northbound"))
MIX = {"car": 0.72, "van": 0.11, "truck": 0.05, "bus": 0.03, "motorcycle": 0.03, "bicycle": 0.03, "person": 0.03}


@dataclass
class MadeUpFootage:
    timeline: Timeline
    covered_s: list
    reported_s: list = field(init=False)

    def __post_init__(self):
        self.reported_s = [(self.covered_s[0][0], self.covered_s[-1][1])]

    def measure_faults_s(self, edges_s):
        return {}


def make_scene(legs=None, lines=(), groups=None, **details):
    """`legs` maps compass points to names."""
    gates = [Leg(Line(10 * row, 0, 10 * row, 50, name), side) for row, (side, name) in enumerate((legs or {}).items())]
    details = SurveyDetails(**parse_details(details))
    return Scene("Made-up survey", tuple(lines), legs=tuple(gates), groups=groups or {}, details=details)


def make_count(scene, events, covered_s, start="2027-05-04T07:00", zone="Europe/London", flag_spans=()):
    origin = start and datetime.fromisoformat(start).replace(tzinfo=ZoneInfo(zone))
    events = [event for event in events if any(first <= event.time_s < last for first, last in covered_s)]
    events.sort(key=lambda event: event.time_s)
    footage = MadeUpFootage(Timeline([], origin, ZoneInfo(zone)), covered_s)
    return Count(
        scene=scene,
        footage=footage,
        raw=RawCount(events),
        events=events,
        interval_s=900,
        flag_spans=flag_spans,
        detector="none",
    )


def cross(volumes, class_name="car", speed_kmh=None, line=ROAD):
    """So many forward crossings in each quarter of an hour."""
    return [
        TrafficEvent(
            900 * (row + (number + 0.5) / volume), class_name, (0, 0), line.name, "forward", speed_kmh=speed_kmh
        )
        for row, volume in enumerate(volumes)
        for number in range(volume)
    ]


def random_traffic(scene, hours, first_hour=7, per_hour=600, mix=MIX, seed=0):
    """Traffic with two peaks a day, at every line and in every movement."""
    random, events = np.random.default_rng(seed), []
    routes = [({"line": line.name, "direction": way}, 0.5) for line in scene.lines for way in ("forward", "backward")]
    routes += [
        ({"from_leg": start.name, "to_leg": end.name}, 0.003 if start is end else random.uniform(0.03, 0.4))
        for start in scene.legs
        for end in scene.legs
    ]
    for route, weight in routes:
        times_s = random.uniform(0, 3600 * hours, int(weight * per_hour * hours))
        profile = (0, 5, 8.3, 10, 15, 17.5, 20, 24), (0.1, 0.05, 1, 0.5, 0.55, 0.9, 0.3, 0.1)
        times_s = times_s[random.random(len(times_s)) < np.interp((first_hour + times_s / 3600) % 24, *profile)]
        classes, speeds = (
            random.choice(list(mix), len(times_s), p=list(mix.values())),
            random.normal(48, 9, len(times_s)),
        )
        events += [
            TrafficEvent(time_s, class_name, (0, 0), speed_kmh=speed if "line" in route else None, **route)
            for time_s, class_name, speed in zip(times_s.tolist(), classes.tolist(), speeds.tolist(), strict=True)
        ]
    return events


def make_document(count):
    """The report, without the pictures that need a video."""
    cells = SurveyCells(Survey(count))
    sections = [
        summary.summary_section(count, cells),
        *list_volume_sections(cells),
        summary.method_section(count, cells.survey),
    ]
    return Document(count.scene.name, summary.describe_dates(cells.survey), sections)
