"""Finding a table's header row, and its columns by their meaning."""

import itertools
import re
import unicodedata
from collections.abc import Mapping, Sequence
from pathlib import Path

from tallycam.errors import FileError, TallycamError
from tallycam.messages import Hint, Message
from tallycam.tabular.cells import NumberedRow
from tallycam.tabular.limits import MAX_COLUMNS
from tallycam.text import short_list

HEADER_SEARCH_ROWS = 50

ColumnAliases = Mapping[str, Sequence[str]]
"""The normalised headers that have each meaning. Each string lists headers of equal rank, and the best comes first."""
RankedHeaders = Mapping[str, Sequence[set[str]]]


class NoHeaderError(FileError):
    """No row of the file names the column that identifies its records."""


def normalise_header(header: str) -> str:
    """A header without its case, accents, spaces, punctuation and bracketed remarks."""
    plain = re.sub(r"(?<=\w)\s*[(\[].*", "", header[:200]).replace("#", "number")
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", plain))).casefold()


def rank_headers(aliases: ColumnAliases, user_columns: Mapping[str, str]) -> RankedHeaders:
    """A header that the user has named for a meaning is the only one with that meaning, and has no other."""
    if unknown := user_columns.keys() - aliases.keys():
        raise TallycamError(f"No column can be named as {min(unknown)!r}. Choose from: {', '.join(aliases)}.")
    user_headers = {meaning: normalise_header(header) for meaning, header in user_columns.items()}
    ranks = {
        meaning: [set(map(normalise_header, rank.split())).difference(user_headers.values()) for rank in headers]
        for meaning, headers in aliases.items()
    }
    return ranks | {meaning: [{header}] if header else [] for meaning, header in user_headers.items()}


def find_header(top: Sequence[NumberedRow], ranks: RankedHeaders) -> tuple[int, int]:
    """The number of meanings in the likeliest header row, or 0 if no row has an id column; and that row's index."""

    def count_meanings(cells: list[str]) -> int:
        headers = set(map(normalise_header, cells[:MAX_COLUMNS]))
        meanings = {meaning for meaning in ranks if any(headers & rank for rank in ranks[meaning])}
        return len(meanings) if "id" in meanings else 0

    counts = [count_meanings(cells) for _, cells in top] or [0]
    return max(counts), counts.index(max(counts))


def no_header_error(path: Path, top: Sequence[NumberedRow]) -> NoHeaderError:
    widest = max((cells for _, cells in top), key=lambda cells: sum(map(bool, cells)), default=[])
    sample = short_list((repr(cell[:40]) for cell in widest if cell), 8) or "nothing"
    return NoHeaderError(
        path,
        Message(
            f"has no column of ids, such as 'Student ID'; it begins with {sample}.",
            Hint(
                cli="Add a header, or name the column with --column id=HEADER",
                web="Add a header, or write “id=HEADER” in the field “Column” under Options",
                python="Add a header, or name the column `id` in the `columns` of `reading`",
            ),
        ),
    )


def match_columns(path: Path, header: list[str], body: list[NumberedRow], ranks: RankedHeaders) -> dict[str, int]:
    """For each meaning, the best-ranked column that holds anything."""
    names, columns = list(map(normalise_header, header)), {}
    rows = [cells for _, cells in body if cells != header]  # The header may be repeated on every page.
    for meaning in ranks:
        candidates = [[column for column, name in enumerate(names) if name in rank] for rank in ranks[meaning]]
        non_empty = ([column for column in rank if any(cells[column] for cells in rows)] for rank in candidates)
        best = next(filter(None, itertools.chain(non_empty, candidates)), [])
        if conflicts := [other for other in best[1:] if any(cells[other] != cells[best[0]] for cells in rows)]:
            pair = f"{header[best[0]]!r} and {header[conflicts[0]]!r}"
            raise FileError(
                path,
                Message(
                    f"both {pair} could be the {meaning}.",
                    Hint(
                        cli=f"Choose one with --column {meaning}=HEADER",
                        web=f"To choose one, write “{meaning}=HEADER” in the field “Column” under Options",
                        python="Choose one in the `columns` of `reading`",
                    ),
                ),
            )
        if best:
            columns[meaning] = best[0]
    return columns
