import json

import pytest

from tallycam import TallycamError
from tallycam.attendance.people.courses import set_course
from tallycam.attendance.people.places import set_campus
from tallycam.attendance.schedule.closures import close_campus, list_closures, reopen_campus
from tallycam.attendance.schedule.lessons import add_lesson, cancel_lesson, list_lessons
from tallycam.attendance.schedule.timetable import add_weekly
from tests.support.databases import only_sqlite

MON, TUE, WED = "2026-03-02", "2026-03-03", "2026-03-04"


def weekly(course="C", **options):
    return add_weekly(course, ["mon", "tue", "wed"], "09:00", MON, WED, **options)


def states(course="C"):
    return "".join("x" if lesson.cancelled else "." for lesson in list_lessons(course))


@pytest.fixture(autouse=True)
def _campuses(register):
    for course, campus in {"C": "North", "D": "South"}.items():
        register.course("ab", course)
        set_campus(campus)
        set_course(course, campus=campus)


def test_a_closure_cancels_its_campuss_lessons_also_later_ones_and_reopening_restores_them():
    weekly()
    cancel_lesson("C", TUE)
    result = close_campus("north", MON, TUE, title="Snow")
    assert (result.lessons, states()) == (1, "xx.")
    assert not weekly("D").notices and states("D") == "..."
    assert "closure cancels: 2" in weekly("E", campus="North", dry_run=True).notices[0]
    weekly("E", campus="North")
    set_course("D", campus="North")
    assert states("D") == states("E") == "xx." and weekly("E", campus="North").unchanged == 3
    whole_site = close_campus(None, TUE).closure
    assert reopen_campus(result.closure.number).lessons == 3 and states("E") == ".x."
    reopen_campus(whole_site.number)
    assert (states(), states("D"), list_closures()) == (".x.", "...", [])


def test_a_lesson_with_marks_is_cancelled_only_on_request_and_keeps_them(register):
    weekly()
    register.call(f"{MON}T09:00", present="a")
    result = close_campus("North", MON, TUE)
    assert (
        states() == ".x." and f"still count, because their attendance has been taken: C at {MON}" in result.notices[0]
    )
    result = close_campus("North", MON, TUE, with_marks=True)
    assert register.grid() == {"a": "", "b": ""} and "keep their marks" in result.notices[0]
    assert [(closure.cancelled, closure.cancelled_with_marks) for closure in list_closures()] == [(2, 1)]
    reopen_campus(result.closure.number)
    assert register.grid() == {"a": "P", "b": "A"}


@only_sqlite
def test_what_someone_does_by_hand_to_one_lesson_outranks_a_closure(register):
    weekly()
    number = close_campus(None, MON, WED).closure.number
    with pytest.raises(TallycamError, match="cancelled by a closure"):
        register.call(f"{MON}T09:00")
    cancel_lesson("C", MON, cancelled=False)
    cancel_lesson("C", TUE)
    add_lesson("C", f"{WED}T15:00")
    weekly()
    assert states() == ".xx."
    reopen_campus(number)
    assert states() == ".x.."
    close_campus(None, MON, WED)
    assert states() == "xxxx"


@only_sqlite
def test_the_commands(command):
    weekly()
    weekly("Unplaced")
    assert "Lessons to be cancelled: 2" in command("campus", "close", "--all", "--from", MON, "--dry-run").out
    assert states() == "..." and not list_closures()
    assert (
        "no campus, so their lessons are not cancelled: Unplaced"
        in command("campus", "close", "North", "--from", MON).err
    )
    [row] = json.loads(command("campus", "closures", "--json").out)["tables"]["Closures"]
    assert (row["Campus"], row["To"], row["Lessons cancelled"]) == ("North", MON, 1)
    assert "Lessons restored: 1" in command("campus", "reopen", row["Number"]).out
    for words, cause in {
        f"campus close --from {MON}": "--all",
        f"campus close West --from {MON}": "no campus",
        f"campus close North --from {MON} --to 2062-03-02": "more than a year",
        "campus reopen 1": "no closure 1",
    }.items():
        assert cause in command(*words.split(), fails=True).err
