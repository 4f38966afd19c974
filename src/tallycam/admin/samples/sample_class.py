"""Loading and removing the sample class. Its people are known by their random tags, never by their ids."""

import itertools
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, Row, Table, delete, exists, select

from tallycam.admin.leavers import erase_in_turns
from tallycam.attendance.enrolment.enroll import NobodyEnrolledError, enroll
from tallycam.attendance.face_models import FaceModels
from tallycam.attendance.people.courses import add_members
from tallycam.attendance.people.lookup import Course, Person, course_by_id, find_ignoring_case, find_row_id
from tallycam.attendance.schedule.lessons import insert_lesson
from tallycam.errors import ConflictError
from tallycam.progress import Progress
from tallycam.settings import DEFAULT_DEVICE
from tallycam.store.changes import changing
from tallycam.store.rows import add_row, read_fact, write_fact
from tallycam.store.samples import SAMPLE_CODE, SAMPLE_COURSE, select_sample_course_ids
from tallycam.store.site import Site
from tallycam.store.tables import consents, courses, lessons, marks, memberships, new_tag, people
from tallycam.text import short_list
from tallycam.tools.drawn_class import STUDENTS, draw_class

_PEOPLE_FACT = "sample_people"  # the name that each was given, by tag
_CONSENT = "A drawn sample, not a person"
_LESSON_MINUTES = 90


def find_sample_course(db: Connection) -> Course | None:
    course_id = db.scalar(select_sample_course_ids())
    return None if course_id is None else course_by_id(db, course_id)


def has_sample_class(db: Connection) -> bool:
    return bool(read_fact(db, _PEOPLE_FACT) or find_sample_course(db))


def load_sample_class(site: Site, by: str, progress: Progress) -> None:
    """Add a course with enrolled students and a lesson that starts now, or else nothing."""
    progress("Loading the face models", 0, None)
    FaceModels.load(site, None, None, DEFAULT_DEVICE)
    course, codes = _add_course_and_people(site, by)
    is_complete = False
    try:
        with tempfile.TemporaryDirectory(prefix="tallycam-") as folder, suppress(NobodyEnrolledError):
            portraits = draw_class(Path(folder)).portraits
            only = {portraits / f"{drawn_id}.jpg": code for drawn_id, code in codes.items()}
            result = enroll(portraits, consent=_CONSENT, course=course, only=only, by=by, site=site, progress=progress)
            is_complete = not result.refused
    finally:
        if not is_complete:
            remove_sample_class(site, by)
    if not is_complete:
        raise ConflictError(
            "The sample class was not loaded, because its drawn portraits could not be enrolled. "
            "If you have already enrolled them from the sample files, use that course instead."
        )


def _add_course_and_people(site: Site, by: str) -> tuple[str, dict[str, str]]:
    """Returns the course's code, and each student's id on this site by their id in the drawn files."""
    with changing(site, by) as change:
        db = change.db
        if has_sample_class(db):
            raise ConflictError("The sample class is already loaded.")
        # It has no roster, since a site's first roster limits who else can be enrolled.
        course = course_by_id(db, add_row(db, courses, code=_unused_code(db, courses, SAMPLE_CODE), **SAMPLE_COURSE))
        change.log("course", "added as a sample", course_id=course.id)
        codes = {drawn_id: _unused_code(db, people, drawn_id) for drawn_id in STUDENTS}
        tags = {drawn_id: new_tag() for drawn_id in STUDENTS}
        person_ids = [
            add_row(db, people, code=codes[drawn_id], name=name, tags=tags[drawn_id])
            for drawn_id, name in STUDENTS.items()
        ]
        write_fact(db, _PEOPLE_FACT, {tags[drawn_id]: name for drawn_id, name in STUDENTS.items()})
        add_members(change, course.id, person_ids)
        insert_lesson(change, course, change.at.replace(second=0), course.zone, _LESSON_MINUTES)
    return course.code, codes


def _unused_code(db: Connection, table: Table, code: str) -> str:
    candidates = itertools.chain([code], (f"{code}-{number}" for number in itertools.count(2)))
    return next(
        candidate
        for candidate in candidates
        if find_row_id(db, table, candidate) is None and not find_ignoring_case(db, table, candidate)
    )


def remove_sample_class(site: Site, by: str) -> list[str]:
    """Returns a notice for whatever was kept because it has been put to real use."""
    with site.reading() as db:
        unused_ids, kept = _sort_sample_people(db)
    erase_in_turns(site, unused_ids, by)
    notices = []
    if kept:
        notices.append(
            "These sample students were kept, because they have been changed or put on another course: "
            f"{short_list(map(str, kept))}. Each still has a drawn portrait, unless you replaced it. "
            "You can erase them under People."
        )
    with changing(site, by) as change:
        write_fact(change.db, _PEOPLE_FACT, {})
        if course := find_sample_course(change.db):
            if _has_people(change.db, course):
                notices.append(
                    f"{course.code} was kept, because people who stay on the site are on it or have marks in it. "
                    "On its page, delete it, or change its title to make it a real course."
                )
            else:
                change.db.execute(delete(courses).filter_by(id=course.id))
                change.log("course", f"the sample {course.code} removed")
    return notices


def _sort_sample_people(db: Connection) -> tuple[list[int], list[Person]]:
    """The row ids of those who are still only samples, and those who may now stand for a real person."""
    names: dict[str, str] = read_fact(db, _PEOPLE_FACT) or {}
    sample_course_ids = select_sample_course_ids()
    is_in_use = (
        exists().where(memberships.c.person_id == people.c.id, memberships.c.course_id.not_in(sample_course_ids))
        | exists().where(consents.c.person_id == people.c.id, consents.c.note != _CONSENT)
        | exists().where(
            marks.c.person_id == people.c.id,
            marks.c.lesson_id == lessons.c.id,
            lessons.c.course_id.not_in(sample_course_ids),
        )
    )
    # A merge or a new id changes a person's tags, so such a person is not found here, and stays.
    rows = db.execute(select(people, is_in_use.label("is_in_use")).where(people.c.tags.in_(names))).all()

    def is_real(row: Row[Any]) -> bool:
        return bool(row.is_in_use or row.name != names[row.tags] or row.email or row.username or row.source_id)

    kept = [Person(row.id, row.code, row.name) for row in rows if is_real(row)]
    return [row.id for row in rows if not is_real(row)], kept


def _has_people(db: Connection, course: Course) -> bool:
    """Deleting the course would delete their membership, and their marks, leave and queries in it."""
    members = select(memberships.c.person_id).filter_by(course_id=course.id)
    marked = select(marks.c.person_id).join(lessons).filter_by(course_id=course.id)
    return bool(db.scalar(select(members.exists() | marked.exists())))
