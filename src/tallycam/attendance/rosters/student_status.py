"""Whether a row's role and status make it a current student's. A word that is not known is asked about."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from unicodedata import normalize

from tallycam.attendance.rosters.rows import RowCells, describe_row
from tallycam.errors import TallycamError
from tallycam.tabular.table import Reading

_STUDENT = {"", "student", "students", "studentenrollment", "learner", "pupil"}
_STAFF = re.compile(
    r"teach|instruct|lectur|professor|tutor|assistant|^ta$|admin|staff|manager|observer|parent|guardian|proctor|^aide$"
    r"|^relative$"
)
_CURRENT = {"", "enrolled", "active", "current", "registered"}
_FORMER = {
    "dropped",
    "withdrawn",
    "inactive",
    "deleted",
    "tobedeleted",
    "unenrolled",
    "cancelled",
    "left",
    "waitlisted",
}


@dataclass(frozen=True)
class StatusQuestion:
    """Are the people with this role or status to be on the roster?"""

    column: str
    value: str
    people: list[str]


def _key(word: str) -> str:
    return "".join(filter(str.isalnum, normalize("NFKC", word))).casefold() or word.strip()


def _keys(words: Iterable[str]) -> set[str]:
    return set(map(_key, [words] if isinstance(words, str) else words))


class StudentFilter:
    def __init__(self, reading: Reading) -> None:
        self._included, self._excluded = _keys(reading.include), _keys(reading.exclude)
        if conflicts := self._included & self._excluded:
            raise TallycamError(f"{min(conflicts)!r} is both included and excluded. Choose one.")
        self._spellings: dict[str, str] = {}
        self._people_by_unknown_word: dict[tuple[str, str], dict[str, None]] = defaultdict(dict)
        self._cached_classify = cache(self._classify)

    @property
    def questions(self) -> list[StatusQuestion]:
        return [StatusQuestion(*word, list(people)) for word, people in self._people_by_unknown_word.items()]

    def skip_reason(self, role: str, status: str, row: RowCells) -> str | None:
        """None for a current student."""
        reason, unknown = self._cached_classify(role, status)
        for word in unknown:
            self._people_by_unknown_word[word][describe_row(row)] = None
        return reason

    def _classify(self, role: str, status: str) -> tuple[str | None, list[tuple[str, str]]]:
        unknown = []
        for column, word in (("role", role), ("status", status)):
            is_student = self._is_student(column, _key(word))
            if is_student is False:
                return f"the {column} is {word[:80]!r}", []
            if is_student is None:
                unknown.append((column, self._spellings.setdefault(_key(word), word)))
        return (f"the {unknown[0][0]} {unknown[0][1][:80]!r} is not known" if unknown else None), unknown

    def _is_student(self, column: str, key: str) -> bool | None:
        if key in self._excluded or key in self._included:
            return key in self._included
        if key in (_STUDENT if column == "role" else _CURRENT):
            return True
        is_excluded = _STAFF.search(key) and "student" not in key if column == "role" else key in _FORMER
        return False if is_excluded else None
