"""Counting errors on cameras that nothing was tuned on."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

import tallycam
from tallycam.boxes import Region, bottom_centres
from tallycam.evaluation.count_scores import TrueCount, read_counts
from tallycam.media.video import Video
from tallycam.objects.road_users import ENCLOSED_CLASSES
from tallycam.tracking.track import Track
from tallycam.traffic.events.crossings import DIRECTIONS, find_all_crossings
from tallycam.traffic.scene.scene import Line
from tests.support.accuracy.road_clips import Clips, avenue
from tests.support.datasets import data_folder

# Chosen before any result was seen, so that each side has lorries, motorcycles and a junction.
HELD_OUT = ("china-bus-lane", "indonesia-scooters", "tunnel-lorries", "zebra-junction")
GROUPS = ("motor", "heavy", "motorcycle")
_MOTORBIKE = 5  # in the labelled tracks' class column
_SWEEP = np.arange(0.2, 0.91, 0.05)  # in picture heights
_SLACK = 0.02  # in picture heights: how loosely labelled boxes are drawn
Misses = list[tuple[int, float]]


def roads_folder() -> Path:
    return data_folder().parent / "varied" / "roads"


def held_out() -> Clips:
    return {
        clip: truths for clip, truths in read_counts(roads_folder() / "counts.csv").items() if clip.stem in HELD_OUT
    }


def tracked_clips() -> dict[Path, Path]:
    """Each clip whose tracks are labelled, and their file."""
    traffic = data_folder() / "traffic"
    london = {traffic / path.name.replace(".gt.txt", ".mp4"): path for path in sorted(traffic.glob("*.gt.txt"))}
    detrac = (avenue(), traffic / "unlabelled" / "junction.mp4")
    return london | {clip: roads_folder() / f"{clip.stem}.gt.txt" for clip in detrac}


def _true_tracks(path: Path, rate: float) -> Iterator[Track]:
    table = np.loadtxt(path, delimiter=",")
    for number in np.unique(table[table[:, 7] != _MOTORBIKE, 1]):
        rows = table[table[:, 1] == number]
        xyxy, sure = np.hstack([rows[:, 2:4], rows[:, 2:4] + rows[:, 4:6]]), np.ones(len(rows))
        yield Track(int(number), "vehicle", (rows[:, 0] - 1) / rate, xyxy, sure, sure < 0)


def _swept(tracks: list[Track], bounds: Region) -> Iterator[TrueCount]:
    # Distant vehicles are unlabelled, so the sweep starts where most tracks have begun.
    end_s = max(track.end_s for track in tracks)
    tops = [bottom_centres(track.xyxy)[:, 1].min() for track in tracks if track.start_s > 0 and track.end_s < end_s]
    top = np.quantile(tops, 0.6) if len(tops) > 10 else 0.4 * bounds.height
    for y in filter(lambda y: y >= top, (_SWEEP * bounds.height).round()):
        near = [Line(0, at, bounds.width, at) for at in y + np.array([0, -1, 1]) * _SLACK * bounds.height]
        ways = [[crossing.direction for some in find_all_crossings(tracks, line) for crossing in some] for line in near]
        for direction in DIRECTIONS:
            counts = [passed.count(direction) for passed in ways]
            yield TrueCount(near[0].name, direction, min(counts), max(counts))


def sweep(clip: Path, site: Path, detector: str | None = None) -> Misses:
    """Level lines down the picture, against the labelled tracks. Two-wheelers are left out, as UA-DETRAC has none."""
    video = Video(clip)
    truths = list(_swept(list(_true_tracks(tracked_clips()[clip], video.rate)), video.bounds))
    count = tallycam.count(clip, dict.fromkeys(truth.line for truth in truths), detector=detector, site=site)
    passed = [(event.line, event.direction) for event in count.events if event.class_name in ENCLOSED_CLASSES]
    return [(truth.error(passed.count((truth.line, truth.direction))), truth.midpoint) for truth in truths]
