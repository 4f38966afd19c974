"""Which of the site's people, courses and campuses a roster's ids and codes mean."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Container, Mapping
from typing import Any

from sqlalchemy import Connection, Table

from tallycam.attendance.rosters.roster import Details, Roster
from tallycam.attendance.rosters.stored_rows import StoredRow, select_by_values
from tallycam.errors import TallycamError
from tallycam.messages import Hint, Message
from tallycam.store.tables import people
from tallycam.text import code_key, index_by_loose_code, loose_id, short_list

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
    """Make one person of ids in the file that differ only in leading zeros or case, where their name is the same."""
    groups = defaultdict(list)
    for code in roster.people:
        groups[loose_id(code)].append(code)
    alike = [codes for codes in groups.values() if len(codes) > 1]
    here = {
        row["code"] for row in select_by_values(db, people, ("code",), "code", (c for codes in alike for c in codes))
    }
    aliases = {}
    for codes in alike:
        first, *others = sorted(codes, key=lambda code: (code not in here, -len(code)))
        distinct = [first]
        for code in (code for code in others if code not in here):
            details = roster.people[code]
            if not (same := next((kept for kept in distinct if not _are_distinct(roster.people[kept], details)), None)):
                distinct.append(code)
            elif _details_agree(roster.people[same], details):
                aliases[code] = same
            else:
                raise TallycamError(
                    f"Nothing was imported: {code} and {same} differ only in case or leading zeros. If they are one "
                    "person, write the id one way; if they are two, give their names."
                )
    if aliases:
        roster.rename_people(aliases)
        pairs = short_list(f"{code} as {same}" for code, same in aliases.items())
        roster.notices.append(f"Read as one person, whose id is written in two ways: {pairs}")


def _details_agree(first: Details, second: Details) -> bool:
    shared = [key for key in ("email", "username") if key in first and key in second]
    has_evidence = bool(shared) or ("name" in first and "name" in second)
    return has_evidence and all(first[key].casefold() == second[key].casefold() for key in shared)


def resolve_canvas_ids(db: Connection, roster: Roster) -> None:
    """A gradebook without SIS ids gives only Canvas's own. Those are matched by that id or by the login."""
    unofficial = {code: details for code, details in roster.people.items() if details.get("canvas_id") == code}
    if not unofficial:
        return
    aliases = match_canvas_ids(db, unofficial)
    for row in select_by_values(db, people, _CANVAS_COLUMNS, "code", unofficial.keys() - aliases.keys()):
        if have_different_names(row, unofficial[row["code"]]):
            raise TallycamError(
                f"Nothing was imported: Canvas's own id for {unofficial[row['code']]['name']} is {row['code']}, which "
                f"here is the id of {row['name']}. Export the gradebook with its column SIS User ID."
            )
    roster.rename_people({code: same for code, same in aliases.items() if code != same})
    if new := len(unofficial) - len(aliases):
        roster.notices.append(f"The file has no SIS ids, so Canvas's own id is used for {new} of its people.")


def match_canvas_ids(db: Connection, listed: Mapping[str, Details]) -> dict[str, str]:
    """The site's ids for those of Canvas's ids that it can recognise."""
    logins = {details["username"]: code for code, details in listed.items() if details.get("username")}
    holders = select_by_values(db, people, _CANVAS_COLUMNS, "username", logins)
    uses = Counter(row["username"] for row in holders)
    by_login = {logins[row["username"]]: row["code"] for row in holders if uses[row["username"]] == 1}
    known = select_by_values(db, people, _CANVAS_COLUMNS, "canvas_id", listed)
    return by_login | {row["canvas_id"]: row["code"] for row in known}


