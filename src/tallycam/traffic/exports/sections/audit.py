"""The report's statement of accuracy, from the audit."""

from tallycam.output.cells import Cell, CellFormat
from tallycam.output.document import Block, Medium, Paragraph, Section, Table
from tallycam.output.tables import Share
from tallycam.traffic.audit import wording
from tallycam.traffic.audit.estimate import AuditResult, AuditState
from tallycam.traffic.exports.sections.count_sheet import moment_cell
from tallycam.traffic.results.count import VideoCount

_PERIOD_HEADER = ("Period", "Start", "Length (s)", "Counted by", "By hand", "Automatic", "Errors")


def audit_sections(count: VideoCount) -> list[Section]:
    if (audit := count.audit) is None:
        return []
    is_finished = audit.state is AuditState.FINISHED
    blocks: list[Block] = [Paragraph(text, is_warning=not is_finished) for text in wording.describe_findings(audit)]
    if audit.periods:
        rows = (
            [Cell(float(cell), CellFormat.PERCENT) if isinstance(cell, Share) else cell for cell in row]
            for row in wording.list_rows(audit)
        )
        blocks.append(
            Table.from_rows("Error against a manual count", wording.HEADER, rows, wording.describe_method(audit))
        )
    blocks += [Paragraph(text, is_warning=True) for text in wording.describe_cautions(audit)]
    periods = [_list_periods(count, audit)] if audit.periods else []
    return [
        Section("Accuracy", blocks),
        Section("Audited periods", periods, media=Medium.PAGE | Medium.WORKBOOK, is_appendix=True),
    ]


def _list_periods(count: VideoCount, audit: AuditResult) -> Table:
    rows = (
        [
            period.number,
            moment_cell(count.footage.timeline, period.start_s),
            round(period.end_s - period.start_s),
            period.by,
            *period.difference[:3],
        ]
        for period in audit.periods
    )
    return Table.from_rows("", _PERIOD_HEADER, rows, "Errors are summed over the directions or movements, and classes.")
