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
    slack_s: float  # Within this, it follows on from another.
    taken_at: datetime | None  # from its metadata


def resolve_start_times_s(files: Sequence[TimedFile], zone: tzinfo) -> list[float]:
    """Unix times. Metadata decides first, then the order of two files with one time, then which files follow on."""
    choices_s = [_candidate_times_s(file.start, zone) for file in files]
    stamped = {row: _confirmed_time_s(file.taken_at, choices_s[row]) for row, file in enumerate(files) if file.taken_at}
    # A recorder that stamps its local time as UTC would put every file of a British night into the second hour.
    if len({*stamped.values()} - {None}) == len(stamped):
        choices_s = [(at_s, at_s) if (at_s := stamped.get(row)) else pair for row, pair in enumerate(choices_s)]
    twins = defaultdict(list)
    for row, (first_s, second_s) in enumerate(choices_s):
        if first_s < second_s:
            twins[first_s].append(row)
    for (earlier, later), (first_s, second_s) in [
        (rows, choices_s[rows[0]]) for rows in twins.values() if len(rows) == 2
    ]:
        if _was_made_before(files[later].path, files[earlier].path, second_s - first_s):
            earlier, later = later, earlier
        choices_s[earlier], choices_s[later] = (first_s, first_s), (second_s, second_s)
    starts_s = [first_s for first_s, _ in choices_s]
    runs = _group_consecutive(files, choices_s)
    nearby = [row for row, at_s in enumerate(starts_s) if any(abs(at_s - starts_s[run[0]]) < _NEARBY_S for run in runs)]

    def misfit(moved: Sequence[int]) -> tuple[int, int]:
        return _count_overlaps_and_gaps(
            [(choices_s[row][1] if row in moved else starts_s[row], files[row]) for row in nearby]
        )

    while runs and misfit(best := min(reversed(runs), key=misfit)) < misfit([]):
        runs.remove(best)
        for row in best:
            starts_s[row] = choices_s[row][1]
    return starts_s


def _candidate_times_s(start: datetime, zone: tzinfo) -> tuple[float, float]:
    """The earlier and the later moment that it can mean. They are equal where there is no doubt."""
    first_s, second_s = (start.replace(tzinfo=start.tzinfo or zone, fold=fold).timestamp() for fold in (0, 1))
    return first_s, max(first_s, second_s)


def _confirmed_time_s(stamp: datetime, choices_s: tuple[float, float]) -> float | None:
    """The one of them that the metadata confirms."""
    return next((at_s for at_s in choices_s if stamp.tzinfo and abs(stamp.timestamp() - at_s) < _STAMP_SLACK_S), None)


def _was_made_before(path: Path, other: Path, change_s: float) -> bool:
    """Copying loses files' own times. A recorder adds to a name that is taken, so the shorter name came first."""
    apart_s = other.stat().st_mtime - path.stat().st_mtime
    return apart_s > 0 if abs(abs(apart_s) - change_s) < _STAMP_SLACK_S else len(path.name) < len(other.name)


def _group_consecutive(files: Sequence[TimedFile], choices_s: Sequence[tuple[float, float]]) -> list[list[int]]:
    """The files that are still in doubt, in groups that follow on from each other."""
    runs: list[list[int]] = []
    for start_s, row in sorted(
        (first_s, row) for row, (first_s, second_s) in enumerate(choices_s) if first_s < second_s
    ):
        off_s = [abs(choices_s[run[-1]][0] + files[run[-1]].duration_s - start_s) for run in runs]
        if off_s and min(off_s) <= files[row].slack_s:
            runs[off_s.index(min(off_s))].append(row)
        else:
            runs.append([row])
    return runs


def _count_overlaps_and_gaps(placed: list[tuple[float, TimedFile]]) -> tuple[int, int]:
    """How many files overlap the one before, and how many leave a gap after it."""
    placed.sort(key=lambda pair: pair[0])
    joins = [
        (at_s - before_s - before.duration_s, file) for (before_s, before), (at_s, file) in itertools.pairwise(placed)
    ]
    return sum(off_s < -file.slack_s for off_s, file in joins), sum(off_s > file.slack_s for off_s, file in joins)
