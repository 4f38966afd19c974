"""Counts by class on cameras that nothing is tuned on, and along a sweep of lines over the picture.

python -m benchmarks.roads [--tuning] [DETECTOR]

While changing a detector or the tracker, pass --tuning, which leaves the held-out cameras unseen.
"""

import argparse
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import tallycam
from benchmarks.data import data_folder, read_csv
from benchmarks.timing import print_rows
from tallycam.boxes import Region, feet
from tallycam.media.video import Video
from tallycam.objects.road_users import ENCLOSED
from tallycam.tracking.track import Track
from tallycam.traffic.crossings import DIRECTIONS, crossings_of
from tallycam.traffic.events import Event
from tallycam.traffic.scene import Line

# Chosen before any result was seen, so that each side has lorries, motorcycles and a junction.
HELD_OUT = ("china-bus-lane", "indonesia-scooters", "tunnel-lorries", "zebra-junction")
GROUPS = ("motor", "heavy", "motorcycle")
_MEMBERS = {"heavy": ("truck", "bus"), "motorcycle": ("motorcycle",), "enclosed": ENCLOSED}
_LABELLED_KINDS = {1: "car", 2: "van", 3: "bus", 4: "truck", 5: "motorcycle"}
_SWEEP = np.arange(0.2, 0.91, 0.05)  # in picture heights
_SLACK = 0.02  # in picture heights: how loosely labelled boxes are drawn


@dataclass(frozen=True)
class Truth:
    line: str
    direction: str
    group: str
    low: int
    high: int

    def counted(self, events: Iterable[Event]) -> int:
        passed = (event for event in events if (event.line, event.direction) == (self.line, self.direction))
        return sum(event.is_motorised and event.kind in _MEMBERS.get(self.group, (event.kind,)) for event in passed)

    def miss(self, events: Iterable[Event]) -> int:
        counted = self.counted(events)
        return max(self.low - counted, counted - self.high, 0)


Clips = dict[Path, list[Truth]]


def roads_folder() -> Path:
    return data_folder().parent / "varied" / "roads"


def _labelled(table: Path, folder: Path) -> Clips:
    clips: Clips = {}
    for row in read_csv(table):
        truth = Truth(row["line"], row["direction"], row.get("class", "motor"), int(row["low"]), int(row["high"]))
        clips.setdefault(folder / row["clip"], []).append(truth)
    return clips


def held_out() -> Clips:
    clips = _labelled(roads_folder() / "counts.csv", roads_folder())
    return {clip: truths for clip, truths in clips.items() if clip.stem in HELD_OUT}


def tuning() -> Clips:
    traffic = data_folder() / "traffic"
    clips = _labelled(roads_folder() / "counts.csv", roads_folder()) | _labelled(traffic / "counts.csv", traffic)
    clips |= _labelled(Path(__file__).with_name("model_labelled_counts.csv"), traffic)
    return {clip: truths for clip, truths in clips.items() if clip.stem not in HELD_OUT}


def sweep() -> Clips:
    """Level lines down the picture, with the counts of the labelled tracks. UA-DETRAC labels no motorcycles."""
    traffic = data_folder() / "traffic"
    labels = {path.with_name(path.name.replace(".gt.txt", ".mp4")): path for path in sorted(traffic.glob("*.gt.txt"))}
    labels[traffic / "avenue.mp4"] = roads_folder() / "avenue.gt.txt"
    labels[traffic / "unlabelled" / "junction.mp4"] = roads_folder() / "junction.gt.txt"
    videos = {clip: Video(clip) for clip in labels}
    return {clip: list(_swept(true_tracks(labels[clip], video.rate), video.bounds)) for clip, video in videos.items()}


def true_tracks(path: Path, rate: float) -> list[Track]:
    table, tracks = np.loadtxt(path, delimiter=","), []
    for number in np.unique(table[:, 1]):
        rows = table[table[:, 1] == number]
        xyxy, sure = np.hstack([rows[:, 2:4], rows[:, 2:4] + rows[:, 4:6]]), np.ones(len(rows))
        kind = _LABELLED_KINDS.get(int(rows[0, 7]), "vehicle")
        tracks.append(Track(int(number), kind, (rows[:, 0] - 1) / rate, xyxy, sure, sure < 0))
    return tracks


def _swept(tracks: list[Track], bounds: Region) -> Iterator[Truth]:
    # Distant vehicles are unlabelled, so the sweep starts where nearly all tracks have begun.
    late = [track for track in tracks if track.start_s > 0 and track.end_s < max(other.end_s for other in tracks)]
    top = np.quantile([feet(track.xyxy)[:, 1].min() for track in late], 0.6) if len(late) > 10 else 0.4 * bounds.height
    for y in (_SWEEP * bounds.height).round():
        if y >= top:
            near = [Line(0, at, bounds.width, at) for at in y + np.array([0, -1, 1]) * _SLACK * bounds.height]
            passed = [[crossing for some in crossings_of(tracks, line) for crossing in some] for line in near]
            for direction in DIRECTIONS:
                counts = [sum(c.direction == direction and c.kind in ENCLOSED for c in some) for some in passed]
                yield Truth(near[0].name, direction, "enclosed", min(counts), max(counts))


def scored(clips: Clips, site: Path, detector: str | None = None) -> list[tuple[Truth, int]]:
    """Each truth, and by how many vehicles the count missed it."""
    misses = []
    for clip, truths in clips.items():
        lines = dict.fromkeys(truth.line for truth in truths)
        events = tallycam.count(clip, lines, detector=detector, site=site).events
        misses += [(truth, truth.miss(events)) for truth in truths]
    return misses


def error(misses: list[tuple[Truth, int]], group: str) -> str:
    own = [(truth, miss) for truth, miss in misses if truth.group == group]
    wrong, vehicles = sum(miss for _, miss in own), sum(truth.low + truth.high for truth, _ in own) / 2
    return f"{wrong / vehicles:.1%} ({wrong} of {vehicles:.0f})" if vehicles else ""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("detector", nargs="?")
    parser.add_argument("--tuning", action="store_true")
    options = parser.parse_args()
    sets = {"Cameras used for tuning": tuning()} | ({} if options.tuning else {"Held-out cameras": held_out()})
    with tempfile.TemporaryDirectory() as site:
        results = {name: scored(clips, Path(site), options.detector) for name, clips in sets.items()}
        swept = scored(sweep(), Path(site), options.detector)
    rows = ([name, *(error(misses, group) for group in GROUPS)] for name, misses in results.items())
    print_rows(
        ["Error", "Motor vehicles", "Heavy", "Motorcycles"], *rows, ["The sweep", error(swept, "enclosed"), "", ""]
    )


if __name__ == "__main__":
    main()
