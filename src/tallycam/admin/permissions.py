"""Which courses, lessons and students a user may see.

A teacher gets the same refusal whether a record exists or not, so that refusals reveal nothing.
"""

from tallycam.admin.accounts import User
from tallycam.attendance.people.lookup import Course, find_course, find_row_id
from tallycam.attendance.people.membership import read_memberships
from tallycam.attendance.schedule.lessons import Lesson, read_lessons
from tallycam.errors import ForbiddenError, NotFoundError
from tallycam.store.site import Site
from tallycam.store.tables import courses, lessons, people
from tallycam.text import clean_code


def check_all_courses_access(user: User) -> None:
    """For a request that is not limited to one course."""
    _check_course_access(user, None)


def _check_course_access(user: User, course_id: int | None) -> None:
    """Only a user who sees all courses passes without a `course_id`."""
    if not (user.sees_all_courses or course_id in user.course_ids):
        raise ForbiddenError("This belongs to none of your courses.")


def find_own_course(site: Site, user: User, code: str) -> Course:
    with site.reading() as db:
        _check_course_access(user, find_row_id(db, courses, clean_code(code, "course")))
        return find_course(db, code)


def find_own_lesson(site: Site, user: User, lesson_id: int) -> Lesson:
    with site.reading() as db:
        lesson = next(iter(read_lessons(db, lessons.c.id == lesson_id)), None)
    _check_course_access(user, lesson.course_id if lesson else None)
    if lesson is None:
        raise NotFoundError("There is no such lesson.")
    return lesson


def check_student_access(site: Site, user: User, course: Course, person: str) -> None:
    """A teacher may see only people who have been on the course."""
    if user.sees_all_courses:
        return
    with site.reading() as db:
        person_id = find_row_id(db, people, clean_code(person))
        is_member = person_id is not None and bool(read_memberships(db, [course.id], person_id))
    _check_course_access(user, course.id if is_member else None)
