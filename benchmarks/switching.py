"""Importing past marks, matching portraits' names, and a day's mail, at 3,000 and 30,000 students.

    python -m benchmarks.switching FOLDER

FOLDER keeps the made-up universities between runs, as for `benchmarks.scale`.
"""

import shutil
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

from fastapi.testclient import TestClient
from sqlalchemy import case, func, insert, literal, select, update

import tallycam
from benchmarks.university import PASSWORD, university
from tallycam.attendance.enrolment.eligibility import Eligibility
from tallycam.attendance.enrolment.portrait_files import PortraitFile
from tallycam.attendance.mail.automatic import queue_automatic_mail
from tallycam.attendance.mail.queue import MailState
from tallycam.attendance.mail.settings import write_mail_settings
from tallycam.attendance.mail.setup import require_mail_settings
from tallycam.attendance.people.lookup import find_course, read_members
from tallycam.attendance.policy import change_setting
from tallycam.attendance.schedule.lessons import time_columns
from tallycam.store.mail_tables import mail
from tallycam.store.rows import add_rows, now
from tallycam.store.site import Site
from tallycam.store.tables import courses, lessons, marks, memberships
from tallycam.web.app import create_app
from tests.support.smtp import smtp_server

_SHEET_DAYS, _SENT_SAMPLE = 40, 200


@contextmanager
def _timed(name: str) -> Iterator[None]:
    start_s, processor_s = time.perf_counter(), time.process_time()
    yield
    print(f"  {name}: {time.perf_counter() - start_s:.3f} s, {time.process_time() - processor_s:.3f} s of processor")


def _time_imports(site: Site, folder: Path) -> None:
    for course in ("SMALL", "HUGE"):
        with site.reading() as db:
            members = list(read_members(db, find_course(db, course).id, None).values())
        days = [str(now().date() - timedelta(days=100 + day)) for day in range(_SHEET_DAYS)]
        rows = [["id", *days], *([member.code, *["P"] * (_SHEET_DAYS - 1), "A"] for member in members)]
        (sheet := folder / "marks.csv").write_text("\n".join(map(",".join, rows)))
        with _timed(f"Import {len(members) * _SHEET_DAYS:,} marks"):
            tallycam.import_mark_sheet(sheet, course=course, site=site)
    with _timed(f"Match {len(members):,} portraits' names against everyone"), site.reading() as db:
        eligibility = Eligibility(db, None)
        for member in members:
            eligibility.identify(PortraitFile(Path(f"{member.code}_{member.name}.jpg")))


def _hold_lessons(site: Site) -> None:
    """Every course had a lesson yesterday, which a tenth of its students missed."""
    with site.writing() as db:
        last_id = db.scalar(select(func.max(lessons.c.id)))
        times = time_columns(now() - timedelta(days=1), timedelta(hours=1), ZoneInfo("UTC"))
        add_rows(db, lessons, [{"course_id": course_id, **times} for course_id in db.scalars(select(courses.c.id))])
        status = case(((memberships.c.person_id + lessons.c.id) % 10 == 0, "absent"), else_="present")
        rows = select(lessons.c.id, memberships.c.person_id, status, literal("teacher")).distinct()
        rows = rows.join(memberships, memberships.c.course_id == lessons.c.course_id).where(lessons.c.id > last_id)
        db.execute(insert(marks).from_select(["lesson_id", "person_id", "status", "decided_by"], rows))
        settings = require_mail_settings(db)
        write_mail_settings(db, replace(settings, since=dict.fromkeys(settings.since, now() - timedelta(days=30))))


def _time_mail(site: Site, folder: Path) -> None:
    with smtp_server(folder) as inbox:
        change_setting("public-address", "https://register.example.edu", site=site)
        tallycam.set_up_mail("127.0.0.1", "register@example.edu", port=inbox.port, security="none", site=site)
        _hold_lessons(site)
        for name in ("Queue a day's messages", "Look again, and find none"):
            with _timed(name):
                queue_automatic_mail(site)
        with site.writing() as db:
            print(f"  Queued: {db.scalar(select(func.count()).select_from(mail)):,}")
            sample = select(mail.c.person_id).distinct().order_by(mail.c.person_id).limit(_SENT_SAMPLE)
            db.execute(update(mail).where(mail.c.person_id.not_in(sample)).values(state=MailState.SENT))
        with _timed(f"Send those of {_SENT_SAMPLE} students"):
            print(f"  {tallycam.send_mail(immediately=True, site=site)}")
    client = TestClient(create_app(site), "http://localhost")
    client.post("/sign-in", json={"name": "admin", "password": PASSWORD})
    for url in ("/settings/mail", "/course/catch-up?course=SMALL", "/api/course/thresholds?course=SMALL"):
        client.get(url).raise_for_status()
        with _timed(f"GET {url}"):
            client.get(url)


def main(cache: Path, sizes: list[int]) -> None:
    for times in sizes:
        print(f"{3000 * times:,} students")
        with tempfile.TemporaryDirectory() as scratch:
            site = Site(shutil.copytree(university(cache, times) / "site", Path(scratch) / "site"))
            _time_imports(site, Path(scratch))
            _time_mail(site, Path(scratch))


if __name__ == "__main__":
    main(Path(sys.argv[1]), list(map(int, sys.argv[2:])) or [1, 10])
