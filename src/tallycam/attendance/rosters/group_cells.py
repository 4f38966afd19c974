"""Reading the groups that a row of a roster or a timetable names."""

import re
from functools import lru_cache

from tallycam.attendance.rosters.rows import RowCells
from tallycam.tabular.header import ColumnAliases
from tallycam.text import clean_code, code_key

GROUP_COLUMNS: ColumnAliases = {
    "group": ("group", "groups", "groupname", "gruppe", "gruppen", "groupe", "groupes", "grupa", "grupo", "grupos"),
    "lab-group": ("labgroup",),
    "seminar-group": ("seminargroup",),
    "tutorial-group": ("tutorialgroup",),
}
_NO_GROUP = {"none", "nogroup", "nogroups", "n/a", "#n/a", "all", "allgroups", "wholeclass", "wholecourse", "everyone"}


def has_group_column(row: RowCells) -> bool:
    return not GROUP_COLUMNS.keys().isdisjoint(row)


def read_row_groups(row: RowCells) -> list[str]:
    return [name for meaning in GROUP_COLUMNS if row.get(meaning) for name in _split_cell(meaning, row[meaning])]


@lru_cache(4096)
def _split_cell(meaning: str, cell: str) -> tuple[str, ...]:
    """Under "Lab group", a bare "A" is Lab A, since the seminars may have an A too."""
    parts = (part for part in re.split("[,;|]", cell) if any(map(str.isalnum, part)))
    names = [name for name in (clean_code(part, "group") for part in parts) if code_key(name) not in _NO_GROUP]
    kind = meaning.removesuffix("group").rstrip("-").capitalize()
    return tuple(f"{kind} {name}" if kind and re.fullmatch(r"\w|\d+", name) else name for name in names)
