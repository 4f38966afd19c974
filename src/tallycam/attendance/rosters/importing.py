"""Importing a roster: whole or not at all, and the same if done twice."""

from collections import Counter
from collections.abc import Container, Iterable, Mapping
from dataclasses import dataclass, field
from datetime import date
from os import PathLike
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, Table, select, update

from tallycam.attendance.admission import SITE_ROSTER
from tallycam.attendance.codes import by_loose_code, clean_code, loosely, some
from tallycam.attendance.people import detail_changed
from tallycam.attendance.policy import read_policy
from tallycam.attendance.rosters.known import rows_like, rows_with
from tallycam.attendance.rosters.listing import read_listing
from tallycam.attendance.rosters.oneroster import Known, oneroster_files, read_oneroster
from tallycam.attendance.rosters.roster import Details, Roster
from tallycam.attendance.spreadsheets import Reading
from tallycam.attendance.stays import (
    Membership,
    Seat,
    joined,
    last_held_days,
    left,
    read_memberships,
    united,
    write_memberships,
)
from tallycam.errors import TallycamError
from tallycam.store.changes import Change, changing
from tallycam.store.rows import add_rows, in_chunks, update_rows, write_fact
from tallycam.store.site import Site, SiteFolder
from tallycam.store.tables import campuses, courses, memberships, people

_DETAILS = {
    campuses: ("source_id",),
    courses: ("title", "campus_id", "source_id"),
    people: ("name", "email", "username", "campus_id", "source_id"),
}


@dataclass
class RosterChanges:
    """What an import does, or would do. A seat is a course's code and a person's id."""

    added: dict[str, list[str]] = field(default_factory=dict)  # "people", "courses" and "campuses"
    changed: list[tuple[str, str]] = field(default_factory=list)  # an id or a code, and how
    joined: list[tuple[str, str]] = field(default_factory=list)
    dropped: list[tuple[str, str]] = field(default_factory=list)
    kept: list[tuple[str, str]] = field(default_factory=list)  # on the course, though not in the file
    notices: list[str] = field(default_factory=list)


class WouldDropError(TallycamError):
    """The import would take people off their courses, and nobody has said that it may."""

    def __init__(self, changes: RosterChanges) -> None:
        super().__init__(changes)
        self.changes = changes

    def __str__(self) -> str:
        return (
            f"Nothing was imported, because this would drop {seats_in_words(self.changes.dropped)}. "
            "Add --yes to drop them (their marks stay), or --keep to leave them on."
        )


def seats_in_words(seats: Iterable[tuple[str, str]]) -> str:
    return some(f"{person} from {course}" for course, person in seats)


def import_roster(
    path: str | PathLike[str],
    *,
    course: str | None = None,
    drop: bool | None = None,
    dry_run: bool = False,
    reading: Reading | None = None,
    by: str | None = None,
    site: SiteFolder = None,
) -> RosterChanges:
    """Import a CSV or XLSX file, or a OneRoster folder or zip, for one `course` or for all that it names.

    `drop` says whether members whom the file leaves out are taken off. Left unsaid, those who were added by hand
    stay, and if there are others it raises `WouldDropError`. A `dry_run` changes nothing.
    """
    path, reading, opened = Path(path), reading or Reading(), Site.of(site)
    course = None if course is None else clean_code(course, "course")
    if (files := oneroster_files(path)) is None:
        roster = read_listing(path, course, reading)
    else:
        with opened.reading() as db:
            known = Known(*(_by_source(db, table) for table in (people, courses, campuses)))
        roster = read_oneroster(files, known, course, reading)
    result = RosterChanges(notices=roster.notices)
    with changing(opened, by, dry_run=dry_run) as change:
        campus_ids = {row.code: row.id for row in change.db.execute(select(campuses))}
        campus_ids |= _store(change, campuses, roster.campuses, {}, result)
        course_ids = _store(change, courses, roster.courses, campus_ids, result)
        person_ids = _store(change, people, roster.people, campus_ids, result)
        # A delta may name courses and people that it does not list.
        course_ids |= _ids(change.db, courses, {code for code, _ in roster.leavers if code} - course_ids.keys())
        person_ids |= _ids(
            change.db, people, {code for _, code in (*roster.seats, *roster.leavers)} - person_ids.keys()
        )
        _store_seats(change, roster, course_ids, person_ids, drop, result)
        if result.dropped and drop is None and not dry_run:
            raise WouldDropError(result)
        for chunk in in_chunks(course_ids[code] for code in roster.courses):
            change.db.execute(update(courses).where(courses.c.id.in_(chunk)).values(has_roster=True))
        if course is None:
            write_fact(change.db, SITE_ROSTER, True)
    return result


