"""Queues: for each zone and interval, how many vehicles stood there at once, and how long they waited."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from tallycam.output.report import ReportTable
from tallycam.output.tables import Share
from tallycam.traffic.events.intervals import Interval, Intervals, time_within
from tallycam.traffic.events.waits import ZoneWait
from tallycam.traffic.results.volumes import Volumes

_FIGURES = ("longest_queue", "longest_at", "stopped", "mean_wait_s", "longest_wait_s", "total_wait_s", "parked")


@dataclass(frozen=True)
class Queue:
    zone: str
    interval: Interval
    longest: int  # in vehicles
    longest_at_s: float | None
    waits_s: Sequence[float]  # the whole wait of each vehicle that joined the queue in this interval
    total_wait_s: float  # of all vehicles, within this interval
    parked: int


def measure_queues(count: Volumes) -> list[Queue]:
    if count.raw.zone_waits is None:
        return []
    return [
        queue
        for zone in count.scene.zones
        for queue in _measure_zone(
            zone.name, [wait for wait in count.raw.zone_waits if wait.zone == zone.name], count.intervals
        )
    ]


def queues_table(count: Volumes) -> ReportTable:
    format_time, rows = count.footage.timeline.format_time, []
    for queue in measure_queues(count):
        interval, waits_s = queue.interval, queue.waits_s
        figures = [
            queue.longest,
            None if queue.longest_at_s is None else format_time(queue.longest_at_s),
            len(waits_s),
            *((round(float(np.mean(waits_s)), 1), round(max(waits_s), 1)) if waits_s else (None, None)),
            round(queue.total_wait_s, 1),
            queue.parked,
        ]
        rows.append(
            [
                *(format_time(interval.start_s), format_time(interval.end_s), queue.zone),
                *(figures if interval.is_usable() else [None] * len(figures)),
                *(Share(interval.covered_s / (interval.end_s - interval.start_s)), "; ".join(interval.flags_at())),
            ]
        )
    return ReportTable(["start", "end", "zone", *_FIGURES, "coverage", "flags"], rows)


def _measure_zone(zone: str, waits: Sequence[ZoneWait], intervals: Intervals) -> Iterator[Queue]:
    edges_s = np.array([(interval.start_s, interval.end_s) for interval in intervals])
    waits_s: list[list[float]] = [[] for _ in intervals]
    queued_s, parked_s = [], []
    for wait in waits:
        if wait.is_parked:
            parked_s.append((wait.stops_s[0][0], wait.stops_s[-1][1]))
        else:
            queued_s += (spans_s := wait.queued_s)
            waits_s[intervals.row_at(spans_s[0][0])].append(sum(end_s - start_s for start_s, end_s in spans_s))
    totals_s = time_within(np.reshape(queued_s, (-1, 2)), edges_s).tolist()
    (joins_s, leaves_s), (parks_s, drives_off_s) = (
        np.sort(np.reshape(spans, (-1, 2)).T) for spans in (queued_s, parked_s)
    )
    for interval, joined_waits_s, total_s in zip(intervals, waits_s, totals_s, strict=True):
        # A queue is longest either as the interval starts or as a vehicle joins it.
        moments_s = np.append(
            interval.start_s, joins_s[slice(*joins_s.searchsorted((interval.start_s, interval.end_s)))]
        )
        lengths = joins_s.searchsorted(moments_s, "right") - leaves_s.searchsorted(moments_s, "right")
        longest_at_s = float(moments_s[lengths.argmax()]) if lengths.any() else None
        parked = int(parks_s.searchsorted(interval.end_s) - drives_off_s.searchsorted(interval.start_s, "right"))
        yield Queue(zone, interval, int(lengths.max()), longest_at_s, joined_waits_s, abs(total_s), parked)
