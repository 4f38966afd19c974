import json
import subprocess
import sys

import pytest

import tallycam


def test_a_register_kept_wholly_by_hand(command, tmp_path):
    course = ("--course", "C")
    command("settings", "time-zone", "Asia/Tokyo")
    command("campus", "set", "North", "--zone", "Europe/Lisbon")
    command("room", "add", "A1", "--campus", "North")
    command("course", "set", "C")
    for person in "abc":
        command("person", "add", person, "--name", f"Name\x1b {person}")
    command("course", "add", *"abc", *course)
    command("course", "drop", "c", *course)
    command(
        "timetable", "weekly", "mon,thu", "09:00", *course, "--from", "2021-03-01", "--to", "2021-03-07", "--room", "A1"
    )
    command("lesson", "add", *course, "--at", "2021-03-05T12:00")
    command("lesson", "cancel", *course, "--at", "2021-03-04")
    command("lesson", "restore", *course, "--at", "2021-03-04")
    starts = [row["Starts"] for row in json.loads(command("lesson", "list", "--json").out)["tables"]["Lessons"]]
    assert starts == ["2021-03-01T09:00:00+00:00", "2021-03-04T09:00:00+00:00", "2021-03-05T12:00:00+09:00"]
    command("person", "by-hand", "a", "--reason", "veil")
    command("person", "set", "b", "--id", "z")
    command("mark", "absent", "z", *course, "--at", "2021-03-01")
    assert "1 present, 1 absent" in command("mark", "present", "--rest", *course, "--at", "2021-03-01").out
    assert command("export", "moodle", *course).out == "idnumber,status\na,P\nz,A\n"
    assert "hand: veil" in command("roster", "show", *course).out
    command("consent", "give", "a", "--note", "Form")
    command("consent", "form", *course, "--out", tmp_path / "form.html")
    command("person", "merge", "c", "--into", "z", "--anyway")
    assert "two people again" in command("person", "unmerge", "c").out
    command("person", "merge", "c", "--into", "z", "--anyway")
    command("person", "export", "z", "--out", tmp_path / "z.zip")
    assert "merged with Name? c (c)" in command("log", "--id", "z").out


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("settings photo-days 8", "from 0 to 7"),
        ("settings colour blue", "no setting"),
        ("campus set X --zone Warsaw", "such as Europe/Warsaw"),
        ("report grid --course X", "no course 'X'"),
        ("report risk --from 2021-02-30", "not a day"),
        ("roster import missing.csv", "missing.csv: cannot be read"),
        ("roll-call undo 99999999999999999999", "no roll call"),
        ("forget nobody --yes", "Nobody has"),
    ],
)
def test_a_mistake_gets_one_clear_message(command, arguments, cause):
    printed = command(*arguments.split(), fails=True)
    assert cause in printed.err and not printed.out


def test_the_api_is_whole_and_lazy():
    assert all(getattr(tallycam, name) for name in tallycam.__all__)
    code = "import sys, tallycam.cli; print(sorted({'numpy', 'sqlalchemy', 'cv2', 'jinja2'} & sys.modules.keys()))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout == "[]\n"
