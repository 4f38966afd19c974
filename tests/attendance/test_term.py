"""A whole term, through the commands alone."""

import csv
import io
import json
import zipfile

import openpyxl
import pytest

ROSTER = """\ufeffAutumn intake;;;
;;;
Student Number;First Name;SURNAME;Campus
001;Ada;Abara;Warsaw
002;=Ben;Berg;Warsaw
003;芳;王;Lisbon
004;Dee;<Dole>;Lisbon
005;Eve;Eng;Warsaw
"""
CALENDAR = """BEGIN:VCALENDAR
BEGIN:VEVENT
UID:lecture
SUMMARY:CS101 Lecture
LOCATION:A1
DTSTART;TZID=Europe/Warsaw:20210308T090000
DTEND;TZID=Europe/Warsaw:20210308T103000
RRULE:FREQ=WEEKLY;COUNT=7
END:VEVENT
END:VCALENDAR
"""


@pytest.mark.slow
def test_a_term(register, studio, command, tmp_path):
    course = ("--course", "CS101")

    def roll(people, taken_at):
        photo = studio.room(tmp_path / f"{taken_at.replace(':', '')}.jpg", people, taken_at)
        return json.loads(command("roll", photo, *course, "--by", "Teacher", "--json").out)

    assert "New people (5)" in command("roster", "import", register.file(ROSTER), *course).out
    command("campus", "set", "Warsaw", "--zone", "Europe/Warsaw")
    command("course", "set", "CS101", "--campus", "Warsaw", "--title", "Programming")
    portraits = studio.portraits(tmp_path / "portraits", "abcdh", ["001", "002", "003", "004", "999"])
    assert "999 is not on the roster" in command("enroll", portraits, "--consent", "Signed form", *course).err
    assert "Lessons added (7)" in command("timetable", "import", register.file(CALENDAR, "term.ics")).out

    first = roll("abh", "2021-03-08T09:20")
    assert (first["present"], first["absent"], first["by_hand"]) == (["001", "002"], ["003", "004"], ["005"])
    assert (first["unknown_faces"], first["lesson"]) == (1, "2021-03-08T09:00:00+01:00")
    second = roll("c", "2021-03-08T09:50")
    assert (second["present"], second["late"], second["absent"]) == (["001", "002", "003"], ["003"], ["004"])
    exported = command("export", "moodle", *course, "--at", "2021-03-08T09:00")
    assert exported.out == "idnumber,status\n001,P\n002,P\n003,L\n004,A\n"
    assert "by hand: 005" in exported.err

    command("mark", "present", "--rest", *course, "--at", "2021-03-08")
    command("mark", "excused", "004", *course, "--at", "2021-03-08", "--note", "Doctor", "--by", "Registrar")
    assert command("export", "moodle", *course, "--changed").out == "idnumber,status\n004,E\n005,P\n"

    mistake = roll("d", "2021-03-15T09:05")
    command("roll-call", "undo", mistake["roll_call"])
    roll("abc", "2021-03-15T09:10")
    command("lesson", "cancel", *course, "--at", "2021-03-22")
    command("consent", "withdraw", "002")
    command("roster", "import", register.file(ROSTER + "006;Fay;Fox;Lisbon\n"), *course)
    after_the_clocks_change = roll("abc", "2021-03-29T09:02")
    assert after_the_clocks_change["lesson"] == "2021-03-29T09:00:00+02:00"
    assert after_the_clocks_change["by_hand"] == ["002", "005", "006"]
    assert roll("a", "2021-04-05T09:02")["absent"] == []
    command("mark", "absent", "003", "004", *course, "--at", "2021-04-05")
    assert register.grid("CS101") == {
        "001": "PPPP",
        "002": "PP??",
        "003": "LPPA",
        "004": "EAAA",
        "005": "P???",
        "006": "..??",
    }

    risk = json.loads(command("report", "risk", "--json").out)["tables"]["At risk"]
    assert [(row["Id"], row["Reason"]) for row in risk] == [
        ("004", "attended 0 of 3, under 75%; absent from the last 3 lessons")
    ]
    assert "Lisbon" in command("report", "campuses").out
    grades = register.file("id,grade\n001,90\n002,80\n003,70\n004,30\n005,85\n", "grades.csv")
    reports = {
        "sheet": ["report", "sheet", *course, "--at", "2021-03-08"],
        "grid": ["report", "grid", *course],
        "student": ["report", "student", "002"],
        "campuses": ["report", "campuses"],
        "risk": ["report", "risk"],
        "grades": ["report", "grades", grades, *course],
        **{kind: [kind, "list"] for kind in ("campus", "room", "course", "lesson", "roll-call", "consent", "review")},
        "roster": ["roster", "show", *course],
        "log": ["log"],
    }
    for name, arguments in reports.items():
        assert command(*arguments).out
        for suffix in ("csv", "xlsx", "html"):
            command(*arguments, "--out", tmp_path / "out" / f"{name}.{suffix}")
        assert "<Dole>" not in (tmp_path / "out" / f"{name}.html").read_text("utf-8")
    for name in ("grid", "student", "campuses", "risk", "grades"):
        assert "<svg" in (tmp_path / "out" / f"{name}.html").read_text("utf-8")
    assert "002,'=Ben Berg,P,P,?,?" in (tmp_path / "out/grid.csv").read_text("utf-8")
    cells = openpyxl.load_workbook(tmp_path / "out/grid.xlsx").active[3][:2]
    assert [(cell.value, cell.data_type) for cell in cells] == [("002", "s"), ("=Ben Berg", "s")]

    canvas = list(csv.reader(io.StringIO(command("export", "canvas", *course).out)))
    assert [row[5:] for row in canvas if row[2] in {"003", "004"}] == [["0.8", "1", "1", "0"], ["EX", "0", "0", "0"]]
    command("export", "moodle", *course, "--out", tmp_path / "term.zip")
    assert len(zipfile.ZipFile(tmp_path / "term.zip").namelist()) == 4

    log = json.loads(command("log", "--id", "004", "--json").out)["tables"]["Log"]
    assert ("Registrar", "absent -> excused (by hand: Doctor)") in [(row["Who"], row["Detail"]) for row in log]
    command("forget", "004", "--yes")
    assert "004" not in register.grid("CS101")
