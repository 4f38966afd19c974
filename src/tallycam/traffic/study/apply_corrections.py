"""Applying the log to a count's events. It needs no tracks, since each correction's events have been found before."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from tallycam.traffic.events.event import EventChange, TrafficEvent
from tallycam.traffic.events.interval_grid import IntervalGrid
from tallycam.traffic.flags import WHOLE_PICTURE, Flag, FlagPlace, FlagSpans, TimeSpan
from tallycam.traffic.study.correction_log import (
    ROUNDING_S,
    Correction,
    CorrectionAction,
    CorrectionStatus,
    active_corrections,
)
from tallycam.traffic.study.match_corrections import CorrectionPlaces
from tallycam.traffic.study.video_times import VideoTime


@dataclass
class CorrectedEvents:
    events: list[TrafficEvent]  # in order of time, with the removed ones marked
    statuses: dict[int, CorrectionStatus]
    exclusions: list[FlagSpans]


def apply_corrections(
    raw: Sequence[TrafficEvent],
    log: Sequence[Correction],
    matches: Mapping[int, Sequence[str]],
    places: CorrectionPlaces,
    interval_s: float,
) -> CorrectedEvents:
    """`matches` holds the ids that were found in the tracks. A correction that was made since then has its own."""
    active = active_corrections(log)
    events = {event.id: event for event in raw}
    statuses = {entry.number: CorrectionStatus.UNDONE for entry in log if entry.action != CorrectionAction.UNDO}
    excluded_s: dict[FlagPlace, list[TimeSpan]] = defaultdict(list)
    added_as: dict[str, str] = {}
    # One that was added by mistake and removed again must not take a real vehicle with it.
    removed_ids = {
        event_id
        for entry in active
        if entry.action == CorrectionAction.REMOVE
        for event_id in matches.get(entry.number, entry.event_ids)
    }
    for correction in active:
        ids, legs = matches.get(correction.number, correction.event_ids), places.current_legs(correction)
        status, targets = CorrectionStatus.UNMATCHED, list[TrafficEvent]()
        if correction.action == CorrectionAction.EXCLUDE:
            if (place := _find_place(correction, places)) and (spans_s := _find_spans_s(correction, places)):
                excluded_s[place] += spans_s
                status = CorrectionStatus.APPLIED
        elif legs and correction.action == CorrectionAction.ADD:
            own_id = f"A{correction.number}"
            if any(ids) and own_id not in removed_ids:
                targets, status = [events[ids[0]]], CorrectionStatus.FOUND
            elif added := places.make_added_event(correction, legs):
                targets, status = [added], CorrectionStatus.APPLIED
            added_as[own_id] = targets[0].id if targets else own_id
        elif legs:
            targets = [target for event_id in ids if (target := events.get(added_as.get(event_id, event_id)))]
            if targets:
                status = CorrectionStatus.APPLIED if len(targets) == len(ids) else CorrectionStatus.PARTLY_MATCHED
        events |= {target.id: _correct_event(target, correction, legs or ("", "")) for target in targets}
        statuses[correction.number] = status
    grid = IntervalGrid(places.videos.timeline.to_datetime(0), interval_s)
    exclusions = [FlagSpans(Flag.EXCLUDED, place, _whole_intervals(spans, grid)) for place, spans in excluded_s.items()]
    corrected = list(events.values())
    if added_as:
        corrected.sort(key=lambda event: event.time_s)
    return CorrectedEvents(corrected, statuses, exclusions)


def _correct_event(event: TrafficEvent, correction: Correction, legs: tuple[str, str]) -> TrafficEvent:
    class_name = correction.kind or event.class_name
    from_leg, to_leg = legs[0] or event.from_leg, legs[1] or event.to_leg
    is_changed = (class_name, from_leg, to_leg) != (event.class_name, event.from_leg, event.to_leg)
    is_removed = correction.action == CorrectionAction.REMOVE
    return replace(
        event,
        class_name=class_name,
        from_leg=from_leg,
        to_leg=to_leg,
        correction=EventChange.REMOVED
        if is_removed
        else event.correction or (EventChange.CHANGED if is_changed else ""),
        notes=(*event.notes, correction.note)
        if correction.note and correction.note not in event.notes
        else event.notes,
        is_reviewed=event.is_reviewed or bool(correction.kind),
    )


def _find_place(exclusion: Correction, places: CorrectionPlaces) -> FlagPlace | None:
    if exclusion.line:
        line = places.find_shape(exclusion.line_id, exclusion.line, is_leg=False)
        return FlagPlace(line=line.name) if line else None
    if exclusion.from_leg:
        leg = places.find_shape(exclusion.from_id, exclusion.from_leg, is_leg=True)
        return FlagPlace(leg=leg.name) if leg else None
    return WHOLE_PICTURE


def _find_spans_s(exclusion: Correction, places: CorrectionPlaces) -> list[TimeSpan]:
    """The time stays with its videos if the study's clock is changed, or if some of them are taken out."""
    if not exclusion.spans:
        return [(video.start_s, video.end_s) for video in places.videos.timeline.videos]
    spans_s = ([places.videos.to_timeline_s(VideoTime(*time)) for time in span] for span in exclusion.spans)
    return [(start_s, end_s) for start_s, end_s in spans_s if start_s is not None and end_s is not None]


def _whole_intervals(spans_s: Sequence[TimeSpan], grid: IntervalGrid) -> list[TimeSpan]:
    """An interval that lacked some of its traffic would read as a low count, so all of it is excluded."""
    numbers = {
        number for start_s, end_s in spans_s for number in grid.numbers(start_s + ROUNDING_S, end_s - ROUNDING_S)
    }
    return [(start_s, end_s) for start_s, end_s in grid.edges_s(sorted(numbers)).tolist()]
