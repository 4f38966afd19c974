"""The tables of the CSV files, as the workbook's data sheets and as the report's appendices."""

import re
from collections.abc import Mapping
from datetime import datetime, timedelta

from tallycam.messages import Interface, render
from tallycam.output.document import Medium, Section, Table
from tallycam.output.report import ReportTable
from tallycam.output.workbook import MAX_ROWS
from tallycam.traffic.events.intervals import QUARTER_S
from tallycam.traffic.results.count import Count

_TIME_COLUMNS = ("start", "end", "time", "peak_hour", "made_at", "longest_at")
_MAX_PAGE_ROWS, _MAX_PDF_ROWS = 400, 50  # Longer tables are in the workbook alone.
_UNITS = {"_kmh": " (km/h)", "_mph": " (mph)", "_s": " (s)"}


def list_data_sheets(count: Count, tables: Mapping[str, ReportTable], changes_clocks: bool) -> list[Table]:
    """Times are real dates on the local clock. Where that is ambiguous, a last column has the offset from UTC."""
    sheets, notices = [], [render(notice, Interface.FILE) for notice in count.notices]
    for name, table in tables.items():
        if len(table.rows) >= MAX_ROWS:
            notices.append(f"{name}.csv has more rows than a sheet holds, so it is not in this workbook.")
            continue
        times = [index for index, title in enumerate(table.header) if title in _TIME_COLUMNS]
        has_offset, rows = changes_clocks and bool(times), []
        for row in table.rows:
            cells = list(row)
            for index in times:
                cells[index] = _parse_time(cells[index])
            if has_offset:
                cells.append(f"{moment:%z}" if isinstance(moment := cells[times[0]], datetime) else None)
            rows.append(cells)
        sheets.append(Table.from_rows(name.capitalize(), [*table.header, *["utc_offset"] * has_offset], rows))
    figures = {"detector": count.detector, **count.models, "share that fits no movement": count.unmatched_share}
    about = [*figures.items(), *([notice, None] for notice in notices)]
    return [*sheets, Table.from_rows("About", [count.scene.name or "Traffic count", ""], about)]


def _parse_time(text: object) -> object:
    if not isinstance(text, str):
        return text
    if text[10:11] == "T":
        return datetime.fromisoformat(text)
    parts = re.fullmatch(r"(\d+):(\d\d):([\d.]+)", text)
    return timedelta(hours=int(parts[1]), minutes=int(parts[2]), seconds=float(parts[3])) if parts else text


def data_sections(count: Count, tables: Mapping[str, ReportTable]) -> list[Section]:
    appendices = [
        ("zones", "Zones", Medium.READING),
        ("lanes", "Lanes", Medium.PAGE),
        *[("intervals", "The count's own intervals", Medium.PAGE)] * (count.interval_s != QUARTER_S),
        ("corrections", "Corrections", Medium.READING),
        ("timeline", "Videos", Medium.PAGE),
    ]
    models = [Table.from_rows("", ["Model", "SHA-256"], count.models.items())] * bool(count.models)
    sections = [
        Section(
            title,
            [_word_table(count, table)],
            media=media if len(table.rows) <= _MAX_PDF_ROWS else Medium.PAGE,
            is_appendix=True,
        )
        for name, title, media in appendices
        if (table := tables.get(name)) and 0 < len(table.rows) <= _MAX_PAGE_ROWS
    ]
    return [*sections, Section("Models", models, media=Medium.PAGE, is_appendix=True)]


def _word_table(count: Count, table: ReportTable) -> Table:
    """Return the table with words for headers, shorter times, and no column that is empty throughout."""
    hidden = {"end", *["raw_total"] * (not count.corrections)}
    hidden |= {title.replace("_mph", "_kmh") for title in table.header if title.endswith("_mph")}
    columns = [
        index
        for index, title in enumerate(table.header)
        if title not in hidden and any(row[index] not in (None, "") for row in table.rows)
    ]
    times = {index for index in columns if table.header[index] in _TIME_COLUMNS}
    header = [title if title in count.classes else _word_title(title) for title in table.header]
    rows = [
        [str(row[i])[:19].replace("T", " ") if i in times and row[i] else row[i] for i in columns] for row in table.rows
    ]
    return Table.from_rows("", [header[index] for index in columns], rows)


def _word_title(title: str) -> str:
    for suffix, unit in _UNITS.items():
        title = title.removesuffix(suffix) + unit * title.endswith(suffix)
    return title.replace("p85_", "85th percentile ").replace("_", " ").capitalize()
