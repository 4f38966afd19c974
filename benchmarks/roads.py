"""Counts by class on cameras that nothing is tuned on, and along a sweep of lines over the picture.

python -m benchmarks.roads [--tuning] [DETECTOR]

While changing a detector or the tracker, pass --tuning, which leaves the held-out cameras unseen.
"""

import argparse
import tempfile
from pathlib import Path

from benchmarks.timing import print_rows
from tallycam.evaluation.count_scores import list_errors, read_counts, relative_error, score_clip
from tests.support.accuracy.held_out_roads import GROUPS, HELD_OUT, Misses, held_out, roads_folder, sweep, tracked_clips
from tests.support.accuracy.road_clips import Clips, labelled, other_roads


def tuning() -> Clips:
    clips = read_counts(roads_folder() / "counts.csv") | labelled() | other_roads()
    return {clip: truths for clip, truths in clips.items() if clip.stem not in HELD_OUT}


def format_error(misses: Misses) -> str:
    return (
        f"{relative_error(misses):.1%} ({sum(miss for miss, _ in misses)} of {sum(middle for _, middle in misses):.0f})"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("detector", nargs="?")
    parser.add_argument("--tuning", action="store_true")
    options, rows = parser.parse_args(), []
    sets = ({} if options.tuning else {"Held-out cameras": held_out()}) | {"Cameras used for tuning": tuning()}
    for name, clips in sets.items():
        scores = [score_clip(clip, truths, options.detector) for clip, truths in clips.items()]
        rows.append([name, *(format_error(list_errors(scores, group)) for group in GROUPS)])
    with tempfile.TemporaryDirectory() as site:
        sweep_errors = [miss for clip in tracked_clips() for miss in sweep(clip, Path(site), options.detector)]
    print_rows(
        ["Error", "Motor vehicles", "Heavy", "Motorcycles"], *rows, ["The sweep", format_error(sweep_errors), "", ""]
    )


if __name__ == "__main__":
    main()
