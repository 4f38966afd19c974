"""The register's commands, for `benchmarks.scale`."""

import os
import shlex
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, chdir, redirect_stderr, redirect_stdout
from pathlib import Path

import typer
from sqlalchemy import update

import tallycam
from benchmarks.university import FIRST_LESSON
from tallycam.attendance.policy import change_setting
from tallycam.attendance.students.queries import query_mark
from tallycam.cli.root import COMMANDS, app
from tallycam.store.evidence import save_photos
from tallycam.store.rows import now
from tallycam.store.site import Site
from tallycam.store.tables import marks
from tests.support.datasets import classes, data_folder

Timing = Callable[[str, bool], AbstractContextManager[None]]
PAST_MARKS = b"id,2022-01-10,2022-01-17\ns0101,P,A\n"  # `benchmarks.switching` times larger files, and mail.

# A star marks a job that is itself ten times as large on the larger site. A new face is compared with everyone's.
_LINES = """
  roster show --course SMALL
* roster show --course HUGE
* roster show --out out.xlsx
* course list
* campus list
* room list
  lesson list --course SMALL
* lesson list --course LONG
* lesson list
  roll-call list --course SMALL
* roll-call list --out out.csv
  review list --course SMALL --out out.html
* review list
  consent list s0101
* consent list --json
  consent form --course SMALL
* consent form --course HUGE
  report sheet --course SMALL --at DAY
* report sheet --course HUGE --at DAY
  report grid --course SMALL
* report grid --course HUGE
* report grid --course HUGE --out out.xlsx
* report grid --course HUGE --out out.html
* report grid --course LONG --out out.html
  report student s0101
* report student busy --out out.html
  report risk --course SMALL
* report risk
  report campuses --course SMALL
* report campuses
  report grades class-grades.csv --course SMALL
  report grades class-grades.csv
* report grades grades.csv
  export moodle --course SMALL --at DAY
* export moodle --course HUGE --out out.zip
* export moodle --course LONG --out out.zip
* export canvas --course HUGE
* export canvas --course LONG --total
  log
  log --course HUGE
  log --id s0101
  log --course HUGE --id 0000010
* log --course HUGE --last 0 --out out.csv
  settings grace-minutes 7
  mark excused s0101 --course SMALL --at DAY
* mark excused 0000010 --course HUGE --at DAY
  mark excused 0000010 --course LONG --at DAY
  review photo CALL --out out.jpg
* review enroll CALL --face FACE --id guest --consent form
  review settle absent DOUBTED --course SMALL
  roll ROOM --course SMALL --at 2022-02-14T09:05
  roll-call move CALL --at 2022-02-21T09:05
  roll-call undo CALL
* roll-call undo 2
  lesson add --course SMALL --at 2029-01-01T09:00
  lesson cancel --course SMALL --at DAY
  lesson restore --course SMALL --at DAY
  timetable weekly mon,thu 09:00 --course SMALL --from 2029-02-01 --to 2029-06-01
  timetable import class.ics
* timetable import years.ics --course LONG --to 2045-01-01
* timetable import term.ics
  group add s0103 s0104 --course SMALL --group A
  group add s0105 --course SMALL --group B
  group add --course SMALL --group C
  timetable weekly mon 07:00 --course SMALL --group A --from 2021-09-06 --to 2021-12-17
  timetable weekly tue 07:00 --course SMALL --group B --from 2021-09-06 --to 2021-12-17
  group credit s0105 --course SMALL --at 2021-09-06T07:00
  group visits --course SMALL
  group decline s0105 --course SMALL --at 2021-09-06T07:00
  group move s0103 --course SMALL --group B
  group drop s0104 --course SMALL --group A
  group rename D --course SMALL --group C
  group delete --course SMALL --group D
  group list --course SMALL
  campus set North --zone Europe/Warsaw
  room add A1
  course thresholds SMALL --risk-run 2
  mark-sheet import past-marks.csv --course SMALL
  course set SMALL --title Seminar
  person add new --name New
  person set 0000001 --id renamed
  person by-hand 0000002
  person export s0101 --out out.zip
* person export busy --out out.zip
  course add new --course SMALL
  course add new --course HUGE
  course drop new --course HUGE
  consent give new --note form
* enroll PORTRAIT --id new --consent form
  roster import class.csv --course SMALL --keep
  roster import class.csv --course OTHER
* roster import roster.csv --keep
* roster import roster.csv --site new-1
* roster import roster.xlsx --site new-2
* roster import oneroster --site new-3
  student links --course SMALL --out out.html
* student links --course HUGE --out out.csv
  student queries
  student answer 1 --text No
  student revoke s0101
  account add pat --role teacher --course SMALL
  account link pat
  account email pat pat@example.org
* account list
  account remove pat
  person merge 0000041 --into 0000042 --anyway
  mark excused s0101 --from DAY --to 2022-06-01
  leave list
  leave end 1 --to 2022-05-01
  leave undo 1
* campus close --all --from DAY --to 2022-02-11 --with-marks
* campus closures
* campus reopen 1
* report registers --from DAY --to 2022-02-20
* retention set 400 --dry-run
  retention set 36500
  retention show
  retention run
  retention off
* forget --file roster.csv --dry-run
  consent withdraw 0000043
  forget 0000044 --yes
"""
_JOBS = [(line[2:], line.startswith("*")) for line in _LINES.strip("\n").splitlines()]


