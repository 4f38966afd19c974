"""Writing all of a count's files into its study's folder."""

from collections.abc import Mapping
from pathlib import Path

from tallycam.errors import TallycamError
from tallycam.files import atomic_write
from tallycam.messages import Message
from tallycam.output.pages import write_page
from tallycam.output.report import Report, ReportTable
from tallycam.traffic.exports.page import render_report
from tallycam.traffic.exports.utdf import format_utdf
from tallycam.traffic.results.count import VideoCount
from tallycam.traffic.results.tables import all_tables


def write_exports(count: VideoCount, folder: Path) -> list[Path]:
    tables = all_tables(count)
    table_files = write_tables(count, folder, tables)
    page, workbook = folder / "report.html", folder / "study.xlsx"
    write_page(page, render_report(count, tables))
    figures = {"detector": count.detector, **count.models, "share that fits no movement": count.unmatched_share}
    sheets = {name.capitalize(): table for name, table in tables.items()}
    Report(count.scene.name or "Traffic count", sheets, figures=figures, notices=count.notices).write(workbook)
    return [page, workbook, *table_files]


def write_tables(count: VideoCount, folder: Path, tables: Mapping[str, ReportTable] | None = None) -> list[Path]:
    """Write the CSV and UTDF files alone."""
    tables, texts = tables or all_tables(count), {}
    if count.scene.legs:
        try:
            texts["utdf.csv"], texts["utdf-notes.txt"] = format_utdf(count)
        except TallycamError as error:
            count.notices.append(Message("No UTDF file was written: ", error.message))
    for name, table in tables.items():
        Report(name, {name: table}).write(folder / f"{name}.csv")
    for name, text in texts.items():
        with atomic_write(folder / name) as draft:
            draft.write_bytes(text.encode())
    return [*(folder / f"{name}.csv" for name in tables), *(folder / name for name in texts)]
