"""The review queue: uncertain matches that a teacher must confirm or reject."""

from collections.abc import Iterable
from dataclasses import dataclass

from sqlalchemy import ColumnElement, Connection

from tallycam.attendance.marks.manual import set_marks
from tallycam.attendance.marks.sheet import Mark, read_marks
from tallycam.attendance.people.lookup import Codes, find_course, find_people
from tallycam.attendance.schedule.lessons import find_lesson, find_nearest_lesson, find_simultaneous
from tallycam.clock import When, parse_when
from tallycam.errors import TallycamError
from tallycam.messages import Hint, Message
from tallycam.store.changes import changing, reading
from tallycam.store.evidence import read_crop, read_portraits
from tallycam.store.site import Site, SiteFolder
from tallycam.store.tables import lessons, marks
from tallycam.text import short_list


@dataclass(frozen=True)
class ReviewEvidence:
    """JPEG pictures, where they have not expired or been erased."""

    crop: bytes | None
    portrait: bytes | None


def read_review_queue(course: str | None = None, at: When | None = None, *, site: SiteFolder = None) -> list[Mark]:
    """The marks in review, oldest first, and absences about which a later photo has raised a doubt."""
    with reading(site) as db:
        return read_marks(db, *_open_review_conditions(db, course, at))


def read_evidence(marks_to_show: Iterable[Mark], *, site: SiteFolder = None) -> list[ReviewEvidence]:
    """For each mark, the face that the camera saw, to set beside the person's portrait."""
    opened = Site.open(site)
    with opened.reading() as db:
        return [
            ReviewEvidence(
                read_crop(db, opened.vault, mark.roll_call, mark.person.id) if mark.roll_call else None,
                next((jpeg for jpeg, _ in read_portraits(db, opened.vault, mark.person.id)), None),
            )
            for mark in marks_to_show
        ]


def settle_reviews(
    people: Codes,
    status: str,
    *,
    course: str | None = None,
    at: When | None = None,
    note: str | None = None,
    by: str | None = None,
    site: SiteFolder = None,
) -> list[Mark]:
    """Decide these people's reviews. The lesson need be named only for someone who has several open."""
    with changing(site, by) as change:
        settled = []
        for person in find_people(change.db, people):
            their_marks = marks.c.person_id == person.id
            open_reviews = read_marks(change.db, their_marks, *_open_review_conditions(change.db, course, at))
            if not open_reviews:
                raise TallycamError(
                    Message(
                        f"{person} has no open review there.",
                        Hint(
                            cli="To change a mark, use `tallycam mark`.",
                            web="To change a mark, open the lesson's page.",
                            python="To change a mark, use `mark`.",
                        ),
                    )
                )
            if len(open_reviews) > 1:
                lesson_names = short_list(str(mark.lesson) for mark in open_reviews)
                raise TallycamError(
                    Message(
                        f"{person} has several open reviews: {lesson_names}.",
                        Hint(cli="Choose one with --course and --at.", web="Decide each on its lesson's page."),
                    )
                )
            set_marks(change, open_reviews[0].lesson, [person], status, note, settles=True)
            settled += read_marks(change.db, their_marks, marks.c.lesson_id == open_reviews[0].lesson.id)
        return settled


def _open_review_conditions(db: Connection, course: str | None, at: When | None) -> list[ColumnElement[bool]]:
    conditions: list[ColumnElement[bool]] = [marks.c.queued, marks.c.counts, lessons.c.cancelled.is_(None)]
    if course is None:
        if at is not None:
            raise TallycamError(Message("Name the course too.", Hint(cli="Add --course.")))
        return conditions
    among = lessons.c.course_id == (course_row := find_course(db, course)).id
    if at is not None:  # Where several groups meet at once, the reviews of all of them are meant.
        nearest = find_nearest_lesson(db, among, when := parse_when(at)) or find_lesson(db, course_row, at)
        among = lessons.c.id.in_([lesson.id for lesson in find_simultaneous(db, among, nearest, when)])
    return [*conditions, among]