def roll_in_review(site: Site) -> tuple[int, int, str]:
    """A roll call of SMALL's first lesson whose photo is kept: its number, an unknown face, and who is in review."""
    roll = tallycam.roll(classes()[0].room, course="SMALL", at=FIRST_LESSON, site=site)
    boxes, (_, person_in_review, _) = roll.photos[0].boxes, roll.face_labels[0]
    stranger = max(
        boxes.keys() - {face for face, *_ in roll.face_labels}, key=lambda face: boxes[face][2] - boxes[face][0]
    )
    with site.writing() as db:
        queued = update(marks).filter_by(lesson_id=1, person_id=person_in_review.id)
        db.execute(queued.values(status="review", queued=True, roll_call_id=roll.roll_call))
        save_photos(db, site.vault, roll.roll_call, roll.photos, now().replace(year=2199, month=1))
    return roll.roll_call, stranger, person_in_review.code


def _prepare_students(site: Site) -> None:
    change_setting("public-address", "https://register.example.edu", site=site)
    query_mark(site, tallycam.sheet("SMALL", FIRST_LESSON, site=site).marks["s0101"].person, 1, "I was there.")


def run(folder: Path, times: int, timing: Timing) -> None:
    values = dict(zip(("CALL", "FACE", "DOUBTED"), roll_in_review(Site(folder / "site")), strict=True))
    values |= {
        "DAY": FIRST_LESSON.date(),
        "ROOM": classes()[0].room,
        "PORTRAIT": data_folder() / "yale/subject05.happy",
    }
    _prepare_students(Site(folder / "site"))
    (folder / "past-marks.csv").write_bytes(PAST_MARKS)
    command = typer.main.get_command(app)
    with chdir(folder), Path(os.devnull).open("w") as null_file, redirect_stdout(null_file), redirect_stderr(null_file):
        for line, grows in _JOBS:
            with timing(line, grows):
                command([str(values.get(word, word)) for word in shlex.split(line)], standalone_mode=False)


def list_untimed() -> Iterator[str]:
    """The register's commands that no job runs."""
    root = typer.main.get_command(app)
    for name in (*COMMANDS["Attendance"], *COMMANDS["People, courses and lessons"], "settings", "log", "account"):
        if name == "moodle":  # `scale_moodle` times it.
            continue
        for words in [f"{name} {member}" for member in getattr(root.commands[name], "commands", ())] or [name]:
            if not any(f"{line} ".startswith(f"{words} ") for line, _ in _JOBS):
                yield f"tallycam {words}"
