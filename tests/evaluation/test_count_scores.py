import json

import pytest

from tallycam import FileError
from tallycam.evaluation.compare.counting_task import measure_counter
from tallycam.evaluation.count_scores import TrueCount, read_counts
from tallycam.traffic.events.event import TrafficEvent
from tests.support.roads import STREET, STREET_LINE, street_clip


def labels(folder, *rows, header="clip,line,direction,class,low,high"):
    (folder / "counts.csv").write_text("\n".join([header, *(f'a.mp4,"{STREET_LINE}",{row}' for row in rows)]))
    return folder / "counts.csv"


def test_each_label_counts_its_own_class():
    events = [TrafficEvent(0, kind, (0, 0)) for kind in ("car", "truck", "bus", "motorcycle", "bicycle")]
    groups = {"motor": 4, "heavy": 2, "motorcycle": 1, "bicycle": 1, "person": 0}
    assert {group: TrueCount("", "", 0, 0, group).count_events(events) for group in groups} == groups


def test_labels_that_would_be_misread_are_refused(tmp_path):
    with pytest.raises(FileError, match="line 2: the class must be one of"):
        read_counts(labels(tmp_path, "forward,lorry,1,1"))
    with pytest.raises(FileError, match="line 3: repeats"):
        read_counts(
            labels(tmp_path, "forward,motor,9,9", "forward,heavy,1,1", header="clip,line,direction,what,low,high")
        )


@pytest.mark.slow
def test_evaluate_and_compare_score_each_class_apart(tmp_path, command):
    street_clip(tmp_path / "a.mp4")
    path = labels(tmp_path, f"forward,Motor,{STREET[0]},{STREET[0]}", "forward,heavy,2,2", "forward,motorcycle,0,0")
    scores = json.loads(command("evaluate", "counts", path, "--detector", "motion", "--json").out)
    assert {name: its["error"] for name, its in scores["classes"].items()} == {"motor": 0, "heavy": 1, "motorcycle": 0}
    (measured,) = measure_counter("motion", "motion", read_counts(path), {}, "CPU")
    errors = {name: score.value for name, score in measured.scores.items()}
    assert errors == {"count error": 0, "heavy error": 1, "motorcycle error": 0}
    assert f"with {STREET[0]} crossings" in measured.sample
