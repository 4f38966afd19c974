"""Reading the start time of each of a study's files."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, tzinfo
from pathlib import Path
from typing import Protocol

from tallycam.media.capture_time import FilenameTime, parse_filename_time
from tallycam.traffic.tracks.clock_change import TimedFile, resolve_start_times_s

_EARLIEST = datetime(2005, 1, 1, tzinfo=UTC)  # Cameras whose clock was never set write 1970, 1904 or 2000.
_SLACK_S, _MINUTE_SLACK_S = 2.0, 60.0  # A smaller gap or overlap between two files is ignored.


class DatedVideo(Protocol):
    @property
    def path(self) -> Path: ...

    @property
    def taken_at(self) -> datetime | None: ...


@dataclass(frozen=True)
class StartTime:
    time_s: float  # Unix time
    source: str
    slack_s: float = _SLACK_S


def read_start_times(
    videos: Sequence[DatedVideo], durations_s: Sequence[float], zone: tzinfo
) -> list[StartTime | None]:
    """Read times from the names if any has one, or else from plausible metadata. `zone` is the camera's."""
    if any(name_times := [parse_filename_time(video.path) for video in videos]):
        return _resolve_times(videos, durations_s, name_times, zone, "time from its name")
    latest = datetime.now(UTC) + timedelta(days=1)
    stamps = [
        FilenameTime(stamp, True) if stamp and _EARLIEST < stamp.replace(tzinfo=stamp.tzinfo or UTC) < latest else None
        for stamp in (video.taken_at for video in videos)
    ]
    starts = _resolve_times(videos, durations_s, stamps, zone, "time from its metadata")
    spans = sorted(
        (start_time.time_s, length_s) for start_time, length_s in zip(starts, durations_s, strict=True) if start_time
    )
    if _are_end_times(spans):
        return [
            start_time and StartTime(start_time.time_s - length_s, "time from its metadata, which gives its end")
            for start_time, length_s in zip(starts, durations_s, strict=True)
        ]
    # Converted files carry the times of their conversion, which are closer together than their lengths.
    were_converted = any(
        0 < after - start < length_s / 2 for (start, length_s), (after, _) in itertools.pairwise(spans)
    )
    return [None] * len(starts) if were_converted else starts


def _resolve_times(
    videos: Sequence[DatedVideo],
    durations_s: Sequence[float],
    times: Sequence[FilenameTime | None],
    zone: tzinfo,
    source: str,
) -> list[StartTime | None]:
    files = {
        row: TimedFile(
            video.path, time.moment, length_s, _SLACK_S if time.has_seconds else _MINUTE_SLACK_S, video.taken_at
        )
        for row, (video, length_s, time) in enumerate(zip(videos, durations_s, times, strict=True))
        if time
    }
    starts_s = dict(zip(files, resolve_start_times_s(list(files.values()), zone), strict=True))
    return [
        StartTime(starts_s[row], source, files[row].slack_s) if row in files else None for row in range(len(videos))
    ]


def _are_end_times(spans: Sequence[tuple[float, float]]) -> bool:
    """Tell whether the stamps are end times: each is then its own file's length after the stamp before."""
    steps = [(after_s - at_s, first_s, second_s) for (at_s, first_s), (after_s, second_s) in itertools.pairwise(spans)]
    as_starts = sum(abs(step_s - first_s) <= _SLACK_S for step_s, first_s, _ in steps)
    as_ends = sum(step_s > 0 and abs(step_s - second_s) <= _SLACK_S for step_s, _, second_s in steps)
    return as_ends > max(as_starts, len(steps) / 2)
