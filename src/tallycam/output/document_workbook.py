"""A document as a workbook, with real dates, formulas that carry their values, and the spreadsheet's own charts."""

import io
import itertools
import math
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from pathlib import Path
from typing import Any

import xlsxwriter
from xlsxwriter.exceptions import FileCreateError
from xlsxwriter.image import Image

from tallycam.errors import FileError
from tallycam.files import atomic_write
from tallycam.output.cells import Cell, format_value
from tallycam.output.charts import LIGHT_GREY, LIGHT_ORANGE, PALETTE
from tallycam.output.document import Block, Document, Facts, Medium, Paragraph, Row, RowKind, Section, SideBySide, Table
from tallycam.output.document_layout import find_group_starts, find_number_columns, list_column_groups
from tallycam.output.formulas import CellAddresses, quote_sheet
from tallycam.output.sheet_widths import MIN_SHEET_LETTERS, count_lines, has_spilling_text, measure_columns
from tallycam.output.tables import Share
from tallycam.output.workbook import MAX_COLUMNS, MAX_ROWS, sheet_names, write_text

_HEADER_FILL, _MUTED, _EDGE = "#E8EEF2", "#5B6875", "#9AA7B3"
_ROW_FILLS = {RowKind.SUBTOTAL: "#F4F7F9", RowKind.TOTAL: _HEADER_FILL}
_PLAIN_FORMATS = {Share: "0%", datetime: "yyyy-mm-dd hh:mm:ss", date: "yyyy-mm-dd", timedelta: "[h]:mm:ss"}
_MAX_UPRIGHT_LETTERS, _MAX_SIDEWAYS_LETTERS = 135, 330
_LONG_TABLE_ROWS, _CHART_ROWS, _LINE_PT = 30, 17, 14.5
_FONT = {"font_name": "Arial", "font_size": 10}
_LOGO_PX = (170, 54)
_LETTER, _A4 = 1, 9


@dataclass(frozen=True)
class _Sheet:
    name: str
    section: Section
    is_bare: bool  # It holds one table from its first row on, so that programs can read it.
    blocks: list[tuple[int, Block]]  # each with its first row


def write_document_workbook(path: Path, document: Document, data: Sequence[Table] = ()) -> None:
    """Each section is a sheet, and so is each table of `data`, with its header in the first row."""
    sections = document.sections_for(Medium.WORKBOOK)
    bare = [Section(table.title, [Table("", table.columns, table.rows, label_columns=0)]) for table in data]
    # The data's sheets choose their names first, since programs look for them by name.
    names = sheet_names(section.sheet or section.title for section in (*bare, *sections))
    addresses = CellAddresses()
    sheets = [_lay_out(*pair, False, addresses) for pair in zip(names[len(bare) :], sections, strict=True)]
    sheets += [_lay_out(*pair, True, addresses) for pair in zip(names, bare, strict=False)]
    for sheet in sheets:
        for top, block in sheet.blocks:
            if isinstance(block, Table) and (top + _count_rows(block) > MAX_ROWS or len(block.columns) > MAX_COLUMNS):
                raise FileError(path, f"{sheet.name} has more rows or columns than a spreadsheet holds")
    with atomic_write(path) as draft, tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        content = io.BytesIO()
        options = {"constant_memory": True, "tmpdir": scratch, "remove_timezone": True}
        book = xlsxwriter.Workbook(content, options | {"default_format_properties": _FONT})
        book.set_properties({"title": document.title[:255]})
        styles = _Styles(book)
        for sheet in sheets:
            writer = _SheetWriter(book, sheet, styles, addresses)
            writer.write(document, is_first=sheet is sheets[0])
            if sheet is sheets[0]:
                writer.write_contents([other for other in sheets[1:] if not other.is_bare])
        try:
            book.close()
        except FileCreateError as error:
            raise error.args[0] from None  # This is the OSError, which `atomic_write` turns into a message.
        draft.write_bytes(content.getbuffer())