def match_stored_rows(
    table: Table, listed: Mapping[str, Details], known: Mapping[str, StoredRow], notices: list[str]
) -> dict[str, StoredRow]:
    """The row that each listed code means: by sourcedId, by the code, or by a code that is only spelt differently."""
    by_source = {row["source_id"]: row for row in known.values() if row["source_id"]}
    same = {code: known[code] for code in listed if code in known}
    for code, details in listed.items():
        source = details.get("source_id", "")
        if (
            (row := same.get(code))
            and uses_canvas_id(row)
            and "canvas_id" not in details
            and have_different_names(row, details)
        ):
            raise TallycamError(
                f"Nothing was imported: the file gives {details['name']} the id {code}, which here is Canvas's own id "
                f"for {row['name']}. Change that person's id to their student id first."
            )
        if source in by_source and same.get(code, by_source[source]) is not by_source[source]:
            raise TallycamError(
                Message(
                    f"Nothing was imported: the file gives {by_source[source]['code']} the id {code}, which is "
                    "already another's.",
                    Hint(
                        cli="If they are one person, run `tallycam person merge` first.",
                        web="If they are one person, merge the two first.",
                        python="If they are one person, run `tallycam person merge` first.",
                    ),
                )
            )
        # The site may know them by their sourcedId or by Canvas's id, for want of their own.
        stand_in = source not in listed and known.get(source)
        if (in_canvas := known.get(details.get("canvas_id", ""))) and uses_canvas_id(in_canvas):
            stand_in = in_canvas
        if found := by_source.get(source) or (code not in same and stand_in):
            same[code] = found
    if len({row["id"] for row in same.values()}) < len(same):
        (twice, _), *_ = Counter(row["code"] for row in same.values()).most_common(1)
        both = " and ".join(code for code, row in same.items() if row["code"] == twice)
        raise TallycamError(
            f"Nothing was imported: the file has {both}, and each could be this site's {twice}. "
            "Import the change of id first, and whoever takes the old one afterwards."
        )
    key = loose_key(table)
    unlisted = index_by_loose_code(known.keys() - {row["code"] for row in same.values()}, key)
    respelt = []
    for loose, code in index_by_loose_code(listed.keys() - same.keys(), key).items():
        if loose in unlisted and not _are_distinct(known[unlisted[loose]], listed[code]):
            same[code] = known[unlisted[loose]]
            respelt.append(f"{code} as {unlisted[loose]}")
    if respelt:
        notices.append(f"Read as {table.name} already here, but spelt another way: {short_list(sorted(respelt))}")
    _check_new_codes(listed, same, known, loose_id if table is people else code_key, notices)
    return same


def uses_canvas_id(row: StoredRow) -> bool:
    return bool(row["code"] == row.get("canvas_id"))


def _check_new_codes(
    listed: Mapping[str, Details],
    same: Container[str],
    known: Mapping[str, StoredRow],
    key: Callable[[str], str],
    notices: list[str],
) -> None:
    """A new code may look like another only where names or sourcedIds show that there are two."""
    first: dict[str, tuple[str, Mapping[str, Any]]] = {key(code): (code, row) for code, row in known.items()}
    apart = []
    for code, details in listed.items():
        if code in same:
            continue
        other, its = first.setdefault(key(code), (code, details))
        if other == code:
            continue
        if not _are_distinct(its, details):
            raise TallycamError(
                f"Nothing was imported: {code} and {other} differ only in case, spacing or leading zeros. "
                "If they are one, write it one way."
            )
        apart.append(f"{code} beside {other}")
    if apart:
        notices.append(f"Taken for two, though they differ only in case, spacing or leading zeros: {short_list(apart)}")


def find_possible_matches(rows: Collection[StoredRow], clues: Collection[Details]) -> set[int]:
    """The ids of the people who could be those of whom the file says only this much."""

    def keys(details: Mapping[str, Any]) -> set[tuple[str, str]]:
        stated = ((key, details.get(key) or "") for key in ("code", "email", "username"))
        name = " ".join(sorted((details.get("name") or "").casefold().replace(",", " ").split()))
        return {(key, loose_id(text)) for key, text in (*stated, ("name", name)) if text}

    wanted = {key for clue in clues for key in keys(clue)}
    return {row["id"] for row in rows if keys(row) & wanted}
