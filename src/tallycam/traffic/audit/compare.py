"""Comparing one period's manual count with the automatic one, so that a road user at its edge is no error."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple

import numpy as np

from tallycam.boxes import Floats
from tallycam.tracking.association import assign
from tallycam.traffic.audit.record import JUNCTION_MARGIN_S, LINE_MARGIN_S, ManualCount, Tally
from tallycam.traffic.flags import TimeSpan

# A key is pressed late: the later, the faster the video plays. Delays are sought within the margin that was played.
_LAG_SHARES, _SAME_ROAD_USER_SHARE = np.arange(-6, 29) * 0.03, 2 / 3
_OTHER_CLASS_SIMILARITY = 0.8
EDGE_S = 0.5  # A count without times may put a road user who is this near an edge on either side of it.


class Difference(NamedTuple):
    manual: int
    automatic: int
    errors: int
    possible_errors: int  # also those that may be only a road user at an edge


class PeriodComparison:
    def __init__(self, period_s: TimeSpan, automatic: Sequence[Tally], manual: ManualCount) -> None:
        self._start_s, self._end_s = period_s
        self._automatic, self._edge_s = automatic, 0.0 if manual.has_margins else EDGE_S
        self._manual = manual.tallies
        if manual.has_margins:
            self._manual = []
            for is_movement, margin_s in ((False, LINE_MARGIN_S), (True, JUNCTION_MARGIN_S)):
                pressed, counted = (
                    [tally for tally in tallies if tally.is_movement == is_movement]
                    for tallies in (manual.tallies, automatic)
                )
                self._manual += filter(self._is_inside, _align_times(pressed, counted, margin_s))

    def measure(self, cell_of: Callable[[Tally], Hashable | None]) -> Difference:
        """Sum the absolute differences of the cells. A tally whose cell is None is left out."""
        cells: dict[Hashable, list[int]] = defaultdict(lambda: [0, 0, 0, 0])
        for tally in self._manual:
            cells[cell_of(tally)][0] += tally.road_users
        for tally in self._automatic:
            cell = cells[cell_of(tally)]
            for column, slack_s in enumerate((0, -self._edge_s, self._edge_s), start=1):
                cell[column] += self._is_inside(tally, slack_s)
        cells.pop(None, None)
        rows = [
            (manual, automatic, max(0, fewest - manual, manual - most), abs(manual - automatic))
            for manual, automatic, fewest, most in cells.values()
        ]
        return Difference(*map(sum, zip((0, 0, 0, 0), *rows, strict=True)))

    def _is_inside(self, tally: Tally, slack_s: float = 0) -> bool:
        return tally.time_s is not None and self._start_s - slack_s <= tally.time_s < self._end_s + slack_s


def _align_times(manual: Sequence[Tally], automatic: Sequence[Tally], margin_s: float) -> list[Tally]:
    """Give each manual tally the time of the same road user in the automatic count, so both fall in one period.

    One that the count missed keeps its own time, less the auditor's usual delay.
    """
    if not (manual and automatic):
        return list(manual)
    manual_s, automatic_s = (np.array([tally.time_s for tally in tallies], float) for tallies in (manual, automatic))
    affinity = np.array([[_rate_affinity(tally, other) for other in automatic] for tally in manual])
    delays_s = manual_s[:, None] - automatic_s

    def similarity(lag_s: float) -> Floats:
        nearness = (1 - ((delays_s - lag_s) / (_SAME_ROAD_USER_SHARE * margin_s)) ** 2).clip(0)
        weighted: Floats = nearness * affinity
        return weighted

    lag_s = float(
        max(margin_s * _LAG_SHARES, key=lambda lag_s: ((similarity(lag_s) ** 8).max(axis=1).sum(), -abs(lag_s)))
    )
    rows, columns = assign(similarity(lag_s), 0.01)
    manual_s -= lag_s
    manual_s[rows] = automatic_s[columns]
    return [tally._replace(time_s=time_s) for tally, time_s in zip(manual, manual_s.tolist(), strict=True)]


def _rate_affinity(first: Tally, second: Tally) -> float:
    if first.flow != second.flow:
        return 0
    return 1 if first.class_name == second.class_name else _OTHER_CLASS_SIMILARITY