def _lay_out(name: str, section: Section, is_bare: bool, addresses: CellAddresses) -> _Sheet:
    top, blocks = 0 if is_bare else 3, []
    for block in _flatten(section.blocks):
        blocks.append((top, block))
        if isinstance(block, Table) and not is_bare:
            for row, table_row in enumerate(block.rows, start=top + _count_header_rows(block)):
                addresses.place(table_row.cells, name, row)
        elif isinstance(block, Facts):
            for row, value in enumerate(block.values.values(), start=top):
                addresses.place([None, value], name, row)
        top += _count_rows(block) + 1
    return _Sheet(name, section, is_bare, blocks)


def _flatten(blocks: Sequence[Block]) -> Iterator[Block]:
    for block in blocks:
        if isinstance(block, SideBySide):
            yield from _flatten([inner for column in block.columns for inner in column])
        elif isinstance(block, Facts | Table) or (isinstance(block, Paragraph) and not block.is_caption):
            yield block


def _count_header_rows(table: Table) -> int:
    return bool(table.title) + _CHART_ROWS * bool(table.chart) + bool(list_column_groups(table.columns)) + 1


def _count_rows(block: Block) -> int:
    if isinstance(block, Table):
        return _count_header_rows(block) + len(block.rows) + bool(block.note)
    return len(block.values) if isinstance(block, Facts) else 1


class _Styles:
    def __init__(self, book: Any) -> None:
        self._book, self._formats = book, dict[object, Any]()

    def get(self, **properties: object) -> Any:
        if (key := tuple(properties.items())) not in self._formats:
            self._formats[key] = self._book.add_format({name: value for name, value in key if value})
        return self._formats[key]