def _by_source(db: Connection, table: Table) -> dict[str, str]:
    return {
        row[0]: row[1] for row in db.execute(select(table.c.source_id, table.c.code).where(table.c.source_id != ""))
    }


def _store(
    change: Change, table: Table, listed: Mapping[str, Details], campus_ids: Mapping[str, int], result: RosterChanges
) -> dict[str, int]:
    """Add and update campuses, courses or people. Returns their rows' ids, by the file's codes."""
    columns = ("id", "code", *_DETAILS[table])
    sources = {details["source_id"] for details in listed.values() if details.get("source_id")}
    known = rows_like(change.db, table, columns, listed.keys() | sources)
    known |= {row["code"]: row for row in rows_with(change.db, table, columns, "source_id", sources)}
    same = _identify(table, listed, known, result.notices)
    _check_case(listed, same, known, result.notices)
    campus_codes = {campus_id: code for code, campus_id in campus_ids.items()}
    new, updated, said = [], [], []
    for code, details in listed.items():
        values: dict[str, Any] = dict(details)
        if campus := values.pop("campus", None):
            values["campus_id"] = campus_ids[campus]
        if (old := same.get(code)) is None:
            new.append(dict.fromkeys(columns[1:]) | values | {"code": code})
            continue
        if old["source_id"] and old["source_id"] == values.get("source_id"):
            values["code"] = code
        if differing := [key for key, value in values.items() if value != old[key]]:
            updated.append(old | values)
            steps = (
                detail_changed("campus", campus_codes.get(old[key]), campus)
                if key == "campus_id"
                else detail_changed(key, old[key], values[key])
                for key in differing
            )
            said.append((code, "; ".join(steps)))
    update_rows(change.db, table, updated)
    add_rows(change.db, table, new)
    result.added[table.name] = [code for code in listed if code not in same]
    ids = _ids(change.db, table, result.added[table.name]) | {code: old["id"] for code, old in same.items()}
    result.changed += said
    if table is people:
        renamed = (row["id"] for row in updated if row["id"] != known.get(row["code"], {}).get("id"))
        change.newly_named.update(renamed, (ids[code] for code in result.added[table.name]))
    for code, detail in [*((code, "added") for code in result.added[table.name]), *said]:
        if table is campuses:
            change.log("campus", f"{code} {detail} (roster)")
        elif table is courses:
            change.log("course", f"{detail} (roster)", course_id=ids[code])
        else:
            change.log("person", f"{detail} (roster)", person_id=ids[code])
    return ids


def _ids(db: Connection, table: Table, codes: Iterable[str]) -> dict[str, int]:
    return {row["code"]: row["id"] for row in rows_with(db, table, ("code", "id"), "code", codes)}


def _identify(
    table: Table, listed: Mapping[str, Details], known: Mapping[str, dict[str, Any]], notices: list[str]
) -> dict[str, dict[str, Any]]:
    """The row that each listed code means: by sourcedId, by the code, or by a code that lost its zeros or its case."""
    by_source = {row["source_id"]: row for row in known.values() if row["source_id"]}
    same = {code: known[code] for code in listed if code in known}
    for code, details in listed.items():
        source = details.get("source_id", "")
        if source in by_source and same.get(code, by_source[source]) is not by_source[source]:
            raise TallycamError(
                f"Nothing was imported: the file gives {by_source[source]['code']} the id {code}, which is already "
                "another's. If they are one person, run `tallycam person merge` first."
            )
        if row := by_source.get(source) or (code not in same and source not in listed and known.get(source)):
            same[code] = row
    if len({row["id"] for row in same.values()}) < len(same):
        (twice, _), *_ = Counter(row["code"] for row in same.values()).most_common(1)
        both = " and ".join(code for code, row in same.items() if row["code"] == twice)
        raise TallycamError(
            f"Nothing was imported: the file has {both}, and each could be this site's {twice}. "
            "Import the change of id first, and whoever takes the old one afterwards."
        )
    unlisted = by_loose_code(known.keys() - {row["code"] for row in same.values()})
    respelt = []
    for loose, code in by_loose_code(listed.keys() - same.keys()).items():
        if loose in unlisted and not _named_apart(known[unlisted[loose]], listed[code]):
            same[code] = known[unlisted[loose]]
            respelt.append(f"{code} as {unlisted[loose]}")
    if respelt:
        notices.append(f"Read as {table.name} already here, but for leading zeros or case: {some(sorted(respelt))}")
    return same


