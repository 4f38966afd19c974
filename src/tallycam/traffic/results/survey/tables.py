"""A survey's peaks, daily totals and crosswalks, for CSV files and JSON."""

from tallycam.output.report import ReportTable
from tallycam.output.tables import Share
from tallycam.traffic.events.intervals import QUARTER_S
from tallycam.traffic.results.survey.periods import SurveyPeriod
from tallycam.traffic.results.survey.stations import Station
from tallycam.traffic.results.survey.survey import Survey


def peaks_table(survey: Survey) -> ReportTable:
    rows = []
    for station, peaks in survey.peaks.items():
        for peak in peaks:
            figures: list[object] = [None] * 5
            if peak.rows:
                start = survey.calendar.timeline.format_time(survey.calendar.quarters[peak.rows[0]].start_s)
                figures = [start, peak.volume, round(peak.factor or 0, 2), *_weigh(survey, station, peak.rows)]
            certainty = "yes" if peak.is_certain else "no"
            rows.append([_name_line(survey, station), peak.day, peak.kind, *figures, certainty, " ".join(peak.notes)])
    header = ["line", "date", "peak", "start", "volume", "factor", "heavy_share", "pcu", "complete", "notes"]
    return ReportTable(header, rows)


def days_table(survey: Survey) -> ReportTable:
    """A day has a `total` only if all of it was counted."""
    rows = []
    for station in survey.stations:
        for day in survey.calendar.days:
            counted = sum(station.totals[day.rows.start : day.rows.stop])
            rows.append(
                [
                    _name_line(survey, station),
                    day.start and day.start.date(),
                    *([counted, *_weigh(survey, station, day.rows)] if station.is_complete(day) else [None] * 3),
                    counted if station.has_count[day.rows].any() else None,
                    station.count_whole(day.rows),
                    day.full_length,
                    round(day.full_length * QUARTER_S - _sum_video_s(station, day)),
                    "; ".join(station.list_doubts(day.rows)),
                ]
            )
    header = ["line", "date", "total", "heavy_share", "pcu", "counted", "whole_quarters", "quarters"]
    return ReportTable([*header, "missing_s", "flags"], rows)


def crosswalks_table(survey: Survey) -> ReportTable:
    """The pedestrians and cyclists who cross each leg of the junction, in each quarter of an hour."""
    station, format_time, rows = survey.crosswalks, survey.calendar.timeline.format_time, []
    for row, quarter in enumerate(station.intervals if any(station.totals) else ()):
        for index, stream in enumerate(station.streams):
            volumes = station.volumes[row, index].tolist() if station.has_count[row, index] else [None, None]
            flags = "; ".join(quarter.flags_at(*stream.places))
            rows.append([format_time(quarter.start_s), stream.places[0].leg, stream.name, *volumes, flags])
    return ReportTable(["start", "leg", "direction", "pedestrians", "cyclists", "flags"], rows)


def list_survey_tables(survey: Survey) -> dict[str, ReportTable]:
    return {"peaks": peaks_table(survey), "days": days_table(survey), "crosswalks": crosswalks_table(survey)}


def _sum_video_s(station: Station, day: SurveyPeriod) -> float:
    return sum(QUARTER_S - station.intervals[row].missing_s for row in day.rows)


def _name_line(survey: Survey, station: Station) -> str | None:
    return None if station is survey.junction else station.name


def _weigh(survey: Survey, station: Station, rows: range) -> tuple[Share | None, float]:
    volumes = station.volumes[rows].sum(axis=(0, 1))
    heavy = int(volumes @ [survey_class.is_heavy for survey_class in station.classes])
    share = Share(heavy / int(volumes.sum())) if volumes.any() and survey.has_heavy_share else None
    return share, round(float(volumes @ [survey_class.pcu for survey_class in station.classes]), 1)
