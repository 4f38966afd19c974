from datetime import UTC, datetime, timedelta

import pytest

import tallycam
from tallycam import Period, TallycamError
from tallycam.admin.retention import erase_old_marks, read_retention, set_retention
from tallycam.attendance.marks.leave import give_leave, list_leave
from tallycam.attendance.marks.registers import read_open_registers
from tallycam.attendance.people.merge import merge_people
from tallycam.attendance.people.merge_undo import unmerge_person
from tallycam.attendance.schedule.lessons import add_lesson, list_lessons
from tests.support.databases import only_sqlite

TODAY = datetime.now(UTC).date()
OLD, KEPT = (TODAY - timedelta(days=days) for days in (101, 100))


@pytest.fixture(autouse=True)
def _two_lessons(register):
    register.course("abc")
    for day, note in ((OLD, "Chickenpox"), (KEPT, "Dentist")):
        register.call(f"{day}T09:00", present="a")
        tallycam.mark("C", day, "excused", "c", note=note)


def test_old_marks_go_with_all_that_hangs_on_them_and_no_restore_or_undo_brings_them_back(register, database, tmp_path):
    tallycam.export_moodle("C", OLD)
    give_leave("a", OLD - timedelta(days=5), OLD)
    give_leave("b", OLD, KEPT)
    merge_people("c", "a", anyway=True)
    saved = tallycam.backup(tmp_path / "backup", key=tmp_path / "key")
    assert erase_old_marks().is_empty and read_retention() is None
    preview = set_retention(100, dry_run=True)
    assert (preview.first_kept, preview.marks, preview.roll_calls, preview.leave) == (KEPT, 2, 1, 1)
    with pytest.raises(TallycamError, match="Nothing was changed"):
        set_retention(100)
    assert read_retention() is None
    set_retention(100, anyway=True)
    assert erase_old_marks() == preview and erase_old_marks().is_empty
    for _ in ("as erased", "as restored"):
        assert b"Chickenpox" not in database.content() and b"Dentist" in database.content()
        assert len(list_lessons()) == 2 and [leave.first_day for leave in list_leave()] == [KEPT]
        assert not database.run("SELECT * FROM exported") and len(database.run("SELECT * FROM roll_calls")) == 1
        assert not read_open_registers(Period(OLD)).registers
        unmerge_person("c")
        assert register.grid() == {"a": "P", "b": "E", "c": "E"}
        tallycam.restore(saved.file, replace=True)


@only_sqlite
def test_an_interrupted_erasure_is_finished_and_a_changed_period_stops_it(register, database, monkeypatch):
    monkeypatch.setattr("tallycam.store.short_transactions.TURN_S", 0)
    set_retention(100, anyway=True)
    with pytest.raises(TallycamError, match="period was changed"):
        erase_old_marks(progress=lambda *_: set_retention(None))
    assert database.run("SELECT * FROM log WHERE detail LIKE '%Chickenpox%'")
    set_retention(100)
    erase_old_marks()
    assert b"Chickenpox" not in database.content()


@only_sqlite
def test_the_commands(register, command, days_pass):
    assert "until their person is erased" in command("retention", "show").out
    assert f"before {KEPT}: 3 marks at 1 lesson of 1 course" in command("retention", "set", 100, "--dry-run").out
    assert "add --yes" in command("retention", "set", 100, fails=True).err
    assert "in days" in command("retention", "set", 7, "--yes", fails=True).err
    assert "Erased 3 marks" in command("retention", "set", 100, "--yes").out
    add_lesson("C", f"{OLD}T15:00")
    assert "no longer kept" in command("mark", "excused", "a", "--from", OLD, "--to", KEPT, fails=True).err
    assert command("retention", "run").out == "Nothing is too old.\n"
    days_pass(1)
    command("retention", "off")
    command("retention", "run")
    assert register.grid()["a"] == "P"
    command("retention", "set", 101)
    days_pass(2)
    assert "Erased 3 marks" in command("retention", "run").out
