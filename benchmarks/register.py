"""A university's register: 30,000 students, 1,500 courses and 3 million marks, all made up.

Run `python -m benchmarks.register [FOLDER]`. Given a folder, the site stays there, and a second run reuses it.
"""

import csv
import shutil
import sys
import tempfile
import time
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
from sqlalchemy import func, select

import tallycam
from benchmarks.timing import print_rows, run_once
from tallycam.attendance.reports.campuses import campus_comparison
from tallycam.attendance.reports.student import student_history
from tallycam.attendance.review import review_queue
from tallycam.output.workbook import write_workbook
from tallycam.store import tables
from tallycam.store.site import Site

STUDENTS, COURSES, COURSES_EACH, LESSONS = 30_000, 1_500, 5, 20
FIRST_LESSON = datetime(2027, 3, 1, 9, tzinfo=UTC)
HEADER = ["Student ID", "First name", "Surname", "Email", "Campus", "Course"]


def timed(job: Callable[[], object], repeats: int = 1) -> str:
    """The median time."""
    spent = []
    for _ in range(repeats):
        started = time.perf_counter()
        job()
        spent.append(time.perf_counter() - started)
    return f"{np.median(spent):.3f} s"


def write_csv(path: Path, rows: list[list[str]]) -> None:
    path.parent.mkdir(exist_ok=True)
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(rows)


def write_rosters(folder: Path) -> None:
    """The same roster as a row for each seat, as a workbook with a row for each student, and as OneRoster."""
    random = np.random.default_rng(0)
    codes = [f"C{number:04}" for number in range(COURSES)]
    students = [[f"{n:07}", f"Given{n}", f"Family{n}", f"{n}@example.org", f"Campus {n % 5}"] for n in range(STUDENTS)]
    taken = [[codes[n] for n in random.choice(COURSES, COURSES_EACH, replace=False)] for _ in students]
    seats = [(student, code) for student, its in zip(students, taken, strict=True) for code in its]
    write_csv(folder / "roster.csv", [HEADER, *([*student, code] for student, code in seats)])
    rows = ([*student, "; ".join(its)] for student, its in zip(students, taken, strict=True))
    write_workbook(folder / "roster.xlsx", {"Roster": [HEADER, *rows]})
    files = {
        "orgs": ("sourcedId name", [[f"Campus {n}"] * 2 for n in range(5)]),
        "classes": ("sourcedId title classCode", [[code] * 3 for code in codes]),
        "users": ("sourcedId givenName familyName email orgSourcedIds role", [[*one, "student"] for one in students]),
        "enrollments": (
            "sourcedId classSourcedId userSourcedId role",
            [[str(n), code, student[0], "student"] for n, (student, code) in enumerate(seats)],
        ),
    }
    for name, (header, body) in files.items():
        write_csv(folder / "oneroster" / f"{name}.csv", [header.split(), *body])


def play_term(site: Site) -> None:
    """Write each lesson's roll call, findings, marks and log entries straight into the tables."""
    random = np.random.default_rng(1)
    diligence = random.beta(9, 1.3, STUDENTS + 1)
    with site.writing() as db:
        db.exec_driver_sql("PRAGMA cache_size = -500000")
        course, person = np.array(
            db.execute(
                select(*tables.memberships.c["course_id", "person_id"]).order_by(
                    *tables.memberships.c["course_id", "person_id"]
                )
            ).all()
        ).T
        db.exec_driver_sql("CREATE TEMP TABLE drawn (lesson, person, course, status)")
        for week in range(LESSONS):
            start, ids = FIRST_LESSON + timedelta(weeks=week), range(week * COURSES + 1, (week + 1) * COURSES + 1)
            timing = {"starts_at": start, "ends_at": start + timedelta(hours=1), "zone": "UTC", "day": start.date()}
            db.execute(
                tables.lessons.insert().values(timing), [{"id": n, "course_id": n - week * COURSES} for n in ids]
            )
            how = {
                "kind": "roll",
                "taken_at": start,
                "late_after": start,
                "taken_by": "-",
                "models": {},
                "liveness": "-",
            }
            db.execute(tables.roll_calls.insert().values(how), [{"id": n, "lesson_id": n} for n in ids])
            came = np.where(random.random(len(person)) < 0.05, "late", "present")
            status = np.where(random.random(len(person)) < diligence[person], came, "absent")
            columns = (course + week * COURSES, person, course, status)
            db.exec_driver_sql(
                "INSERT INTO drawn VALUES (?, ?, ?, ?)", list(zip(*(c.tolist() for c in columns), strict=True))
            )
        filled = {
            "findings (roll_call_id, person_id, outcome)": "lesson, person, replace(status, 'late', 'present')",
            "marks (lesson_id, roll_call_id, person_id, status, queued, counts, settled)": (
                "lesson, lesson, person, status, 0, 1, 0"
            ),
            "log (at, actor, action, detail, person_id, course_id)": (
                "'2027-03-01 09:00:00.000000', '-', 'mark', status, person, course"
            ),
        }
        for target, values in filled.items():
            db.exec_driver_sql(f"INSERT INTO {target} SELECT {values} FROM drawn")


