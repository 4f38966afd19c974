"""A program that changes a SQLite file until it is killed, or wipes it if it is also given the wipe's source."""

import random
import runpy
import sqlite3
import sys
import time


def change_rows(db, step):
    """The same step always makes the same changes. They split and join pages, and free and reuse overflow pages."""
    chance = random.Random(step)
    first = chance.randrange(3000)
    db.execute("DELETE FROM notes WHERE id BETWEEN ? AND ?", (first, first + 40))
    db.execute("DELETE FROM pairs WHERE id BETWEEN ? AND ?", (first, first + 40))
    for number in chance.sample(range(3000), 20):
        word = f"{chance.random():.6f}step{step}.{number}"
        db.execute("REPLACE INTO notes VALUES (?, ?, ?)", (number, word, word * chance.choice([0, 1, 9, 40, 4000])))
        db.execute("INSERT INTO pairs VALUES (?, ?)", (word * chance.choice([1, 1, 1, 90]), number))
    db.execute(f"PRAGMA user_version = {step + 1}")


def write(path):
    db = sqlite3.connect(path, 60, isolation_level=None)
    # With so small a cache it writes to the file before it commits, so killing it leaves a journal to roll back.
    db.executescript("PRAGMA cache_size = 5; PRAGMA synchronous = OFF; PRAGMA secure_delete = OFF")
    while True:
        db.execute("BEGIN IMMEDIATE")
        [(step,)] = db.execute("PRAGMA user_version")
        change_rows(db, step)
        db.execute("COMMIT")
        print(step + 1, flush=True)
        time.sleep(0.003)


def wipe(path, source):
    wipe_once = runpy.run_path(source)["wipe"]
    print(0, flush=True)
    while True:
        wipe_once(path, 60, 0.002, 0.002)


if __name__ == "__main__":
    (wipe if sys.argv[2:] else write)(*sys.argv[1:])
