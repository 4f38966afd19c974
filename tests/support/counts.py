"""Counts of made-up tracks or events, with no video behind them."""

from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from tallycam.traffic.events.extract import RawCount, extract_events
from tallycam.traffic.results.volumes import Volumes
from tallycam.traffic.tracks.timeline import Timeline, TimelineVideo


@dataclass
class ClearFootage:
    length_s: float

    def __post_init__(self):
        video = TimelineVideo(Path("road.mp4"), 0, self.length_s, "made up")
        self.timeline = Timeline([video], datetime(2027, 3, 1, 8, tzinfo=UTC), UTC)
        self.covered_s = self.reported_s = [(0.0, self.length_s)]

    def measure_faults_s(self, edges_s):
        return {}


def volumes_of(scene, tracks=(), events=(), length_s=900.0, interval_s=900.0):
    raw = RawCount(list(events)) if events else extract_events(tracks, scene, lambda *_: None)
    return Volumes(scene=scene, footage=ClearFootage(length_s), raw=raw, events=raw.events, interval_s=interval_s)
