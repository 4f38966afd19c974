from datetime import datetime
from pathlib import Path

import pytest

from tallycam.media.capture_time import read_video_start

STAMP = {"creation_time": "2026-07-06T10:05:00.000000Z"}


@pytest.mark.parametrize(
    ("name", "tags", "expected"),
    [
        ("road.mp4", STAMP, "2026-07-06T10:05:00Z"),
        ("road.mp4", STAMP | {"handler_name": "GoPro AVC", "firmware": "HD9.01.01.60.00"}, "2026-07-06T10:05:00"),
        ("GX010042.MP4", STAMP, "2026-07-06T10:05:00"),
        ("GX010042.MP4", STAMP | {"firmware": "H23.01.02.20.00"}, "2026-07-06T10:05:00Z"),
        ("road.mp4", STAMP | {"com.android.version": "14"}, "2026-07-06T10:00:00Z"),
        ("VID_20260706_120001.mp4", STAMP, "2026-07-06T10:00:00Z"),
        ("VID_20260706_153500.mp4", STAMP | {"com.android.version": "7"}, "2026-07-06T10:05:00Z"),
        ("PXL_20260706_100000123.mp4", {}, "2026-07-06T10:00:00Z"),
        ("IMG_0001.MOV", STAMP | {"com.apple.quicktime.creationdate": "2026-07-05T09:00:00+0200"}, "2026-07-05T07:00Z"),
        ("Chat Video 2026-07-06 at 18.03.11.mp4", {}, None),
        ("road.mp4", {"creation_time": "0001-01-01T00:00:00Z", "com.android.version": "14"}, "0001-01-01T00:00Z"),
    ],
)
def test_the_start_of_a_five_minute_video(name, tags, expected):
    assert read_video_start(Path(name), tags, 300) == (expected and datetime.fromisoformat(expected))
