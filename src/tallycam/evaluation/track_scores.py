"""Scoring tracks against MOTChallenge labels."""

from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from tallycam.boxes import Floats, iou
from tallycam.errors import FileError
from tallycam.extras import Extra, require_extra
from tallycam.tracking.mot import read_rows, rows_to_xyxy

_PEDESTRIAN = 1


def score_tracks(labels: str | PathLike[str], tracks: str | PathLike[str]) -> dict[str, float]:
    """Scores from 0 to 1. A label flagged 0 is ignored, and so is a box on one of MOT17's distractors."""
    require_extra(Extra.RESEARCH, "Scoring tracks", "motmetrics", "motrics")
    import motmetrics
    import motrics

    truth, hypotheses = read_rows(Path(labels), 6, (1, _PEDESTRIAN)), read_rows(Path(tracks), 6, may_be_empty=True)
    for path, table in ((labels, truth), (tracks, hypotheses)):
        if len(np.unique(table[:, :2], axis=0)) < len(table):
            raise FileError(Path(path), "has one id twice in a frame; if these are detections, track them first")
    # MOT17 flags every class but pedestrians 0. Vehicle labels use other class numbers, and all are scored.
    is_scored = truth[:, 6] != 0
    if not is_scored.any():
        raise FileError(Path(labels), "has every label flagged to be ignored")
    truth[is_scored, 7] = _PEDESTRIAN
    truth_by_frame = {
        frame: (*_ids_and_boxes(rows), rows[:, 7].astype(int).tolist(), (rows[:, 6] != 0).tolist())
        for frame, rows in _group_by_frame(truth).items()
    }
    tracks_by_frame = {frame: _ids_and_boxes(rows) for frame, rows in _group_by_frame(hypotheses).items()}
    frames = motrics.preprocess_motchallenge(truth_by_frame, tracks_by_frame)
    hota = motrics.compute_hota(*frames)
    scores = {"hota": hota.hota, "deta": hota.deta, "assa": hota.assa}
    # motrics counts more identity switches than MOTChallenge does, so py-motmetrics computes these scores.
    accumulator = motmetrics.MOTAccumulator(auto_id=True)
    for true_ids, true_boxes, ids, boxes in zip(*frames, strict=True):
        overlap = iou(np.reshape(true_boxes, (-1, 4)), np.reshape(boxes, (-1, 4)))
        accumulator.update(true_ids, ids, np.where(overlap >= 0.5, 1 - overlap, np.nan))
    summary = motmetrics.metrics.create().compute(accumulator, metrics=["idf1", "mota", "num_switches"]).iloc[0]
    scores |= {"idf1": float(summary.idf1), "mota": float(summary.mota), "id_switches": int(summary.num_switches)}
    return {name: round(value, 4) for name, value in scores.items()}


def _group_by_frame(table: Floats) -> dict[int, Floats]:
    frames, starts = np.unique(table[:, 0], return_index=True)
    return dict(zip(frames.astype(int).tolist(), np.split(table, starts[1:]), strict=False))


def _ids_and_boxes(rows: Floats) -> tuple[list[int], Any]:
    return rows[:, 1].astype(int).tolist(), list(map(tuple, rows_to_xyxy(rows).tolist()))
