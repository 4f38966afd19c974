"""A report as data, which can be printed or written as CSV, XLSX, JSON or a page with charts."""

import json
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime
from os import PathLike
from pathlib import Path

from tallycam.errors import FileError
from tallycam.files import atomic_write
from tallycam.messages import Interface, render
from tallycam.output.charts import Chart
from tallycam.output.tables import format_cell, format_csv


@dataclass(frozen=True)
class ReportTable:
    header: Sequence[str]
    rows: Sequence[Sequence[object]]
    narrow_header: Sequence[Sequence[str]] = ()  # on several lines, for a terminal


@dataclass(frozen=True)
class Report:
    title: str
    tables: Mapping[str, ReportTable]  # The first is the main one, and all that a CSV file holds.
    subtitle: str = ""
    figures: Mapping[str, object] = field(default_factory=dict)
    notices: Sequence[str] = ()
    charts: Sequence[Chart] = ()
    template: tuple[str, str] = ("tallycam.output", "report.html")  # a package and a name

    @property
    def table(self) -> ReportTable:
        return next(iter(self.tables.values()))

    def as_json(self) -> dict[str, object]:
        tables = {
            name: [dict(zip(table.header, map(_to_json_value, row), strict=True)) for row in table.rows]
            for name, table in self.tables.items()
        }
        figures = {name: _to_json_value(value) for name, value in self.figures.items()}
        return {"title": self.title, "figures": figures, "tables": tables, "notices": list(self.notices)}

    def as_csv(self) -> str:
        rows = (
            [format_cell(cell) if isinstance(cell, date) else _to_json_value(cell) for cell in row]
            for row in self.table.rows
        )
        return format_csv([self.table.header, *rows])

    def as_html(self) -> str:
        from tallycam.output.pages import render_page

        return render_page(*self.template, **vars(self) | {"charts": self.render_charts()})

    def render_charts(self) -> list[tuple[str, str]]:
        """Each as an <svg> element, with its caption."""
        from tallycam.output.chart_svg import render_chart

        return [(render_chart(chart), chart.description) for chart in self.charts]

    def write(self, out: str | PathLike[str]) -> None:
        """The name's ending chooses the format."""
        path = Path(out)
        if path.suffix.lower() == ".xlsx":
            from tallycam.output.workbook import write_workbook

            notices = ([render(notice, Interface.FILE)] for notice in self.notices)
            about = [[self.title, self.subtitle], *self.figures.items(), *notices]
            write_workbook(
                path, {name: [table.header, *table.rows] for name, table in self.tables.items()} | {"About": about}
            )
            return
        texts: dict[str, Callable[[], str]] = {
            ".csv": lambda: f"\ufeff{self.as_csv()}",  # Without the mark, Excel garbles every accent.
            ".html": self.as_html,
            ".json": lambda: json.dumps(self.as_json()),
        }
        if path.suffix.lower() not in texts:
            raise FileError(path, f"a report's name must end in .xlsx, {', '.join(texts)}")
        with atomic_write(path) as draft:
            draft.write_text(texts[path.suffix.lower()](), "utf-8", errors="replace")


def _to_json_value(cell: object) -> object:
    if isinstance(cell, float):
        return round(cell, 4) if math.isfinite(cell) else None
    if isinstance(cell, datetime):
        return cell.isoformat(timespec="seconds")
    return cell.isoformat() if isinstance(cell, date) else None if isinstance(cell, bytes) else cell
