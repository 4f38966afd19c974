"""Writing all of a count's files into its study's folder."""

from collections.abc import Mapping
from pathlib import Path

from tallycam.errors import TallycamError
from tallycam.files import atomic_write
from tallycam.messages import Message
from tallycam.output.report import Report, ReportTable
from tallycam.traffic.exports.utdf import format_utdf
from tallycam.traffic.results.count import VideoCount
from tallycam.traffic.results.survey.survey import Survey
from tallycam.traffic.results.survey.tables import list_survey_tables
from tallycam.traffic.results.tables import all_tables

_SHOWN_LETTERS = 12


def write_exports(count: VideoCount, folder: Path) -> list[Path]:
    # These are slow to load, and a correction needs none of them.
    from tallycam.output.document_page import render_document_page
    from tallycam.output.document_pdf import write_document_pdf
    from tallycam.output.document_workbook import write_document_workbook
    from tallycam.output.pages import write_page
    from tallycam.traffic.exports.report import build_report
    from tallycam.traffic.exports.sections.data import list_data_sheets

    survey, tables = Survey(count), all_tables(count)
    document = build_report(count, survey, tables)
    table_files = _write_table_files(count, folder, tables | _list_survey_tables(survey))
    page, pdf, workbook = folder / "report.html", folder / "report.pdf", folder / "study.xlsx"
    write_page(page, render_document_page(document))
    if letters := write_document_pdf(pdf, document):
        count.notices.append(
            f"No font on this machine has the letters {letters[:_SHOWN_LETTERS]}, so the PDF may show boxes. "
            "Install a font for their script, such as Noto, and write the report again."
        )
    write_document_workbook(workbook, document, list_data_sheets(count, tables, survey.calendar.changes_clocks))
    return [page, pdf, workbook, *table_files]


def _list_survey_tables(survey: Survey) -> dict[str, ReportTable]:
    return {name: table for name, table in list_survey_tables(survey).items() if table.rows}


def _write_table_files(count: VideoCount, folder: Path, tables: Mapping[str, ReportTable]) -> list[Path]:
    texts = {}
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
