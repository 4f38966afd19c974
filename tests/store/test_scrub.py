"""Scrubbing a large database, which must leave no erased byte behind and lose nothing that others write meanwhile."""

import sqlite3
import threading
from contextlib import closing

import pytest

import tallycam
from tallycam.attendance.people.details import set_person
from tallycam.store.site import Site

CATALOGUE = """
    SELECT indexdef FROM pg_indexes WHERE schemaname = 'public'
    UNION ALL SELECT conname || pg_get_constraintdef(oid) FROM pg_constraint WHERE connamespace = 'public'::regnamespace
    UNION ALL SELECT concat_ws(' ', relname, attname, attstattarget, attnotnull, attcollation, relacl, reloptions,
        pg_get_expr(adbin, adrelid)) FROM pg_class JOIN pg_attribute ON attrelid = pg_class.oid
        LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)
        WHERE relnamespace = 'public'::regnamespace AND relkind IN ('r', 'S')
    UNION ALL SELECT concat(proname) FROM pg_proc WHERE pronamespace = 'public'::regnamespace
    UNION ALL SELECT pg_get_serial_sequence('log', 'id') ORDER BY 1
"""
only_postgresql = pytest.mark.parametrize("database", ["postgresql"], indirect=True)


@pytest.fixture
def _large(monkeypatch):
    """Every database counts as large."""
    monkeypatch.setattr("tallycam.store.backends.sqlite.MAX_VACUUM_BYTES", 0)
    monkeypatch.setattr("tallycam.store.backends.postgresql_rewrite.MAX_VACUUM_BYTES", 0)
    monkeypatch.setattr("tallycam.store.backends.postgresql_rewrite.PAUSE_S", 0.001)


@pytest.mark.usefixtures("_large")
@pytest.mark.parametrize("database", ["sqlite"], indirect=True)
@pytest.mark.parametrize("setting", ["journal_mode = WAL", "auto_vacuum = FULL"])
def test_a_file_of_another_kind_is_vacuumed(register, database, site, setting):
    register.course(["Leaver", "b"])
    with closing(sqlite3.connect(site / "tallycam.db")) as db:
        db.executescript(f"PRAGMA {setting}; VACUUM")
    tallycam.forget("Leaver")
    assert b"Leaver" not in database.content() and database.run("PRAGMA integrity_check") == [("ok",)]
    assert not database.run("SELECT * FROM facts WHERE name = 'to_scrub'")


@pytest.mark.slow
@pytest.mark.usefixtures("_large")
def test_what_others_write_during_a_scrub_is_kept(register, database):
    register.course(["Leaver", *"abc"])
    register.call("2026-03-02T09:00", present="a")
    tallycam.mark("C", "2026-03-02", "excused", "Leaver", note="Chickenpox")
    site, done, notes = Site(), threading.Event(), []

    def write():
        while not done.wait(0.01):
            tallycam.mark("C", "2026-03-02", "late", "b", note=f"Note {len(notes)}", site=site)
            notes.append(tallycam.sheet("C", "2026-03-02", site=site).marks["b"].note)

    writer = threading.Thread(target=write)
    writer.start()
    try:
        tallycam.forget("Leaver")
    finally:
        done.set()
        writer.join()
    assert notes and notes == [f"Note {number}" for number in range(len(notes))]
    assert database.run("SELECT count(*) FROM log WHERE detail LIKE '%Note%'") == [(len(notes),)]
    assert register.marks("2026-03-02") == {"a": "present", "b": "late", "c": "absent"}
    assert b"Leaver" not in database.content() and b"Chickenpox" not in database.content()


@pytest.mark.slow
@pytest.mark.usefixtures("_large")
@only_postgresql
def test_a_copied_table_is_defined_as_before_even_after_an_interruption(register, database, monkeypatch):
    register.course(["Leaver", "b"])
    register.call("2026-03-02T09:00")
    database.run("GRANT SELECT ON marks TO PUBLIC; ALTER TABLE marks SET (fillfactor = 90)")
    database.run("CREATE VIEW own AS SELECT * FROM findings")
    before, files = database.run(CATALOGUE), database.run("SELECT 'marks'::regclass::oid")
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("tallycam.store.backends.postgresql_rewrite._TableRewriter._swap", lambda *_: signal_interrupt())
        tallycam.forget("Leaver")
    assert database.run(CATALOGUE) != before
    set_person("new", add=True)
    assert database.run(CATALOGUE) == before and database.run("SELECT 'marks'::regclass::oid") != files
    assert b"Leaver" not in database.content() and len(database.run("SELECT * FROM own")) == 1


def signal_interrupt():
    raise KeyboardInterrupt


def test_nobody_else_takes_on_the_scrub_of_a_running_erasure(register, database, monkeypatch):
    site, scrubs = Site(), []
    monkeypatch.setattr(type(site.database), "scrub", lambda _: scrubs.append("scrub"))
    with site.erasing():
        database.run("""INSERT INTO facts VALUES ('to_scrub', '"token"')""")
        set_person("a", add=True)
        assert not scrubs
    assert scrubs == ["scrub"] and not database.run("SELECT * FROM facts WHERE name = 'to_scrub'")
