"""Which of Moodle's users is which person here. This is worked out afresh each time, so it follows corrections."""

import re
from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar
from unicodedata import combining, normalize

from tallycam.attendance.lms.moodle.service import MoodleUser
from tallycam.attendance.rosters.identities import have_different_names
from tallycam.attendance.rosters.rows import full_name
from tallycam.attendance.rosters.stored_rows import StoredRow
from tallycam.text import loose_id

PERSON_COLUMNS = ("id", "code", "name", "email", "username")
Item = TypeVar("Item")


def user_name(user: MoodleUser) -> str:
    return full_name(user.firstname, user.lastname) or user.fullname


def match_users(users: Sequence[MoodleUser], people: Sequence[StoredRow], identity: str) -> dict[int, StoredRow]:
    """Return each recognised user's person, by the user's id.

    `identity` is the field that the site goes by. Where that is hidden, blank or shared, the username or the email
    decides, but only if the name is the same too: brothers and sisters may share an address.
    """
    matches = dict[int, StoredRow]()
    exact = [(identity, str if identity == "idnumber" else str.casefold, _may_be_same)]
    respelt = [("idnumber", loose_id, _has_same_name)] if identity == "idnumber" else []
    others = [(field, str.casefold, _has_same_name) for field in ("username", "email")]
    for field, spell, agrees in (*exact, *respelt, *others):
        column, matched_ids = "code" if field == "idnumber" else field, {person["id"] for person in matches.values()}
        people_by_key = _index_unique(((person[column], person) for person in people), spell)
        for key, user in _index_unique(((getattr(user, field), user) for user in users), spell).items():
            person = people_by_key.get(key)
            if person and user.id not in matches and person["id"] not in matched_ids and agrees(user, person):
                matches[user.id] = person
    return matches


def _index_unique(items: Iterable[tuple[str | None, Item]], spell: Callable[[str], str]) -> dict[str, Item]:
    index: dict[str, Item | None] = {}
    for text, item in items:
        if text:
            key = spell(text)
            index[key] = None if key in index else item
    return {key: item for key, item in index.items() if item is not None}


def _has_same_name(user: MoodleUser, person: StoredRow) -> bool:
    return not have_different_names({"name": user_name(user)}, person)


def _may_be_same(user: MoodleUser, person: StoredRow) -> bool:
    """Two systems can give one number to two people. So a part of the name must agree too, or the address."""
    has_same_email = bool(user.email) and user.email.casefold() == (person["email"] or "").casefold()
    return has_same_email or _has_same_name(user, person) or bool(_words(user_name(user)) & _words(person["name"]))


def _words(name: str) -> set[str]:
    unaccented = "".join(letter for letter in normalize("NFKD", name) if not combining(letter))
    return set(re.findall(r"\w{2,}", unaccented.casefold()))
