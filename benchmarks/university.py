"""A made-up university with four years of history, and its files. All of it grows with `times` but the course SMALL.

At `times` 1 it has 3,000 students and 300,000 marks. Beside its ordinary courses it has HUGE, with a tenth of the
students, and LONG, with 100 lessons; and the student `busy` takes 15 courses.
"""

import csv
import secrets
import shutil
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from datetime import UTC, date, datetime, timedelta
from pathlib import Path

import numpy as np
from sqlalchemy import Connection, select

import tallycam
from tallycam.admin import accounts
from tallycam.attendance.policy import change_setting
from tallycam.live.counter.setups import CounterDefinition
from tallycam.output.workbook import write_workbook
from tallycam.store import camera_tables, tables, web_tables
from tallycam.store.rows import add_row, add_rows, now
from tallycam.store.site import Site
from tests.support.datasets import classes, data_folder

STUDENTS, COURSES, COURSES_EACH, LESSONS, TERMS = 3000, 150, 5, 20, 8
FIRST_LESSON = datetime(2022, 2, 7, 9, tzinfo=UTC)  # of SMALL, HUGE and LONG
PASSWORD = "only for the benchmark"
_HEADER = ["Matrikelnummer", "Vorname", "Nachname", "E-Mail", "Campus", "Course code", "Start date", "End date"]
_NAMES = ("Łukasz", "Zoë", "Amara", "王", "Søren", "Nguyễn", "O'Neil", "Priya")


def university(folder: Path, times: int) -> Path:
    """A folder with the files and a `site`. It is made once."""
    if not (university_folder := folder / f"times-{times}").exists():
        shutil.rmtree(draft := folder / "draft", ignore_errors=True)
        _write_files(draft, times)
        _fill(Site(draft / "site"), draft, times)
        draft.rename(university_folder)
    return university_folder


def _term_start(course: str) -> date:
    return FIRST_LESSON.date() + timedelta(weeks=26 * (int(course[1:]) % TERMS if course[1:].isdecimal() else 0))


def _write_csv(path: Path, rows: Iterable[Sequence[object]], delimiter: str = ",") -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, delimiter=delimiter).writerows(rows)


