"""What a search field finds."""

import re

from sqlalchemy import ColumnElement, and_, or_, true

from tallycam.attendance.codes import clean_text

_MOST_WORDS, _MOST_ROWS = 8, 10**6


def matching(search: str, *columns: ColumnElement[str]) -> ColumnElement[bool]:
    """Each word is somewhere in one of the columns, in either case."""
    words = (clean_text(search, "search") or "").split()[:_MOST_WORDS]
    return and_(true(), *(or_(*(_holds(column, word) for column in columns)) for word in words))


def _holds(column: ColumnElement[str], word: str) -> ColumnElement[bool]:
    if word.isascii():
        return column.icontains(word, autoescape=True)
    # The databases know the cases of ASCII letters alone.
    spellings = (sorted({letter, letter.lower(), letter.upper()}) for letter in word)
    return column.regexp_match("".join(f"(?:{'|'.join(map(re.escape, its))})" for its in spellings))


def at_most(limit: int) -> int:
    return min(max(limit, 0), _MOST_ROWS)
