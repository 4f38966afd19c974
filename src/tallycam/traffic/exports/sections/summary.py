"""The report's first page, and its notes on the method."""

from collections.abc import Sequence
from datetime import datetime
from pathlib import Path

from tallycam.messages import Interface, render
from tallycam.output.cells import Cell
from tallycam.output.document import Block, Column, Drawing, Facts, Medium, Paragraph, Row, Section, Table
from tallycam.traffic.audit.wording import describe_cautions, describe_findings
from tallycam.traffic.checks.findings import FlagFinding
from tallycam.traffic.events.intervals import QUARTER_S, TOLERATED_GAP_SHARE
from tallycam.traffic.exports.sections.tally import SurveyCells
from tallycam.traffic.exports.sections.volumes import (
    describe_coverage,
    describe_short_gaps,
    describe_unmatched,
    title_peak,
)
from tallycam.traffic.results.count import Count
from tallycam.traffic.results.survey.peaks import select_highest
from tallycam.traffic.results.survey.periods import format_length
from tallycam.traffic.results.survey.survey import Survey
from tallycam.traffic.scene.details import TEXT_KEYS

_MAX_NOTICES, _MAX_PERIODS = 8, 4


def describe_dates(survey: Survey) -> str:
    calendar, covered_s = survey.calendar, survey.count.footage.covered_s
    first_s, last_s = (covered_s[0][0], covered_s[-1][1]) if covered_s else (0, 0)
    start, end = calendar.local_time(first_s), calendar.local_time(last_s + 0.49)
    if not (start and end):
        return f"{format_length(last_s - first_s)} with no known date; times are from its start"
    clock = "%H:%M:%S" if last_s - first_s < 900 else "%H:%M"
    if start.date() == end.date() or (f"{end:%H:%M}" == "00:00" and (end.date() - start.date()).days == 1):
        return f"{_format_day(start)}, {start:{clock}} to {end:{clock}}".replace(
            "to 00:00", "to 24:00" if end.day != start.day else "to 00:00"
        )
    return f"{_format_day(start)}, {start:{clock}} to {_format_day(end)}, {end:{clock}}"


def _format_day(moment: datetime) -> str:
    return f"{moment:%A} {moment.day} {moment:%B %Y}"


def summary_section(count: Count, cells: SurveyCells, *pictures: Drawing) -> Section:
    survey = cells.survey
    facts = {key.capitalize(): getattr(survey.details, key) for key in TEXT_KEYS if getattr(survey.details, key)}
    facts["Video counted"] = format_length(count.duration_s)
    if survey.calendar.is_dated:
        facts["Time zone"] = str(survey.calendar.timeline.zone).removeprefix("Etc/")
    if survey.calendar.changes_clocks:
        facts["Clocks"] = "They changed during the survey. Times are local, and each hour that passed is counted once."
    if count.corrections:
        facts["Corrections"] = f"{len(count.corrections):,} in the log"
    if survey.stations and (short_gaps := describe_short_gaps(survey, survey.stations[0])):
        facts["Gaps"] = short_gaps
    blocks: list[Block] = [Facts(facts), *_list_headlines(cells), *pictures]
    if count.findings:
        header, rows = ["Flag", "Where", "When", "What it means"], map(_describe_finding, count.findings)
        blocks.append(Table.from_rows("Flags", header, rows))
    else:
        blocks.append(
            Paragraph("No flag was raised: the automatic checks found nothing that casts doubt on the count.")
        )
    if count.audit:
        blocks.append(Paragraph(" ".join(["Audit against a manual count:", *describe_findings(count.audit)])))
        blocks += [Paragraph(text, is_warning=True) for text in describe_cautions(count.audit)]
    flagged = set(map(str, count.findings))
    notices = [render(notice, Interface.FILE) for notice in count.notices if notice not in flagged]
    blocks += [Paragraph(notice, is_warning=True) for notice in notices[:_MAX_NOTICES]]
    if len(notices) > _MAX_NOTICES:
        blocks.append(
            Paragraph(f"The workbook's sheet “About” has {len(notices) - _MAX_NOTICES} more notices.", is_warning=True)
        )
    return Section("Summary", blocks, is_cover=True)


def _list_headlines(cells: SurveyCells) -> list[Block]:
    """Lines are never added together, since a vehicle may cross several."""
    survey, whole = cells.survey, [cells.calendar.survey]
    if not survey.stations:
        return []
    if not survey.junction and len(survey.lines) > 1:
        return [_build_lines_table(cells)]
    station = survey.stations[0]
    total, peaks = cells.totals[station], select_highest(survey.peaks[station])
    figures: dict[str, object] = {"Motor vehicles": (volume := cells.volume(total, whole))}
    figures |= {
        title_peak(survey, peak): cells.volume(total, cells.select(peak.rows)) for peak in peaks[:2] if peak.rows
    }
    if survey.has_heavy_share:
        figures["Heavy vehicles"] = cells.heavy_share(total, whole, volume)
    if speeds := survey.speeds.get(station):
        figures[f"85th percentile speed ({speeds.unit.label})"] = speeds.summarise(whole[0].rows).p85
    if people := sum(sum(users.totals) for users in survey.list_unmotorised(station)):
        figures["Pedestrians and cyclists"] = Cell(people)
    warnings = [describe_coverage(survey, station), describe_unmatched(survey)]
    warnings += [f"{title_peak(survey, peak)}. {' '.join(peak.notes)}" for peak in peaks if not peak.is_certain]
    return [Facts(figures, is_headline=True), *(Paragraph(text, is_warning=True) for text in warnings if text)]