def write_calendar(path: Path) -> None:
    event = "BEGIN:VEVENT\nUID:{0}\nSUMMARY:C{0:04}\nLOCATION:R{1}\nDTSTART;TZID=Europe/Warsaw:20270301T090000\n"
    rule = f"DURATION:PT1H\nRRULE:FREQ=WEEKLY;COUNT={LESSONS}\nEND:VEVENT\n"
    events = "".join(event.format(number, number % 300) + rule for number in range(COURSES))
    path.write_text(f"BEGIN:VCALENDAR\n{events}END:VCALENDAR\n")


def time_imports(folder: Path) -> None:
    rows = []
    for name in ("roster.csv", "roster.xlsx", "oneroster"):
        with tempfile.TemporaryDirectory() as site:
            rows.append((name, run_once("roster", "import", folder / name, "--site", site)))
            if name == "oneroster":
                rows.append(("term.ics", run_once("timetable", "import", folder / "term.ics", "--site", site)))
    print_rows(["Import into a new site", "Command"], *rows)


def time_the_term(folder: Path) -> None:
    site, course, lesson = folder / "site", "C0700", FIRST_LESSON.isoformat()
    with Site(site).reading() as db:
        sizes = [
            db.scalar(select(func.count()).select_from(table))
            for table in (tables.people, tables.courses, tables.marks)
        ]
    print(
        "{:,} students, {:,} courses, {:,} marks;".format(*sizes),
        f"{(site / 'tallycam.db').stat().st_size / 1e6:.0f} MB\n",
    )
    student = next(iter(tallycam.sheet(course, lesson, site=site).marks))
    at, of = ("--at", lesson), ("--course", course)
    jobs = {
        "A course's term grid": (lambda: tallycam.term_grid(course, site=site), ["report", "grid", *of]),
        "Everyone at risk": (lambda: tallycam.at_risk(site=site), ["report", "risk"]),
        "Campuses": (lambda: campus_comparison(site=site), ["report", "campuses"]),
        "A student's history": (lambda: student_history(student, site=site), ["report", "student", student]),
        "The review queue": (lambda: review_queue(site=site), ["review", "list"]),
        "A mark by hand": (
            lambda: tallycam.mark(course, lesson, "late", student, site=site),
            ["mark", "late", student, *of, *at],
        ),
        "A lesson for Moodle": (
            lambda: tallycam.export_moodle(course, lesson, site=site),
            ["export", "moodle", *of, *at],
        ),
        "The roster again": (
            lambda: tallycam.import_roster(folder / "roster.csv", site=site),
            ["roster", "import", folder / "roster.csv"],
        ),
    }
    rows = [(name, timed(job, 3), run_once(*arguments, "--site", site)) for name, (job, arguments) in jobs.items()]
    print_rows(["Job", "From Python", "Command"], *rows)
    with tempfile.TemporaryDirectory() as scratch:
        copy = shutil.copytree(site, Path(scratch, "site"))
        print("Forgetting someone, which rewrites the file:", run_once("forget", student, "--yes", "--site", copy))


def main(folder: Path) -> None:
    if not (folder / "site").exists():
        write_rosters(folder)
        write_calendar(folder / "term.ics")
        tallycam.import_roster(folder / "roster.csv", site=folder / "site")
        play_term(Site(folder / "site"))
    time_imports(folder)
    time_the_term(folder)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1] if sys.argv[1:] else scratch))
