"""What a search field finds."""

import re

from sqlalchemy import ColumnElement, and_, or_, true

from tallycam.text import clean_text

_MAX_WORDS, _MAX_ROWS = 8, 10**6


def search_condition(search: str, *columns: ColumnElement[str]) -> ColumnElement[bool]:
    """Each word is somewhere in one of the columns, in either case."""
    words = (clean_text(search, "search") or "").split()[:_MAX_WORDS]
    return and_(true(), *(or_(*(_contains(column, word) for column in columns)) for word in words))


def _contains(column: ColumnElement[str], word: str) -> ColumnElement[bool]:
    if word.isascii():
        return column.icontains(word, autoescape=True)
    # The databases know the cases of ASCII letters alone.
    spellings = (sorted({letter, letter.lower(), letter.upper()}) for letter in word)
    return column.regexp_match("".join(f"(?:{'|'.join(map(re.escape, its))})" for its in spellings))


def clamp_limit(limit: int) -> int:
    return min(max(limit, 0), _MAX_ROWS)
