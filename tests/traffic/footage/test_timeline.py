from datetime import UTC, datetime
from types import SimpleNamespace
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tallycam.traffic.footage.timeline import Recording, Timeline, plan

WARSAW = ZoneInfo("Europe/Warsaw")


@pytest.fixture
def planned(tmp_path):
    def make(*names, metadata=None, start=None):
        videos = [SimpleNamespace(path=tmp_path / f"{name}.mp4", taken_at=None) for name in names]
        for index, video in enumerate(videos):
            video.path.write_bytes(b"x" * (index + 1))
            video.taken_at = metadata and datetime.fromisoformat(metadata[index])
        return plan(videos, [600.0] * len(videos), start, WARSAW)

    return make


@pytest.mark.parametrize(
    "name",
    [
        "2026-06-29_13-01-00.674007_00001.03604",
        "VID_20260629_130100",
        "cam3-20260629130100",
        "2026_0629_130100_001",
        "Screen 2026-06-29 at 13.01.00",
        "2026-06-29 13h01",
        "20260629T110100Z",
    ],
)
def test_a_time_in_the_name(planned, name):
    assert planned(name).label(0) == "2026-06-29T13:01:00+02:00"


@pytest.mark.parametrize("name", ["GH010042", "VID_20260629_0001", "20261399_256199", "road"])
def test_other_numbers_are_no_time(planned, name):
    assert planned(name).label(75) == "00:01:15"


def test_start_beats_the_name_which_beats_metadata(planned):
    stamp = ["2026-07-06T10:00:00Z"]
    assert planned("a", metadata=stamp).label(0) == "2026-07-06T12:00:00+02:00"
    assert planned("20260629_130100", metadata=stamp).label(0).startswith("2026-06-29T13:01")
    assert planned("20260629_130100", start=datetime(2026, 1, 5, 7, tzinfo=WARSAW)).label(0).startswith("2026-01-05T07")


@pytest.mark.parametrize(
    "stamps",
    [["1970-01-01T00:00:00Z"] * 2, ["2999-01-01T00:00:00Z"] * 2, ["2026-07-06T10:00:00Z", "2026-07-06T10:00:40Z"]],
)
def test_implausible_metadata_is_not_believed(planned, stamps):
    timeline = planned("a", "b", metadata=stamps)
    assert timeline.origin is None and timeline.recordings[1].start_s == 600


def test_gaps_overlaps_and_near_misses(planned):
    timeline = planned("20260629_074500", "20260629_070000", "20260629_071001", "20260629_071900")
    assert [(one.start_s, one.gap_s, one.overlap_s) for one in timeline.recordings] == [
        (0, 0, 0),
        (600, 0, 0),
        (1140, 0, 60),
        (2700, 960, 0),
    ]
    assert "gap of 0:16:00" in "\n".join(timeline.describe())


def test_parts_that_bear_one_start_follow_each_other(planned):
    assert [one.start_s for one in planned("20260629_070000_1", "20260629_070000_2").recordings] == [0, 600]


def test_the_clock_goes_forward_in_march(planned):
    timeline = planned("20270328_015000", "20270328_030000")
    assert timeline.recordings[1].gap_s == 0 and timeline.label(600) == "2027-03-28T03:00:00+02:00"


@given(st.integers(0, 10**8), st.booleans())
def test_a_label_reads_back(milliseconds, dated):
    timeline = Timeline([Recording(None, 0, 1, "")], datetime(2027, 3, 27, 22, tzinfo=UTC) if dated else None, WARSAW)
    assert timeline.seconds(timeline.label(milliseconds / 1000, "milliseconds")) == pytest.approx(
        milliseconds / 1000, abs=2e-3
    )
