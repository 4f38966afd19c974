"""The report for the client, as one document from which the page, the PDF and the workbook are written."""

from collections.abc import Mapping

from tallycam.output.document import Document, Section
from tallycam.output.report import ReportTable
from tallycam.traffic.exports.sections import summary
from tallycam.traffic.exports.sections.audit import audit_sections
from tallycam.traffic.exports.sections.banned_turns import banned_turn_sections
from tallycam.traffic.exports.sections.crossings import crossing_sections
from tallycam.traffic.exports.sections.data import data_sections
from tallycam.traffic.exports.sections.junction import junction_sections
from tallycam.traffic.exports.sections.lines import line_sections
from tallycam.traffic.exports.sections.proof import proof_sections
from tallycam.traffic.exports.sections.queues import queue_sections
from tallycam.traffic.exports.sections.tally import SurveyCells
from tallycam.traffic.exports.site_drawing import draw_site
from tallycam.traffic.results.count import VideoCount
from tallycam.traffic.results.survey.survey import Survey
from tallycam.traffic.scene.details import Paper


def build_report(count: VideoCount, survey: Survey, tables: Mapping[str, ReportTable]) -> Document:
    cells, details = SurveyCells(survey), survey.details
    sections = [
        summary.summary_section(count, cells, draw_site(count)),
        *list_volume_sections(cells),
        *banned_turn_sections(count),
        *queue_sections(count),
        *audit_sections(count),
        summary.method_section(count, survey),
        summary.editing_section(),
        *data_sections(count, tables),
        *proof_sections(count),
    ]
    return Document(
        count.scene.name or details.place or count.footage.timeline.videos[0].path.stem,
        f"{'Turning count' if survey.junction else 'Traffic count'}, {summary.describe_dates(survey)}",
        sections,
        details.logo_png,
        details.paper is Paper.LETTER,
    )


def list_volume_sections(cells: SurveyCells) -> list[Section]:
    survey = cells.survey
    return [
        *(junction_sections(cells, survey.junction) if survey.junction else ()),
        *(section for number, line in enumerate(survey.lines, 1) for section in line_sections(cells, line, number)),
        *crossing_sections(cells),
        summary.factors_section(cells),
    ]
