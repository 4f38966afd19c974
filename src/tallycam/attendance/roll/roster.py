"""Matching a roll call's faces against the people who are expected."""

from dataclasses import dataclass, replace
from datetime import date

from sqlalchemy import Connection, select

from tallycam.attendance.people.lookup import (
    Course,
    Member,
    by_hand_reason,
    find_group_id,
    has_face,
    read_group_names,
    read_members,
)
from tallycam.attendance.roll.identify import FaceIdentifier, Identification
from tallycam.attendance.roll.matching import FaceMatch
from tallycam.attendance.roll.media import RollMedia
from tallycam.attendance.roll.request import RollRequest
from tallycam.attendance.schedule.lessons import Lesson
from tallycam.errors import TallycamError
from tallycam.messages import Hint, Message
from tallycam.settings import STRANGER_RATE
from tallycam.store.lesson_templates import load_lesson_templates
from tallycam.store.tables import people
from tallycam.store.templates import Gallery, load_gallery
from tallycam.store.vault import Vault


@dataclass(frozen=True)
class RollRoster:
    """Who is expected and, at a group's lesson, the course's other students. Each gallery has those with a face."""

    members: dict[str, Member]  # by id
    gallery: Gallery
    others: dict[str, Member]
    other_gallery: Gallery

    def identify(self, identifier: FaceIdentifier, stranger_rate: float = STRANGER_RATE) -> Identification:
        return identifier.identify(self.gallery, self.members, stranger_rate, self.other_gallery)

    def visitor(self, match: FaceMatch) -> Member:
        return self.others[self.other_gallery.people[match.person]]


@dataclass(frozen=True)
class RollCall:
    """A roll call whose faces have been matched, and which is not recorded yet."""

    course: Course | None
    media: RollMedia
    roster: RollRoster
    identification: Identification

    @property
    def gallery_members(self) -> list[Member]:
        """In the gallery's order, which is how matches refer to people."""
        return [self.roster.members[code] for code in self.roster.gallery.people]


def match_roster(
    db: Connection, vault: Vault, request: RollRequest, media: RollMedia, lesson: Lesson | None = None
) -> RollCall:
    """Match against the lesson's roster, or else the requested course's or group's, or else everyone enrolled."""
    course = request.course
    group_id = lesson.group_id if lesson else find_group_id(db, course, request.group) if course else None
    roster = load_roster(db, vault, course, lesson.day if lesson else None, group_id)
    return RollCall(course, media, roster, roster.identify(media.identifier, request.stranger_rate))


def load_roster(
    db: Connection, vault: Vault, course: Course | None, day: date | None, group_id: int | None = None
) -> RollRoster:
    course_id, others = course.id if course else None, {}
    gallery = replace(load_gallery(db, vault, course_id), lesson_templates=load_lesson_templates(db, vault, course_id))
    if course is None:
        rows = db.execute(select(people.c.id, people.c.code, people.c.name, by_hand_reason()).where(has_face()))
        members = {row.code: Member(*row) for row in rows}
    elif not (members := read_members(db, course.id, day, group_id)):
        place = f"in {read_group_names(db, course.id)[group_id]} of {course.code}" if group_id else f"on {course.code}"
        raise TallycamError(
            Message(
                f"Nobody is {place} on {day or 'any day from now'}.",
                Hint(cli="`roster show` gives their dates.", web="The course's page gives their dates."),
            )
        )
    elif group_id:
        others = {code: member for code, member in read_members(db, course.id, day).items() if code not in members}

    def select_faces(roster: dict[str, Member]) -> Gallery:
        return gallery.subset({code for code, member in roster.items() if not member.by_hand})

    return RollRoster(members, select_faces(members), others, select_faces(others))
