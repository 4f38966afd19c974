from datetime import UTC, datetime
from pathlib import Path
from types import SimpleNamespace
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tallycam import TallycamError
from tallycam.boxes import Region
from tallycam.traffic.events.intervals import Intervals, find_peak_hour, parse_length_s, time_within
from tallycam.traffic.tracks.merge import MergedTracks
from tallycam.traffic.tracks.quality import SAMPLE
from tallycam.traffic.tracks.segment import Segment
from tallycam.traffic.tracks.timeline import Timeline, TimelineVideo


def intervals(covered_s, origin=None, length_s=900):
    samples, thumbnail = np.array([(0, 120, 0.5, 50, False, True, 1, 0)], SAMPLE), np.zeros((9, 9), np.uint8)
    segments = [Segment(*span_s, False, [], [], [], samples, thumbnail, thumbnail) for span_s in covered_s]
    video = SimpleNamespace(video=SimpleNamespace(bounds=Region(0, 0, 9, 9)), segments=lambda *_: segments)
    timeline = Timeline([TimelineVideo(Path("a"), 0, covered_s[-1][1], "")], origin, origin.tzinfo if origin else UTC)
    return Intervals(MergedTracks({Path("a"): video}, timeline, stabilise=False), length_s)


def test_intervals_start_at_round_times_and_say_what_they_lack():
    found = intervals([(0, 1500), (2700, 3000)], datetime(2027, 3, 1, 7, 5, tzinfo=UTC))
    assert [(interval.start_s, interval.covered_s, interval.flags) for interval in found] == [
        (-300, 600, ("partial",)),
        (600, 900, ()),
        (1500, 0, ("missing",)),
        (2400, 300, ("partial",)),
    ]


@pytest.mark.parametrize(
    ("day", "length_h", "hours"),
    [
        ((2026, 10, 24), 24, [24, 25, 24]),
        ((2027, 3, 27), 24, [24, 23, 24]),
        ((2026, 10, 25), 12, [13, 12]),
        ((2026, 10, 25), 1, [1] * 25),
        ((2027, 3, 28), 2, [2, 1, 2]),
    ],
)
def test_long_intervals_follow_clock_changes(day, length_h, hours):
    found = intervals([(0, 3600 * sum(hours))], datetime(*day, tzinfo=ZoneInfo("Europe/Warsaw")), 3600 * length_h)
    assert [(interval.covered_s / 3600, interval.flags) for interval in found] == [(length, ()) for length in hours]


def test_years_between_two_files_make_no_rows():
    assert len(intervals([(0, 900), (9e7, 9e7 + 900)])) == 2


def test_the_peak_hour_and_its_factor():
    volumes = [100, 900, 1000, 1200, 850, 300]
    times_s = [900 * row + 1 for row, volume in enumerate(volumes) for _ in range(volume)]
    peak = find_peak_hour(intervals([(0, 5400)]), times_s)
    assert (peak.start_s, peak.volume, peak.factor) == (900, 3950, 0.82)
    assert find_peak_hour(intervals([(0, 2000), (2100, 5400)]), times_s) is None


@given(st.lists(st.tuples(st.integers(0, 99), st.integers(0, 30)), max_size=8), st.integers(0, 60), st.integers(1, 60))
def test_time_within_is_the_sum_of_overlaps(spans, start, length):
    spans_s = np.array([(at, at + long) for at, long in spans], float).reshape(-1, 2)
    expected = np.diff(spans_s.clip(start, start + length)).sum()
    assert time_within(spans_s, np.array([(start, start + length)], float)) == pytest.approx([expected])


def test_lengths():
    assert [parse_length_s(text, "interval") for text in ("15m", "15", "15 min", "30s", "1.5H")] == [
        900,
        900,
        900,
        30,
        5400,
    ]
    for text in ("0", "-5m", "soon", "5 weeks", "nan"):
        with pytest.raises(TallycamError, match="cannot be the interval"):
            parse_length_s(text, "interval")
