"""Importing a roster in one transaction. Importing it again changes nothing."""

from collections.abc import Iterable, Mapping
from os import PathLike
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, Table, select, update

from tallycam.attendance.enrolment.eligibility import SITE_ROSTER
from tallycam.attendance.import_preview import check_preview
from tallycam.attendance.lms.history import changes_lms_identity, mark_for_resend
from tallycam.attendance.policy import read_policy
from tallycam.attendance.rosters.changes import RosterChanges, UnknownStatusError, WouldDropError
from tallycam.attendance.rosters.group_sync import GroupSync
from tallycam.attendance.rosters.identities import (
    loose_key,
    match_stored_rows,
    merge_id_spellings,
    resolve_canvas_ids,
    resolve_emails,
    uses_canvas_id,
)
from tallycam.attendance.rosters.membership_sync import MembershipSync
from tallycam.attendance.rosters.oneroster import StoredCodes, read_oneroster, read_oneroster_files
from tallycam.attendance.rosters.roster import Details, Roster
from tallycam.attendance.rosters.spreadsheet import read_roster_table
from tallycam.attendance.rosters.stored_rows import select_by_loose_code, select_by_values
from tallycam.attendance.schedule.lesson_zones import update_course_zones
from tallycam.edits import describe_change
from tallycam.input_files import read_bytes
from tallycam.store.changes import Change, changing
from tallycam.store.rows import add_rows, in_chunks, read_fact, update_rows, write_fact
from tallycam.store.site import Site, SiteFolder
from tallycam.store.tables import campuses, courses, people
from tallycam.tabular.table import Reading
from tallycam.text import clean_code

