import json
import math
import os
import shutil

import cv2
import numpy as np
import pytest

import tallycam
from tallycam.media.video import Video
from tallycam.objects.motion import MotionDetector
from tests.support.roads import STREET, STREET_LINE, around_minutes, street_clip, totals


@pytest.fixture
def detected(monkeypatch):
    """The times of the frames that the detector is shown."""
    times_s, detect = [], MotionDetector.detect
    monkeypatch.setattr(
        MotionDetector, "detect", lambda self, frame: times_s.append(frame.time_s) or detect(self, frame)
    )
    return times_s


def test_the_command_gives_lines_in_order_with_both_directions(command, street, tracked_site):
    lines = ("--line", f"up={STREET_LINE}", "--line", "460,180,180,180", "--line", "0,180,150,180")
    printed = command("count", street, *lines, "--detector", "motion", "--site", tracked_site, "--json")
    up, down, verge = json.loads(printed.out)["lines"]
    assert (up["name"], up["forward"], up["backward"]) == ("up", {"vehicle": STREET[0]}, {"vehicle": STREET[1]})
    assert (down["forward"], down["backward"]) == (up["backward"], up["forward"])
    assert verge["forward"] == verge["backward"] == {}
    assert up["speed_kmh"] is None
    assert "Timeline" in printed.err


def test_without_a_line_the_main_flow_is_counted(recount):
    count = recount()
    assert totals(count) == [STREET]
    assert f"--line {count.lines[0].line.coordinates}" in count.notices[0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--line", "0,0,9000,10"), "street.mp4: the line 0,0,9000,10 is outside its picture, which is 640 x 360"),
        (("--line", "1,2,3"), "is not a line"),
        (("--line", "5,5,5,5"), "two different points"),
        (("--scene", "nowhere.toml"), "nowhere.toml: cannot be read"),
        (("--start", "soon"), "is not a time"),
        (("--zone", "Mars/Olympus"), "no time zone"),
        (("--association", "magic"), "optimal, fuzzy"),
        (("--detector", "magic"), "no detector called"),
        (("--out", "film.txt"), "must end in"),
    ],
)
def test_a_mistake_gets_one_message(command, street, options, message):
    assert message in command("count", street, *options, fails=True).err


def test_a_missing_first_choice_stops_and_names_the_alternatives(command, street, monkeypatch, tmp_path):
    monkeypatch.setenv("TALLYCAM_ASSETS", str(tmp_path))
    monkeypatch.setenv("TALLYCAM_CACHE", str(tmp_path))
    printed = command("count", street, "--line", STREET_LINE, fails=True)
    assert "models pull intel-2004" in printed.err and "--detector detr or --detector motion" in printed.err


def test_stored_tracks_serve_only_while_they_fit(count, tmp_path, detected):
    clip = street_clip(tmp_path / "short.mp4", end_s=3)

    def detects(line=STREET_LINE, **options):
        detected.clear()
        count(clip, lines=[line], **options)
        return bool(detected)

    assert detects()
    assert not detects() and not detects("190,190,450,175") and not detects("0,20,600,20")
    assert detects(association="fuzzy") and detects(fresh=True)
    street_clip(clip, end_s=3, seed=2)
    assert detects()


