from datetime import UTC, datetime
from types import SimpleNamespace
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tallycam.errors import TallycamError
from tallycam.traffic.tracks.timeline import Timeline, TimelineVideo, build_timeline

WARSAW = ZoneInfo("Europe/Warsaw")


@pytest.fixture
def make_timeline(tmp_path):
    def make(*names, metadata=None, start=None, lengths_s=None, start_video=None, zone=WARSAW):
        videos = [SimpleNamespace(path=tmp_path / f"{name}.mp4", taken_at=None) for name in names]
        for index, video in enumerate(videos):
            video.path.write_bytes(b"x" * (index + 1))
            video.taken_at = metadata and datetime.fromisoformat(metadata[index])
        return build_timeline(videos, lengths_s or [600.0] * len(videos), start, zone, (), start_video)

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
        "PXL_20260629_110100123",
    ],
)
def test_a_time_in_the_name(make_timeline, name):
    assert make_timeline(name).format_time(0) == "2026-06-29T13:01:00+02:00"


@pytest.mark.parametrize("name", ["GH010042", "VID_20260629_0001", "20261399_256199", "road"])
def test_other_numbers_are_no_time(make_timeline, name):
    assert make_timeline(name).format_time(75) == "00:01:15"


def test_start_beats_the_name_which_beats_metadata(make_timeline):
    stamp = ["2026-07-06T10:00:00Z"]
    assert make_timeline("a", metadata=stamp).format_time(0) == "2026-07-06T12:00:00+02:00"
    assert make_timeline("20260629_130100", metadata=stamp).format_time(0).startswith("2026-06-29T13:01")
    assert (
        make_timeline("20260629_130100", start=datetime(2026, 1, 5, 7, tzinfo=WARSAW))
        .format_time(0)
        .startswith("2026-01-05T07")
    )


@pytest.mark.parametrize(
    "stamps",
    [["1970-01-01T00:00:00Z"] * 2, ["2999-01-01T00:00:00Z"] * 2, ["2026-07-06T10:00:00Z", "2026-07-06T10:00:40Z"]],
)
def test_implausible_metadata_is_not_believed(make_timeline, stamps):
    timeline = make_timeline("a", "b", metadata=stamps)
    assert timeline.origin is None and timeline.videos[1].start_s == 600


def test_gaps_overlaps_and_near_misses(make_timeline):
    timeline = make_timeline("20260629_074500", "20260629_070000", "20260629_071001", "20260629_071900")
    assert [(video.start_s, video.gap_s, video.overlap_s) for video in timeline.videos] == [
        (0, 0, 0),
        (600, 0, 0),
        (1140, 0, 60),
        (2700, 960, 0),
    ]
    assert "gap of 0:16:00" in "\n".join(timeline.describe())


def test_parts_that_bear_one_start_follow_each_other(make_timeline):
    assert [video.start_s for video in make_timeline("20260629_070000_1", "20260629_070000_2").videos] == [0, 600]


def test_the_clock_goes_forward_in_march(make_timeline):
    timeline = make_timeline("20270328_015000", "20270328_030000")
    assert timeline.videos[1].gap_s == 0 and timeline.format_time(600) == "2027-03-28T03:00:00+02:00"


def minutes(first, stop, second=0, suffix=""):
    return [f"20261025_{minute // 60:02}{minute % 60:02}{second:02}{suffix}" for minute in range(first, stop)]


@pytest.mark.parametrize(
    "names",
    [
        [*minutes(118, 180), *minutes(120, 180, suffix="_1"), *minutes(180, 182)],
        [*minutes(150, 180), *minutes(120, 150), *minutes(150, 170, suffix=" (1)")],
        [*minutes(118, 180, 31), *minutes(120, 182, 32)],
        [*minutes(178, 180), *minutes(120, 122)],
        minutes(175, 185),
        minutes(115, 125),
    ],
)
def test_the_hour_that_comes_twice_in_october_is_counted_twice(make_timeline, names):
    timeline = make_timeline(*sorted(names), lengths_s=[60.0] * len(names))
    assert [(video.path.stem, video.start_s) for video in timeline.videos] == [
        (n, 60 * at) for at, n in enumerate(names)
    ]


def test_metadata_says_which_of_the_two_hours_a_name_means(make_timeline):
    assert (
        make_timeline("20261025_023000", metadata=["2026-10-25T01:30:00Z"]).format_time(0)
        == "2026-10-25T02:30:00+01:00"
    )


def test_local_time_that_is_stamped_as_utc_does_not_say_which_hour(make_timeline):
    names = [*minutes(58, 120), *minutes(60, 122, suffix="_1")]
    stamps = [datetime.strptime(name[:15] + "Z", "%Y%m%d_%H%M%S%z").isoformat() for name in names]
    timeline = make_timeline(*names, metadata=stamps, lengths_s=[60.0] * len(names), zone=ZoneInfo("Europe/London"))
    assert [(video.path.stem, video.start_s) for video in timeline.videos] == [
        (n, 60 * at) for at, n in enumerate(names)
    ]


def test_metadata_without_a_zone_is_on_the_cameras_clock(make_timeline):
    assert make_timeline("GH010042", metadata=["2026-07-06T10:00:00"]).format_time(0) == "2026-07-06T10:00:00+02:00"


def test_files_whose_stamps_are_their_ends_show_it_by_following_on(make_timeline):
    stamps = ["2026-07-06T10:10:00Z", "2026-07-06T10:12:00Z", "2026-07-06T10:17:00Z"]
    timeline = make_timeline("a", "b", "c", metadata=stamps, lengths_s=[600, 120, 300])
    assert timeline.format_time(0) == "2026-07-06T12:00:00+02:00" and timeline.end_s == 1020


def test_a_start_may_be_that_of_a_later_file(make_timeline):
    timeline = make_timeline("a", "b", start=datetime(2026, 1, 5, 7, tzinfo=WARSAW), start_video="b.mp4")
    assert timeline.format_time(0).startswith("2026-01-05T06:50") and timeline.videos[1].source == "start time as given"


@given(st.integers(0, 10**8), st.booleans())
def test_a_label_reads_back(milliseconds, dated):
    timeline = Timeline(
        [TimelineVideo(None, 0, 1, "")], datetime(2027, 3, 27, 22, tzinfo=UTC) if dated else None, WARSAW
    )
    assert timeline.parse_time_s(timeline.format_time(milliseconds / 1000, "milliseconds")) == pytest.approx(
        milliseconds / 1000, abs=2e-3
    )


def test_a_time_of_day_may_be_after_midnight_and_must_not_be_in_doubt(make_timeline):
    night = make_timeline("20261024_220000", lengths_s=[9 * 3600])
    assert (night.parse_time_s("23:00"), night.parse_time_s("1:15:30"), night.parse_time_s("3:00")) == (
        3600,
        11730,
        6 * 3600,
    )
    with pytest.raises(TallycamError, match=r"02:30:00\+02:00 or .*02:30:00\+01:00"):
        night.parse_time_s("02:30")
    assert make_timeline("a", metadata=["2026-10-25T01:30:00Z"]).parse_time_s("02:35") == 300
