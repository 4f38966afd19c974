"""Drawing an audit's sample, and extending it."""

import hashlib
import secrets
from collections.abc import Collection, Sequence

import numpy as np

from tallycam.errors import TallycamError
from tallycam.text import short_list
from tallycam.traffic.audit.flows import (
    AuditedCount,
    AuditFlow,
    describe_videos,
    find_excluded_s,
    list_flows,
    list_left_out_flows,
    tally_events,
)
from tallycam.traffic.audit.record import JUNCTION_MARGIN_S, LINE_MARGIN_S, AuditPeriod, AuditRecord, SampleSummary
from tallycam.traffic.audit.sampling import choose_length_s, list_periods, move_to_gap_s, order_periods
from tallycam.traffic.flags import TimeSpan
from tallycam.traffic.scene.identity import SceneShape
from tallycam.traffic.scene.scene import CLASS_NAMES, UNMOTORISED

JUNCTION = "junction"  # stands for all legs among the places to audit
MAX_PERIODS = 2000
_EDGE_ROOM_S = 4.0


def make_seed(count: AuditedCount) -> str:
    """The seed comes from the videos' content, so that nobody can choose it."""
    video_ids = sorted({video_id for video_id, *_ in describe_videos(count.footage)})
    return hashlib.sha256(" ".join(video_ids).encode()).hexdigest()[:16]


def start_record(
    count: AuditedCount,
    places: Collection[str],
    unmotorised: bool | None,
    tolerance: float,
    earlier: Sequence[SampleSummary],
    by: str,
    now: str,
) -> AuditRecord:
    """Return a record with no periods yet. By default, people and bicycles count only if they are the majority."""
    gates = _choose_gates(count, places)
    flows, covered_s = list_flows(count, gates), list(count.footage.covered_s)
    class_names = [tally.class_name for tally in tally_events(count.events, flows, (0, covered_s[-1][1] + 1))]
    motorised = [name for name in class_names if name not in UNMOTORISED]
    unmotorised = 2 * len(motorised) < len(class_names) if unmotorised is None else unmotorised
    duration_s = sum(end_s - start_s for start_s, end_s in covered_s)
    record = AuditRecord(
        id=secrets.token_hex(6),
        drawn_at=now,
        by=by,
        seed=make_seed(count),
        tolerance=tolerance,
        videos=describe_videos(count.footage),
        covered_s=covered_s,
        length_s=choose_length_s(duration_s, len(class_names if unmotorised else motorised)),
        population=0,
        gates=gates,
        left_out_s={flow.key: find_excluded_s(count, flow) for flow in flows},
        class_names=[*_choose_motor_classes(set(motorised), count.scene.custom_classes), *UNMOTORISED * unmotorised],
        groups=dict(count.scene.groups),
        earlier=earlier,
    )
    record.population = len(_list_usable_periods(record))
    if not record.population:
        raise TallycamError("All of the study is marked “do not use”, so there is nothing to audit.")
    return record


def add_periods(count: AuditedCount, record: AuditRecord, number: int) -> None:
    """Draw the next periods, or all that are left, and store what the count holds for them."""
    if not 1 <= number <= MAX_PERIODS - len(record.periods):
        raise TallycamError(f"Draw at least one period, and no more than {MAX_PERIODS:,} in all.")
    if len(record.periods) == record.population:
        raise TallycamError("Every period of the study has been drawn already.")
    periods_s, flows = _list_usable_periods(record), list_flows(count, record.gates)
    # The count may have been adjusted to the periods of earlier samples, so those come last.
    order, used = order_periods(len(periods_s), record.seed), sum(sample.drawn for sample in record.earlier)
    order = order[used % len(order) :] + order[: used % len(order)]
    margin_s = JUNCTION_MARGIN_S if any(flow.turn for flow in flows) else LINE_MARGIN_S
    for row in order[len(record.periods) : len(record.periods) + number]:
        start_s, end_s = (_place_edge_s(count, flows, edge_s) for edge_s in periods_s[row])
        period = AuditPeriod(len(record.periods) + 1, start_s, end_s, margin_s)
        period.counted_when_drawn = tally_events(count.events, flows, period.played_s)
        record.periods.append(period)


def list_places(count: AuditedCount) -> list[str]:
    return [JUNCTION] * bool(count.scene.legs) + [line.name for line in count.scene.lines]


def _place_edge_s(count: AuditedCount, flows: Sequence[AuditFlow], edge_s: float) -> float:
    """An edge near either end of a recording stays where it is."""
    around_s = edge_s - _EDGE_ROOM_S, edge_s + _EDGE_ROOM_S
    if not any(start_s < around_s[0] and around_s[1] < end_s for start_s, end_s in count.footage.covered_s):
        return edge_s
    return move_to_gap_s(edge_s, np.array([tally.time_s for tally in tally_events(count.events, flows, around_s)]))


def _list_usable_periods(record: AuditRecord) -> list[TimeSpan]:
    return [
        period_s
        for period_s in list_periods(record.covered_s, record.length_s)
        if len(list_left_out_flows(record, period_s)) < len(record.left_out_s)
    ]


def _choose_gates(count: AuditedCount, places: Collection[str]) -> list[SceneShape]:
    if not (known := list_places(count)):
        raise TallycamError("The study has no line and no junction, so there is nothing to audit.")
    if unknown := set(places) - set(known):
        raise TallycamError(f"There is no {min(unknown)!r} to audit. Choose from: {short_list(known)}.")
    return [
        shape
        for shape in count.shapes
        if shape.is_drawn and (JUNCTION if shape.is_leg else shape.name) in (places or known)
    ]


def _choose_motor_classes(counted: set[str], named: set[str]) -> list[str]:
    """All built-in classes are offered, so that the list does not show which ones the count found."""
    built_in = [name for name in CLASS_NAMES if name not in (*UNMOTORISED, "vehicle")]
    is_unclassified = "vehicle" in counted and counted.isdisjoint(built_in)
    return [*(["vehicle"] if is_unclassified else built_in), *sorted((counted | named) - set(CLASS_NAMES))]
