"""Matching a roll call's faces against the people who are expected."""

from dataclasses import dataclass, replace
from datetime import date

from sqlalchemy import Connection, select

from tallycam.attendance.people.lookup import (
    Course,
    Member,
    by_hand_reason,
    has_face,
    read_members,
)
from tallycam.attendance.roll.identify import Identification
from tallycam.attendance.roll.media import RollMedia
from tallycam.attendance.roll.request import RollRequest
from tallycam.errors import TallycamError
from tallycam.messages import Hint, Message
from tallycam.store.lesson_templates import load_lesson_templates
from tallycam.store.tables import people
from tallycam.store.templates import Gallery, load_gallery
from tallycam.store.vault import Vault


@dataclass(frozen=True)
class RollCall:
    """A roll call whose faces have been matched, and which is not recorded yet."""

    course: Course | None
    media: RollMedia
    roster: dict[str, Member]  # by id
    gallery: Gallery
    identification: Identification

    @property
    def gallery_members(self) -> list[Member]:
        """In the gallery's order, which is how matches refer to people."""
        return [self.roster[code] for code in self.gallery.people]


def match_roster(
    db: Connection, vault: Vault, request: RollRequest, media: RollMedia, day: date | None = None
) -> RollCall:
    """Match against the course's roster on that day, or against everyone enrolled if there is no course."""
    roster, gallery = load_roster_and_gallery(db, vault, request.course, day)
    identification = media.identifier.identify(gallery, roster, request.stranger_rate)
    return RollCall(request.course, media, roster, gallery, identification)


def load_roster_and_gallery(
    db: Connection, vault: Vault, course: Course | None, day: date | None
) -> tuple[dict[str, Member], Gallery]:
    """Who is expected, and the faces of those whom the camera may mark."""
    course_id = course.id if course else None
    gallery = replace(load_gallery(db, vault, course_id), lesson_templates=load_lesson_templates(db, vault, course_id))
    if course is None:
        rows = db.execute(select(people.c.id, people.c.code, people.c.name, by_hand_reason()).where(has_face()))
        roster = {row.code: Member(*row) for row in rows}
    else:
        roster = read_members(db, course.id, day)
        if not roster:
            raise TallycamError(
                Message(
                    f"Nobody is on {course.code} on {day or 'any day from now'}.",
                    Hint(cli="`roster show` gives their dates.", web="The course's page gives their dates."),
                )
            )
    return roster, gallery.subset({code for code, member in roster.items() if not member.by_hand})
