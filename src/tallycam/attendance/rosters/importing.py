"""Importing a roster: whole or not at all, and the same if done twice."""

from collections.abc import Iterable, Mapping
from os import PathLike
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, Table, select, update

from tallycam.attendance.admission import SITE_ROSTER
from tallycam.attendance.codes import clean_code
from tallycam.attendance.lesson_zones import follow_courses
from tallycam.attendance.lms_history import is_renamed, send_again
from tallycam.attendance.policy import read_policy
from tallycam.attendance.previews import check_preview
from tallycam.attendance.rosters.changes import RosterChanges, UnknownStatusError, WouldDropError
from tallycam.attendance.rosters.identities import (
    goes_by_canvas_id,
    identify,
    loose_key,
    resolve_canvas_ids,
    unite_spellings,
)
from tallycam.attendance.rosters.known import rows_like, rows_with
from tallycam.attendance.rosters.listing import read_listing
from tallycam.attendance.rosters.oneroster import Known, oneroster_files, read_oneroster
from tallycam.attendance.rosters.roster import Details, Roster
from tallycam.attendance.rosters.seats import Seating
from tallycam.attendance.spreadsheets import Reading
from tallycam.attendance.uploads import read_bytes
from tallycam.edits import detail_changed
from tallycam.store.changes import Change, changing
from tallycam.store.rows import add_rows, in_chunks, read_fact, update_rows, write_fact
from tallycam.store.site import Site, SiteFolder
from tallycam.store.tables import campuses, courses, people

_DETAILS = {
    campuses: ("source_id",),
    courses: ("title", "campus_id", "source_id"),
    people: ("name", "email", "username", "campus_id", "source_id", "canvas_id"),
}


def import_roster(
    path: str | PathLike[str],
    *,
    course: str | None = None,
    drop: bool | None = None,
    dry_run: bool = False,
    expect: str | None = None,
    reading: Reading | None = None,
    by: str | None = None,
    site: SiteFolder = None,
) -> RosterChanges:
    """Import a CSV or XLSX file, or a OneRoster folder or zip, for one `course` or for all that it names.

    `drop` says whether members whom the file leaves out are taken off. Left unsaid, those who were added by hand
    stay, and if there are others it raises `WouldDropError`. A role or a status that is not known raises
    `UnknownStatusError`, until `reading` includes or excludes it. A `dry_run` changes nothing, and lists those
    `questions`. With its `preview` as `expect`, the import is refused unless it does exactly the same.
    """
    path, reading, opened = Path(path), reading or Reading(), Site.of(site)
    course = None if course is None else clean_code(course, "course")
    if (files := oneroster_files(path)) is None:
        contents = [read_bytes(path)]
        roster = read_listing(path, course, reading, contents[0])
    else:
        with opened.reading() as db:
            known = Known(*(_by_source(db, table) for table in (people, courses, campuses)))
        contents = [content for _, (_, content) in sorted(files.items())]
        roster = read_oneroster(files, known, course, reading)
    result = RosterChanges(notices=roster.notices, skipped=roster.skipped, questions=roster.questions)
    if result.questions and not dry_run:
        raise UnknownStatusError(result)
    with changing(opened, by, dry_run=dry_run) as change:
        _store_roster(change, roster, drop, result)
        result.preview = result.digest(contents)
        check_preview(expect, result.preview)
        if result.dropped and drop is None and not dry_run:
            raise WouldDropError(result)
        if course is None and not read_fact(change.db, SITE_ROSTER):
            write_fact(change.db, SITE_ROSTER, True)
    return result


def _store_roster(change: Change, roster: Roster, drop: bool | None, result: RosterChanges) -> None:
    db = change.db
    resolve_canvas_ids(db, roster)
    unite_spellings(db, roster)
    campus_ids = {row.code: row.id for row in db.execute(select(campuses))}
    campus_ids |= _store(change, campuses, roster.campuses, {}, result)
    course_ids = _store(change, courses, roster.courses, campus_ids, result)
    person_ids = _store(change, people, roster.people, campus_ids, result)
    # A delta may name courses and people that it does not list.
    course_ids |= _ids(db, courses, {code for code, _ in roster.leavers if code} - course_ids.keys())
    person_ids |= _ids(db, people, {code for _, code in (*roster.seats, *roster.leavers)} - person_ids.keys())
    Seating(change, roster, course_ids, person_ids).store(drop, result)
    for chunk in in_chunks(course_ids[code] for code in roster.courses):
        db.execute(update(courses).where(courses.c.id.in_(chunk)).values(has_roster=True))
    shown = {*result.added["people"], *(code for code, _ in result.changed), *(code for _, code in result.joined)}
    result.names |= {code: name for code in shown if (name := roster.people.get(code, {}).get("name"))}
    nameless = {person_ids[code]: code for code in shown - result.names.keys() if code in person_ids}
    stored = rows_with(db, people, ("id", "name"), "id", nameless)
    result.names |= {nameless[row["id"]]: row["name"] for row in stored if row["name"]}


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
    known = rows_like(change.db, table, columns, listed.keys() | sources, loose_key(table))
    known |= {row["code"]: row for row in rows_with(change.db, table, columns, "source_id", sources)}
    canvas_ids = {details["canvas_id"] for details in listed.values() if "canvas_id" in details}
    known |= {row["code"]: row for row in rows_with(change.db, table, columns, "code", canvas_ids)}
    same = identify(table, listed, known, result.notices)
    campus_codes = {campus_id: code for code, campus_id in campus_ids.items()}
    new, updated, said = [], [], []
    for code, details in listed.items():
        values: dict[str, Any] = dict(details)
        if campus := values.pop("campus", None):
            values["campus_id"] = campus_ids[campus]
        if (old := same.get(code)) is None:
            new.append(dict.fromkeys(columns[1:]) | values | {"code": code})
            continue
        has_sis_id_now = goes_by_canvas_id(old) and old["code"] == values.get("canvas_id")
        if has_sis_id_now or (old["source_id"] and old["source_id"] == values.get("source_id")):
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
    if table is courses:
        was_on = {old["id"]: old["campus_id"] for old in same.values()}
        moved = [row["id"] for row in updated if row["campus_id"] != was_on[row["id"]]]
        result.notices += follow_courses(change, read_policy(change.db).zone, moved)
    if table is people:
        before = {old["id"]: old for old in same.values()}
        send_again(change.db, (row["id"] for row in updated if is_renamed(before[row["id"]], row)))
        result.freed_ids = [before[row["id"]]["code"] for row in updated if row["code"] != before[row["id"]]["code"]]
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
