"""The labelled road clips, and a junction's known movements."""

from pathlib import Path

import tallycam
from tallycam.evaluation.count_scores import TrueCount, read_counts
from tests.support.datasets import data_folder

MODEL_LABELLED_COUNTS = Path(__file__).with_name("model_labelled_counts.csv")
JUNCTION = {("near", "far"): (4, 4), ("far", "right"): (6, 7)}
Clips = dict[Path, list[TrueCount]]


def avenue() -> Path:
    return data_folder() / "traffic" / "avenue.mp4"


def labelled() -> Clips:
    return read_counts(data_folder() / "traffic" / "counts.csv")


def other_roads() -> Clips:
    return read_counts(MODEL_LABELLED_COUNTS, data_folder() / "traffic")


def junction_misses(site: Path) -> int:
    clip, scene = data_folder() / "traffic" / "unlabelled" / "junction.mp4", Path(__file__).with_name("junction.toml")
    return sum(
        TrueCount("", "", *JUNCTION.get((movement.start.name, movement.end.name), (0, 0))).error(
            len(movement.flow.motor_times_s)
        )
        for movement in tallycam.count(clip, scene=scene, site=site).movements
    )
