import io
from pathlib import Path

import av
import numpy as np
import pytest

import tallycam
from tallycam.media.video import Video
from tallycam.traffic.exports.playback import PIECE_S, Playback
from tests.support.videos import record

TIMES_S = [step / 10 for step in range(60)]


def bar_number(pixels):
    """Read the number that `record` drew, or None from a grey picture."""
    bright = np.flatnonzero(pixels[72, :, 1] > 150)
    return round(bright[0] / 2) if len(bright) else None


@pytest.mark.parametrize(
    ("name", "codec"),
    [("a.avi", "mpeg4"), ("b.avi", "libx264"), ("c.ts", "libx264"), ("d.h264", "libx264"), ("e.mov", "libx265")],
)
def test_a_viewer_gets_the_frame_of_the_time_that_it_asks_for(tmp_path, name, codec):
    video = Video(record(tmp_path / name, TIMES_S, codec, rate=10))
    video.is_for_viewing = True
    for start_s in (0, 1.5, 4.3):
        frame = next(video.frames(start_s=start_s))
        assert (round(frame.time_s, 2), bar_number(frame.pixels)) == (start_s, round(start_s * 10))


def test_pieces_follow_the_clock_across_files_and_gaps(tmp_path):
    names = {"2027-03-01_07-00-00.avi": "mpeg4", "2027-03-01_07-00-10.mov": "libx265"}
    videos = [record(Path(tmp_path, name), TIMES_S, codec, rate=10) for name, codec in names.items()]
    playback = Playback(tallycam.count(videos, ["0,50,128,50"], detector="motion", site=tmp_path / "site").footage)
    shown = {}
    for number in (2, 0, 1, 3):
        with av.open(io.BytesIO(playback.encode_piece(number))) as piece:
            for picture in piece.decode():
                shown[round(number * PIECE_S + picture.time, 2)] = bar_number(picture.to_ndarray(format="bgr24"))
    playback.close()
    assert [shown[time_s] for time_s in (0, 3.2, 4, 5.8, 6.2, 9.8, 10, 12, 15.8)] == [
        0,
        32,
        40,
        58,
        None,
        None,
        0,
        20,
        58,
    ]
    with pytest.raises(tallycam.TallycamError, match="ends before"):
        playback.encode_piece(4)
