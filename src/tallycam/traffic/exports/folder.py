"""Writing all of a count's files into its study's folder."""

from pathlib import Path

from tallycam.errors import TallycamError
from tallycam.files import replacing
from tallycam.output.pages import write_page
from tallycam.output.report import Report
from tallycam.progress import Progress
from tallycam.traffic.exports.page import report_page
from tallycam.traffic.exports.proof import proof
from tallycam.traffic.exports.tables import all_tables
from tallycam.traffic.exports.utdf import utdf
from tallycam.traffic.results import Count


def write_exports(count: Count, folder: Path, progress: Progress) -> list[Path]:
    pictures, tables, texts = proof(count, progress), all_tables(count), {}
    if count.scene.legs:
        try:
            texts["utdf.csv"], texts["utdf-notes.txt"] = utdf(count)
        except TallycamError as error:
            count.notices.append(f"No UTDF file was written: {error}.")
    page, workbook = folder / "report.html", folder / "study.xlsx"
    write_page(page, report_page(count, tables, pictures))
    facts = {"detector": count.detector, **count.models, "share that fits no movement": count.unmatched_share}
    sheets = {name.capitalize(): table for name, table in tables.items()}
    Report(count.scene.name or "Traffic count", sheets, figures=facts, notices=count.notices).write(workbook)
    for name, table in tables.items():
        Report(name, {name: table}).write(folder / f"{name}.csv")
    for name, text in texts.items():
        with replacing(folder / name) as draft:
            draft.write_bytes(text.encode())
    return [page, workbook, *(folder / f"{name}.csv" for name in tables), *(folder / name for name in texts)]
