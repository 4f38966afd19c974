"""Zeroing a SQLite file's unused bytes, which must never touch a row."""

import random
import sqlite3
import struct
import subprocess
import sys
import time
from contextlib import closing

import pytest

from tallycam.store.backends import sqlite_wipe
from tests.support import sqlite_churn


def fill(path, page_size, seed):
    """Leave traces of rows that are gone: by rebalancing, by a rollback, and by another program's deletions."""
    chance = random.Random(seed)
    with closing(sqlite3.connect(path, isolation_level=None)) as db:
        db.executescript(f"""
            PRAGMA page_size = {page_size}; PRAGMA secure_delete = {seed % 2}; PRAGMA cache_size = 5;
            PRAGMA synchronous = OFF; CREATE TABLE notes (id INTEGER PRIMARY KEY, word TEXT UNIQUE, more TEXT);
            CREATE TABLE pairs (word TEXT PRIMARY KEY, id) WITHOUT ROWID; BEGIN""")
        for number in chance.sample(range(3000), 3000):
            word = f"{chance.random():.6f}{'erased' if number % 3 == 0 else 'stays'}{number}"
            db.execute("INSERT INTO notes VALUES (?, ?, ?)", (number, word, word * chance.choice([0, 1, 2, 2, 40])))
            db.execute("INSERT INTO pairs VALUES (?, ?)", (word, number))
        db.executescript("""
            DELETE FROM notes WHERE id % 3 = 0 OR id > 2000; DELETE FROM pairs WHERE id % 3 = 0;
            BEGIN; INSERT INTO notes SELECT id + 5000, 'erased' || id, more FROM notes; ROLLBACK""")
        return list(db.iterdump())


@pytest.mark.parametrize(("page_size", "seed"), [(512, 1), (4096, 1), (4096, 2), (65536, 3)])
def test_wiping_removes_every_trace_and_changes_no_row(tmp_path, page_size, seed):
    rows = fill(path := tmp_path / "test.db", page_size, seed)
    assert b"erased" in path.read_bytes()
    sqlite_wipe.wipe(str(path), 1, 0.002, 0)
    assert b"erased" not in path.read_bytes()
    with closing(sqlite3.connect(path)) as db:
        assert list(db.iterdump()) == rows and db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


def open_checked(path):
    db = sqlite3.connect(path, 60, isolation_level=None)
    assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
    return closing(db)


@pytest.mark.slow
@pytest.mark.parametrize("page_size", [512, 4096, 65536])
def test_no_row_is_lost_when_the_wipe_and_a_writer_are_killed_at_any_point(tmp_path, page_size):
    chance, path, reference = random.Random(page_size), tmp_path / "test.db", tmp_path / "reference.db"
    fill(path, page_size, 2)
    reference.write_bytes(path.read_bytes())
    committed = 0
    for _ in range(12):
        commands = [[sys.executable, "-I", sqlite_churn.__file__, path, *wipe] for wipe in ([], [sqlite_wipe.__file__])]
        processes = [subprocess.Popen(command, stdout=subprocess.PIPE) for command in commands]
        try:
            assert all(process.stdout.readline() for process in processes)
            for process in chance.sample(processes, 2):
                time.sleep(chance.uniform(0, 0.15))
                assert process.poll() is None
                process.kill()
        finally:
            for process in processes:
                process.kill()
                committed = max([committed, *map(int, process.communicate()[0].split())])
    sqlite_wipe.wipe(str(path), 1, 0.002, 0)  # It is the first to meet the last writer's journal.
    with open_checked(path) as db, open_checked(reference) as unwiped:
        [(steps,)] = db.execute("PRAGMA user_version")
        unwiped.execute("BEGIN")
        for step in range(steps):
            sqlite_churn.change_rows(unwiped, step)
        assert steps >= committed > 0 and list(db.iterdump()) == list(unwiped.iterdump())
    assert b"erased" not in path.read_bytes()


@pytest.mark.parametrize("damage", ["free list", "start of the cells"])
def test_a_damaged_file_keeps_the_rows_that_can_still_be_read(tmp_path, damage):
    rows = fill(path := tmp_path / "test.db", 4096, 1)
    content = bytearray(path.read_bytes())
    leaf_at = next(at for at in range(4096, len(content), 4096) if content[at] == 13 and content[at + 4] > 5)
    if damage == "free list":
        trunk_at = (struct.unpack_from(">I", content, 32)[0] - 1) * 4096
        [count] = struct.unpack_from(">I", content, trunk_at + 4)
        struct.pack_into(">I", content, trunk_at + 4, count + 1)
        struct.pack_into(">I", content, trunk_at + 8 + 4 * count, leaf_at // 4096 + 1)
    else:
        struct.pack_into(">H", content, leaf_at + 5, 4090)
    path.write_bytes(content)
    with pytest.raises(sqlite_wipe.DamageError):
        sqlite_wipe.wipe(str(path), 1, 1, 0)
    with closing(sqlite3.connect(path)) as db:
        assert list(db.iterdump()) == rows
