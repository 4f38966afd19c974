"""Nothing that was acknowledged is lost, and nothing is doubled."""

import signal
import subprocess
import sys
from pathlib import Path

import pytest
from sqlalchemy import text

import tallycam
from tallycam.attendance.reports.lists import consent_list
from tallycam.store.database import migrate
from tallycam.store.location import DatabaseLocation
from tallycam.store.site import Site
from tallycam.store.vault import Vault
from tests.support.databases import only_sqlite

AT = "2021-03-01T09:00"
PROGRAMS = [sys.executable, Path(__file__).with_name("fault_programs.py")]
pytestmark = pytest.mark.slow


def run(*arguments):
    return subprocess.run([*PROGRAMS, *map(str, arguments)], capture_output=True, text=True, timeout=300)


def kill(after, *command):
    ended = run("kill_after", after, *command)
    assert ended.returncode == -signal.SIGKILL, ended.stderr


def counts(database, *tables):
    return [database.run(f"SELECT count(*) FROM {table}")[0][0] for table in tables]


def test_killed_during_an_import_an_enrolment_and_a_roll_call(register, database, studio, command, tmp_path):
    roster = register.file("\n".join(["id", *"abc", *map(str, range(300))]))
    portraits, room = studio.portraits(tmp_path / "portraits", "abc"), studio.room(tmp_path / "room.jpg", "ab")
    for last_statement, job in [
        ("INSERT INTO memberships", ("roster", "import", roster, "--course", "C")),
        ("INSERT INTO log", ("enroll", portraits, "--consent", "Form")),
        ("INSERT INTO marks", ("roll", room, "--course", "C", "--at", AT)),
    ]:
        before = database.rows()
        kill(last_statement, *job)
        assert database.rows() == before
        command(*job)
        done = database.rows()
        command(*job)  # as someone would who was not sure that it had ended
        assert database.rows() == done != before
    assert counts(database, "people", "memberships", "consents", "templates", "roll_calls") == [303, 303, 3, 3, 1]
    assert tallycam.sheet("C", AT).having("present") == ["a", "b"]


def test_a_site_of_the_first_schema_is_upgraded_even_after_a_kill(database, faces, site, tmp_path):
    old = DatabaseLocation(site, None).open_database()
    vault = Vault(site / "key", bytes(range(32)))
    vault.copy_to(site / "key")
    day, start, end = "'2021-03-01'", "'2021-03-01 09:00:00.000000'", "'2127-03-01 10:00:00.000000'"
    with old.writing() as db:
        migrate(db, "0001")
        for rows in [
            f"""facts VALUES ('key_check', '"{vault.make_key_check()}"'), ('policy', '{{"time_zone": "UTC"}}')""",
            "people (code, name) VALUES ('a', '王芳'), ('b', NULL)",
            "courses (code, has_roster) VALUES ('C', true)",
            "memberships (course_id, person_id, listed) VALUES (1, 1, true), (1, 2, true)",
            f"consents VALUES (1, 1, 'Form', NULL, {day}, 'Roll', {day}, {end}, 'me', {start}, 'active', NULL)",
            "templates VALUES (1, 1, :template, :template)",
            f"lessons (course_id, starts_at, ends_at, zone, day) VALUES (1, {start}, {end}, 'UTC', {day})",
            "marks VALUES (1, 1, 'late', NULL, false, true, 'me', false, 'Bus')",
        ]:
            db.execute(text(f"INSERT INTO {rows}"), {"template": vault.seal(bytes(512), "template")})
    kill("CREATE TABLE tombstones", "settings")
    assert database.run("SELECT * FROM alembic_version") == [("0001",)]
    mark = tallycam.sheet("C", AT).marks["a"]
    assert (mark.status, mark.person.name, faces.enrolled()) == ("late", "王芳", "a")
    assert len(consent_list("a").table.rows) == 1
    saved = tallycam.backup(tmp_path / "backup", key=tmp_path / "key")
    tallycam.forget("a")
    tallycam.restore(saved.file, replace=True)
    assert faces.people() == ["b"]


