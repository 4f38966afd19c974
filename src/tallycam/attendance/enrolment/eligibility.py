"""Whose photo may be enrolled."""

import re
from collections.abc import Collection
from functools import cached_property

from sqlalchemy import Connection, select

from tallycam.attendance.enrolment.consent import read_withdrawn_ids
from tallycam.attendance.enrolment.portrait_files import PortraitFile
from tallycam.attendance.enrolment.portrait_names import NameMatch, PortraitNames
from tallycam.attendance.people.lookup import Person, course_by_id, find_row_id
from tallycam.attendance.people.names import name_words
from tallycam.errors import TallycamError
from tallycam.messages import Hint, Message
from tallycam.store.rows import read_fact
from tallycam.store.tables import courses, memberships, people
from tallycam.text import clean_code, index_by_loose_code, loose_id, normalise_text, short_list

_ID_LIKE = re.compile(r"[A-Za-z]{0,3}\d+([ _-].*)?")
SITE_ROSTER = "has_roster"  # The fact that a roster was imported for the whole site, not for one course.


class UnclearNameError(TallycamError):
    """A file's name may mean any of the `candidates`, and only a person knows which."""

    def __init__(self, name: str, candidates: Collection[Person]) -> None:
        self.candidates = sorted(candidates, key=lambda person: person.code)
        choices = short_list(map(str, self.candidates), 5)
        hint = Hint(
            cli="Name the file after the person's id, or enrol it alone with --id",
            python="Name the file after the person's id, or give that id in `only`",
        )
        super().__init__(Message(f"{name} may be {choices}, so it was not enrolled.", hint))


class Eligibility:
    """Once a roster exists, only its ids can be enrolled. A course's own roster takes precedence over the site's."""

    def __init__(self, db: Connection, course: str | None) -> None:
        course_id = find_row_id(db, courses, course) if course else None
        query = select(*people.c["id", "code", "source_id", "name", "email", "username"])
        self._roster: str | None = None
        if course_id and course_by_id(db, course_id).has_roster:
            self._roster = f"the roster of {course}"
            query = query.where(people.c.id.in_(select(memberships.c.person_id).filter_by(course_id=course_id)))
        elif read_fact(db, SITE_ROSTER) or (not course and db.scalar(select(courses.c.id).filter_by(has_roster=True))):
            self._roster = "any roster"
        self._rows = rows = db.execute(query).all()
        self._ids = {row.source_id: row.code for row in rows if row.source_id} | {row.code: row.code for row in rows}
        self._loose = index_by_loose_code(row.code for row in rows) if self._roster else {}
        self._spellings = {row.code.casefold(): row.code for row in rows}
        self._people = {row.code: Person(row.id, row.code, row.name) for row in rows}
        self._withdrawn = read_withdrawn_ids(db)

    @cached_property
    def _names(self) -> PortraitNames:
        # Without a roster any new name is a new id, so people who have nothing but an id are not looked for.
        return PortraitNames(row for row in self._rows if self._roster or row.name or row.email)

    def identify(self, file: PortraitFile) -> str:
        """The id that the name of the file, or of its folder, stands for."""
        name, match = file.path.stem, self._match(file.path.stem)
        # A short number may be an id, but it often counts the photos of the person whom the folder is named after.
        is_counter = name.isdecimal() and len(name) < 4
        if file.folder:
            folder_match = self._match(file.folder)
            names_person = self._roster and not is_counter and match.is_found
            if folder_match.person or not names_person or (folder_match.candidates and not match.person):
                name, match = file.folder, folder_match
        elif file.wrapper and (is_counter or not match.is_found):
            owner = self._match(file.wrapper).person
            if owner and not file.wrapper.isdecimal():
                match = NameMatch(owner)
            elif match.person and (owner or _ID_LIKE.fullmatch(file.wrapper)):
                match = NameMatch(None, frozenset({match.person, owner or match.person}))
        if match.candidates:
            raise UnclearNameError(name, match.candidates)
        return self.resolve_id(match.person.code if match.person else name)

    def _match(self, name: str) -> NameMatch:
        name = normalise_text(name)
        if code := self._ids.get(name) or self._loose.get(loose_id(name)):
            return NameMatch(self._people[code])
        if not self._roster and name.casefold() in self._spellings:
            return NameMatch()
        match = self._names.match(name)
        if match.person and not self._roster and "@" not in name:
            is_named = set(name_words(name)) & set(name_words(match.person.name or ""))
            return match if is_named else NameMatch(None, frozenset([match.person]))
        return match

    def resolve_id(self, name: str) -> str:
        """The stored spelling of an id that may be enrolled."""
        code = clean_code(name)
        existing_code = self._ids.get(code) or self._loose.get(loose_id(code))
        if self._roster and not existing_code:
            raise TallycamError(
                f"{code} is not on {self._roster}. Name the file after the person's id, or add them first"
            )
        if not existing_code and (other := self._spellings.setdefault(code.casefold(), code)) != code:
            raise TallycamError(
                f"{code} differs from the id {other} only in case. Write {other} if they are one person, "
                "and otherwise choose another id"
            )
        if existing_code in self._withdrawn:
            raise TallycamError(
                Message(
                    f"{existing_code} withdrew consent.",
                    Hint(
                        cli="If they have given it again, record that with `consent give`",
                        web="If they have given it again, record that on their page",
                        python="If they have given it again, record that with the command `tallycam consent give`",
                    ),
                )
            )
        return existing_code or code
