"""Dividing a study into short periods, and the random order in which they are audited."""

import hashlib
import itertools
import math
from collections.abc import Sequence

import numpy as np

from tallycam.boxes import Floats
from tallycam.traffic.audit.compare import EDGE_S
from tallycam.traffic.events.intervals import time_within
from tallycam.traffic.flags import TimeSpan

# The interval narrows with the number of periods, not with their length, so they are as short as the traffic allows.
_LENGTHS_S = (15.0, 30.0, 60.0, 120.0, 300.0)
_ROAD_USERS_PER_PERIOD, _MIN_PERIODS = 8, 40
_EDGE_SHIFTS_S = (0, 1, -1, 2, -2, 3, -3)


def choose_length_s(duration_s: float, road_users: int) -> float:
    """Only a very short study gets the shortest length."""
    lengths_s = [length_s for length_s in _LENGTHS_S[1:] if duration_s / length_s >= _MIN_PERIODS] or _LENGTHS_S[:1]
    is_busy = (length_s * road_users / duration_s >= _ROAD_USERS_PER_PERIOD for length_s in lengths_s)
    return next(itertools.compress(lengths_s, is_busy), lengths_s[-1])


def list_periods(covered_s: Sequence[TimeSpan], length_s: float) -> list[TimeSpan]:
    """Return every period that has video, in order. One at either end of a recording may be shorter."""
    numbers = {
        number
        for start_s, end_s in covered_s
        for number in range(int(start_s // length_s), math.ceil(end_s / length_s))
    }
    edges_s, spans_s = np.add.outer(sorted(numbers), (0, 1)) * length_s, np.array(covered_s)
    edges_s = edges_s[time_within(spans_s, edges_s) > 0.1]
    first, last = spans_s[:, 1].searchsorted(edges_s[:, 0], "right"), spans_s[:, 0].searchsorted(edges_s[:, 1]) - 1
    starts_s, ends_s = np.maximum(edges_s[:, 0], spans_s[first, 0]), np.minimum(edges_s[:, 1], spans_s[last, 1])
    return list(zip(starts_s.round(3).tolist(), ends_s.round(3).tolist(), strict=True))


def move_to_gap_s(edge_s: float, event_times_s: Floats) -> float:
    """Move an edge by a few whole seconds, to where few road users cross. A count without times is unsure of those."""
    candidates_s = edge_s + np.array(_EDGE_SHIFTS_S)
    near = np.diff(event_times_s.searchsorted(np.add.outer(candidates_s, (-EDGE_S, EDGE_S))))
    return float(candidates_s[near.argmin()])


def order_periods(population: int, seed: str) -> list[int]:
    """Return the periods' rows in an order in which the first n are a stratified random sample, whatever n is.

    The study is halved again and again, and the two halves take turns. So the first 16 hold one period from each
    sixteenth of its time, and the next 16 fill the other halves of those. Time is taken as a circle with a random
    start, which gives every period exactly the same chance.
    """

    def interleave(start: int, stop: int) -> list[int]:
        if stop - start == 1:
            return [start]
        bits = _hash(seed, start, stop)
        middle = (start + stop + bits % 2) // 2
        halves = interleave(start, middle), interleave(middle, stop)
        turns = itertools.zip_longest(*(halves if bits & 2 else halves[::-1]))
        return [row for turn in turns for row in turn if row is not None]

    shift = _hash(seed)
    return [(row + shift) % population for row in interleave(0, population)]


def _hash(*values: object) -> int:
    """Unlike a library's generator, a hash gives the same sample in every version."""
    return int.from_bytes(hashlib.sha256(" ".join(map(str, values)).encode()).digest()[:8])
