"""Matching a roster's ids and codes to the site's people, courses and campuses."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Container, Mapping
from typing import Any

from sqlalchemy import Connection, Table, select

from tallycam.attendance.rosters.roster import Details, Roster
from tallycam.attendance.rosters.stored_rows import StoredRow, select_by_values
from tallycam.errors import TallycamError
from tallycam.messages import Hint, Message
from tallycam.store.tables import people
from tallycam.tabular.skipped import SkippedRow
from tallycam.text import code_key, format_with_name, index_by_loose_code, loose_id, short_list

_CANVAS_COLUMNS = ("code", "name", "username", "canvas_id")


def loose_key(table: Table) -> Callable[[str], str]:
    return loose_id if table is people else lambda code: loose_id(code_key(code))


def have_different_names(first: Mapping[str, Any], second: Mapping[str, Any]) -> bool:
    """Both have a name, and it is not the same one in another order or case."""
    names = (first.get("name"), second.get("name"))
    return all(names) and len({"".join(sorted(filter(str.isalnum, str(name).casefold()))) for name in names}) > 1


def _are_distinct(first: Mapping[str, Any], second: Mapping[str, Any]) -> bool:
    sources = {first.get("source_id"), second.get("source_id")}
    return have_different_names(first, second) or (len(sources) == 2 and all(sources))


def merge_id_spellings(db: Connection, roster: Roster) -> None:
    """Merge the ids in the file that differ only in leading zeros or case, where their name is the same."""
    groups = defaultdict(list)
    for code in roster.people:
        groups[loose_id(code)].append(code)
    similar_groups = [codes for codes in groups.values() if len(codes) > 1]
    stored_codes = {
        row["code"]
        for row in select_by_values(db, people, ("code",), "code", (code for codes in similar_groups for code in codes))
    }
    aliases = {}
    for codes in similar_groups:
        first, *others = sorted(codes, key=lambda code: (code not in stored_codes, -len(code)))
        distinct = [first]
        for code in (code for code in others if code not in stored_codes):
            details = roster.people[code]
            if not (
                canonical := next(
                    (other for other in distinct if not _are_distinct(roster.people[other], details)), None
                )
            ):
                distinct.append(code)
            elif _details_agree(roster.people[canonical], details):
                aliases[code] = canonical
            else:
                raise TallycamError(
                    f"Nothing was imported: {code} and {canonical} differ only in case or leading zeros. "
                    "If they are one person, write the id one way; if they are two, give their names."
                )
    if aliases:
        roster.rename_people(aliases)
        pairs = short_list(f"{code} as {canonical}" for code, canonical in aliases.items())
        roster.notices.append(f"Read as one person, whose id is written in two ways: {pairs}")


def _details_agree(first: Details, second: Details) -> bool:
    shared = [key for key in ("email", "username") if key in first and key in second]
    has_evidence = bool(shared) or ("name" in first and "name" in second)
    return has_evidence and all(first[key].casefold() == second[key].casefold() for key in shared)


def resolve_emails(db: Connection, roster: Roster) -> None:
    """A file without ids can only list people whom the site knows by their email address."""
    codes = defaultdict(list)
    for code, email in db.execute(select(people.c.code, people.c.email).where(people.c.email.is_not(None))):
        codes[email.casefold()].append(code)
    known = {email: codes[email.casefold()][0] for email in roster.people if len(codes[email.casefold()]) == 1}
    if not known:
        raise TallycamError(
            Message(
                "Nothing was imported: the file has no column of ids, and nobody here has one of its email addresses. "
                "Import a roster with ids and email addresses first, or have Moodle show the ID number.",
                Hint(
                    cli='To use the addresses as ids, add --column id="Email address".',
                    web="To use the addresses as ids, write “id=Email address” in the field “Column” under Options.",
                ),
            )
        )
    unknown = {email: roster.people.pop(email) for email in list(roster.people) if email not in known}
    for entries in (roster.memberships, roster.groups):
        for key in [key for key in entries if key[1] in unknown]:
            del entries[key]
    roster.unidentified += unknown.values()
    labels = [format_with_name(email, details.get("name")) for email, details in unknown.items()]
    roster.skipped += [SkippedRow(label, "the file has no ids, and the email address is not known") for label in labels]
    roster.notices += [f"Not imported, with no id and no known email address: {short_list(labels)}."] * bool(labels)
    roster.people = {email: {} for email in known}
    roster.rename_people(known)


def resolve_canvas_ids(db: Connection, roster: Roster) -> None:
    """A gradebook without SIS ids gives only Canvas's own. Those are matched by that id or by the login."""
    canvas_only = {code: details for code, details in roster.people.items() if details.get("canvas_id") == code}
    if not canvas_only:
        return
    aliases = match_canvas_ids(db, canvas_only)
    for row in select_by_values(db, people, _CANVAS_COLUMNS, "code", canvas_only.keys() - aliases.keys()):
        if have_different_names(row, canvas_only[row["code"]]):
            raise TallycamError(
                f"Nothing was imported: Canvas's own id for {canvas_only[row['code']]['name']} is {row['code']}, which "
                f"here is the id of {row['name']}. Export the gradebook with its column SIS User ID."
            )
    roster.rename_people({code: site_code for code, site_code in aliases.items() if code != site_code})
    if unmatched_count := len(canvas_only) - len(aliases):
        roster.notices.append(
            f"The file has no SIS ids, so Canvas's own id is used for {unmatched_count} of its people."
        )


