"""Flags on counted video, and in what is written."""

import csv
import json
import shutil

import cv2
import numpy as np
import pytest

import tallycam
from tallycam.media.frame import Frame
from tallycam.media.video import Video
from tallycam.output.video import write_video
from tests.support.roads import STREET, STREET_LINE, around_minutes, street_clip, totals
from tests.support.skips import skip_without_data

pytestmark = pytest.mark.slow


def scene_file(path, metres_a_pixel=None):
    text = '[[lines]]\nname = "main"\npoints = [[180, 180], [460, 180]]\n'
    for x, y in [(180, 50), (460, 50), (460, 300), (180, 300)] if metres_a_pixel else ():
        text += f"[[ground]]\npixel = [{x}, {y}]\nmetres = [{x * metres_a_pixel}, {y * metres_a_pixel}]\n"
    path.write_text(text)
    return path


def covered_from(start_s):
    def covered(frame):
        return (
            cv2.rectangle(frame.pixels, (160, 235), (480, 300), (30, 50, 35), -1)
            if frame.time_s >= start_s
            else frame.pixels
        )

    return covered


def test_a_clean_clip_has_no_flag(recount):
    result = recount([STREET_LINE, "180,90,460,90"]).as_json()
    assert result["flags"] == result["findings"] == result["lines"][0]["flags"] == []


def test_a_time_lapse_is_flagged(count, tmp_path):
    assert "low frame rate" in count(street_clip(tmp_path / "a.mp4", rate=1.5, retime=lambda s: s / 16)).flags


def test_a_covered_line_is_flagged_in_every_output_and_the_other_line_is_not(command, tmp_path):
    clip, study = street_clip(tmp_path / "a.mp4", change=covered_from(0)), tmp_path / "study"
    lines = ["--line", "clear=180,100,460,100", "--line", "hidden=180,270,460,270", "--detector", "motion"]
    printed = command("count", clip, *lines, "--study", study, "--json")
    result = json.loads(printed.out)
    assert result["flags"] == ["covered"] and [line["flags"] for line in result["lines"]] == [[], ["covered"]]
    (finding,) = result["findings"]
    assert finding["lines"] == ["hidden"] and finding["remedy"] in printed.err
    assert finding["remedy"] in (study / "report.html").read_text() and "covered" in command("count", clip, *lines).out
    for name in ("totals", "intervals"):
        rows = csv.DictReader((study / f"{name}.csv").read_text("utf-8-sig").splitlines())
        assert {(row["line"], "covered" in row["flags"]) for row in rows} == {("clear", False), ("hidden", True)}
    assert finding["cause"] in (study / "flags.csv").read_text("utf-8-sig")


def test_the_first_minute_is_reported_before_the_rest_is_tracked(count, tmp_path):
    clip, notices = street_clip(tmp_path / "a.mp4", rate=1, retime=around_minutes(2)), []
    sample = count(clip, check=True, site=tmp_path / "other")
    assert sample.footage.timeline.end_s < 61 and len(list((tmp_path / "other").rglob("[0-9].segment"))) == 1
    count(
        clip,
        lines=["180,358,460,358"],
        notify=lambda text: notices.append((text, len(list(tmp_path.glob("site/**/[0-9].segment"))))),
    )
    assert [stored for text, stored in notices if "near the edge" in text] == [1]


@pytest.mark.parametrize("zoom", [-1, 1.5], ids=["upside down", "zoomed"])
def test_a_second_file_with_another_view_is_flagged(data, tmp_path, zoom):
    frames = [frame for frame in Video(data / "traffic/unlabelled/arterial.mp4").frames() if frame.time_s < 3][::2]
    matrix = cv2.getRotationMatrix2D((176, 144), 0, zoom)
    write_video(frames, tmp_path / "1.mp4", 12.5)
    write_video(
        (Frame(cv2.warpAffine(f.pixels, matrix, (352, 288)), f.time_s) for f in frames), tmp_path / "2.mp4", 12.5
    )
    for follow in (True, False):
        files = [tmp_path / "1.mp4", tmp_path / "2.mp4"]
        count = tallycam.count(files, ["100,150,250,150"], follow=follow, detector="motion", interval="3s")
        assert ["out of registration" in interval.flags for interval in count.intervals][:2] == [False, True]


@pytest.mark.parametrize(("moving_s", "expected"), [(8, []), (0.01, ["out of registration"])], ids=["drift", "bump"])
def test_a_fixed_line_outlasts_a_drift_along_the_road_but_not_a_bump(data, count, tmp_path, moving_s, expected):
    def moved(frame):
        matrix = np.array([(1, 0, 0), (0, 1, np.interp(frame.time_s, (1, 1 + moving_s), (0, 22)))])
        return Frame(cv2.warpAffine(frame.pixels, matrix, (352, 288), borderMode=cv2.BORDER_REPLICATE), frame.time_s)

    write_video(map(moved, Video(data / "traffic/unlabelled/arterial.mp4").frames()), tmp_path / "a.mp4", 25)
    flags = count(tmp_path / "a.mp4", lines=["0,200,352,200"]).flags
    assert [flag for flag in flags if flag == "out of registration"] == expected


def test_speeds_are_left_out_when_the_ground_points_are_in_another_unit(recount, tmp_path):
    for scale, wrong in ((0.06, False), (6, True), (0.06 / 111_000, True)):
        count = recount(scene=scene_file(tmp_path / "scene.toml", scale), follow=False)
        assert totals(count) == [STREET] and count.flags == ["ground points"] * wrong
        assert all(event.speed_kmh is None for event in count.events) == wrong


def test_a_file_that_cannot_be_read_casts_doubt(count, street, tracked_site, tmp_path):
    (tmp_path / "broken.mp4").write_bytes(b"no video")
    shutil.copy2(street, tmp_path)
    assert count(tmp_path, site=tracked_site).flags == ["damaged video"]


def test_a_covered_leg_of_a_real_junction(data):
    scene = data.parent / "cases/video/junction.toml"
    if not scene.exists():
        skip_without_data("cases/ and varied/ beside the test data")
    assert not tallycam.count(data.parent / "varied/roads/zebra-junction.mp4", scene=scene).flags
    findings = tallycam.count(scene.with_name("leg-obstructed.mp4"), scene=scene).findings
    assert "Park Street east" in {place.leg for found in findings if found.flag == "covered" for place in found.places}
