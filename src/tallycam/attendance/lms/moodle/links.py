"""Linking a course to its course and attendance activity in Moodle."""

from dataclasses import dataclass, field
from typing import Any
from urllib.parse import parse_qs

from sqlalchemy import Connection, Row, delete, select

from tallycam.attendance.lms.moodle.client import MoodleError, MoodleUnavailableError
from tallycam.attendance.lms.moodle.connection import delete_connection, drop_token, open_service, read_connection
from tallycam.attendance.lms.moodle.service import Activity, MoodleCourse, MoodleService
from tallycam.attendance.people.lookup import Course, find_course, find_row_id, insert_with_code
from tallycam.errors import ConflictError, TallycamError
from tallycam.messages import Hint, Message
from tallycam.progress import ignore_progress
from tallycam.store.changes import changing
from tallycam.store.moodle_tables import moodle_links, moodle_marks, moodle_sessions
from tallycam.store.rows import add_rows
from tallycam.store.samples import select_sample_course_ids
from tallycam.store.short_transactions import in_turns
from tallycam.store.site import Site, SiteFolder
from tallycam.store.tables import courses, lessons
from tallycam.text import clean_code, short_list

LinkRow = Row[Any]


@dataclass(frozen=True)
class MoodleLink:
    course: str
    moodle_course: str  # its short name
    moodle_title: str
    activity: str

    def __str__(self) -> str:
        return f"{self.course} is linked to “{self.activity}” in {self.moodle_title} ({self.moodle_course})."


@dataclass
class LinkedCourses:
    links: list[MoodleLink] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)  # why each of the others is not linked


def read_link(db: Connection, course_id: int) -> LinkRow | None:
    return db.execute(select(moodle_links).filter_by(course_id=course_id)).first()


def find_link(db: Connection, code: str) -> tuple[Course, LinkRow]:
    course = find_course(db, code)
    if (link := read_link(db, course.id)) is None:
        hint = Hint(cli="Link it with `tallycam moodle link`.", python="Link it with `link_moodle`.")
        raise TallycamError(Message(f"{course.code} is not linked to Moodle.", hint))
    return course, link


def link_moodle(
    course: str,
    moodle_course: str | None = None,
    *,
    activity: str | None = None,
    by: str | None = None,
    site: SiteFolder = None,
) -> MoodleLink:
    """Link a course, which is added if it is new.

    `moodle_course` is a short name, an ID number or the address of the course's page; by default it is the course's
    code. If it has several attendance activities, `activity` is the name of one, or the address of its page.
    """
    open_site, code = Site.open(site), clean_code(course, "course")
    with open_site.reading() as db:
        if find_row_id(db, courses, code) in db.scalars(select_sample_course_ids()).all():
            raise ConflictError(f"{code} is the sample class, and its marks are never sent to Moodle.")
    service, connection = open_service(open_site)
    remote = _find_moodle_course(service, moodle_course or code)
    chosen = _choose_activity(remote, service.list_attendance_activities(remote.id), activity)
    service.list_sessions(chosen.instance)  # This fails if the token may not take attendance there.
    with changing(open_site, by) as change:
        db = change.db
        if read_connection(db) != connection:
            raise ConflictError("The connection to Moodle has just changed. Try again.")
        if (course_id := find_row_id(db, courses, code)) is None:
            course_id = insert_with_code(db, courses, code)
            db.execute(courses.update().filter_by(id=course_id).values(title=remote.fullname))
            change.log("course", "added", course_id=course_id)
        holders = select(*courses.c["id", "code"]).join(moodle_links)
        holder = db.execute(holders.where(moodle_links.c.moodle_attendance_id == chosen.instance)).first()
        if holder and holder.id != course_id:
            raise ConflictError(f"“{chosen.name}” in {remote.shortname} is already linked to {holder.code}.")
        if not holder:
            _delete_link(db, course_id)
            names = {"moodle_course": remote.shortname, "activity": chosen.name}
            ids = {
                "moodle_course_id": remote.id,
                "moodle_attendance_id": chosen.instance,
                "moodle_module_id": chosen.id,
            }
            add_rows(
                db, moodle_links, [{"course_id": course_id, "status_sets": {}, "chosen_statuses": {}} | names | ids]
            )
            change.log("moodle", f"linked to “{chosen.name}” in {remote.shortname}", course_id=course_id)
    return MoodleLink(code, remote.shortname, remote.fullname, chosen.name)


