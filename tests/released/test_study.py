"""Study folders and a scene file that the release wrote open whole. `write_study.py` says what they hold."""

import json
import re
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import tallycam
from tallycam.boxes import sizes
from tallycam.traffic.tracks.merge import MergedTracks

pytestmark = pytest.mark.slow


@pytest.fixture
def survey(tmp_path):
    """As if it had been written here. No tracks are stored."""
    shutil.unpack_archive(Path(__file__).with_name("study.zip"), tmp_path / "survey")
    for file in tmp_path.glob("survey/*/study.json"):
        file.write_text(re.sub(r'"[^"]*/survey/', f'"{tmp_path.as_posix()}/survey/', file.read_text()))
    return tmp_path / "survey"


def corrected(count):
    return [
        (
            event.correction,
            event.class_name,
            round(event.time_s),
            round(event.bottom_centre[0], -1),
            event.from_leg,
            event.to_leg,
        )
        for event in count.events
        if event.correction
    ]


def as_written(start="top", end="bottom"):
    return [
        ("added", "motorcycle", 1, 320, "", ""),
        ("changed", "vehicle", 11, 230, start, start),
        ("removed", "vehicle", 11, 230, "", ""),
        ("changed", "bus", 12, 280, "", ""),
        ("added", "bus", 19, 320, end, start),
    ]


def test_a_study_is_corrected_further_by_the_numbers_of_its_events_file(survey):
    count = tallycam.Corrections(survey / "junction").reclassify(40, "truck")
    assert corrected(count) == [*as_written()[:4], ("changed", "truck", 16, 360, "", ""), as_written()[4]]
    assert set(count.correction_statuses.values()) == {"applied", "undone"} and count.corrections[0].note == "checked"
    assert json.loads((survey / "junction/study.json").read_text())["format"] == 2

    (survey / "videos/07/00.mp4").rename(survey / "videos/07/first.mp4")
    files = {"scene": survey / "scene.toml", "study": survey / "junction"}
    assert corrected(tallycam.count(survey / "videos", **files, detector="motion")) == corrected(count)


def test_corrections_survive_other_tracks_new_names_and_a_reversed_line(survey, monkeypatch):
    def as_another_detector_sees(self):
        for track in list(tracks(self))[1:]:
            # A box at the picture's edge may be too small to lose that much, and must not be turned inside out.
            share = (sizes(track.xyxy) / (12, 30)).clip(max=1)
            yield replace(track, xyxy=track.xyxy + np.tile(share, 2) * (3, 8, -3, -7))

    tracks, scene = MergedTracks.tracks, survey / "scene.toml"
    monkeypatch.setattr(MergedTracks, "tracks", as_another_detector_sees)
    with pytest.raises(tallycam.TallycamError, match="cannot be identified"):
        tallycam.Corrections(survey / "junction").remove(33)  # 34 crossed beside it, and events.csv has no positions.
    text = scene.read_text().replace("[[180, 180], [460, 180]]", "[[460, 175], [180, 175]]")
    scene.write_text(text.replace("=High", "Main").replace('"top"', '"hill"').replace('"bottom"', '"river"'))
    count = tallycam.count(survey / "videos", scene=scene, study=survey / "junction", detector="motion")
    assert corrected(count) == as_written("hill", "river")
    assert count.lines[0].forward["motorcycle"] == count.lines[0].backward["bus"] == 1


def test_a_proposed_line_stays_the_studys_line(survey, monkeypatch):
    monkeypatch.setattr(
        "tallycam.traffic.steps.count_tracks.propose_counting_line", lambda *_: tallycam.Line(0, 300, 640, 300)
    )
    count = tallycam.Corrections(survey / "proposed").remove(5)
    assert count.lines[0].line.name == "640,39,0,39" and set(count.correction_statuses.values()) == {"applied"}


def test_a_web_study_finds_its_videos_in_a_site_that_was_moved(tmp_path, site):
    shutil.unpack_archive(Path(__file__).with_name("site.zip"), tmp_path / "released")
    shutil.copytree(tmp_path / "released/site/studies", site / "studies")
    file = site / "studies/1/results/study.json"
    file.write_text(re.sub('"detector": null', '"detector": "motion"', file.read_text()))
    count = tallycam.Corrections(file.parent, note="seen").annotate("A1")
    assert [path.parent for path in count.footage.videos] == [site / "studies/1/videos"]
    assert [event.notes for event in count.events if event.notes] == [("Missed", "seen")]


def test_a_video_that_is_gone_does_not_change_the_files(survey):
    before = (survey / "junction/events.csv").read_bytes().replace(b"00.mp4", b"gone.mp4", 1)
    (survey / "junction/events.csv").write_bytes(before)
    with pytest.raises(tallycam.TallycamError, match=r"gone\.mp4 is missing"):
        tallycam.Corrections(survey / "junction").gallery()
    assert (survey / "junction/events.csv").read_bytes() == before
