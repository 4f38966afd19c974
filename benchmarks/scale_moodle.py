"""Moodle's routes and commands, for `benchmarks.scale`, on a site whose every course is linked and has been sent.

The stand-in for Moodle runs in this process, so the jobs that call it include its processor time.
"""

import io
import shlex
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from unittest.mock import patch

import typer
from sqlalchemy import func, literal, select

from benchmarks.scale_commands import Timing
from benchmarks.scale_routes import serving
from tallycam.attendance.lms.moodle.push import push_due_courses
from tallycam.attendance.people.lookup import find_course, read_members
from tallycam.cli.root import app
from tallycam.store.moodle_tables import moodle_links, moodle_marks
from tallycam.store.rows import add_rows, now
from tallycam.store.site import Site
from tallycam.store.tables import courses, lessons, log, marks
from tests.support.moodle import TOKEN, Activity, Moodle, serving_moodle

_SENT_FOR_REAL = "SMALL"


def run(folder: Path, times: int, timing: Timing) -> None:
    site, command = Site(folder / "site"), typer.main.get_command(app)

    def enter(line: str, note: str = "", *, grows: bool = False) -> None:
        with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()), timing(f"moodle {line}{note}", grows):
            command(["moodle", *shlex.split(line.replace("URL", moodle.address))], standalone_mode=False)

    # The server's own job would take the course from those that are timed.
    with serving_moodle() as moodle, patch("tallycam.web.scheduler._repeat"), serving(folder, timing) as call:
        activity = _copy_course(site, moodle, _SENT_FOR_REAL)
        with patch("sys.stdin", io.StringIO(TOKEN)):
            enter("connect URL")
        call("PUT /api/settings/moodle", {"address": moodle.address, "token": TOKEN})
        _pretend_others_were_sent(site)
        call("POST /api/moodle/links", {"course": "SMALL"})
        call("POST /api/moodle/roster", data={"course": "SMALL", "dry_run": True})
        enter("pull --course SMALL --keep")
        enter("push --course SMALL", " (the whole term)")
        call("POST /api/course/moodle/push?course=SMALL")
        first, *_, last = moodle.sessions.values()
        for user in list(activity.course.users.values())[1:]:
            moodle.take(first, user, "E", "A note from home")
        del moodle.sessions[last.id]
        enter("push --course SMALL")
        status = call("GET /api/course/moodle?course=SMALL")
        for url in ("/course/moodle?course=SMALL", "/course?course=SMALL", "/today", "/moodle/roster"):
            call(f"GET {url}")
        for url in ("/moodle", "/api/moodle/links", "/course/moodle?course=HUGE", "/course/moodle?course=LONG"):
            call(f"GET {url}", grows=True)
        enter("status --course SMALL")
        enter("status", grows=True)
        keys = [conflict["key"] for conflict in status["conflicts"]]
        call("POST /api/course/moodle/conflicts?course=SMALL", {"keep": "moodle", "keys": keys[:1]})
        enter("settle --course SMALL --all --keep tallycam")
        call("POST /api/course/moodle/sessions?course=SMALL", {"lesson": status["questions"][0]["lesson"]})
        call(
            "PUT /api/course/moodle/statuses?course=SMALL", {"present": "P", "late": "L", "excused": "E", "absent": "A"}
        )
        enter("statuses P,L,E,A --course SMALL")
        push_due_courses(site)
        with timing("The server's look for new marks, when there are none", True):
            assert not push_due_courses(site)
        call("DELETE /api/course/moodle?course=SMALL")
        enter("link --course SMALL")
        enter("unlink --course SMALL")
        call("DELETE /api/settings/moodle", grows=True)


def _copy_course(site: Site, moodle: Moodle, code: str) -> Activity:
    course = moodle.add_course(code)
    with site.reading() as db:
        for member in read_members(db, find_course(db, code).id, None).values():
            moodle.enrol(course, member.code, member.name or member.code)
    return moodle.add_activity(course)


def _pretend_others_were_sent(site: Site) -> None:
    """One student in a thousand is in conflict."""
    with site.writing() as db:
        logged_at = dict(db.execute(select(log.c.course_id, log.c.at).order_by(log.c.id)).all())
        shared = {
            "activity": "Attendance",
            "status_sets": {},
            "chosen_statuses": {},
            "pushed_at": now(),
            "compared_at": now(),
        }
        rows = [
            shared
            | dict.fromkeys(("moodle_course_id", "moodle_attendance_id", "moodle_module_id"), 10**6 + row.id)
            | {"course_id": row.id, "moodle_course": row.code, "pushed_log_at": logged_at.get(row.id)}
            for row in db.execute(select(courses).where(courses.c.code != _SENT_FOR_REAL))
        ]
        add_rows(db, moodle_links, rows)
        state = func.iif(marks.c.person_id % 1000 == 0, "conflict", "agreed")
        sent = select(*marks.c["lesson_id", "person_id", "status"], state, marks.c.person_id.label("user"), literal(1))
        sent = sent.join(lessons).join(moodle_links, moodle_links.c.course_id == lessons.c.course_id)
        columns = ("lesson_id", "person_id", "status", "state", "moodle_user_id", "moodle_status_id")
        db.execute(moodle_marks.insert().from_select(columns, sent.where(~marks.c.queued)))