def _write_files(folder: Path, times: int) -> None:
    random, codes = np.random.default_rng(0), [f"C{number:04}" for number in range(COURSES * times)]
    ids = [*(f"{number:07}" for number in range(STUDENTS * times)), "busy"]
    people = {
        person_id: [person_id, _NAMES[n % 8], f"Family{n}", f"{person_id}@example.org", f"Campus {n % 5}"]
        for n, person_id in enumerate(ids)
    }
    memberships = [
        (person_id, codes[n]) for person_id in ids[:-1] for n in random.choice(len(codes), COURSES_EACH, replace=False)
    ]
    memberships += [(person_id, "HUGE") for person_id in ids[:-1:10]] + [(person_id, "LONG") for person_id in ids[:30]]
    memberships += [("busy", code) for code in codes[::10]]
    days = {code: (_term_start(code), _term_start(code) + timedelta(weeks=LESSONS)) for code in codes}
    rows = [[*people[person_id], code, *days.get(code, (None, None))] for person_id, code in memberships]
    dotted = ([*row[:6], *(day and f"{day:%d.%m.%Y}" for day in row[6:])] for row in rows)
    _write_csv(folder / "roster.csv", [["Enrolments, all faculties"], [], _HEADER, *dotted], ";")
    write_workbook(folder / "roster.xlsx", {"Seats": [_HEADER, *rows]})
    files = {
        "orgs": ("sourcedId name", [[f"Campus {n}"] * 2 for n in range(5)]),
        "classes": ("sourcedId title classCode", [[code] * 3 for code in (*codes, "HUGE", "LONG")]),
        "users": (
            "sourcedId givenName familyName email orgSourcedIds role",
            [[*people[person_id], "student"] for person_id in ids],
        ),
        "enrollments": (
            "sourcedId classSourcedId userSourcedId role beginDate endDate",
            [[n, row[5], row[0], "student", *row[6:]] for n, row in enumerate(rows)],
        ),
    }
    for name, (header, body) in files.items():
        _write_csv(folder / "oneroster" / f"{name}.csv", [header.split(), *body])
    small = [path.stem for path in sorted(classes()[0].portraits.iterdir())]
    _write_csv(folder / "class.csv", [["id"], *([person_id] for person_id in (*small, "kiosk", "guest"))])
    _write_csv(
        folder / "class-grades.csv", [["id", "grade"], *([person_id, random.integers(100)] for person_id in small)]
    )
    _write_csv(folder / "grades.csv", [["id", "grade"], *([person_id, random.integers(100)] for person_id in ids)])

    def calendar(name: str, titles: Sequence[str], rule: str) -> None:
        event = (
            "BEGIN:VEVENT\nUID:{0}\nSUMMARY:{0}\nLOCATION:R{1}\nDTSTART;TZID=Europe/Warsaw:20300107T140000\n"
            "DURATION:PT1H\nEXDATE;TZID=Europe/Warsaw:20300114T140000\nRRULE:{2}\nEND:VEVENT\n"
        )
        events = "".join(event.format(title, number // 5, rule) for number, title in enumerate(titles))
        (folder / name).write_text(f"BEGIN:VCALENDAR\n{events}END:VCALENDAR\n")

    calendar("term.ics", codes, f"FREQ=WEEKLY;BYDAY=MO,TH;COUNT={LESSONS}")
    calendar("class.ics", ["SMALL"], f"FREQ=WEEKLY;COUNT={LESSONS}")
    calendar("years.ics", ["LONG"], f"FREQ=WEEKLY;BYDAY=MO,TU,WE,TH,FR;COUNT={260 * times}")


def _fill(site: Site, folder: Path, times: int) -> None:
    change_setting("time-zone", "UTC", site=site)
    tallycam.import_roster(folder / "class.csv", course="SMALL", site=site)
    tallycam.enroll(classes()[0].portraits, consent="Public sample", site=site)
    tallycam.enroll(data_folder() / "yale/subject03.happy", person="kiosk", consent="Public sample", site=site)
    tallycam.import_roster(folder / "roster.csv", site=site)
    accounts.accept_link(site, accounts.issue_first_admin_link(site).partition("=")[2], "admin", PASSWORD)
    with site.writing() as db:
        db.exec_driver_sql("PRAGMA cache_size = -500000")
        _hold_lessons(db, times)
        _enrol_everyone(db, site)
        _count_traffic(db, days=7 * times)
        add_rows(db, web_tables.accounts, [{"name": f"teacher{n}", "role": "teacher"} for n in range(60 * times)])
        db.exec_driver_sql(f"INSERT INTO teaching SELECT 2 + id % {60 * times}, id FROM courses")


def _hold_lessons(db: Connection, times: int) -> None:
    """SMALL's first lesson and roll call are number 1, and HUGE's number 2. One mark in 2,000 waits for review."""
    add_rows(db, tables.rooms, [{"code": f"R{number}"} for number in range(30 * times)])
    keyed_lessons = []
    for course_id, code in db.execute(select(tables.courses.c.id, tables.courses.c.code)):
        first = datetime.combine(_term_start(code), FIRST_LESSON.timetz())
        for number in range(100 * times if code == "LONG" else LESSONS):
            start = first + number * timedelta(days=1 if code == "LONG" else 7)
            where = {"course_id": course_id, "room_id": 1 + course_id % (30 * times), "series": "", "zone": "UTC"}
            when = {"starts_at": start, "ends_at": start + timedelta(hours=1), "day": start.date()}
            keyed_lessons.append(
                ((number, code != "SMALL", code != "HUGE"), where | when | {"occurrence": str(number)})
            )
    add_rows(db, tables.lessons, [lesson for _, lesson in sorted(keyed_lessons, key=lambda pair: pair[0])])
    draw = "(l.id * 7919 + m.person_id * 104729) * (l.id + m.person_id) % 1999"
    for statement in (
        "CREATE TEMP TABLE drawn AS SELECT l.id lesson, l.starts_at at, m.person_id person, m.course_id course, "
        f"CASE WHEN {draw} = 1 AND l.course_id > 1 THEN 'review' "
        f"WHEN {draw} < 50 + m.person_id % 13 * 30 THEN 'absent' "
        f"WHEN {draw} > 1900 THEN 'late' ELSE 'present' END status "
        "FROM lessons l JOIN memberships m USING (course_id) ORDER BY 1, 3",
        "INSERT INTO roll_calls (id, lesson_id, kind, taken_at, late_after, taken_by, models, liveness) "
        "SELECT id, id, 'roll', starts_at, starts_at, '-', '{}', '-' FROM lessons",
        "INSERT INTO findings (roll_call_id, person_id, outcome) "
        "SELECT lesson, person, replace(status, 'late', 'present') FROM drawn",
        "INSERT INTO marks (lesson_id, roll_call_id, person_id, status, queued, counts, settled) "
        "SELECT lesson, lesson, person, status, status = 'review', 1, 0 FROM drawn",
        "INSERT INTO log (at, actor, action, detail, person_id, course_id) "
        "SELECT at, '-', 'mark', status, person, course FROM drawn",
    ):
        db.exec_driver_sql(statement)


def _enrol_everyone(db: Connection, site: Site) -> None:
    """With random templates, and a few bytes in place of each portrait."""
    consent = dict(db.execute(select(tables.consents).limit(1)).mappings().one())
    size = len(site.vault.open(db.scalar(select(tables.templates.c.sealed_template)), "template")) // 4
    ids = db.scalars(select(tables.people.c.id).where(tables.people.c.campus_id.is_not(None))).all()
    add_rows(db, tables.consents, [consent | {"id": 1000 + person_id, "person_id": person_id} for person_id in ids])
    vectors = np.random.default_rng(1).normal(size=(len(ids), size)).astype("<f4") / np.float32(size**0.5)
    crop = {"sealed_crop": site.vault.seal(secrets.token_bytes(16), "crop")}
    sealed = (site.vault.seal(vector.tobytes(), "template") for vector in vectors)
    rows = [
        crop | {"consent_id": 1000 + person_id, "sealed_template": template}
        for person_id, template in zip(ids, sealed, strict=True)
    ]
    add_rows(db, tables.templates, rows)


def _count_traffic(db: Connection, days: int) -> None:
    drawing = asdict(CounterDefinition("usb:0", 0, ["0,100,600,100"], None, None))
    setup = add_row(db, camera_tables.setups, camera="Gate", drawing=drawing, width=640, height=480, thumbnail=b"")
    end_s = now().timestamp() // 86_400 * 86_400
    hours = np.arange(end_s - days * 86_400, end_s, 3600).tolist()
    add_rows(db, camera_tables.spans, [{"setup_id": setup, "start_s": s, "end_s": s + 3600, "flag": ""} for s in hours])
    line = CounterDefinition(**drawing).scene.lines[0].name
    car = {
        "setup_id": setup,
        "kind": "car",
        "line": line,
        "direction": "forward",
        "lane": "",
        "from_leg": "",
        "to_leg": "",
    }
    add_rows(db, camera_tables.passages, [car | {"time_s": s + 18 * n} for s in hours for n in range(200)])
