"""Whole counts, on files as cameras and recorders write them."""

import json
import shutil

import av
import pytest

import tallycam
from tallycam.media.video import Video
from tests.support.roads import STREET, STREET_LINE, totals

pytestmark = pytest.mark.slow


def record(street, path, codec="libx264", rate=25, size=(640, 360), **tags):
    """The street was filmed at 12.5 frames a second."""
    with av.open(str(path), "w", "mp4" if path.suffix == ".LRV" else None) as container:
        container.metadata.update(tags)
        stream = container.add_stream(codec, rate, {"preset": "ultrafast", "qmax": "12", "g": "50"})
        stream.width, stream.height = size
        stream.pix_fmt = "yuvj420p" if codec == "mjpeg" else "yuv420p"
        for frame in Video(street).frames():
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame.pixels, "bgr24")))
        container.mux(stream.encode())
    return path


def test_a_file_that_states_no_rate_needs_one(street, command, tmp_path):
    words = ("count", record(street, tmp_path / "a.mjpeg", "mjpeg"), "--line", STREET_LINE, "--detector", "motion")
    assert "--fps" in command(*words, fails=True).err
    assert "frame rate must be" in command(*words, "--fps", "0", fails=True).err
    result = json.loads(command(*words, "--fps", "12.5", "--json").out)
    assert result["duration_s"] == 20 and sum(result["lines"][0]["forward"].values()) == STREET[0]
    assert json.loads(command(*words, "--fps", "10", "--json").out)["duration_s"] == 25


def test_a_gopro_card(street, count, tmp_path):
    (card := tmp_path / "100GOPRO").mkdir()
    record(street, card / "GH010042.MP4", creation_time="2026-07-06T07:00:00Z")
    record(street, card / "GL010042.LRV", size=(320, 180))
    shutil.copy(card / "GL010042.LRV", card / "GH010042.THM")
    for given in (card, sorted(card.iterdir())):
        result = count(given, zone="America/New_York", fps=12.5)
        assert totals(result) == [STREET] and not result.footage.timeline.unreadable
        assert result.footage.timeline.format_time(0) == "2026-07-06T07:00:00-04:00"
    (card / "leinfo.sav").write_text("settings")
    assert "damaged video" not in count(card, fps=12.5).flags
    (card / "GH010043.MP4").write_text("cut short")
    assert "damaged video" in count(card, fps=12.5).flags


def test_a_hole_is_missing_time(street, count, tmp_path):
    path = record(street, tmp_path / "a.ts")
    with path.open("r+b") as file:
        file.seek(path.stat().st_size // 2)
        file.write(bytes(path.stat().st_size // 10))
    result = count(path, fps=12.5, interval="2s")
    ((start_s, end_s),) = result.footage.gaps_s
    assert result.duration_s == pytest.approx(20 - (end_s - start_s)) and result.footage.timeline.end_s == 20
    assert "missing" in result.flags and any("no picture for" in notice for notice in result.notices)


def test_a_start_needs_the_video_that_it_was_given_for(street, count):
    with pytest.raises(tallycam.TallycamError, match="missing or unreadable"):
        count(street, start="2027-03-01T07:00", start_video="other.mp4")
