"""The part of a long sheet that a lesson's page shows."""

import math
from dataclasses import dataclass

from tallycam.attendance.people.names import name_words
from tallycam.web.views import MarkView

ROWS_PER_PAGE = 200


@dataclass(frozen=True)
class SheetPage:
    marks: list[MarkView]
    number: int
    count: int
    is_searchable: bool
    others: dict[str, tuple[str, str, bool]]  # the name, status and review flag of each other id, to label a photo


def select_sheet_page(marks: list[MarkView], search: str, number: int) -> SheetPage:
    """Each word of the `search` must occur in the name or the id. A `number` past the end gives the last page."""
    found, words = marks, name_words(search)
    if words:
        texts = ("".join(name_words(f"{mark.name or ''} {mark.id}")) for mark in marks)
        found = [mark for mark, text in zip(marks, texts, strict=True) if all(word in text for word in words)]
    count = max(1, math.ceil(len(found) / ROWS_PER_PAGE))
    number = min(max(number, 1), count)
    shown = found[(number - 1) * ROWS_PER_PAGE : number * ROWS_PER_PAGE]
    shown_ids = {mark.id for mark in shown}
    others = {
        mark.id: (mark.name or mark.id, mark.status, mark.in_review) for mark in marks if mark.id not in shown_ids
    }
    return SheetPage(shown, number, count, len(marks) > ROWS_PER_PAGE or bool(words), others)
