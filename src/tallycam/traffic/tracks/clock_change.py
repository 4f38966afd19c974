"""When the clocks go back, an hour of local times comes twice. This decides which of the two each file means."""

import itertools
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, tzinfo
from pathlib import Path

_STAMP_SLACK_S = 600.0  # between a name's time and the metadata's
_NEARBY_S = 4 * 3600.0


@dataclass(frozen=True)
class TimedFile:
    path: Path
    start: datetime  # without a zone if it is local
    duration_s: float
    slack_s: float  # A smaller gap or overlap with another file is ignored.
    taken_at: datetime | None  # from its metadata


def resolve_start_times_s(files: Sequence[TimedFile], zone: tzinfo) -> list[float]:
    """Return Unix times. Metadata decides first, then the order of two files with one time, then continuity."""
    candidates_s = [_candidate_times_s(file.start, zone) for file in files]
    confirmed_s = {
        row: _confirmed_time_s(file.taken_at, candidates_s[row]) for row, file in enumerate(files) if file.taken_at
    }
    # A recorder that stamps its local time as UTC would put every file of a British night into the second hour.
    if len({*confirmed_s.values()} - {None}) == len(confirmed_s):
        candidates_s = [
            (at_s, at_s) if (at_s := confirmed_s.get(row)) else pair for row, pair in enumerate(candidates_s)
        ]
    rows_by_time = defaultdict(list)
    for row, (first_s, second_s) in enumerate(candidates_s):
        if first_s < second_s:
            rows_by_time[first_s].append(row)
    for (earlier, later), (first_s, second_s) in [
        (rows, candidates_s[rows[0]]) for rows in rows_by_time.values() if len(rows) == 2
    ]:
        if _was_made_before(files[later].path, files[earlier].path, second_s - first_s):
            earlier, later = later, earlier
        candidates_s[earlier], candidates_s[later] = (first_s, first_s), (second_s, second_s)
    starts_s = [first_s for first_s, _ in candidates_s]
    runs = _group_consecutive(files, candidates_s)
    nearby = [row for row, at_s in enumerate(starts_s) if any(abs(at_s - starts_s[run[0]]) < _NEARBY_S for run in runs)]

    def cost(later_rows: Sequence[int]) -> tuple[int, int]:
        return _count_overlaps_and_gaps(
            [(candidates_s[row][1] if row in later_rows else starts_s[row], files[row]) for row in nearby]
        )

    while runs and cost(best := min(reversed(runs), key=cost)) < cost([]):
        runs.remove(best)
        for row in best:
            starts_s[row] = candidates_s[row][1]
    return starts_s


def _candidate_times_s(start: datetime, zone: tzinfo) -> tuple[float, float]:
    """Return the earlier and the later time that a local time can mean. They are equal if it is unambiguous."""
    first_s, second_s = (start.replace(tzinfo=start.tzinfo or zone, fold=fold).timestamp() for fold in (0, 1))
    return first_s, max(first_s, second_s)


def _confirmed_time_s(stamp: datetime, candidates_s: tuple[float, float]) -> float | None:
    """Return the candidate time that the metadata confirms, if any."""
    return next(
        (at_s for at_s in candidates_s if stamp.tzinfo and abs(stamp.timestamp() - at_s) < _STAMP_SLACK_S), None
    )


def _was_made_before(path: Path, other: Path, change_s: float) -> bool:
    """Compare modification times or, if copying has lost them, names: a recorder adds to a name that is taken."""
    difference_s = other.stat().st_mtime - path.stat().st_mtime
    return difference_s > 0 if abs(abs(difference_s) - change_s) < _STAMP_SLACK_S else len(path.name) < len(other.name)


def _group_consecutive(files: Sequence[TimedFile], candidates_s: Sequence[tuple[float, float]]) -> list[list[int]]:
    """Group the files whose time is still ambiguous into runs that follow each other without a gap."""
    runs: list[list[int]] = []
    for start_s, row in sorted(
        (first_s, row) for row, (first_s, second_s) in enumerate(candidates_s) if first_s < second_s
    ):
        offset_s = [abs(candidates_s[run[-1]][0] + files[run[-1]].duration_s - start_s) for run in runs]
        if offset_s and min(offset_s) <= files[row].slack_s:
            runs[offset_s.index(min(offset_s))].append(row)
        else:
            runs.append([row])
    return runs


def _count_overlaps_and_gaps(timed_files: list[tuple[float, TimedFile]]) -> tuple[int, int]:
    """Count the files that overlap the one before, and those that leave a gap after it."""
    timed_files.sort(key=lambda pair: pair[0])
    joins = [
        (at_s - before_s - before.duration_s, file)
        for (before_s, before), (at_s, file) in itertools.pairwise(timed_files)
    ]
    return sum(offset_s < -file.slack_s for offset_s, file in joins), sum(
        offset_s > file.slack_s for offset_s, file in joins
    )
