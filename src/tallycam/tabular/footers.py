"""Detecting a table's headings, totals and footers. A row that could be a person is always kept as a record."""

import re
from collections.abc import Callable, Mapping, Sequence

_TOTALS = r"(?:(?:grand |sub-?|class )?(?:totals?|average)|number of \w+)(?: (?:[a-z]+ ?){1,3})?"
_STAMPS = r"(?:printed|generated|exported|created|prepared|updated|signed|end of|points possible)\b"
_FOOTER_LABEL = re.compile(
    rf"(?i){_TOTALS}[\s\d.,:=%/()-]*|\(?\d+ (?:students?|rows?|records?)\b.*|{_STAMPS}(?: .*|:.*)?"
)
_LABEL_OR_NAME = re.compile(r"(?i)(?:page|count|mean|sum|source|notes?|date)(?::.*| \d.*)?")  # Page is also a name.
_FIGURES = re.compile(r"(?i)(?:page |of |students?|rows?|records?|[\d\s.,:%/-])*")
_FILE_NAME = re.compile(r"\w\.[A-Za-z]\w{1,3}$")
_NAME_COLUMNS = ("name", "given", "family")


def make_footer_test(rows: Sequence[list[str]], columns: Mapping[str, int]) -> Callable[[list[str]], bool]:
    """A test for these non-empty rows. It learns what an id looks like from the rows that are clearly records."""
    id_column = columns["id"]
    name_columns = {columns[meaning] for meaning in _NAME_COLUMNS if meaning in columns}
    first_cells = {next(filter(None, cells)) for cells in rows}
    labels = {first for first in first_cells if _FOOTER_LABEL.fullmatch(first) or _LABEL_OR_NAME.fullmatch(first)}
    record_ids = {
        cells[id_column]
        for cells in rows
        if cells.count("") < len(cells) - 1 and next(filter(None, cells)) not in labels
    } - {""}
    lengths = set(map(len, record_ids))
    max_id_spaces = max((code.count(" ") for code in record_ids), default=None)

    def is_footer(cells: list[str]) -> bool:
        if (code := cells[id_column]) in record_ids and next(filter(None, cells)) not in labels:
            return False
        first, *others = filter(None, cells)
        if _FILE_NAME.search(code) or (
            code.isalnum() and cells.index(first) == columns.get("course") and len(code) > 3
        ):
            return False  # Tables of labels are read here too, and a course may be called Total Quality.
        if first in labels:
            figures_only = all(map(_FIGURES.fullmatch, others))
            if _FOOTER_LABEL.fullmatch(first) or not first.isalpha():
                return figures_only or not code or (code == first and not first.isalnum())
            return (
                figures_only
                and bool(others)
                and (code in {"", first} or (bool(record_ids) and len(code) not in lengths))
            )
        if others:
            return False
        if not any(map(str.isalnum, first)) or first.startswith("# "):
            return True
        if code:
            return len(cells) > 1 and code.count(" ") > (2 if max_id_spaces is None else max_id_spaces)
        if cells.index(first) in name_columns:  # A name has no figures, and does not end as a sentence does.
            words = first.split()
            return bool(re.search(r"[\d:]", first)) or (len(words) > 3 and words[-1].islower() and not first.islower())
        return cells.index(first) != columns.get("course") and first.count(" ") > 2

    return is_footer
