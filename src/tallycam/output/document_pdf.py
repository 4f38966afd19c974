"""A document as a PDF. Typst sets it from a fixed template, and reads all text as data, never as markup."""

import itertools
import json
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import typst

from tallycam.files import atomic_write
from tallycam.output.cells import format_value
from tallycam.output.chart_svg import render_chart
from tallycam.output.charts import Chart
from tallycam.output.document import Block, Document, Drawing, Facts, Medium, Paragraph, Section, SideBySide, Table
from tallycam.output.document_layout import find_group_starts, find_number_columns, list_column_groups
from tallycam.output.svg import estimate_width_em

_TEMPLATE = Path(__file__).with_name("templates") / "document.typ"
# The widths of the page's text, and the sizes between which a table's letters are chosen to fit them.
_UPRIGHT_PT, _SIDEWAYS_PT = 510, 735
_MAX_TABLE_FONT_PT, _MIN_TABLE_FONT_PT = 8.0, 5.8
_PADDING_EM, _MAX_COLUMN_EM, _MAX_TITLE_WORD_EM = 0.7, 17, 8
_LAST_BUILT_IN_LETTER = "\u06ff"  # Typst's own fonts have Latin, Greek, Cyrillic, Armenian, Hebrew and Arabic.


def write_document_pdf(path: Path, document: Document) -> str:
    """Return the letters that no font on this machine has. They are shown as boxes."""
    with atomic_write(path) as draft, tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        content = {
            "title": document.title,
            "subtitle": document.subtitle,
            "has_logo": bool(document.logo_png),
            "paper": "us-letter" if document.is_letter_size else "a4",
            "sections": list(map(_describe_section, document.sections_for(Medium.PDF))),
        }
        text = json.dumps(content, ensure_ascii=False)
        (folder / "document.json").write_text(text, "utf-8", errors="replace")
        (folder / "logo.png").write_bytes(document.logo_png)
        (folder / _TEMPLATE.name).write_bytes(_TEMPLATE.read_bytes())
        draft.write_bytes(typst.compile(folder / _TEMPLATE.name))
    return _find_missing_letters(text)


def _find_missing_letters(text: str) -> str:
    letters = sorted(letter for letter in set(text) if letter > _LAST_BUILT_IN_LETTER and letter.isalpha())
    if not letters:
        return ""
    from tallycam.output.fonts import has_font  # Pillow is slow to load.

    return "".join(itertools.filterfalse(has_font, letters))


def _describe_section(section: Section) -> dict[str, Any]:
    tables = (block for block in section.blocks if isinstance(block, Table))
    is_sideways = section.is_appendix and any(
        sum(_measure_columns_em(table)) * _MIN_TABLE_FONT_PT > _UPRIGHT_PT for table in tables
    )
    return {
        "title": section.title,
        "is_appendix": section.is_appendix,
        "is_cover": section.is_cover,
        "is_sideways": is_sideways,
        "blocks": list(_describe_blocks(section.blocks, _SIDEWAYS_PT if is_sideways else _UPRIGHT_PT)),
    }


def _describe_blocks(blocks: Sequence[Block], width_pt: float) -> Iterator[dict[str, Any]]:
    for block in blocks:
        match block:
            case Paragraph():
                yield {
                    "kind": "warning" if block.is_warning else "caption" if block.is_caption else "paragraph",
                    "text": block.text,
                }
            case Facts():
                pairs = [(label, format_value(value) or "\N{EN DASH}") for label, value in block.values.items()]
                yield {"kind": "headline" if block.is_headline else "facts", "pairs": pairs}
            case Drawing():
                yield {"kind": "drawing", "svg": block.svg, "caption": block.caption}
            case Chart():
                yield {"kind": "drawing", "svg": render_chart(block), "caption": block.description}
            case SideBySide():
                columns = [list(_describe_blocks(column, width_pt / len(block.columns))) for column in block.columns]
                yield {"kind": "columns", "columns": columns}
            case Table():
                yield from _describe_table(block, width_pt)


def _describe_table(table: Table, width_pt: float) -> Iterator[dict[str, Any]]:
    widths_em, numeric = _measure_columns_em(table), find_number_columns(table)
    # Of the divisions into the fewest parts, the one with the largest letters is the most even.
    fonts_pt = (_MAX_TABLE_FONT_PT, 7.2, 6.4, _MIN_TABLE_FONT_PT)
    parts = min((_split_columns(table, widths_em, width_pt / font_pt) for font_pt in fonts_pt), key=len)
    for number, indices in enumerate(parts, start=1):
        columns, needed_em = [table.columns[index] for index in indices], sum(widths_em[index] for index in indices)
        # Columns of long texts share the room that is left.
        prose = [index for index in indices if widths_em[index] >= _MAX_COLUMN_EM]
        spare_em = max(0, width_pt / _MAX_TABLE_FONT_PT - needed_em) / max(1, len(prose))
        yield {
            "kind": "table",
            "title": ": ".join(filter(None, [f"Part {number} of {len(parts)}" * (len(parts) > 1), table.title])),
            "note": table.note if number == 1 else "",
            "font_pt": min(_MAX_TABLE_FONT_PT, width_pt / needed_em),
            "groups": list_column_groups(columns),
            "edges": sorted(find_group_starts(columns)),
            "columns": [
                {
                    "title": column.title,
                    "width": widths_em[index] + spare_em * (index in prose),
                    "is_number": numeric[index],
                    "is_total": column.is_total,
                }
                for index, column in zip(indices, columns, strict=True)
            ],
            "row_kinds": [row.kind.name for row in table.rows],
            "incomplete": [row.is_incomplete for row in table.rows],
            "rows": [[format_value(row.cells[index]) for index in indices] for row in table.rows],
        }


def _measure_columns_em(table: Table) -> list[float]:
    widths_em = []
    for index, column in enumerate(table.columns):
        texts = {format_value(row.cells[index]) for row in table.rows}
        title_em = min(max(map(estimate_width_em, column.title.split()), default=1), _MAX_TITLE_WORD_EM)
        widths_em.append(_PADDING_EM + min(max([title_em, *map(estimate_width_em, texts)]), _MAX_COLUMN_EM))
    return widths_em


def _split_columns(table: Table, widths_em: Sequence[float], max_em: float) -> list[list[int]]:
    """Divide a table that is too wide, between its groups where possible. Each part repeats the labels."""
    labels = list(range(table.label_columns))
    room_em, parts = max_em - sum(widths_em[: table.label_columns]), [list[int]()]
    indices = range(table.label_columns, len(table.columns))
    for _, run in itertools.groupby(indices, lambda index: table.columns[index].group):
        group = list(run)
        for piece in [group] if sum(widths_em[index] for index in group) <= room_em else ([index] for index in group):
            if parts[-1] and sum(widths_em[index] for index in (*parts[-1], *piece)) > room_em:
                parts.append([])
            parts[-1] += piece
    return [labels + part for part in parts]
