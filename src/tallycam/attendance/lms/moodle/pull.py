"""Reading courses' students and groups from Moodle, and importing them as any roster is imported."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence

from sqlalchemy import Connection, func, select

from tallycam.attendance.lms.moodle.client import MoodleError
from tallycam.attendance.lms.moodle.connection import open_service
from tallycam.attendance.lms.moodle.links import find_link
from tallycam.attendance.lms.moodle.service import MoodleUser
from tallycam.attendance.lms.moodle.users import PERSON_COLUMNS, match_users, user_name
from tallycam.attendance.policy import read_policy
from tallycam.attendance.rosters.changes import RosterChanges
from tallycam.attendance.rosters.importing import apply_roster
from tallycam.attendance.rosters.roster import Details, Roster
from tallycam.attendance.rosters.rows import describe_row
from tallycam.attendance.rosters.stored_rows import select_by_loose_code
from tallycam.attendance.rosters.student_status import StudentFilter
from tallycam.clock import ALWAYS
from tallycam.errors import TallycamError
from tallycam.store.moodle_tables import moodle_links
from tallycam.store.rows import in_chunks
from tallycam.store.site import Site, SiteFolder
from tallycam.store.tables import courses, people
from tallycam.tabular.skipped import SkippedRow
from tallycam.tabular.table import Reading
from tallycam.text import MAX_CODE_LENGTH, clean_code, short_list

_NO_ID = "Moodle shows no ID number that is theirs alone"
_NO_ROLE = "no role"
_ID_ADVICE = (
    "An ID number is not used if two people in Moodle share it, or if it is the id of someone here with another name. "
    "If it is hidden, let the token's user see them: add “ID number” to Moodle's setting “Show user identity”. "
    "If your Moodle uses none, set moodle-identity to username or email."
)


def pull_moodle(
    course: str | None = None,
    *,
    drop: bool | None = None,
    dry_run: bool = False,
    expect: str | None = None,
    reading: Reading | None = None,
    by: str | None = None,
    site: SiteFolder = None,
) -> RosterChanges:
    """Import the students and groups of one linked course, or of all. The options are those of `import_roster`.

    Everything is read before anything is changed, so an error in Moodle changes nothing.
    """
    open_site = Site.open(site)
    service, connection = open_service(open_site)
    with open_site.reading() as db:
        query = select(courses.c.code, moodle_links.c.moodle_course_id).join(moodle_links).order_by(courses.c.code)
        links = db.execute(query.where(courses.c.id == find_link(db, course)[0].id) if course else query).all()
    if not links:
        raise TallycamError("No course is linked to Moodle yet.")
    roster, reading = Roster(), reading or Reading()
    student_filter, students = StudentFilter(reading), {}
    for code, moodle_course_id in links:
        try:
            users = service.list_users(moodle_course_id, only_active=True)
        except MoodleError as error:
            raise MoodleError(f"Nothing was imported, because {code} could not be read. {error.message}") from error
        users = [user for user in users if user.id != connection.user_id]
        students[code] = _select_students(users, student_filter, StudentFilter(reading), roster.skipped)
    roster.questions = student_filter.questions
    with open_site.reading() as db:
        codes = _assign_ids(db, list({user.id: user for users in students.values() for user in users}.values()))
    for code, users in students.items():
        _add_course(roster, code, users, codes)
    if unidentified := [row.what for row in roster.skipped if row.reason == _NO_ID]:
        roster.notices.append(
            f"Not imported, because {_NO_ID}: {short_list(dict.fromkeys(unidentified))}. {_ID_ADVICE}"
        )
    if not roster.people and not roster.questions:
        raise MoodleError(" ".join(["Nothing was imported.", *roster.notices]))
    content = json.dumps([roster.people, [[*key, sorted(names)] for key, names in roster.groups.items()]]).encode()
    return apply_roster(roster, [content], drop=drop, dry_run=dry_run, expect=expect, by=by, site=open_site)


def _select_students(
    users: Sequence[MoodleUser], student_filter: StudentFilter, trial_filter: StudentFilter, skipped: list[SkippedRow]
) -> list[MoodleUser]:
    """Anyone with a student's role is one, as in Moodle's own registers. Their other roles are not asked about."""
    students = []
    for user in users:
        row = {"id": user.idnumber, "name": user_name(user)}
        roles = [role.shortname for role in user.roles] or [_NO_ROLE]
        if any(trial_filter.skip_reason(role, "", row) is None for role in roles):
            students.append(user)
        else:
            reasons = [student_filter.skip_reason(role, "", row) for role in roles]
            skipped.append(SkippedRow(describe_row(row), str(reasons[0])))
    return students


def _assign_ids(db: Connection, users: Sequence[MoodleUser]) -> dict[int, str]:
    """Each user's id here, by their id in Moodle. Someone new gets their ID number, if it is theirs alone."""
    identity = read_policy(db).moodle_identity
    new_ids = {user.id: user.idnumber or getattr(user, identity) for user in users}
    rows = select_by_loose_code(db, people, PERSON_COLUMNS, set(filter(None, new_ids.values())))
    for column in people.c["username", "email"]:
        for chunk in in_chunks({text.lower() for user in users if (text := getattr(user, column.name))}):
            query = select(*people.c[PERSON_COLUMNS]).where(func.lower(column).in_(chunk))
            rows |= {row["code"]: dict(row) for row in db.execute(query).mappings()}
    codes = {user_id: person["code"] for user_id, person in match_users(users, list(rows.values()), identity).items()}
    claims = Counter([*codes.values(), *(code for user_id, code in new_ids.items() if user_id not in codes)])
    for user_id, code in new_ids.items():
        if user_id not in codes and 0 < len(code) <= MAX_CODE_LENGTH and claims[code] == 1 and code not in rows:
            codes[user_id] = code
    return codes


def _add_course(roster: Roster, course: str, students: Sequence[MoodleUser], codes: Mapping[int, str]) -> None:
    if not students:
        roster.notices.append(f"The token's user can see no students in {course}, so it is left as it is.")
        return
    roster.courses[course] = {}
    if all(user.groups is not None for user in students):
        roster.complete_courses.add(course)
    else:
        roster.notices.append(
            f"The token's user lacks “Access all groups” on {course}, and so may see only some of its students. "
            "Nobody is dropped, and no group is read."
        )
    for user in students:
        if (code := codes.get(user.id)) is None:
            roster.unidentified.append(_details(user) | {"code": user.idnumber})
            roster.skipped.append(SkippedRow(describe_row({"id": user.idnumber, "name": user_name(user)}), _NO_ID))
            continue
        roster.people[code] = _details(user)
        roster.add_membership(course, code, ALWAYS)
        if user.groups is not None:
            roster.groups[course, code] = {clean_code(group.name, "group") for group in user.groups}


def _details(user: MoodleUser) -> Details:
    details = {"name": user_name(user), "email": user.email, "username": user.username}
    return {key: text for key, text in details.items() if text}
