"""Each day's morning and evening peak hours. A peak is four whole quarters in a row, and says what it could not see."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date
from enum import StrEnum

from tallycam.traffic.results.survey.periods import QUARTERS_PER_HOUR, Calendar, SurveyPeriod, format_length
from tallycam.traffic.results.survey.stations import Station
from tallycam.traffic.scene.details import EVENING, MORNING, DayWindow, SurveyDetails

_LISTED_GAPS = 3
_AT_END = "It lies at an end of the time that was counted, so the true peak may lie outside."


class PeakKind(StrEnum):
    MORNING = "morning"
    EVENING = "evening"
    BUSIEST = "busiest"  # of a survey with no date, or of a day whose busiest hour is neither of the others


# A survey that misses these hours has probably missed the peak, however complete it is.
_USUAL_HOURS = {PeakKind.MORNING: DayWindow(480, 540), PeakKind.EVENING: DayWindow(1020, 1080)}


@dataclass(frozen=True)
class Peak:
    kind: PeakKind
    day: date | None
    searched: range  # the quarters in which it was sought
    rows: range | None  # None if no hour is whole, or none has traffic
    volume: int | None
    factor: float | None
    is_certain: bool  # No quarter that was searched is missing, partial or excluded.
    notes: Sequence[str]


def find_peaks(station: Station, calendar: Calendar, details: SurveyDetails) -> list[Peak]:
    """A part of a day that the survey does not span for an hour has no entry."""
    if not calendar.is_dated:
        return list(_find_peak(station, calendar, PeakKind.BUSIEST, None, calendar.survey.rows))
    peaks = []
    for day in calendar.days:
        on = day.start and day.start.date()
        windows = {PeakKind.MORNING: details.morning, PeakKind.EVENING: details.evening}
        found = [
            _check_window(peak, calendar, day, window)
            for kind, window in windows.items()
            for peak in _find_peak(station, calendar, kind, on, _choose_rows(station, calendar, day, window))
        ]
        # An hour belongs to the day on which it starts, so the busiest may run past midnight.
        rows = range(day.rows.start, min(day.rows.stop + QUARTERS_PER_HOUR - 1, len(calendar.quarters)))
        if not (calendar.are_consecutive(day.rows[-1], rows[-1]) and all(station.is_whole[day.rows.stop : rows.stop])):
            rows = day.rows
        for busiest in _find_peak(station, calendar, PeakKind.BUSIEST, on, rows):
            if not found or (busiest.volume or 0) > max(peak.volume or 0 for peak in found):
                found.append(busiest)
        peaks += found
    return peaks


def select_highest(peaks: Sequence[Peak]) -> list[Peak]:
    """Return the highest peak of each kind, of all the days. The busiest hour is given only if it beats the rest."""
    highest: list[Peak] = []
    for kind in PeakKind:
        peak = max((peak for peak in peaks if peak.kind is kind), key=lambda peak: peak.volume or 0, default=None)
        floor = max((other.volume or 0 for other in highest), default=0) if kind is PeakKind.BUSIEST else 0
        if peak and (peak.volume or 0) > floor:
            highest.append(peak)
    return highest


def _check_window(peak: Peak, calendar: Calendar, day: SurveyPeriod, window: DayWindow) -> Peak:
    """The survey must span the usual peak hour or, if the user has chosen a window, all of that."""
    needed = _USUAL_HOURS[peak.kind] if window in (MORNING, EVENING) else window
    rows = _rows_within(calendar, day, needed)
    is_spanned = len(rows) >= (needed.end_min - needed.start_min) // 15 or len(day.rows) == day.full_length
    is_spanned = is_spanned and all(row in peak.searched for row in rows)
    if is_spanned or not peak.rows:
        return peak
    note = f"Only {calendar.format_rows(peak.searched)} was surveyed, so the true peak may lie outside."
    return replace(peak, is_certain=False, notes=[note, *(other for other in peak.notes if other != _AT_END)])


def _choose_rows(station: Station, calendar: Calendar, day: SurveyPeriod, window: DayWindow) -> range:
    """Many surveys film only the mornings and evenings, so a default window ends where its video does."""
    rows = _rows_within(calendar, day, window)
    filmed = [row for row in rows if not station.intervals[row].is_missing]
    is_trimmed = window in (MORNING, EVENING) and len(filmed) >= QUARTERS_PER_HOUR
    return range(filmed[0], filmed[-1] + 1) if is_trimmed else rows


def _rows_within(calendar: Calendar, day: SurveyPeriod, window: DayWindow) -> range:
    starts = ((row, calendar.quarters[row].start) for row in day.rows)
    rows = [
        row for row, start in starts if start and window.start_min <= 60 * start.hour + start.minute < window.end_min
    ]
    return range(rows[0], rows[-1] + 1) if rows else range(0)


def _find_peak(station: Station, calendar: Calendar, kind: PeakKind, day: date | None, rows: range) -> Iterator[Peak]:
    hours = [range(row, row + QUARTERS_PER_HOUR) for row in rows[: max(0, len(rows) - QUARTERS_PER_HOUR + 1)]]
    hours = [hour for hour in hours if calendar.are_consecutive(hour[0], hour[-1])]
    if not hours:
        return

    def volume_of(hour: range) -> int:
        return sum(station.totals[hour.start : hour.stop])

    whole_hours = [hour for hour in hours if station.count_whole(hour) == QUARTERS_PER_HOUR]
    best, busiest = max(whole_hours, key=volume_of, default=None), max(hours, key=volume_of)
    volume, gaps, notes = volume_of(best) if best else 0, station.find_gaps(rows), []
    if not volume:
        notes.append("No whole hour had any motor vehicle." if best else "No hour was counted in full.")
    if gaps:
        notes.append(
            f"Not counted in full: {_describe_rows(calendar, gaps)}." + " The true peak may lie there." * bool(volume)
        )
    if station.lacks_streams and volume:
        notes.append("It leaves out the movements that are excluded throughout.")
    if is_beaten := volume_of(busiest) > volume:
        notes.append(f"The incomplete hour {calendar.format_rows(busiest)} had at least {volume_of(busiest):,}.")
    is_certain = bool(best) and not (gaps or is_beaten or station.lacks_streams)
    if not (best and volume):
        yield Peak(kind, day, rows, None, None, None, is_certain, notes)
        return
    if not gaps and not all(_was_counted(station, calendar, best, row) for row in (best.start - 1, best.stop)):
        notes.append(_AT_END)
    if tolerated_s := station.sum_tolerated_s(best):
        notes.append(f"It lacks {format_length(tolerated_s)} of video.")
    if doubts := station.list_doubts(best):
        notes.append(f"Flagged: {', '.join(doubts)}.")
    factor = volume / (QUARTERS_PER_HOUR * max(station.totals[best.start : best.stop]))
    yield Peak(kind, day, rows, best, volume, factor, is_certain, notes)


def _was_counted(station: Station, calendar: Calendar, hour: range, row: int) -> bool:
    return calendar.are_consecutive(min(row, hour[0]), max(row, hour[-1])) and station.is_whole[row]


def _describe_rows(calendar: Calendar, rows: Sequence[int]) -> str:
    runs = [[row for _, row in run] for _, run in itertools.groupby(enumerate(rows), lambda pair: pair[1] - pair[0])]
    text = ", ".join(calendar.format_rows(range(run[0], run[-1] + 1)) for run in runs[:_LISTED_GAPS])
    return text + f" and {len(runs) - _LISTED_GAPS} more" * (len(runs) > _LISTED_GAPS)
