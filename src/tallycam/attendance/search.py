"""Query conditions for searching and limiting lists."""

import re
from collections.abc import Collection

from sqlalchemy import ColumnElement, and_, or_, true

from tallycam.text import clean_text

CourseScope = Collection[int] | None  # the ids of the courses to include, or None for all

_MAX_WORDS, _MAX_ROWS = 8, 10**6


def search_condition(search: str, *columns: ColumnElement[str]) -> ColumnElement[bool]:
    """Each word must occur in one of the columns, in upper or lower case."""
    words = (clean_text(search, "search") or "").split()[:_MAX_WORDS]
    return and_(true(), *(or_(*(_contains(column, word) for column in columns)) for word in words))


def _contains(column: ColumnElement[str], word: str) -> ColumnElement[bool]:
    if word.isascii():
        return column.icontains(word, autoescape=True)
    # The databases know the cases of ASCII letters alone.
    spellings = (sorted({letter, letter.lower(), letter.upper()}) for letter in word)
    return column.regexp_match("".join(f"(?:{'|'.join(map(re.escape, cases))})" for cases in spellings))


def clamp_limit(limit: int) -> int:
    return min(max(limit, 0), _MAX_ROWS)


def in_scope(course_id: ColumnElement[int], scope: CourseScope) -> ColumnElement[bool]:
    return true() if scope is None else course_id.in_(scope)
