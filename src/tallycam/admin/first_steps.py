"""How far a new site has come towards its first roll call and its first count. The samples do not count."""

from dataclasses import dataclass

from sqlalchemy import ColumnElement, Table, exists, select

from tallycam.admin.accounts import User
from tallycam.admin.samples.sample_study import find_sample_study
from tallycam.admin.studies.catalogue import SiteStudy, list_studies
from tallycam.attendance.marks.rules import ATTENDED
from tallycam.attendance.policy import read_policy
from tallycam.attendance.search import in_scope
from tallycam.store.samples import select_sample_course_ids
from tallycam.store.site import Site
from tallycam.store.tables import consents, courses, lessons, marks, memberships, templates
from tallycam.store.web_tables import accounts, teaching

_MAX_ADMINS_NAMED = 3


@dataclass(frozen=True)
class AttendanceSteps:
    course: str | None  # the one to go on with
    has_students: bool
    has_portraits: bool
    has_lessons: bool
    has_teacher: bool
    zone: str
    admins: list[str]  # whom to ask for a course


@dataclass(frozen=True)
class TrafficSteps:
    study: SiteStudy | None  # the one to go on with


def read_attendance_steps(site: Site, user: User) -> AttendanceSteps | None:
    """None once someone has been marked present in any of the user's courses."""
    is_real = courses.c.id.not_in(select_sample_course_ids())
    # A teacher who was given the sample course has been given a course.
    own = select(courses.c.code).where(is_real if user.sees_all_courses else in_scope(courses.c.id, user.course_ids))
    admins = select(accounts.c.name).filter_by(role="admin").order_by(accounts.c.id).limit(_MAX_ADMINS_NAMED)
    with site.reading() as db:

        def find_course_with(table: Table, *conditions: ColumnElement[bool]) -> str | None:
            has_row = exists().where(table.c.course_id == courses.c.id, *conditions)
            code: str | None = db.scalar(own.where(has_row).limit(1))
            return code

        if find_course_with(lessons, marks.c.lesson_id == lessons.c.id, marks.c.status.in_(ATTENDED)):
            return None
        with_students = find_course_with(memberships)
        enrolled_ids = select(consents.c.person_id).where(consents.c.id.in_(select(templates.c.consent_id)))
        enrolled_course_ids = select(memberships.c.course_id).where(memberships.c.person_id.in_(enrolled_ids))
        with_portraits = db.scalar(own.where(courses.c.id.in_(enrolled_course_ids)).limit(1))
        return AttendanceSteps(
            course=with_portraits or with_students or db.scalar(own.limit(1)),
            has_students=bool(with_students),
            has_portraits=bool(with_portraits),
            has_lessons=bool(find_course_with(lessons)),
            has_teacher=bool(find_course_with(teaching)),
            zone=read_policy(db).time_zone,
            admins=list(db.scalars(admins)),
        )


def read_traffic_steps(site: Site) -> TrafficSteps | None:
    """None once a study has been counted."""
    studies = list_studies(site)
    sample = find_sample_study(site, studies)
    real = [study for study in studies if study is not sample]
    if any(study.view_path.exists() for study in real):
        return None
    return TrafficSteps(max(real, key=lambda study: bool(study.videos), default=None))
