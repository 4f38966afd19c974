"""How long another writer waits while people and old marks are erased, at 30,000 students.

Run `python -m benchmarks.erasure FOLDER [sqlite|postgresql] [LEAVERS]`. The folder is that of `benchmarks.scale`. A
second process marks a student every 50 ms, and its slowest mark is reported, from opening the site to the commit.
"""

import multiprocessing
import os
import shutil
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from datetime import date, timedelta
from multiprocessing.queues import Queue
from multiprocessing.synchronize import Event
from pathlib import Path

import tallycam
from benchmarks.timing import print_rows
from benchmarks.university import FIRST_LESSON, university
from tallycam.admin.leavers import forget_people
from tallycam.admin.retention import erase_old_marks, set_retention
from tallycam.attendance.schedule.lessons import add_lesson
from tallycam.store.site import Site
from tests.support.databases import Database
from tests.support.postgresql import Server

_YESTERDAY = date.today() - timedelta(days=1)
_ERASED_TERM = timedelta(weeks=2)


def _keep_marking(ready: Event, done: Event, results: "Queue[list[float]]") -> None:
    site, seconds = Site(), []
    tallycam.mark("SMALL", _YESTERDAY, "late", "s0101", site=site)
    ready.set()
    while not done.wait(0.05):
        started_s = time.perf_counter()
        tallycam.mark("SMALL", _YESTERDAY, "present", "s0101", site=site)
        seconds.append(time.perf_counter() - started_s)
    results.put(seconds)


def measure(name: str, job: Callable[[], object]) -> list[str]:
    context = multiprocessing.get_context("spawn")
    ready, done, results = context.Event(), context.Event(), context.Queue()
    writer = context.Process(target=_keep_marking, args=(ready, done, results), daemon=True)
    writer.start()
    ready.wait(60)
    started_s = time.perf_counter()
    job()
    job_s = time.perf_counter() - started_s
    done.set()
    seconds = results.get(timeout=90)
    row = [name, f"{job_s:.1f}", str(len(seconds)), f"{statistics.median(seconds):.2f}", f"{max(seconds):.2f}"]
    print(*row, sep="\t", file=sys.stderr)
    return row


def main(folder: Path, kind: str = "sqlite", leaver_count: str = "1000") -> None:
    source = university(folder, 10) / "site"
    with ExitStack() as stack:
        database = Database(Path(stack.enter_context(tempfile.TemporaryDirectory())) / "site")
        os.environ["TALLYCAM_SITE"] = str(database.site)
        Site(upgraded := shutil.copytree(source, database.site.with_name("upgraded")))
        if kind == "postgresql":
            database.server = Server()
            stack.callback(database.server.close)
            database.url = os.environ["TALLYCAM_DATABASE_URL"] = database.server.new_database()
        database.copy_site(upgraded)
        database.run("ANALYZE" if database.url else "SELECT 1")
        add_lesson("SMALL", f"{_YESTERDAY}T09:00")
        os.sync()  # Otherwise the first commit would wait for the whole copy to reach the disk.
        leavers = [f"{number:07}" for number in range(1000, 1000 + int(leaver_count))]
        rows = [
            measure("Nothing", lambda: time.sleep(3)),
            measure("Forget one person", lambda: tallycam.forget("0000044")),
            measure(f"Forget {len(leavers):,} people", lambda: forget_people(leavers)),
        ]
        old_marks = set_retention((date.today() - FIRST_LESSON.date() - _ERASED_TERM).days)
        rows.append(measure(f"Erase {old_marks.marks:,} old marks", erase_old_marks))
        print_rows([kind, "Its time, s", "Marks meanwhile", "Median mark, s", "Slowest mark, s"], *rows)
        paths = database.server.files(database.url) if database.server else database.site.iterdir()
        traces = [f"{code}@example.org".encode() for code in ("0000044", leavers[0], leavers[-1])]
        if any(trace in content for content in map(Path.read_bytes, filter(Path.is_file, paths)) for trace in traces):
            sys.exit("An erased person's address is still in the database's files.")


if __name__ == "__main__":
    main(Path(sys.argv[1]).absolute(), *sys.argv[2:])