class _SheetWriter:
    """Writes from top to bottom, since finished rows leave memory."""

    def __init__(self, book: Any, sheet: _Sheet, styles: _Styles, addresses: CellAddresses) -> None:
        self._book, self._layout, self._styles, self._addresses = book, sheet, styles, addresses
        self._sheet = book.add_worksheet(sheet.name)
        self._widths = measure_columns([block for _, block in sheet.blocks])

    def write(self, document: Document, is_first: bool) -> None:
        sheet, layout = self._sheet, self._layout
        for column, letters in enumerate(self._widths):
            sheet.set_column(column, column, letters)
        if sum(self._widths) > _MAX_UPRIGHT_LETTERS:
            sheet.set_landscape()
        sheet.set_paper(_LETTER if document.is_letter_size else _A4)
        sheet.set_margins(0.4, 0.4, 0.5, 0.6)
        sheet.fit_to_pages(math.ceil(sum(self._widths) / _MAX_SIDEWAYS_LETTERS), 0)
        sheet.set_footer("&L&8&A&R&8Page &P of &N")
        if layout.is_bare:
            sheet.set_tab_color(LIGHT_GREY)
        else:
            sheet.hide_gridlines(2)
            sheet.set_row(0, 26)
            title = document.title if is_first else layout.section.title
            subtitle = document.subtitle if is_first else f"{document.title}. {document.subtitle}"
            write_text(sheet, 0, 0, title, self._styles.get(bold=True, font_size=16, font_color=PALETTE[0]))
            write_text(sheet, 1, 0, subtitle, self._styles.get(font_color=_MUTED))
        if is_first and document.logo_png:
            self._insert_logo(document.logo_png)
        for top, block in layout.blocks:
            if isinstance(block, Paragraph):
                self._write_across(top, 0, block.text, bg_color=block.is_warning and LIGHT_ORANGE)
            elif isinstance(block, Facts):
                self._write_facts(top, block)
            elif isinstance(block, Table):
                self._write_table(top, block)

    def write_contents(self, sheets: Sequence[_Sheet]) -> None:
        top = max((top + _count_rows(block) for top, block in self._layout.blocks), default=2) + 1
        write_text(self._sheet, top, 0, "Contents", self._styles.get(bold=True, font_size=12))
        style = self._styles.get(font_color=PALETTE[0], underline=1)
        for row, sheet in enumerate(sheets, start=top + 1):
            self._sheet.write_url(row, 0, f"internal:{quote_sheet(sheet.name)}A1", style, sheet.name)
            write_text(self._sheet, row, 1, sheet.section.title, None)

    def _insert_logo(self, png: bytes) -> None:
        logo = Image(io.BytesIO(png))
        scale = min(_LOGO_PX[0] / logo.width, _LOGO_PX[1] / logo.height)
        left_px = max(0, 7 * sum(self._widths) - scale * logo.width)
        options = {"image_data": io.BytesIO(png), "x_scale": scale, "y_scale": scale, "x_offset": round(left_px)}
        self._sheet.insert_image(0, 0, "logo.png", options | {"description": "Logo"})

    def _write_across(self, row: int, first: int, text: str, **look: object) -> None:
        """Wrap a text across the columns that fit on a screen."""
        last = first + 1
        while last + 1 < len(self._widths) and sum(self._widths[first : last + 1]) < MIN_SHEET_LETTERS:
            last += 1
        style = self._styles.get(**look | {"text_wrap": True, "valign": "top"})
        self._fit_height(row, count_lines(text, sum(self._widths[first : last + 1])))
        self._sheet.merge_range(row, first, row, last, "", style)
        write_text(self._sheet, row, first, text, style)

    def _fit_height(self, row: int, lines: int) -> None:
        if lines > 1:
            self._sheet.set_row(row, min(409, _LINE_PT * lines))

    def _write_facts(self, top: int, facts: Facts) -> None:
        for row, (label, value) in enumerate(facts.values.items(), start=top):
            write_text(self._sheet, row, 0, label, self._styles.get(font_color=_MUTED, valign="top"))
            if isinstance(value, str):
                self._write_across(row, 1, value, bold=facts.is_headline)
            else:
                self._write_cell(row, 1, value, {"bold": facts.is_headline, "align": "left"})

    def _write_table(self, top: int, table: Table) -> None:
        first_row = top + _count_header_rows(table)
        if table.title:
            write_text(self._sheet, top, 0, table.title, self._styles.get(bold=True, font_size=12))
        if table.chart:
            self._insert_chart(top + bool(table.title), first_row, table)
        self._write_header(first_row - 1, table)
        if self._layout.is_bare:
            self._sheet.autofilter(0, 0, len(table.rows), len(table.columns) - 1)
            self._write_data(table.rows)
        else:
            self._write_rows(first_row, table)
        if table.note:
            self._write_across(first_row + len(table.rows), 0, table.note, font_color=_MUTED)
        # Frozen rows would fill the screen if a chart or another table lay above the header.
        if len(self._layout.blocks) == 1 and not table.chart:
            self._sheet.freeze_panes(first_row, table.label_columns)
            self._sheet.repeat_rows(top, first_row - 1)
            self._sheet.repeat_columns(0, max(0, table.label_columns - 1))
        elif len(table.rows) > _LONG_TABLE_ROWS:
            self._sheet.repeat_rows(first_row - 1)

    def _write_header(self, row: int, table: Table) -> None:
        look = {"bold": True, "bg_color": _HEADER_FILL, "text_wrap": True, "left_color": _EDGE}
        groups, starts, first, lines = list_column_groups(table.columns), find_group_starts(table.columns), 0, 1
        for name, span in groups:
            style = self._styles.get(**look, align="center", left=first in starts)
            if span > 1:
                self._sheet.merge_range(row - 1, first, row - 1, first + span - 1, "", style)
            write_text(self._sheet, row - 1, first, name, style)
            lines, first = max(lines, count_lines(name, sum(self._widths[first : first + span]))), first + span
        self._fit_height(row - 1, lines)
        self._fit_height(row, max(map(count_lines, (column.title for column in table.columns), self._widths)))
        for index, (column, alignment) in enumerate(zip(table.columns, _align_columns(table), strict=True)):
            style = self._styles.get(**look, bottom=1, left=index in starts, **alignment)
            write_text(self._sheet, row, index, column.title, style)

    def _write_rows(self, first_row: int, table: Table) -> None:
        starts, alignments = find_group_starts(table.columns), _align_columns(table)
        spills = has_spilling_text(table, [block for _, block in self._layout.blocks])
        for row, table_row in enumerate(table.rows, start=first_row):
            fill = LIGHT_ORANGE if table_row.is_incomplete else _ROW_FILLS.get(table_row.kind)
            texts = zip(table_row.cells[: len(table.columns) - spills], self._widths, strict=False)
            self._fit_height(row, max((count_lines(*pair) for pair in texts if isinstance(pair[0], str)), default=1))
            for index, (column, cell) in enumerate(zip(table.columns, table_row.cells, strict=True)):
                look = {
                    "bold": column.is_total or table_row.kind is not RowKind.BODY,
                    "bg_color": fill,
                    "left": index in starts,
                    "left_color": _EDGE,
                    "bottom": 1,
                    "bottom_color": LIGHT_GREY,
                    "valign": "top",
                    **alignments[index],
                    "text_wrap": isinstance(cell, str),
                }
                if spills and index == len(table.columns) - 1 and cell:
                    self._write_across(row, index, str(cell), **look)
                else:
                    self._write_cell(row, index, cell, look)

    def _write_cell(self, row: int, column: int, cell: object, look: dict[str, object]) -> None:
        value, formula, number_format = cell, None, _PLAIN_FORMATS.get(type(cell))
        if isinstance(cell, Cell):
            value, number_format = cell.value, cell.format.value[0]
            formula = self._addresses.write_formula(cell, self._layout.name)
            if cell.is_input:
                look = look | {"font_color": "#0000FF", "bg_color": "#FFFFCC"}
        style = self._styles.get(num_format=number_format, **look)
        if formula:
            self._sheet.write_formula(row, column, formula, style, value)
        else:
            self._write_value(row, column, value, style)

    def _write_data(self, rows: Sequence[Row]) -> None:
        styles = {
            kind: self._styles.get(num_format=pattern, align="left" * (kind is not Share))
            for kind, pattern in _PLAIN_FORMATS.items()
        }
        for row, table_row in enumerate(rows, start=1):
            for column, value in enumerate(table_row.cells):
                if value is not None and value != "":
                    self._write_value(row, column, value, styles.get(type(value)))

    def _write_value(self, row: int, column: int, value: object, style: object) -> None:
        if isinstance(value, int | float) and math.isfinite(value):
            self._sheet.write_number(row, column, value, style)
        elif isinstance(value, date | time | timedelta):
            self._sheet.write_datetime(row, column, value, style)
        elif text := format_value(value):
            write_text(self._sheet, row, column, text, style)
        else:
            self._sheet.write_blank(row, column, None, style)

    def _insert_chart(self, top: int, first_row: int, table: Table) -> None:
        rows = list(itertools.takewhile(lambda row: row.kind is RowKind.BODY, table.rows))
        if not (table.chart and rows):
            return
        name, last_row = self._layout.name, first_row + len(rows) - 1
        chart = self._book.add_chart({"type": "line" if table.chart.is_line else "column"})
        for index, column in enumerate(table.chart.columns):
            colour, cells = PALETTE[index % len(PALETTE)], (row.cells[column] for row in rows)
            values = (cell.value if isinstance(cell, Cell) else cell for cell in cells)
            look = (
                {"line": {"color": colour, "width": 1.5}}
                if table.chart.is_line
                else {"fill": {"color": colour}, "gap": 60}
            )
            series = {
                "name": [name, first_row - 1, column],
                "name_data": [table.columns[column].title],
                "categories": [name, first_row, 0, last_row, 0],
                "categories_data": [format_value(row.cells[0]) for row in rows],
                "values": [name, first_row, column, last_row, column],
                "values_data": ["" if value is None else value for value in values],
            }
            chart.add_series(series | look)
        grid = {"visible": True, "line": {"color": LIGHT_GREY}}
        chart.set_title({"name": table.chart.title, "name_font": {"size": 11}})
        chart.set_x_axis({"text_axis": True, "interval_unit": math.ceil(len(rows) / 16)})
        chart.set_y_axis({"name": table.chart.y_title, "name_font": {"bold": False}, "major_gridlines": grid, "min": 0})
        chart.set_legend({"position": "bottom"})
        chart.set_size({"width": min(900, round(7 * sum(self._widths))), "height": 20 * (_CHART_ROWS - 1)})
        self._sheet.insert_chart(top, 0, chart, {"y_offset": 6})


def _align_columns(table: Table) -> list[dict[str, object]]:
    """A text that follows a number is indented, so that they do not touch."""
    pairs = itertools.pairwise([False, *find_number_columns(table)])
    return [
        {"align": "right"} if is_number else {"align": "left", "indent": int(follows)} for follows, is_number in pairs
    ]
