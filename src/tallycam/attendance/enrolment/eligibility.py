"""Whose photo may be enrolled."""

from sqlalchemy import Connection, select

from tallycam.attendance.enrolment.consent import read_withdrawn_ids
from tallycam.attendance.people.lookup import course_by_id, find_row_id
from tallycam.errors import TallycamError
from tallycam.messages import Hint, Message
from tallycam.store.rows import read_fact
from tallycam.store.tables import courses, memberships, people
from tallycam.text import clean_code, index_by_loose_code, loose_id

SITE_ROSTER = "has_roster"  # The fact that a roster was imported for the whole site, not for one course.


class Eligibility:
    """Once a roster exists, only its ids can be enrolled. A course's own roster takes precedence over the site's."""

    def __init__(self, db: Connection, course: str | None) -> None:
        course_id = find_row_id(db, courses, course) if course else None
        query = select(people.c.code, people.c.source_id)
        self._roster: str | None = None
        if course_id and course_by_id(db, course_id).has_roster:
            self._roster = f"the roster of {course}"
            query = query.where(people.c.id.in_(select(memberships.c.person_id).filter_by(course_id=course_id)))
        elif read_fact(db, SITE_ROSTER) or (not course and db.scalar(select(courses.c.id).filter_by(has_roster=True))):
            self._roster = "any roster"
        rows = db.execute(query).all()
        self._ids = {row.source_id: row.code for row in rows if row.source_id} | {row.code: row.code for row in rows}
        self._loose = index_by_loose_code(row.code for row in rows) if self._roster else {}
        self._spellings = {row.code.casefold(): row.code for row in rows}
        self._withdrawn = read_withdrawn_ids(db)

    def resolve_id(self, name: str) -> str:
        """The id that a file or folder of this name is enrolled under."""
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
