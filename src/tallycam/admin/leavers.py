"""Erasing a list of people in one go, after a preview."""

import re
import unicodedata
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from datetime import timedelta
from os import PathLike
from pathlib import Path

from sqlalchemy import Connection, func, select

from tallycam.attendance.import_preview import check_preview, preview_digest
from tallycam.attendance.marks.rules import ATTENDED
from tallycam.attendance.people.lookup import Person
from tallycam.attendance.policy import read_policy
from tallycam.attendance.rosters.id_list import IdList, parse_pasted_ids, read_id_file
from tallycam.errors import TallycamError
from tallycam.live.config import list_cameras, remove_from_doors
from tallycam.progress import Progress, ignore_progress
from tallycam.store.changes import changing
from tallycam.store.erasure import erase_people
from tallycam.store.evidence import delete_reviewed_photos
from tallycam.store.rows import in_chunks
from tallycam.store.short_transactions import in_turns
from tallycam.store.site import Site, SiteFolder
from tallycam.store.tables import lessons, marks, people
from tallycam.tabular.skipped import SkippedRow
from tallycam.tabular.table import Reading
from tallycam.text import clean_code, format_with_name, index_by_loose_code, loose_id, short_list

_RECENTLY = timedelta(days=30)
_PEOPLE_PER_READ = 200  # On SQLite a long read holds up writers too.


@dataclass
class ErasedPeople:
    """Who is erased, or would be in a dry run."""

    people: list[Person] = field(default_factory=list)
    marks: int = 0
    attending: list[Person] = field(default_factory=list)  # They came to a lesson in the last 30 days.
    skipped: list[SkippedRow] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)
    preview: str = ""  # Give a dry run's as `expect`, to erase just those whom it showed.

    def __str__(self) -> str:
        return f"{len(self.people):,} {'person' if len(self.people) == 1 else 'people'} and {self.marks:,} marks"


def forget_people(
    ids: Iterable[str] | str = (),
    *,
    file: str | PathLike[str] | None = None,
    reading: Reading | None = None,
    dry_run: bool = False,
    expect: str | None = None,
    progress: Progress = ignore_progress,
    by: str | None = None,
    site: SiteFolder = None,
) -> ErasedPeople:
    """Erase these people, and those in `file`, as `forget` does. A string holds ids on lines or between commas.

    An unknown id is skipped, and so is one that the file gives with another person's name. Each person is erased
    whole or not at all, so an interrupted run can be repeated.
    """
    listed = parse_pasted_ids(ids) if isinstance(ids, str) else IdList(dict.fromkeys(map(clean_code, ids), ""))
    if file is not None:
        in_file = read_id_file(Path(file), reading or Reading())
        listed = IdList(listed.names | in_file.names, listed.skipped + in_file.skipped)
    if not listed.names:
        raise TallycamError("The list holds no id, so nobody was erased.")
    opened = Site.open(site)
    with opened.reading() as db:
        result = _match_people(db, listed)
    result.preview = preview_digest([(person.id, person.code) for person in result.people])
    check_preview(expect, result.preview)
    _count_marks(opened, result)
    codes = {person.code for person in result.people}
    try:  # The doors come first, because the ids are unknown after the erasure.
        by_door = {door.name: sorted(codes.intersection(door.allow)) for door in list_cameras(site=opened)}
        for code in () if dry_run else sorted(set[str]().union(*by_door.values())):
            remove_from_doors(code, site=opened)
    finally:  # An error in the cameras' file must not prevent an erasure.
        if not dry_run:
            erase_in_turns(opened, [person.id for person in result.people], by, progress)
    admits = "will no longer admit" if dry_run else "no longer admits"
    result.notices += [f"The door {door} {admits} {short_list(lost)}." for door, lost in by_door.items() if lost]
    return result


def erase_in_turns(site: Site, person_ids: list[int], by: str | None, progress: Progress = ignore_progress) -> None:
    """Erase people in short transactions, and then scrub the database's files."""
    with site.erasing():
        for turn in in_turns(person_ids, "Erasing", progress):
            with changing(site, by) as change:
                for person_id in turn:
                    erase_people(change.db, [person_id])
                    change.log("person", "someone was forgotten")
                delete_reviewed_photos(change.db)


def _match_people(db: Connection, listed: IdList) -> ErasedPeople:
    query = select(*people.c["id", "code", "name", "source_id"])
    rows = [
        row
        for chunk in in_chunks(listed.names)
        for row in db.execute(query.where(people.c.code.in_(chunk) | people.c.source_id.in_(chunk)))
    ]
    by_code = {row.source_id: row for row in rows if row.source_id} | {row.code: row for row in rows}
    similar_codes = _find_similar_codes(db, listed.names.keys() - by_code.keys())
    result, found = ErasedPeople(skipped=listed.skipped), {}
    for code, name in listed.names.items():
        what = format_with_name(code, name)
        if (row := by_code.get(code)) is None:
            similar = similar_codes.get(loose_id(code))
            result.skipped.append(SkippedRow(what + f"; {similar} is similar" * bool(similar), "nobody has this id"))
        elif name and row.name and not _share_a_word(name, row.name):
            result.skipped.append(SkippedRow(f"{what} is {row.name} here", "the id belongs to someone of another name"))
        else:
            found[row.id] = Person(row.id, row.code, row.name)
    result.people = list(found.values())
    return result


def _find_similar_codes(db: Connection, unknown_codes: Collection[str]) -> dict[str, str]:
    loose_code = func.ltrim(func.lower(people.c.code), "0")
    queries = (select(people.c.code).where(loose_code.in_(chunk)) for chunk in in_chunks(map(loose_id, unknown_codes)))
    return index_by_loose_code({code for query in queries for code in db.scalars(query)})


def _share_a_word(name: str, other_name: str) -> bool:
    def words(text: str) -> Collection[str]:
        plain = "".join(letter for letter in unicodedata.normalize("NFKD", text) if not unicodedata.combining(letter))
        parts = re.findall(r"\w+", plain.casefold())
        return {*(part for part in parts if len(part) > 1), "".join(parts)}

    return not set(words(name)).isdisjoint(words(other_name))


def _count_marks(site: Site, result: ErasedPeople) -> None:
    for start in range(0, len(result.people), _PEOPLE_PER_READ):
        by_id = {person.id: person for person in result.people[start : start + _PEOPLE_PER_READ]}
        with site.reading() as db:
            theirs = marks.c.person_id.in_(by_id)
            result.marks += db.execute(select(func.count()).where(theirs)).scalar_one()
            recent = select(lessons.c.id).where(lessons.c.day >= read_policy(db).today - _RECENTLY)
            # Adding 0 makes the database start from the people, and not try each of them at each lesson.
            is_recent = (marks.c.lesson_id + 0).in_(recent) & marks.c.status.in_(ATTENDED)
            attending = set(db.scalars(select(marks.c.person_id).where(theirs, is_recent)))
        result.attending += [person for person in by_id.values() if person.id in attending]