@only_sqlite
def test_killed_while_the_site_is_made_backed_up_and_restored(database, faces, site, tmp_path):
    kill("INSERT INTO facts", "settings")
    faces.enrol("a")
    saved = tallycam.backup(tmp_path / "backup", key=tmp_path / "key")
    faces.enrol("b")
    kill("VACUUM INTO", "backup", saved.file)
    Site()
    assert not list(site.glob("*/tallycam.db"))
    kill("DELETE FROM campuses", "restore", saved.file, "--yes")
    assert faces.enrolled() == "ab"
    tallycam.restore(saved.file, replace=True)
    assert faces.enrolled() == "a"


@only_sqlite
def test_a_full_disk_changes_nothing(register, database, site):
    register.course("abc")
    before, roster = database.rows(), register.file("\n".join(["id", *map(str, range(3000))]))
    ended = run(
        "limit_file_size", (site / "tallycam.db").stat().st_size + 50_000, "roster", "import", roster, "--course", "D"
    )
    assert "cannot be written" in ended.stderr and "Traceback" not in ended.stderr
    assert database.rows() == before
    tallycam.import_roster(roster, course="D")
    assert counts(database, "people") == [3003]


@pytest.mark.parametrize("database", ["postgresql"], indirect=True)
@pytest.mark.parametrize("when", ["IMMEDIATE", "DEFERRED"], ids=["midway", "at the commit"])
def test_a_full_disk_of_the_servers_changes_nothing(register, database, command, tmp_path, when):
    register.course("abc")
    saved = tallycam.backup(tmp_path / "backup", key=tmp_path / "key")
    before, roster = database.rows(), register.file("id\nd\ne")
    database.run(f"""
        CREATE FUNCTION no_room() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
            RAISE 'could not extend file "base/5/16": wrote only 4096 of 8192 bytes' USING ERRCODE = 'disk_full';
        END $$;
        CREATE CONSTRAINT TRIGGER no_room AFTER INSERT ON memberships DEFERRABLE INITIALLY {when}
            FOR EACH ROW EXECUTE FUNCTION no_room()
    """)
    try:
        for writing in (("roster", "import", roster, "--course", "D"), ("restore", saved.file, "--yes")):
            said = " ".join(command(*writing, fails=True).err.split())
            assert "cannot be written: its disk is full. Nothing was changed" in said
            assert database.rows() == before
    finally:
        database.run("DROP FUNCTION no_room CASCADE")
    tallycam.import_roster(roster, course="D")
    assert counts(database, "people") == [5]


@pytest.mark.parametrize("database", ["postgresql"], indirect=True)
def test_a_writer_outlives_a_crash_of_the_database(database, faces):
    outcomes = {}

    def wait_for(outcome):
        for _ in range(3):
            ended = None
            while ended != outcome:
                ended, person = writer.stdout.readline().split()
                outcomes[person] = ended

    with subprocess.Popen([*PROGRAMS, "add_people"], stdout=subprocess.PIPE, text=True) as writer:
        try:
            wait_for("added")
            database.server.stop()
            try:
                wait_for("failed")
            finally:
                database.server.start()
            wait_for("added")
        finally:
            writer.kill()
    stored = faces.people()
    assert {person for person, ended in outcomes.items() if ended == "added"} <= set(stored)
    assert sum(outcomes.get(person) == "failed" for person in stored) <= 1  # the one that was being saved
    assert counts(database, "log") == [len(stored)]


def test_eight_processes_write_at_once(database, tmp_path):
    (tmp_path / "roster.csv").write_text("id\na\nb\nc\n")
    ended = run("write_concurrently", tmp_path / "roster.csv", AT)
    assert ended.returncode == 0, ended.stderr
    assert counts(database, "people", "memberships", "roll_calls", "marks") == [3 + 24 - 2 + 1, 3, 1, 3]
    assert database.run("SELECT value FROM facts WHERE name = 'turns'") == [(24,)]
    assert tallycam.sheet("C", AT).having("present") == ["a", "b", "c"]
