"""HOTA from stored detections, on every frame and on every sixth.

python -m benchmarks.tracking
"""

import configparser
import tempfile
from pathlib import Path

import numpy as np

import tallycam
from benchmarks.timing import print_rows
from tallycam.evaluation.track_scores import score_tracks
from tallycam.tracking.association import ASSOCIATIONS
from tests.support.datasets import data_folder


def hota(sequence: Path, step: int, association: str, scratch: Path) -> float:
    """Frames are renumbered, and the rate divided, as a slower camera's would be."""
    facts = configparser.ConfigParser()
    facts.read(sequence / "seqinfo.ini")
    for name in ("det", "gt"):
        rows = np.loadtxt(sequence / name / f"{name}.txt", delimiter=",")
        rows = rows[(rows[:, 0] - 1) % step == 0]
        rows[:, 0] = (rows[:, 0] - 1) // step + 1
        np.savetxt(scratch / f"{name}.txt", rows, "%g", ",")
    rate = float(facts["Sequence"]["frameRate"]) / step
    tallycam.track_detections(scratch / "det.txt", rate, scratch / "tracks.txt", association=association)
    return 100 * score_tracks(scratch / "gt.txt", scratch / "tracks.txt")["hota"]


def mean_hota(pattern: str, step: int, association: str = "optimal") -> float:
    with tempfile.TemporaryDirectory() as scratch:
        return np.mean([hota(one, step, association, Path(scratch)) for one in data_folder().glob(f"mot/{pattern}")])


def main() -> None:
    rows = (
        [name, *(f"{mean_hota(pattern, step, name):.1f}" for pattern in ("MOT17-*", "aicity-*") for step in (1, 6))]
        for name in ASSOCIATIONS
    )
    print_rows(["Association", "MOT17, every frame", "Every sixth", "AI City, every frame", "Every sixth"], *rows)


if __name__ == "__main__":
    main()