def link_all_courses(*, by: str | None = None, site: SiteFolder = None) -> LinkedCourses:
    """Link each course that is not linked yet, and whose code is a short name or an ID number in Moodle."""
    open_site, result = Site.open(site), LinkedCourses()
    open_service(open_site)
    with open_site.reading() as db:
        unlinked = select(courses.c.code).where(courses.c.id.not_in(select(moodle_links.c.course_id)))
        unlinked = unlinked.where(courses.c.id.not_in(select_sample_course_ids()))
        codes = db.scalars(unlinked.order_by(courses.c.code)).all()
    for code in codes:
        try:
            result.links.append(link_moodle(code, by=by, site=open_site))
        except MoodleUnavailableError:
            raise
        except (MoodleError, ConflictError) as error:
            result.notices.append(Message(f"{code} is not linked. ", error.message))
    return result


def unlink_moodle(course: str, *, by: str | None = None, site: SiteFolder = None) -> None:
    """Stop sending the course's marks. They stay, here and in Moodle."""
    with changing(site, by) as change:
        stored_course, _ = find_link(change.db, course)
        _delete_link(change.db, stored_course.id)
        change.log("moodle", "unlinked", course_id=stored_course.id)


def disconnect_moodle(*, by: str | None = None, site: SiteFolder = None) -> None:
    """Delete the token and every course's link. Marks stay, here and in Moodle."""
    open_site = Site.open(site)
    with changing(open_site, by) as change:
        drop_token(change.db)
        course_ids = change.db.scalars(select(moodle_links.c.course_id)).all()
    for turn in in_turns(course_ids, "Unlinking", ignore_progress):  # A university has millions of sent marks.
        with open_site.writing() as db:
            for course_id in turn:
                _delete_link(db, course_id)
    with changing(open_site, by) as change:
        if delete_connection(change.db):
            change.log("moodle", "disconnected")


def _delete_link(db: Connection, course_id: int) -> None:
    lesson_ids = select(lessons.c.id).filter_by(course_id=course_id)
    for table in (moodle_marks, moodle_sessions):
        db.execute(delete(table).where(table.c.lesson_id.in_(lesson_ids)))
    db.execute(delete(moodle_links).filter_by(course_id=course_id))


def _id_in_address(text: str, page: str) -> str | None:
    path, _, query = text.partition("#")[0].partition("?")
    return parse_qs(query).get("id", [""])[0] if path.endswith(page) else None


def _find_moodle_course(service: MoodleService, text: str) -> MoodleCourse:
    text = clean_code(text, "Moodle course")
    course_id = _id_in_address(text, "/course/view.php")
    for name, value in [("id", course_id)] if course_id else [("shortname", text), ("idnumber", text)]:
        if len(matches := service.find_courses(name, value)) == 1:
            return matches[0]
    raise MoodleError(
        f"The token's user sees no course called {text!r}. Give its short name, its ID number or its page's address."
    )


def _choose_activity(course: MoodleCourse, activities: list[Activity], wanted: str | None) -> Activity:
    if not activities:
        raise MoodleError(f"{course.shortname} has no attendance activity that the token can see. Add one in Moodle.")
    module_id = _id_in_address(wanted or "", ".php")
    matches = [
        activity
        for activity in activities
        if not wanted or str(activity.id) == module_id or activity.name.casefold() == wanted.strip().casefold()
    ]
    if len(matches) != 1:
        raise MoodleError(
            Message(
                f"{course.shortname} has these attendance activities: "
                f"{short_list(f'“{activity.name}”' for activity in activities)}.",
                Hint(
                    cli="Give the name of one, or its page's address, with --activity.",
                    web="Give the name of one, or its page's address.",
                    python="Give the name of one, or its page's address, as `activity`.",
                ),
            )
        )
    return matches[0]
