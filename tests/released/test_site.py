"""A site and a backup that the release wrote open whole. `write_site.py` says what they hold."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from fastapi.testclient import TestClient
from sqlalchemy import MetaData

import tallycam
from tallycam.admin.accounts import authenticate, sign_in
from tallycam.attendance.people.details import set_person
from tallycam.live.campus.queue import SightingQueue
from tallycam.live.config import find_camera
from tallycam.live.counter.results import camera_count
from tallycam.live.door.approval import load_approved_gallery
from tallycam.store.backends.sqlite import SQLite
from tallycam.store.database import migrate
from tallycam.store.evidence import read_crop, read_photos
from tallycam.store.site import Site
from tallycam.store.snapshot import take_snapshot
from tallycam.store.templates import load_gallery, read_learned
from tallycam.web.app import create_app

pytestmark = pytest.mark.slow

AT = "2026-03-02T09:00"
PAGES = "today lessons/1 studies studies/1 cameras settings courses course?course=C people person?id=a reports"
REWRITTEN: dict[str, set[str]] = {}  # by table, the columns whose values a migration changes on purpose


@pytest.fixture
def released(tmp_path):
    shutil.unpack_archive(Path(__file__).with_name("site.zip"), tmp_path / "released")
    return tmp_path / "released"


def fill_postgresql(database, file):
    """With the tables of migration 0005, and the file's rows."""
    from tallycam.store.backends.postgresql import PostgreSQL

    server, source, old = PostgreSQL(database.url, database.site), SQLite(file), MetaData()
    with server.writing() as db, source.reading() as reader:
        migrate(db, "0005")
        old.reflect(db, only=lambda name, _: name != "alembic_version")
        for table in old.sorted_tables:
            server.load(db, table, reader.exec_driver_sql(f'SELECT {", ".join(names(table))} FROM "{table.name}"'))


def names(table):
    return [f'"{column.name}"' for column in table.c]


def lost_rows(old_file, site, tmp_path, left_out=""):
    """Those of the old file that the site lacks, in the columns that the old file had."""
    new_file, lost = take_snapshot(site.database, tmp_path / "now.db").path, {}
    with closing(sqlite3.connect(old_file)) as old, closing(sqlite3.connect(new_file)) as new:
        old.executescript(left_out)
        listing = (
            "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT IN ('alembic_version', 'sqlite_sequence')"
        )
        for (table,) in old.execute(listing).fetchall():
            columns = {row[1] for row in old.execute(f"PRAGMA table_info([{table}])")} - REWRITTEN.get(table, set())
            query = f"SELECT [{'], ['.join(columns)}] FROM [{table}]"
            if rows := set(old.execute(query)) - set(new.execute(query)):
                lost[table] = rows
    return lost


def check_in_use(site, released):
    secrets = json.loads((released / "tokens.json").read_text())
    marks = {code: mark.status for code, mark in tallycam.sheet("C", AT).marks.items()}
    assert marks == {"a": "present", "b": "review", "c": "absent", "d": "excused", "e": "by_hand"}
    with site.reading() as db:
        gallery, random = load_gallery(db, site.vault), np.random.default_rng(0)
        assert gallery.people == ["a", "b", "c"]
        assert all(np.array_equal(rows, random.random((1, 128), np.float32)) for rows in gallery.templates)
        assert read_crop(db, site.vault, 1, 1) == read_photos(db, site.vault, 1)[0].jpeg
        assert load_approved_gallery(db, site.vault, find_camera("lab"))[0].people == ["a", "b"]
    assert SightingQueue(site).first()[1].outcome == "refused"
    assert [event.class_name for event in camera_count("gate").events] == ["car"]
    assert authenticate(site, sign_in(site, "teacher", "a few plain words"), "session").course_ids == {1}
    assert [authenticate(site, secrets[kind], kind).name for kind in ("box", "kiosk")] == ["north", "Hall"]
    admin = TestClient(create_app(site), "http://localhost", headers={"Authorization": f"Bearer {secrets['admin']}"})
    assert {page: status for page in PAGES.split() if (status := admin.get(f"/{page}").status_code) != 200} == {}
    assert admin.get("/api/studies/1/results").json()["corrections"][0]["note"] == "Missed"
    set_person("new", add=True)
    tallycam.mark("C", AT, "late", "b")
    assert tallycam.forget("a") == ["lab"]


def test_a_site_opens_whole(released, database, site, tmp_path):
    file = released / "site/tallycam.db"
    shutil.copytree(released / "site", site, ignore=database.url and shutil.ignore_patterns(file.name))
    if database.url:
        fill_postgresql(database, file)
    opened = Site()
    assert lost_rows(file, opened, tmp_path) == {}
    with opened.reading() as db:
        assert read_learned(db, opened.vault, "eigenfaces") == b"learned"
    check_in_use(opened, released)


def test_a_backup_is_restored_whole(released, database, site, tmp_path):
    tallycam.restore(released / "backups/site.backup", key=released / "key")
    left_out = "DELETE FROM queued_events; DELETE FROM tokens WHERE kind = 'session';"
    assert lost_rows(released / "site/tallycam.db", Site(), tmp_path, left_out) == {}
    for old in (released / "site").rglob("*"):
        if old.suffix in (".toml", ".mp4", ".csv", ".jsonl", ".xlsx", ".jpg"):
            assert (site / old.relative_to(released / "site")).read_bytes() == old.read_bytes()
    check_in_use(Site(), released)
