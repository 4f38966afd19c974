"""Placing a study's files on one clock."""

import bisect
import itertools
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta, tzinfo
from functools import cached_property
from pathlib import Path

from tallycam.clock import parse_datetime
from tallycam.errors import FileError, TallycamError
from tallycam.traffic.tracks.start_times import DatedVideo, read_start_times


@dataclass(frozen=True)
class TimelineVideo:
    path: Path
    start_s: float  # on the study's timeline
    duration_s: float
    source: str  # of its time
    gap_s: float = 0.0  # since the file before
    overlap_s: float = 0.0  # This much of its start is in an earlier file too, and is counted there.

    @property
    def end_s(self) -> float:
        return self.start_s + self.duration_s


@dataclass(frozen=True)
class Timeline:
    videos: list[TimelineVideo]
    origin: datetime | None  # the time at 0 s, if any is known
    zone: tzinfo
    unreadable: Sequence[FileError] = ()

    @property
    def end_s(self) -> float:
        return self._reached_s[-1]

    @cached_property
    def _reached_s(self) -> list[float]:
        return list(itertools.accumulate((video.end_s for video in self.videos), max))

    def to_datetime(self, time_s: float) -> datetime | None:
        return self.origin and (self.origin.astimezone(UTC) + timedelta(seconds=time_s)).astimezone(self.zone)

    def format_time(self, time_s: float, timespec: str = "seconds") -> str:
        """Write ISO 8601 in the videos' time zone or, if no date is known, the time from the start."""
        if moment := self.to_datetime(time_s + (5e-4 if timespec == "seconds" else 0)):
            return moment.isoformat(timespec=timespec)
        minutes, seconds = divmod(round(time_s, 3), 60)
        seconds_text = f"{int(seconds):02}" if timespec == "seconds" else f"{seconds:06.3f}"
        return f"{int(minutes // 60):02}:{int(minutes % 60):02}:{seconds_text}"

    def parse_time_s(self, text: str) -> float:
        """Read a time as `format_time` writes it, as plain seconds or, if a date is known, as a time of day."""
        with suppress(ValueError):
            if not (parts := re.fullmatch(r"(?:(?:(\d+):)?(\d+):)?(\d+(?:\.\d*)?)", text.strip())):
                if self.origin:
                    return self._seconds_since(self.origin, parse_datetime(text, self.zone))
            elif self.origin and parts[2]:
                moment = parse_datetime(
                    f"{self.to_datetime(0):%Y-%m-%d}T{':'.join(p.zfill(2) for p in parts.groups() if p)}", self.zone
                )
                time_s = self._seconds_since(self.origin, moment)
                return time_s if time_s > -1 else self._seconds_since(self.origin, moment + timedelta(days=1))
            else:
                return sum(float(part or 0) * unit for part, unit in zip(parts.groups(), (3600, 60, 1), strict=True))
        raise TallycamError(f"{text!r} is not a time in this study. Write seconds, or as in {self.format_time(0)}.")

    def _seconds_since(self, origin: datetime, moment: datetime) -> float:
        """When the clocks go back, a local time can mean two moments, and only the videos can say which."""
        first_s, second_s = (moment.replace(fold=fold).timestamp() - origin.timestamp() for fold in (0, 1))
        if first_s >= second_s or second_s > self.end_s:
            return first_s
        if first_s >= 0:
            raise TallycamError(
                f"That time comes twice. Write {self.format_time(first_s)} or {self.format_time(second_s)}."
            )
        return second_s

    def video_at(self, time_s: float) -> TimelineVideo:
        return self.videos[min(bisect.bisect(self._reached_s, time_s), len(self.videos) - 1)]

    def video_name(self, video: TimelineVideo) -> str:
        """Return the file's name, with its folder if another file has the same name."""
        path = video.path
        return f"{path.parent.name}/{path.name}" if self._name_counts[path.name] > 1 else path.name

    @cached_property
    def _name_counts(self) -> Counter[str]:
        return Counter(video.path.name for video in self.videos)

    def describe(self) -> list[str]:
        lines = [f"Timeline, in the time zone {self.zone}:" if self.origin else "Timeline, in time from the start:"]
        for video in self.videos:
            if video.gap_s:
                lines.append(f"  gap of {timedelta(seconds=round(video.gap_s))}, which is missing from the results")
            length = timedelta(seconds=round(video.duration_s)) if video.duration_s else "unknown length"
            lines.append(f"  {self.format_time(video.start_s)}  {length}  {self.video_name(video)}  ({video.source})")
            if video.overlap_s:
                lines.append(f"    its first {timedelta(seconds=round(video.overlap_s))} overlap, and are counted once")
        return lines + [f"  unreadable: {error.message}" for error in self.unreadable]


def build_timeline(
    videos: Sequence[DatedVideo],
    durations_s: Sequence[float],
    start: datetime | None,
    zone: tzinfo,
    unreadable: Sequence[FileError] = (),
    start_video: str | None = None,
) -> Timeline:
    """`start` is the time of the file called `start_video`, or else of the first. Otherwise the files' own times count.

    A file with no time of its own follows the one before.
    """
    start_times = read_start_times(videos, durations_s, zone)
    files = list(zip(videos, durations_s, start_times, strict=True))
    if all(start_times):
        files.sort(key=lambda file: file[2].time_s if file[2] else 0)
    timeline_videos: list[TimelineVideo] = []
    origin_s, end_s, previous_time = None, 0.0, None
    for video, duration_s, start_time in files:
        start_s, source = end_s, "follows the file before" if timeline_videos else "no time is known"
        # The parts of one recording often all carry its start time.
        if start_time and not (
            previous_time
            and start_time.time_s == previous_time.time_s
            and not _same_size(video.path, timeline_videos[-1].path)
        ):
            origin_s = start_time.time_s - end_s if origin_s is None else origin_s
            is_length_unknown = bool(timeline_videos) and not timeline_videos[-1].duration_s
            offset_s = start_time.time_s - origin_s - end_s
            start_s += offset_s if is_length_unknown or abs(offset_s) > min(start_time.slack_s, duration_s / 2) else 0
            source, previous_time = start_time.source, start_time
        gap_s = max(start_s - end_s, 0) if timeline_videos and timeline_videos[-1].duration_s else 0
        overlap_s = min(max(end_s - start_s, 0), duration_s)
        timeline_videos.append(TimelineVideo(video.path, start_s, duration_s, source, gap_s, overlap_s))
        end_s = max(end_s, start_s + duration_s)
    if start:
        row = next((row for row, video in enumerate(timeline_videos) if video.path.name == start_video), 0)
        timeline_videos[0] = replace(
            timeline_videos[0], source=timeline_videos[0].source if any(start_times) else "leads into the next file"
        )
        timeline_videos[row] = replace(timeline_videos[row], source="start time as given")
        origin_s = start.timestamp() - timeline_videos[row].start_s
    origin = None if origin_s is None else datetime.fromtimestamp(origin_s, zone)
    return Timeline(timeline_videos, origin, zone, unreadable)


def _same_size(first: Path, second: Path) -> bool:
    return first.stat().st_size == second.stat().st_size
