"""The spreadsheet for manual counts: writing a blank one, and reading one that is filled in."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from datetime import timedelta
from pathlib import Path

from tallycam.errors import FileError
from tallycam.output.report import ReportTable
from tallycam.tabular.header import NoHeaderError, normalise_header
from tallycam.tabular.table import InputTable, Reading, read_table
from tallycam.text import short_list
from tallycam.traffic.audit.flows import AuditFlow, list_left_out_flows
from tallycam.traffic.audit.record import AuditPeriod, AuditRecord, Tally
from tallycam.traffic.tracks.timeline import Timeline

PERIOD_COLUMNS = ("Period", "Start", "End", "Video", "Starts in video", "Ends in video")
_ALIASES = {
    "id": ["period periodnumber"],
    "place": ["lineorleg", "line leg from approach"],
    "route": ["directionorexit", "direction exit to", "turn movement"],
    "class": ["class"],
    "count": ["count"],
    "sample": ["sample"],
}
_IGNORED = {*map(normalise_header, PERIOD_COLUMNS), "turn", "total", "note", "notes", "comment", "comments"}
_MAX_CELL = 9999


def describe_period(period: AuditPeriod, timeline: Timeline) -> list[object]:
    """Return the cells under `PERIOD_COLUMNS`. A period may go on into the next video."""
    first, last = timeline.video_at(period.start_s), timeline.video_at(period.end_s - 0.01)
    offsets_s = period.start_s - first.start_s, period.end_s - last.start_s
    return [
        period.number,
        *map(timeline.format_time, (period.start_s, period.end_s)),
        ", then ".join(dict.fromkeys(map(timeline.video_name, (first, last)))),
        *(re.sub(r"(\.\d)\d*", r"\1", str(timedelta(seconds=round(offset_s, 1)))) for offset_s in offsets_s),
    ]


def build_blank_sheet(record: AuditRecord, flows: Sequence[AuditFlow], timeline: Timeline) -> ReportTable:
    """It has a row for each flow in each period that is still to be counted, and nothing of the automatic count."""
    blanks = [None] * len(record.class_names)
    rows = [
        [*describe_period(period, timeline), flow.place, flow.route, *blanks, _name_sample(record)]
        for period in record.periods
        if not period.manual_counts
        for flow in flows
        if flow.key not in list_left_out_flows(record, (period.start_s, period.end_s))
    ]
    classes = [f"{name} (class)" if _is_reserved(name) else name for name in record.class_names]
    return ReportTable([*PERIOD_COLUMNS, "Line or leg", "Direction or exit", *classes, "Sample"], rows)


def read_sheet(
    path: Path, reading: Reading, record: AuditRecord, flows: Sequence[AuditFlow], groups: Mapping[str, str]
) -> dict[int, list[Tally]]:
    """Return the tallies by period. A period whose cells are all blank has not been counted; in others, blank is 0."""
    try:
        table = read_table(path, _ALIASES, reading)
    except NoHeaderError:
        raise FileError(path, "has no column called Period; fill in the audit's own blank sheet") from None
    classes = {name.casefold(): name for name in (*record.class_names, *groups.values())}
    class_columns = {} if "class" in table.columns else _find_class_columns(table, classes)
    numbers = {str(period.number): period.number for period in record.periods}
    counts: dict[int, Counter[tuple[str, str]]] = defaultdict(Counter)
    for (line, row), (_, cells) in zip(table.rows(), table.lines, strict=True):
        figures = {name: cells[column] for name, column in class_columns.items()}
        if "class" in row and row.get("count"):
            if (name := classes.get(row["class"].casefold())) is None:
                raise table.error(line, f"{row['class'][:40]!r} is none of the classes {short_list(classes.values())}")
            figures = {name: row["count"]}
        if not any(figures.values()):
            continue
        if row.get("sample") not in (None, "", _name_sample(record)):
            raise table.error(line, "it belongs to another sample, whose periods are not this one's")
        if (number := numbers.get(row["id"].removesuffix(".0"))) is None:
            raise table.error(line, f"the period must be a number from 1 to {len(numbers)}, not {row['id'][:40]!r}")
        key, period_counts = _find_flow(table, line, row, flows).key, counts[number]
        for name, text in figures.items():
            if (key, name) in period_counts:
                raise table.error(line, f"an earlier line has the same period, route and class ({name})")
            if text:
                period_counts[key, name] = _parse_count(table, line, text)
    if not counts:
        raise FileError(path, "holds no counts. Write 0 in a period in which nothing passed")
    return {
        number: [Tally(key, name, None, road_users) for (key, name), road_users in sorted((+cells).items())]
        for number, cells in counts.items()
    }


def _name_sample(record: AuditRecord) -> str:
    """The letter keeps a spreadsheet from taking it for a number."""
    return f"S{record.id}"


def _is_reserved(header: str) -> bool:
    return normalise_header(header) in _IGNORED.union(*(rank.split() for ranks in _ALIASES.values() for rank in ranks))


def _find_class_columns(table: InputTable, classes: Mapping[str, str]) -> dict[str, int]:
    """A column of figures that is no class is refused, because leaving it out would change the manual count."""
    found: dict[str, int] = {}
    for column, header in enumerate(table.header):
        if column in table.columns.values() or (_is_reserved(header) and not header.endswith(" (class)")):
            continue
        name = next(filter(None, map(classes.get, _list_spellings(header))), None)
        if name in found:
            raise FileError(table.path, f"has two columns for the class {name}")
        if name:
            found[name] = column
        elif any(cells[column].isdecimal() and int(cells[column][:9]) for _, cells in table.lines):
            known = short_list(classes.values(), 12)
            raise FileError(table.path, f"the column {header[:40]!r} is none of the audit's classes: {known}")
    return found


def _list_spellings(header: str) -> Iterator[str]:
    name = header.removesuffix(" (class)").casefold()
    yield from (name, name.removesuffix("s"), name.removesuffix("es"))


def _find_flow(table: InputTable, line: int, row: Mapping[str, str], flows: Sequence[AuditFlow]) -> AuditFlow:
    """The place may be left out if there is only one, and a turn may stand for its exit."""
    place, route = row.get("place", ""), row.get("route", "")
    at_place = [flow for flow in flows if place.casefold() in ("", flow.place.casefold())]
    matches = (
        [flow for flow in at_place if (flow.place, flow.route) == (place, route)]
        or [flow for flow in at_place if route.casefold() == flow.route.casefold()]
        or [flow for flow in at_place if route.casefold() == (flow.turn or flow.direction).casefold()]
    )
    if len(matches) != 1:
        known = short_list((f"{flow.place} / {flow.route}" for flow in at_place or flows), 8)
        raise table.error(line, f"{place[:40]!r} / {route[:40]!r} is not exactly one of the audit's routes: {known}")
    return matches[0]


def _parse_count(table: InputTable, line: int, text: str) -> int:
    if not (whole := re.fullmatch(r"(\d{1,4})(?:[.,]00?)?", text)):
        raise table.error(line, f"{text[:40]!r} is not a whole number from 0 to {_MAX_CELL}")
    return int(whole[1])
