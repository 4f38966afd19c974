"""Cleaning, comparing and listing the ids, codes and names that people type."""

import re
import unicodedata
from collections.abc import Callable, Iterable
from functools import lru_cache

from tallycam.errors import TallycamError

MAX_CODE_LENGTH = 200
MAX_TEXT_LENGTH = 2000
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]")
_INVISIBLE = re.compile("[\u200b\u200e\u200f\u202a-\u202e\u2060\ufeff]")  # Pasted text often has these.
_SEPARATORS = re.compile(r"((?<=\d)[ ._\u2010-\u2015-]+(?=\d))|[ ._\u2010-\u2015-]+")


def clean_code(text: str, field_name: str = "id") -> str:
    """Normalise an id's Unicode form and spacing, and check its length."""
    code = normalise_text(text) if not _UNPRINTABLE.search(text.strip()) else ""
    if not 0 < len(code) <= MAX_CODE_LENGTH:
        excerpt = text[:MAX_CODE_LENGTH]
        raise TallycamError(
            f"{excerpt!a} cannot be used as the {field_name}: write 1 to {MAX_CODE_LENGTH} printable characters"
        )
    return code


def clean_text(text: str | None, field_name: str) -> str | None:
    """A name or a note on one line, or None for a blank one."""
    if text and len(text) > MAX_TEXT_LENGTH:
        raise TallycamError(f"The {field_name} is longer than {MAX_TEXT_LENGTH} characters")
    return _UNPRINTABLE.sub("?", normalise_text(text)) or None if text else None


def normalise_text(text: str) -> str:
    if not text.isascii():
        text = _INVISIBLE.sub("", unicodedata.normalize("NFC", text))
    return " ".join(text.split())


def loose_id(code: str) -> str:
    """An id without its letter case and leading zeros, which typists and spreadsheets often change."""
    return code.casefold().lstrip("0")


@lru_cache(4096)
def code_key(code: str) -> str:
    """The same for all spellings of a course, a campus or a room: BIO101, bio 101, BIO-101. But 1.11 is not 11.1."""
    return (
        _SEPARATORS.sub(lambda match: "-" if match[1] else "", unicodedata.normalize("NFKC", code).casefold()) or code
    )


def format_with_name(code: str, name: str | None) -> str:
    return f"{name} ({code})" if name else code


def index_by_loose_code(codes: Iterable[str], key: Callable[[str], str] = loose_id) -> dict[str, str]:
    """Each code under its loose spelling, unless several share that."""
    by_key: dict[str, str | None] = {}
    for code in codes:
        loose = key(code)
        by_key[loose] = None if loose in by_key else code
    return {loose: code for loose, code in by_key.items() if code}


def short_list(items: Iterable[str], max_items: int = 12) -> str:
    """A list short enough for a message."""
    names = list(items)
    return ", ".join(names[:max_items]) + (f" and {len(names) - max_items} more" if len(names) > max_items else "")
