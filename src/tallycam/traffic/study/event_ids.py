"""Keeping the numbers of a study's exports when its tracks have had to be made again.

A person notes several numbers from one events.csv, and corrects them one by one. Each must still mean its event.
"""

import bisect
import itertools
import math
from collections import Counter
from collections.abc import Sequence

from tallycam.traffic.events.event import EventChange, TrafficEvent
from tallycam.traffic.study.exported_events import has_position

_SAME_S, _NEAR_S = 0.015, 0.5  # events.csv has hundredths of a second
_SAME_PX, _NEAR_WIDTHS = 0.5, 0.05


def keep_event_ids(
    raw: Sequence[TrafficEvent], corrected: Sequence[TrafficEvent], exported: Sequence[TrafficEvent], width_px: int
) -> bool:
    """Give the events the ids that they have in `exported`. Those without a certain match get unused ids.

    Return whether the count and the exports hold the same events.
    """
    old, new = {event.id: event for event in exported if event.correction != EventChange.ADDED}, raw
    if len(old) == len(new) and all(event.id in old and _is_same_event(old[event.id], event) for event in new):
        return True
    ids, unused = dict[str, str](), itertools.count(max(map(int, filter(str.isdecimal, old)), default=0) + 1)
    # Without positions, an equal time may be chance.
    exact = [(_SAME_S, _SAME_PX)] if all(map(has_position, old.values())) else []
    for tolerance in (*exact, (_NEAR_S, _NEAR_WIDTHS * width_px)):
        for old_id, new_id in _find_unique_pairs(list(old.values()), new, *tolerance):
            ids[new_id] = old.pop(old_id).id
        new = [event for event in new if event.id not in ids]
    ids |= {event.id: str(next(unused)) for event in new}
    for event in {id(event): event for event in (*raw, *corrected)}.values():
        event.id = ids.get(event.id, event.id)
    return not (old or new)


def _find_unique_pairs(
    old: Sequence[TrafficEvent], new: Sequence[TrafficEvent], tolerance_s: float, tolerance_px: float
) -> list[tuple[str, str]]:
    """Return the ids of the pairs that match each other and nothing else. `new` is in order of time."""
    times_s = [event.time_s for event in new]
    pairs = [
        (before.id, after.id)
        for before in old
        for after in new[
            slice(*(bisect.bisect(times_s, before.time_s + step_s) for step_s in (-tolerance_s, tolerance_s)))
        ]
        if _is_same_event(before, after, tolerance_s, tolerance_px)
    ]
    old_uses, new_uses = Counter(pair[0] for pair in pairs), Counter(pair[1] for pair in pairs)
    return [(old_id, new_id) for old_id, new_id in pairs if old_uses[old_id] == new_uses[new_id] == 1]


def _is_same_event(
    before: TrafficEvent, after: TrafficEvent, tolerance_s: float = _SAME_S, tolerance_px: float = _SAME_PX
) -> bool:
    """If the position is unknown, the legs are compared instead, unless a correction may have changed them."""
    if (before.line, before.direction) != (after.line, after.direction) or abs(
        before.time_s - after.time_s
    ) > tolerance_s:
        return False
    if has_position(before):
        return math.dist(before.bottom_centre, after.bottom_centre) <= tolerance_px
    return bool(before.correction) or (before.from_leg, before.to_leg) == (after.from_leg, after.to_leg)