def _build_lines_table(cells: SurveyCells) -> Table:
    survey, whole, rows = cells.survey, cells.calendar.survey, []
    for line in survey.lines:
        volume, people = (
            cells.volume(cells.totals[line], [whole]),
            survey.crossings[line].volumes.sum(axis=(0, 1)).tolist(),
        )
        heavy = cells.heavy_share(cells.totals[line], [whole], volume)
        people = [None, None] if volume.value is None else people
        rows.append(Row([line.name, volume, heavy, *people], is_incomplete=not line.is_complete(whole)))
    columns = [
        Column("Line"),
        Column("Motor vehicles", is_total=True),
        *map(Column, ("Heavy", "Pedestrians", "Cyclists")),
    ]
    note = "A shaded line was not counted for all of the time." if any(row.is_incomplete for row in rows) else ""
    return Table("Totals in both directions", columns, rows, note)


def _describe_finding(finding: FlagFinding) -> Sequence[object]:
    periods = [_format_period(*period) for period in finding.periods[:_MAX_PERIODS]]
    more = f" and {len(finding.periods) - _MAX_PERIODS} more" * (len(finding.periods) > _MAX_PERIODS)
    when = "Throughout" if finding.throughout else ", ".join(periods) + more
    return [
        finding.flag.capitalize(),
        finding.where[0].upper() + finding.where[1:],
        when,
        f"{finding.cause} {finding.remedy}",
    ]


def _format_period(start_text: str, end_text: str) -> str:
    if "T" not in start_text:
        return f"{start_text} to {end_text}"
    start, end = datetime.fromisoformat(start_text), datetime.fromisoformat(end_text)
    clock = "%H:%M:%S" if start.second or end.second else "%H:%M"
    end_day = f"{end.day} {end:%b} " * (end.date() != start.date())
    return f"{start.day} {start:%b} {start:{clock}}\N{EN DASH}{end_day}{end:{clock}}"


def factors_section(cells: SurveyCells) -> Section:
    classes = cells.survey.classes
    columns = [Column("Class"), *(Column(vehicles.name) for vehicles in classes)]
    rows = [Row(["PCU for each vehicle", *cells.factors])]
    assumed = ", ".join(vehicles.name for vehicles in classes if vehicles.is_pcu_assumed)
    note = f"No factor was given for {assumed}, so 1 is assumed." if assumed else ""
    table = Table("", columns, rows, note)
    return Section("Passenger-car units", [table] * bool(cells.survey.stations), "PCU factors")


def method_section(count: Count, survey: Survey) -> Section:
    details = survey.details
    windows = f", within {details.morning} for the morning and {details.evening} for the evening"
    facts = {
        "Counting": "Road users were detected and followed in the video automatically. Each is counted when the "
        "bottom of its outline passes a line."
        + " A turning movement is timed as it enters the junction."
        * bool(survey.junction),
        "Vehicles": "Totals, peak hours, speeds and passenger-car units (PCU) are of motor vehicles. Pedestrians and "
        "cyclists are listed separately. A truck is a goods vehicle of more than 3.5 t, as far as its size shows.",
        "Heavy": f"The share of motor vehicles in these classes: {', '.join(details.heavy) or 'none'}."
        if survey.has_heavy_share
        else f"No share is given, since the class of {survey.unclassified_share:.0%} of the vehicles is not known.",
        "Peak hour": "The busiest four quarters of an hour in a row that were all counted in full"
        f"{windows * survey.calendar.is_dated}.",
        "PHF": "The peak-hour factor: the hour's volume, divided by four times that of its busiest quarter.",
        "Gaps": "Time that has no video or a frozen or covered view, or that was excluded, is never filled in. "
        f"A quarter of an hour that lacks up to {TOLERATED_GAP_SHARE * QUARTER_S:g} s of video "
        f"({TOLERATED_GAP_SHARE:.0%}) is taken as counted in full, and has a note. A total that lacks more is shaded.",
        "Software": f"Tallycam, with the detector {Path(count.detector).name}.",
    }
    return Section("Method", [Facts(facts)])


def editing_section() -> Section:
    text = (
        "The counts by movement or direction and class are plain numbers, and so are speeds. Totals, shares and PCU "
        "are formulas, which follow if you change a count or a yellow PCU factor. The times of the peak hours and the "
        "notes do not. The sheets with grey tabs hold the data of the CSV files, in which “total” includes pedestrians "
        "and cyclists."
    )
    return Section("Using this workbook", [Paragraph(text)], "Guide", Medium.WORKBOOK)
