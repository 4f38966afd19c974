"""What an import leaves out of a file, and why."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass


@dataclass(frozen=True)
class SkippedRow:
    what: str  # the person or event, or else the start of the row's text
    reason: str
    line: int | None = None
    file: str | None = None  # within a set of files

    def __str__(self) -> str:
        place = ", ".join(filter(None, (self.file, f"line {self.line}" if self.line else None)))
        return f"{place}: {self.what}" if place else self.what


def group_by_reason(skipped: Iterable[SkippedRow]) -> dict[str, list[str]]:
    groups = defaultdict(list)
    for row in skipped:
        groups[row.reason].append(str(row))
    return groups


def row_text(cells: Iterable[str]) -> str:
    return ", ".join(filter(None, cells))[:80]
