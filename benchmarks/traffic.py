"""Counting: accuracy and speed beside the peer, other cameras, junctions, long videos and clusters.

python -m benchmarks.traffic [CASE...]

The peer needs TALLYCAM_PEER_PYTHON and TALLYCAM_PEER_WEIGHTS: see docs/benchmarks.md.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections import Counter, deque
from fractions import Fraction
from functools import partial
from pathlib import Path

import av
import numpy as np
from av.video.frame import PictureType

import tallycam
from benchmarks.timing import print_rows, run_command, run_once
from tallycam.evaluation.count_scores import ClipScore, count_error, score_clip
from tallycam.tracking.track import Track
from tallycam.traffic.events.crossings import find_crossings
from tests.support import crossroads
from tests.support.accuracy.road_clips import Clips, avenue, junction_misses, labelled, other_roads
from tests.support.datasets import data_folder
from tests.support.video_variations import VARIATIONS, varied

AVENUE_LINE = "280,300,900,300"


def format_error(scores: list[ClipScore]) -> str:
    return f"{count_error(scores):.1%} ({sum(sum(score.errors) for score in scores)})"


def run_peer(clips: Clips, stride: int, scratch: Path) -> list[ClipScore]:
    """The peer's tracks, counted by our rule."""
    python, weights = (os.environ[f"TALLYCAM_PEER_{name}"] for name in ("PYTHON", "WEIGHTS"))
    command = [python, Path(__file__).with_name("traffic_peer.py"), weights, scratch, str(stride), *clips]
    printed = subprocess.run(command, check=True, capture_output=True, text=True).stdout.splitlines()
    scores = []
    for (clip, truths), result in zip(clips.items(), map(json.loads, printed), strict=True):
        rows = np.array(result["rows"]).reshape(-1, 6)
        rows_by_track = (rows[rows[:, 1] == number] for number in np.unique(rows[:, 1]))
        tracks = [
            Track(
                0, "car", track_rows[:, 0], track_rows[:, 2:], np.ones(len(track_rows)), np.zeros(len(track_rows), bool)
            )
            for track_rows in rows_by_track
        ]
        counts = [
            sum(
                crossing.direction == truth.direction
                for track in tracks
                for crossing in find_crossings(track, tallycam.Line.parse(truth.line))
            )
            for truth in truths
        ]
        scores.append(ClipScore(clip, truths, counts, 0, result["seconds"], 0))
    return scores


def accuracy(scratch: Path) -> None:
    """Each way of pairing boxes with tracks."""
    ways = {"Default": {}, "Fuzzy association": {"association": "fuzzy"}, "With appearance": {"appearance": True}}
    rows = []
    for name, options in ways.items():
        rows.append([name])
        for clips in (labelled(), other_roads()):
            scores = []
            for clip, truths in clips.items():
                count = tallycam.count(clip, dict.fromkeys(truth.line for truth in truths), site=scratch, **options)
                flows = (count.flow(count.scene.find_line(truth.line), truth.direction) for truth in truths)
                scores.append(ClipScore(clip, truths, [len(flow.motor_times_s) for flow in flows], 0, 0, 0))
            rows[-1].append(format_error(scores))
    print_rows(["Tallycam", "Error on counts.csv", "On the other roads"], *rows)


def peer(scratch: Path) -> None:
    rows = [
        [name, *(format_error(run_peer(clips, stride, scratch)) for clips in (labelled(), other_roads()))]
        for name, stride in (("Every frame", 1), ("Every third frame", 3))
    ]
    print_rows(["Peer", "Error on counts.csv", "On the other roads"], *rows)


def speed(scratch: Path) -> None:
    (peer_score,) = run_peer({avenue(): []}, 3, scratch)
    our_run = run_command("count", avenue(), "--line", AVENUE_LINE, "--fresh", "--json", "--site", scratch, repeats=3)
    video_s = json.loads(our_run.output)["duration_s"]
    print_rows(
        ["The avenue", "Time", "Times real time"],
        ["The tuned peer's loop", f"{peer_score.wall_s:.1f} s", f"{video_s / peer_score.wall_s:.1f}"],
        [
            "Our whole command",
            our_run,
            f"{video_s / our_run.seconds:.1f}, {peer_score.wall_s / our_run.seconds:.1f} times the peer",
        ],
    )


def write_full_hd(path: Path) -> Path:
    """The avenue enlarged to 1080p, at 8 Mbit/s."""
    with av.open(avenue()) as source, av.open(path, "w") as out:
        stream = out.add_stream("libx264", 25, {"preset": "veryfast"})
        stream.width, stream.height, stream.bit_rate = 1920, 1080, 8_000_000
        for number, frame in enumerate(source.decode(video=0)):
            picture = frame.reformat(1920, 1080, "yuv420p", interpolation="BICUBIC")
            picture.pts, picture.time_base, picture.pict_type = number, Fraction(1, 25), PictureType.NONE
            out.mux(stream.encode(picture))
        out.mux(stream.encode())
    return path