def match_canvas_ids(db: Connection, file_rows: Mapping[str, Details]) -> dict[str, str]:
    """The site's ids for those of Canvas's ids that it can recognise."""
    logins = {details["username"]: code for code, details in file_rows.items() if details.get("username")}
    login_rows = select_by_values(db, people, _CANVAS_COLUMNS, "username", logins)
    login_counts = Counter(row["username"] for row in login_rows)
    by_login = {logins[row["username"]]: row["code"] for row in login_rows if login_counts[row["username"]] == 1}
    canvas_rows = select_by_values(db, people, _CANVAS_COLUMNS, "canvas_id", file_rows)
    return by_login | {row["canvas_id"]: row["code"] for row in canvas_rows}


def match_stored_rows(
    table: Table, file_rows: Mapping[str, Details], stored_rows: Mapping[str, StoredRow], notices: list[str]
) -> dict[str, StoredRow]:
    """The row that each listed code means: by sourcedId, by the code, or by a code that is only spelt differently."""
    by_source = {row["source_id"]: row for row in stored_rows.values() if row["source_id"]}
    matches = {code: stored_rows[code] for code in file_rows if code in stored_rows}
    for code, details in file_rows.items():
        source = details.get("source_id", "")
        if (
            (row := matches.get(code))
            and uses_canvas_id(row)
            and "canvas_id" not in details
            and have_different_names(row, details)
        ):
            raise TallycamError(
                f"Nothing was imported: the file gives {details['name']} the id {code}, which here is Canvas's own id "
                f"for {row['name']}. Change that person's id to their student id first."
            )
        if source in by_source and matches.get(code, by_source[source]) is not by_source[source]:
            raise TallycamError(
                Message(
                    f"Nothing was imported: the file gives {by_source[source]['code']} the id {code}, which is "
                    "already another's.",
                    Hint(
                        cli="If they are one person, run `tallycam person merge` first.",
                        web="If they are one person, merge the two first.",
                    ),
                )
            )
        # The site may know them by their sourcedId or by Canvas's id, if their own id was missing.
        fallback_row = source not in file_rows and stored_rows.get(source)
        if (canvas_row := stored_rows.get(details.get("canvas_id", ""))) and uses_canvas_id(canvas_row):
            fallback_row = canvas_row
        if source_row := by_source.get(source) or (code not in matches and fallback_row):
            matches[code] = source_row
    if len({row["id"] for row in matches.values()}) < len(matches):
        (stored_code, _), *_ = Counter(row["code"] for row in matches.values()).most_common(1)
        file_codes = " and ".join(code for code, row in matches.items() if row["code"] == stored_code)
        raise TallycamError(
            f"Nothing was imported: the file has {file_codes}, and each could be this site's {stored_code}. "
            "Import the change of id first, and whoever takes the old one afterwards."
        )
    key = loose_key(table)
    unmatched = index_by_loose_code(stored_rows.keys() - {row["code"] for row in matches.values()}, key)
    respellings = []
    for loose, code in index_by_loose_code(file_rows.keys() - matches.keys(), key).items():
        if loose in unmatched and not _are_distinct(stored_rows[unmatched[loose]], file_rows[code]):
            matches[code] = stored_rows[unmatched[loose]]
            respellings.append(f"{code} as {unmatched[loose]}")
    if respellings:
        notices.append(f"Read as {table.name} already here, but spelt another way: {short_list(sorted(respellings))}")
    _check_new_codes(file_rows, matches, stored_rows, loose_id if table is people else code_key, notices)
    return matches


def uses_canvas_id(row: StoredRow) -> bool:
    return bool(row["code"] == row.get("canvas_id"))


def _check_new_codes(
    file_rows: Mapping[str, Details],
    matches: Container[str],
    stored_rows: Mapping[str, StoredRow],
    key: Callable[[str], str],
    notices: list[str],
) -> None:
    """A new code may look like another only where names or sourcedIds show that there are two."""
    first: dict[str, tuple[str, Mapping[str, Any]]] = {key(code): (code, row) for code, row in stored_rows.items()}
    distinct_pairs = []
    for code, details in file_rows.items():
        if code in matches:
            continue
        other, other_details = first.setdefault(key(code), (code, details))
        if other == code:
            continue
        if not _are_distinct(other_details, details):
            raise TallycamError(
                f"Nothing was imported: {code} and {other} differ only in case, spacing or leading zeros. "
                "If they are one, write it one way."
            )
        distinct_pairs.append(f"{code} beside {other}")
    if distinct_pairs:
        notices.append(
            f"Read as two, though they differ only in case, spacing or leading zeros: {short_list(distinct_pairs)}"
        )


def find_possible_matches(rows: Collection[StoredRow], partial_rows: Collection[Details]) -> set[int]:
    """The row ids of the people who share an id, an email, a username or a name with one of these rows."""

    def keys(details: Mapping[str, Any]) -> set[tuple[str, str]]:
        fields = ((key, details.get(key) or "") for key in ("code", "email", "username"))
        name = " ".join(sorted((details.get("name") or "").casefold().replace(",", " ").split()))
        return {(key, loose_id(text)) for key, text in (*fields, ("name", name)) if text}

    search_keys = {key for partial_row in partial_rows for key in keys(partial_row)}
    return {row["id"] for row in rows if keys(row) & search_keys}