_DETAIL_COLUMNS = {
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
    """Import a CSV file, a workbook, or a OneRoster folder or zip, for one `course` or for all that it names.

    `drop` says whether members whom the file leaves out are taken off. If it is None, those who were added by hand
    stay, and if there are others it raises `WouldDropError`. A role or a status that is not known raises
    `UnknownStatusError`, until `reading` includes or excludes it. A `dry_run` changes nothing, and lists those
    `questions`. With its `preview` as `expect`, the import is refused unless it does exactly the same.
    """
    path, reading, open_site = Path(path), reading or Reading(), Site.open(site)
    course = None if course is None else clean_code(course, "course")
    if (files := read_oneroster_files(path)) is None:
        contents = [read_bytes(path)]
        roster = read_roster_table(path, course, reading, contents[0])
    else:
        with open_site.reading() as db:
            stored_codes = StoredCodes(*(_codes_by_source_id(db, table) for table in (people, courses, campuses)))
        contents = [content for _, (_, content) in sorted(files.items())]
        roster = read_oneroster(files, stored_codes, course, reading)
    return apply_roster(
        roster, contents, drop=drop, dry_run=dry_run, expect=expect, by=by, site=open_site, is_site_wide=course is None
    )


def apply_roster(
    roster: Roster,
    contents: Iterable[bytes],
    *,
    drop: bool | None,
    dry_run: bool,
    expect: str | None,
    by: str | None,
    site: Site,
    is_site_wide: bool = False,
) -> RosterChanges:
    """Import a roster that has been read from `contents`, as `import_roster` describes."""
    result = RosterChanges(notices=roster.notices, skipped=roster.skipped, questions=roster.questions)
    if result.questions and not dry_run:
        raise UnknownStatusError(result)
    with changing(site, by, dry_run=dry_run) as change:
        _store_roster(change, roster, drop, result)
        result.preview = result.digest(contents)
        check_preview(expect, result.preview)
        if result.dropped and drop is None and not dry_run:
            raise WouldDropError(result)
        if is_site_wide and not read_fact(change.db, SITE_ROSTER):
            write_fact(change.db, SITE_ROSTER, True)
    return result


def _store_roster(change: Change, roster: Roster, drop: bool | None, result: RosterChanges) -> None:
    db = change.db
    if roster.ids_are_emails:
        resolve_emails(db, roster)
    resolve_canvas_ids(db, roster)
    merge_id_spellings(db, roster)
    campus_ids = {row.code: row.id for row in db.execute(select(campuses))}
    campus_ids |= _upsert_rows(change, campuses, roster.campuses, {}, result)
    course_ids = _upsert_rows(change, courses, roster.courses, campus_ids, result)
    person_ids = _upsert_rows(change, people, roster.people, campus_ids, result)
    # A delta may name courses and people that it does not list.
    course_ids |= _read_ids(db, courses, {code for code, _ in roster.leavers if code} - course_ids.keys())
    person_ids |= _read_ids(
        db, people, {code for _, code in (*roster.memberships, *roster.leavers)} - person_ids.keys()
    )
    MembershipSync(change, roster, course_ids, person_ids).store(drop, result)
    GroupSync(change, roster, course_ids, person_ids).store(result)
    for chunk in in_chunks(course_ids[code] for code in roster.courses):
        db.execute(update(courses).where(courses.c.id.in_(chunk)).values(has_roster=True))
    reported_codes = {
        *result.added["people"],
        *(code for code, _ in result.changed),
        *(code for _, code in result.joined),
    }
    result.names |= {code: name for code in reported_codes if (name := roster.people.get(code, {}).get("name"))}
    nameless = {person_ids[code]: code for code in reported_codes - result.names.keys() if code in person_ids}
    name_rows = select_by_values(db, people, ("id", "name"), "id", nameless)
    result.names |= {nameless[row["id"]]: row["name"] for row in name_rows if row["name"]}


def _codes_by_source_id(db: Connection, table: Table) -> dict[str, str]:
    return {
        row[0]: row[1] for row in db.execute(select(table.c.source_id, table.c.code).where(table.c.source_id != ""))
    }


def _upsert_rows(
    change: Change, table: Table, file_rows: Mapping[str, Details], campus_ids: Mapping[str, int], result: RosterChanges
) -> dict[str, int]:
    """Add and update campuses, courses or people. Returns their rows' ids, by the file's codes."""
    columns = ("id", "code", *_DETAIL_COLUMNS[table])
    sources = {details["source_id"] for details in file_rows.values() if details.get("source_id")}
    stored_rows = select_by_loose_code(change.db, table, columns, file_rows.keys() | sources, loose_key(table))
    stored_rows |= {row["code"]: row for row in select_by_values(change.db, table, columns, "source_id", sources)}
    canvas_ids = {details["canvas_id"] for details in file_rows.values() if "canvas_id" in details}
    stored_rows |= {row["code"]: row for row in select_by_values(change.db, table, columns, "code", canvas_ids)}
    matches = match_stored_rows(table, file_rows, stored_rows, result.notices)
    campus_codes = {campus_id: code for code, campus_id in campus_ids.items()}
    new_rows, updated_rows, descriptions = [], [], []
    for code, details in file_rows.items():
        values: dict[str, Any] = dict(details)
        if campus := values.pop("campus", None):
            values["campus_id"] = campus_ids[campus]
        if (old := matches.get(code)) is None:
            new_rows.append(dict.fromkeys(columns[1:]) | values | {"code": code})
            continue
        has_sis_id_now = uses_canvas_id(old) and old["code"] == values.get("canvas_id")
        if has_sis_id_now or (old["source_id"] and old["source_id"] == values.get("source_id")):
            values["code"] = code
        if changed_keys := [key for key, value in values.items() if value != old[key]]:
            updated_rows.append(old | values)
            steps = (
                describe_change("campus", campus_codes.get(old[key]), campus)
                if key == "campus_id"
                else describe_change(key, old[key], values[key])
                for key in changed_keys
            )
            descriptions.append((code, "; ".join(steps)))
    update_rows(change.db, table, updated_rows)
    add_rows(change.db, table, new_rows)
    result.added[table.name] = [code for code in file_rows if code not in matches]
    ids = _read_ids(change.db, table, result.added[table.name]) | {code: old["id"] for code, old in matches.items()}
    result.changed += descriptions
    if table is courses:
        old_campus_ids = {old["id"]: old["campus_id"] for old in matches.values()}
        moved_ids = [row["id"] for row in updated_rows if row["campus_id"] != old_campus_ids[row["id"]]]
        result.notices += update_course_zones(change, read_policy(change.db).zone, moved_ids)
    if table is people:
        before = {old["id"]: old for old in matches.values()}
        mark_for_resend(change.db, (row["id"] for row in updated_rows if changes_lms_identity(before[row["id"]], row)))
        result.freed_ids = [
            before[row["id"]]["code"] for row in updated_rows if row["code"] != before[row["id"]]["code"]
        ]
        renamed_ids = (row["id"] for row in updated_rows if row["id"] != stored_rows.get(row["code"], {}).get("id"))
        change.people_with_new_ids.update(renamed_ids, (ids[code] for code in result.added[table.name]))
    for code, detail in [*((code, "added") for code in result.added[table.name]), *descriptions]:
        if table is campuses:
            change.log("campus", f"{code} {detail} (roster)")
        elif table is courses:
            change.log("course", f"{detail} (roster)", course_id=ids[code])
        else:
            change.log("person", f"{detail} (roster)", person_id=ids[code])
    return ids


def _read_ids(db: Connection, table: Table, codes: Iterable[str]) -> dict[str, int]:
    return {row["code"]: row["id"] for row in select_by_values(db, table, ("code", "id"), "code", codes)}
