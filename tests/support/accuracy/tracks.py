"""The tracker's score on public detections."""

import configparser
import tempfile
from pathlib import Path

import numpy as np

import tallycam
from tallycam.evaluation.track_scores import score_tracks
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
        return np.mean([hota(clip, step, association, Path(scratch)) for clip in data_folder().glob(f"mot/{pattern}")])
