import json
from datetime import date

import tallycam
from tallycam import Period
from tallycam.admin.accounts import add_account
from tallycam.attendance.marks.leave import give_leave
from tallycam.attendance.marks.registers import NO_TEACHER, RegisterTotals, read_open_registers
from tallycam.attendance.schedule.closures import close_campus
from tallycam.attendance.schedule.lessons import add_lesson
from tallycam.attendance.schedule.timetable import add_weekly
from tests.support.databases import only_sqlite

MARCH = Period(date(2026, 3, 1), None)


def test_it_lists_only_registers_that_someone_has_to_finish(register):
    register.course("ab")
    register.course("a", "D")
    for name in ("Ada", "Bo"):
        add_account(name, "teacher", ["C"])
    add_weekly("C", ["mon", "tue", "wed", "thu", "fri", "sat", "sun"], "09:00", "2026-03-02", "2026-03-08")
    add_weekly("Empty", ["mon"], "09:00", "2026-03-02", "2026-03-02")
    add_lesson("C", "2090-01-01T09:00")
    add_lesson("D", "2026-03-02T12:00")
    register.call("2026-03-02T09:00", present="a")
    register.call("2026-03-03T09:00", review="a")
    tallycam.mark("C", "2026-03-04", "present", "a")
    give_leave("a", "2026-03-05", "2026-03-06")
    give_leave("b", "2026-03-06", "2026-03-06")
    close_campus(None, "2026-03-07", "2026-03-08")
    overview = read_open_registers(MARCH)
    assert [
        (found.course, found.starts_at.day, str(found.unfinished or found.state)) for found in overview.registers
    ] == [
        ("C", 5, "not taken"),
        ("C", 4, "1 unmarked"),
        ("C", 3, "1 to review"),
        ("D", 2, "not taken"),
    ]
    assert overview.totals == RegisterTotals(2, 2, 7) and overview.by_day[date(2026, 3, 2)] == RegisterTotals(1, 0, 3)
    of_c = RegisterTotals(1, 2, 5)
    assert overview.by_teacher == {"ada": of_c, "bo": of_c, NO_TEACHER: RegisterTotals(1, 0, 2)}
    assert read_open_registers(MARCH, teacher="Ada").totals == of_c
    assert [found.course for found in read_open_registers(MARCH, teacher=NO_TEACHER).registers] == ["D"]


@only_sqlite
def test_the_command_covers_two_weeks_by_default(register, command):
    register.course("a")
    for day in ("2026-03-02", "2026-03-03"):
        add_lesson("C", f"{day}T09:00")
    report = json.loads(command("report", "registers", "--to", "2026-03-16", "--json").out)
    assert report["tables"]["By day"] == [{"Day": "2026-03-03", "Not taken": 1, "Unfinished": 0, "Lessons": 1}]
    assert "no account" in command("report", "registers", "--teacher", "Nobody", fails=True).err