@pytest.mark.slow
def test_a_stopped_job_resumes_where_it_was(count, detected, site, tmp_path):
    def stop_in_the_fourth_minute(task, done, total):
        if done > 181:
            raise KeyboardInterrupt

    clip = street_clip(tmp_path / "a.mp4", retime=around_minutes(4))
    with pytest.raises(KeyboardInterrupt):
        count(clip, study=tmp_path / "study", progress=stop_in_the_fourth_minute)
    assert not list(tmp_path.rglob(".draft*")) and not list((tmp_path / "study").iterdir())
    spoiled = next(site.rglob("1.segment"))
    spoiled.write_bytes(spoiled.read_bytes()[:9000] + b"spoiled" + spoiled.read_bytes()[9007:])
    detected.clear()
    resumed = count(clip)
    assert {time_s // 60 for time_s in detected if math.isfinite(time_s)} == {1, 3, 4}
    assert resumed.events == count(clip, fresh=True).events


@pytest.mark.slow
@pytest.mark.parametrize("suffix", [".mp4", ".avi"])
def test_vehicles_are_followed_from_one_minute_into_the_next(count, tmp_path, suffix):
    result = count(street_clip(tmp_path / f"a{suffix}", retime=around_minutes(1)))
    assert totals(result) == [STREET] and len(result.footage.videos[tmp_path / f"a{suffix}"].ends_s) == 2


@pytest.mark.slow
@pytest.mark.parametrize("overlap_s", [0, 4])
def test_a_folder_of_files_is_one_study(count, recount, tmp_path, overlap_s):
    crossed_s = [event.time_s for event in recount([STREET_LINE]).events]
    cuts_s = [0, round(crossed_s[5] / 0.08) * 0.08, round(crossed_s[14] / 0.08) * 0.08, 20]
    if overlap_s:
        cuts_s = [0, 6, 12, 20]
    (tmp_path / "day").mkdir()
    for start_s, end_s in zip(cuts_s, cuts_s[1:], strict=False):  # noqa: RUF007
        name = f"20270301_0800{start_s:02.0f}.mp4"
        street_clip(tmp_path / "day" / name, start_s - 1e-6, end_s + overlap_s - 1e-6)
    (tmp_path / "day" / "notes.txt").write_text("rain at noon")
    notices = []
    result = count(tmp_path / "day", zone="Europe/London", notify=notices.append)
    assert totals(result) == [STREET]
    assert [event.time_s for event in result.events] == pytest.approx(crossed_s, abs=0.1)
    assert result.duration_s == pytest.approx(20, abs=0.1)
    shown = "\n".join(notices)
    assert "Europe/London" in shown and "time from its name" in shown and "unreadable" in shown
    assert ("overlap" in shown) == bool(overlap_s)


@pytest.mark.slow
def test_a_gap_is_missing_and_faults_are_flagged(count, tmp_path):
    frozen = []

    def spoiled(frame):
        if frame.time_s >= 12:
            frozen.append(frame.pixels)
            return frozen[0]
        return None if 2.9 <= frame.time_s < 5.99 else frame.pixels

    rows = count(street_clip(tmp_path / "a.mp4", change=spoiled), interval="3s").as_json()["intervals"][::2]
    assert rows[1]["total"] is None
    assert [row["flags"] for row in rows] == ["", "missing", "", "", "frozen", "frozen", "partial; frozen"]
    changes = {
        "dark": lambda frame: frame.pixels // 6,
        "blurred": lambda frame: cv2.GaussianBlur(frame.pixels, (0, 0), 5),
    }
    for flag, change in changes.items():
        assert flag in count(street_clip(tmp_path / f"{flag}.mp4", 2, 5, change)).flags


@pytest.mark.slow
@pytest.mark.parametrize("rate", [5, 50])
def test_any_frame_rate_gives_the_same_counts(count, tmp_path, rate):
    assert totals(count(street_clip(tmp_path / "a.mp4", rate=rate))) == [STREET]


@pytest.mark.slow
def test_a_parked_car_is_not_counted_as_the_light_changes(count, tmp_path):
    def dusk(frame):
        pixels = frame.pixels.copy()
        pixels[150:182, 310:330] = (0, 0, 220)
        return cv2.convertScaleAbs(pixels, alpha=np.interp(frame.time_s, (5, 6, 12, 18), (1, 0.7, 0.7, 1)))

    assert totals(count(street_clip(tmp_path / "a.mp4", change=dusk))) == [STREET]


def test_files_of_two_sizes_are_refused(count, street, tmp_path):
    other = street_clip(tmp_path / "small.mp4", end_s=1, change=lambda frame: frame.pixels[:300])
    with pytest.raises(tallycam.FileError, match=r"small\.mp4: is not 640 x 360"):
        count([street, other])


@pytest.mark.slow
def test_the_annotated_video_and_a_frame(recount, command, street, tmp_path):
    (film,) = recount([STREET_LINE], out=tmp_path / "film.mp4").videos
    drawn, plain = (next(Video(path).frames(start_s=8)).pixels for path in (film, street))
    assert Video(film).duration_s == pytest.approx(20, abs=0.2)
    assert cv2.absdiff(drawn, plain)[180, 200:440].mean() > 30
    command("frame", street, "--at", 8, "--out", tmp_path / "frame.png")
    assert np.array_equal(cv2.imread(str(tmp_path / "frame.png")), plain)


@pytest.mark.slow
def test_a_videos_tracks_are_written_in_order_and_joined_across_minutes(command, tmp_path):
    clip = street_clip(tmp_path / "a.mp4", retime=around_minutes(1))
    command("track", clip, "--detector", "motion", "--out", tmp_path / "tracks.txt")
    rows = np.loadtxt(tmp_path / "tracks.txt", delimiter=",")
    assert rows[:, :2].tolist() == sorted(rows[:, :2].tolist())
    feet = (rows[rows[:, 1] == number][:, [3, 5]].sum(axis=1) for number in np.unique(rows[:, 1]))
    assert sum(min(y) < 180 < max(y) for y in feet) == sum(STREET)
    assert set(rows[rows[:, 0] == 120, 1]) & set(rows[rows[:, 0] == 132, 1])  # either side of the minute's end


def test_old_tracks_are_cleared_out(count, tracked_site, site, tmp_path):
    shutil.copytree(tracked_site, site)
    stale = list((site / "tracks").iterdir())
    for folder in stale:
        os.utime(folder, (0, 0))
    count(street_clip(tmp_path / "a.mp4", end_s=1))
    assert stale and not any(folder.exists() for folder in stale)