def full_hd(scratch: Path) -> None:
    video, started_s = write_full_hd(scratch / "avenue.mp4"), time.perf_counter()
    with av.open(video) as container:
        container.streams.video[0].thread_type = "AUTO"
        deque(container.decode(video=0), maxlen=0)
    decoding_s, peer_s = time.perf_counter() - started_s, run_peer({video: []}, 3, scratch)[0].wall_s
    rows = [["FFmpeg's decoding alone", f"{decoding_s:.1f} s", "", ""], ["The peer's loop", f"{peer_s:.1f} s", "", ""]]
    count = ("count", video, "--line", "560,600,1800,600", "--fresh", "--json", "--site", scratch / "site")
    for name, options in (("count", ()), ("count --study", ("--study", scratch / "study"))):
        run = run_command(*count, *options, repeats=3)
        rows.append([name, run, f"{run.seconds / decoding_s:.2f}", f"{peer_s / run.seconds:.2f}"])
    print_rows(["A minute of 1080p", "Time", "Times the decoding", "Times as fast as the peer"], *rows)


def cameras(scratch: Path) -> None:
    rows = []
    for name in VARIATIONS:
        scores = [score_clip(*varied(clip, truths, name, scratch)) for clip, truths in labelled().items()]
        rows.append([name, format_error(scores), " and ".join(map(str, scores[-1].counts))])
    print_rows(["The same clips", "Error", "The avenue"], *rows)


def junctions(scratch: Path) -> None:
    scene, wrong, errors = scratch / "scene.toml", 0, []
    scene.write_text(crossroads.scene_text())
    for seed in range(3):
        junction = crossroads.Crossroads(seed)
        count = tallycam.count(junction.film(scratch / f"{seed}.mp4"), scene=scene, detector="motion", site=scratch)
        movements = Counter(
            {(movement.start.name, movement.end.name): len(movement.flow.events) for movement in count.movements}
        )
        wrong += (movements - junction.movements).total() + (junction.movements - movements).total()
        errors += [
            abs(event.speed_kmh / junction.trip_at(event.time_s, event.bottom_centre).speed_kmh - 1)
            for event in count.events
            if event.line
        ]
    print_rows(
        ["Case", "Result"],
        ["48 drawn movements, U-turns too", f"{wrong} wrong"],
        [f"{len(errors)} drawn speeds", f"off by {np.mean(errors):.1%} on average, and {max(errors):.1%} at most"],
        ["junction.mp4, 10 or 11 model-labelled movements", f"{junction_misses(scratch)} wrong"],
    )


def write_looped(clip: Path, times: int, path: Path) -> Path:
    """Without encoding again."""
    with av.open(path, "w") as out:
        for turn in range(times):
            with av.open(clip) as source:
                stream = source.streams.video[0]
                copy = out.streams[0] if turn else out.add_stream_from_template(stream)
                for packet in source.demux(stream):
                    if packet.dts is not None:
                        packet.pts, packet.dts = (stamp + turn * stream.duration for stamp in (packet.pts, packet.dts))
                        packet.stream = copy
                        out.mux(packet)
    return path


def long(scratch: Path) -> None:
    """Ten hours are the same stored hour ten times over, under other names."""
    hour, count = write_looped(avenue(), 61, scratch / "hour.mp4"), ("count", "--site", scratch, "--json", "--line")
    minute, first = run_once(*count, AVENUE_LINE, avenue()), run_once(*count, AVENUE_LINE, hour)
    moved = run_command(*count, "280,320,900,310", hour)
    (scratch / "day").mkdir()
    for number in range(10):
        os.link(hour, scratch / "day" / f"{number}.mp4")
    day = run_once(*count, AVENUE_LINE, scratch / "day")
    runs = {"A minute": minute, "An hour": first, "The hour, with its line moved": moved, "Ten stored hours": day}
    counts = (json.loads(run.output)["lines"][0] for run in runs.values())
    totals = (
        " and ".join(str(line[way].get("car", 0) + line[way].get("van", 0)) for way in ("forward", "backward"))
        for line in counts
    )
    print_rows(["The avenue, looped", "Whole command", "Cars and vans"], *zip(runs, runs.values(), totals, strict=True))


def cluster(scratch: Path) -> None:
    """The short clip shows what starting Ray costs. The first run fills the cache of compiled models."""
    short, rows = data_folder() / "traffic" / "blackfriars-flowing.mp4", []
    four_minutes = write_looped(avenue(), 4, scratch / "four.mp4")
    for name, video, line in (("10 s", short, "0,180,352,180"), ("The avenue, 4 times", four_minutes, AVENUE_LINE)):
        count = ("count", video, "--line", line, "--fresh", "--json", "--site", scratch, "--chunk", "2m")
        run = partial(run_command, repeats=1) if video == short else run_once
        alone, on_cluster = run(*count), run(*count, "--cluster", "local")
        same = json.loads(alone.output)["lines"] == json.loads(on_cluster.output)["lines"]
        rows.append(
            [name, f"{alone.seconds:.1f} s", f"{on_cluster.seconds:.1f} s", "the same" if same else "DIFFERENT"]
        )
    print_rows(["Video", "Alone", "With --cluster local", "Counts"], *rows)


CASES = {case.__name__: case for case in (accuracy, peer, speed, full_hd, cameras, junctions, long, cluster)}


def main() -> None:
    if not set(sys.argv[1:]) <= set(CASES):
        raise SystemExit(f"Choose from: {', '.join(CASES)}.")
    for name in sys.argv[1:] or CASES:
        with tempfile.TemporaryDirectory() as scratch:
            CASES[name](Path(scratch))


if __name__ == "__main__":
    main()