def _named_apart(one: Mapping[str, Any], other: Mapping[str, Any]) -> bool:
    names = (one.get("name"), other.get("name"))
    return all(names) and len({frozenset(loosely(str(name)).replace(",", " ").split()) for name in names}) > 1


def _check_case(
    listed: Mapping[str, Details], same: Container[str], known: Mapping[str, dict[str, Any]], notices: list[str]
) -> None:
    """A new code may differ from another in case alone only where names or sourcedIds show that there are two."""
    first: dict[str, tuple[str, Mapping[str, Any]]] = {code.casefold(): (code, row) for code, row in known.items()}
    apart = []
    for code, details in listed.items():
        if code in same:
            continue
        other, its = first.setdefault(code.casefold(), (code, details))
        if other == code:
            continue
        if not (_named_apart(its, details) or (its.get("source_id") and details.get("source_id"))):
            raise TallycamError(
                f"Nothing was imported: {code} and {other} differ only in case. If they are one, write it one way."
            )
        apart.append(f"{code} beside {other}")
    if apart:
        notices.append(f"Taken for two, though they differ only in case: {some(apart)}")


def _store_seats(
    change: Change,
    roster: Roster,
    course_ids: Mapping[str, int],
    person_ids: Mapping[str, int],
    drop: bool | None,
    result: RosterChanges,
) -> None:
    db, today = change.db, read_policy(change.db).today
    leavers = _leavers(db, roster, course_ids, person_ids)
    touched = {course_ids[code] for code in roster.courses} | {course for course, _ in leavers}
    known, last_held = read_memberships(db, touched), last_held_days(db, touched)
    changed: dict[Seat, Membership] = {}
    listed, founders = set(), Counter[int]()
    begun = {course for course, _ in known}
    for (course, person), periods in roster.seats.items():
        seat = (course_ids[course], person_ids[person])
        listed.add(seat)
        before = known[seat].stays if seat in known else []
        stays = united(periods) if len(periods) > 1 else joined(before, periods[0], last_held.get(seat[0]))
        if stays != before or not known[seat].listed:
            changed[seat] = Membership(stays, True, [period for period in periods if period.first_day])
        if stays == before:
            continue
        if before:
            result.changed.append((person, f"on {course} {changed[seat]}"))
        else:
            result.joined.append((course, person))
        if seat[0] in begun:
            change.log("membership", f"member {changed[seat]} (roster)", course_id=seat[0], person_id=seat[1])
        else:
            founders[seat[0]] += 1
    for course_id, count in founders.items():
        change.log("membership", f"its first {count} members (roster)", course_id=course_id)
    whole = {course_ids[code] for code in roster.whole}
    kept, dropped = list[Seat](), list[Seat]()
    for seat, old in known.items():
        if seat in listed or not (seat[0] in whole or seat in leavers) or (old.stays[-1].last_day or date.max) < today:
            continue
        if (stays := left(old.stays, last_held.get(seat[0]))) != old.stays:
            stays_on = drop is False or (drop is None and not old.listed)
            (kept if stays_on else dropped).append(seat)
            if not stays_on:
                changed[seat] = Membership(stays, old.listed, dropped=True)
                change.log(
                    "membership", f"dropped; member {changed[seat]} (roster)", course_id=seat[0], person_id=seat[1]
                )
    result.kept, result.dropped = _by_codes(db, kept), _by_codes(db, dropped)
    write_memberships(change, changed)


def _by_codes(db: Connection, seats: list[Seat]) -> list[tuple[str, str]]:
    course_codes, person_codes = (
        {row["id"]: row["code"] for row in rows_with(db, table, ("id", "code"), "id", {seat[side] for seat in seats})}
        for side, table in enumerate((courses, people))
    )
    return [(course_codes[course], person_codes[person]) for course, person in seats]


def _leavers(db: Connection, roster: Roster, course_ids: Mapping[str, int], person_ids: Mapping[str, int]) -> set[Seat]:
    seats = {(course_ids[course], person_ids[person]) for course, person in roster.leavers if course}
    everywhere = (person_ids[person] for course, person in roster.leavers if course is None)
    theirs = rows_with(db, memberships, ("course_id", "person_id"), "person_id", everywhere)
    return seats | {(row["course_id"], row["person_id"]) for row in theirs}
