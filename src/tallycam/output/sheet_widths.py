"""The widths of a sheet's columns and the heights of its rows, which a spreadsheet does not work out on opening."""

import math
import textwrap
from collections.abc import Sequence
from datetime import datetime
from typing import Any

from tallycam.output.cells import format_value
from tallycam.output.document import Block, Facts, Table
from tallycam.output.svg import estimate_width_em

MIN_SHEET_LETTERS = 100
_MIN_LETTERS, _MAX_LETTERS, _LETTERS_PER_EM = 7, 44, 1.7
_SAMPLED_ROWS = 300


def count_lines(text: Any, letters: float) -> int:
    if not text:
        return 1
    room = (letters - 1) * len(text) / (_LETTERS_PER_EM * estimate_width_em(text))
    return sum(len(textwrap.wrap(line, max(1, round(room)))) for line in text.splitlines())


def has_spilling_text(table: Table, blocks: Sequence[Block]) -> bool:
    """Whether its last column is text that runs on to the right, so as not to widen a column of a wider table."""
    is_narrower = any(isinstance(other, Table) and len(other.columns) > len(table.columns) for other in blocks)
    return is_narrower and all(isinstance(row.cells[-1], str) for row in table.rows)


def measure_columns(blocks: Sequence[Block]) -> list[float]:
    """Return the columns' widths in letters. There are enough of them to hold a paragraph."""
    texts: dict[int, set[str]] = {0: set(), 1: set(), 2: set()}
    for block in blocks:
        if isinstance(block, Facts):
            texts[0] |= set(block.values)
        elif isinstance(block, Table):
            rows = [*block.rows[:_SAMPLED_ROWS], *block.rows[-1:]]
            for index, column in enumerate(block.columns):
                is_spilled = index == len(block.columns) - 1 and has_spilling_text(block, blocks)
                cells = () if is_spilled else (row.cells[index] for row in rows)
                texts.setdefault(index, set()).update(_wrap_title(column.title), map(_format_for_width, cells))
    widths = [
        min(max(_MIN_LETTERS, 2 + _LETTERS_PER_EM * max(map(estimate_width_em, column), default=0)), _MAX_LETTERS)
        for _, column in sorted(texts.items())
    ]
    for block in blocks:
        if isinstance(block, Table) and has_spilling_text(block, blocks) and any(row.cells[-1] for row in block.rows):
            lacking = _MAX_LETTERS - sum(widths[len(block.columns) - 1 :])
            widths += [lacking] * (lacking > _MIN_LETTERS)
    return widths + [10] * math.ceil((MIN_SHEET_LETTERS - sum(widths)) / 10)


def _wrap_title(title: str) -> list[str]:
    return (
        title.splitlines() if "\n" in title else textwrap.wrap(title, max(12, len(title) // 2), break_long_words=False)
    )


def _format_for_width(cell: object) -> str:
    return f"{cell:%Y-%m-%d %H:%M:%S}" if isinstance(cell, datetime) else format_value(cell)
