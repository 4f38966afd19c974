"""Whom a portrait's file name means: an id with a name, an email address, a username or a full name."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Row

from tallycam.attendance.people.lookup import Person
from tallycam.attendance.people.names import name_words
from tallycam.text import loose_id

_FILLER = {"photo", "foto", "portrait", "picture", "pic", "headshot", "face", "copy", "new", "jpg", "jpeg", "png"}
_COPY_NUMBER = re.compile(r"[ _-]*\(?\d{1,2}\)?$")
_MAX_ID_WORDS = 5
_MIN_ID_DIGITS = 5  # A shorter number may be a counter or a year.


@dataclass(frozen=True)
class NameMatch:
    """Either the one person who is certainly meant, or else those who may be."""

    person: Person | None = None
    candidates: frozenset[Person] = frozenset()

    @property
    def is_found(self) -> bool:
        return bool(self.person or self.candidates)


class PortraitNames:
    def __init__(self, rows: Iterable[Row[Any]]) -> None:
        self._by_id, self._by_email, self._by_username, self._by_word, self._by_full_name = (
            defaultdict[str, set[Person]](set) for _ in range(5)
        )
        for row in rows:
            person, words = Person(row.id, row.code, row.name), name_words(row.name or "")
            self._by_id[_id_key(name_words(row.code))].add(person)
            if row.email:
                self._by_email[row.email.casefold()].add(person)
                self._by_username[row.email.casefold().partition("@")[0]].add(person)
            if row.username:
                self._by_username[row.username.casefold()].add(person)
            for word in words:
                self._by_word[word].add(person)
            for spelling in {"".join(words), "".join(words[-1:] + words[:-1])} - {""}:
                self._by_full_name[spelling].add(person)

    def match(self, name: str) -> NameMatch:
        if "@" in name:
            address = name.casefold()
            owners = self._by_email.get(address) or self._by_email.get(_COPY_NUMBER.sub("", address), set())
            return _match_only(owners, owners | self._by_username.get(address.partition("@")[0], set()))
        words = name_words(name)
        by_id, confirmed = self._find_by_id(words)
        if len(confirmed) == 1:
            return NameMatch(confirmed.pop())
        letters = [word for word in words if word.isalpha() and word not in _FILLER]
        by_full_name = self._by_full_name.get("".join(letters), set())
        by_name = by_full_name | self._find_by_words(letters)
        if by_id:
            return NameMatch(None, frozenset(by_id | by_name))
        by_username = self._by_username.get(name.casefold(), set())
        # A number that is nobody's id may be that of a namesake who is not on the roster.
        has_other_id = any(not word.isalpha() and len(word) > 1 for word in words)
        candidates, certain = by_name | by_username, by_username | (set() if has_other_id else by_full_name)
        return _match_only(certain if len(candidates) == 1 else set(), candidates)

    def _find_by_id(self, words: list[str]) -> tuple[set[Person], set[Person]]:
        """Those whose id is among the words, and those of them whom the other words confirm."""
        found, confirmed = set(), set()
        for start in range(len(words)):
            for stop in range(start + 1, min(start + _MAX_ID_WORDS, len(words)) + 1):
                for person in self._by_id.get(_id_key(words[start:stop]), ()):
                    found.add(person)
                    if _confirms(words[:start] + words[stop:], person):
                        confirmed.add(person)
        return found, confirmed

    def _find_by_words(self, words: list[str]) -> set[Person]:
        """Those whose name has all these words. Initials and words that are in nobody's name are passed over."""
        named = [self._by_word[word] for word in words if len(word) > 1 and word in self._by_word]
        return set.intersection(*named) if named else set()


def _id_key(words: list[str]) -> str:
    return loose_id(" ".join(words))


def _confirms(other_words: list[str], person: Person) -> bool:
    """Every other word is a part of the person's name, or says nothing. Then an id that is unlike a counter will do."""
    words = [word for word in other_words if word not in _FILLER and not (word.isdecimal() and len(word) < 3)]
    has_digits = any(map(str.isdigit, person.code))
    is_distinctive = has_digits and (not person.code.isdecimal() or len(person.code) >= _MIN_ID_DIGITS)
    if not (parts := name_words(person.name or "")):
        return is_distinctive and (not words or (not person.code.isdecimal() and all(map(str.isalpha, words))))
    initials = {part[0] for part in parts}
    full_words = [word for word in words if word not in initials or word in parts]
    if not full_words:
        return is_distinctive
    return _consists_of("".join(full_words), parts) or _consists_of("".join(words), parts)


def _consists_of(text: str, parts: list[str]) -> bool:
    for part in sorted(parts, key=len, reverse=True):
        text = text.replace(part, " ", 1)
    return not text.strip()


def _match_only(certain: set[Person], candidates: set[Person]) -> NameMatch:
    return NameMatch(next(iter(certain))) if len(certain) == 1 else NameMatch(None, frozenset(candidates))
