"""Programs that the fault tests run as processes of their own: `python fault_programs.py NAME ARGUMENT...`."""

import itertools
import os
import resource
import signal
import sys
import traceback

from sqlalchemy import Engine, event

import tallycam
from tallycam.attendance.people.details import set_person
from tallycam.cli import main
from tallycam.store.rows import read_fact, write_fact
from tallycam.store.site import Site


def kill_after(statement, *command):
    """Runs a command, and is killed just after the first SQL statement that holds these words."""

    @event.listens_for(Engine, "after_cursor_execute")
    def die(db, cursor, sql, *_):
        if db.dialect.name == "sqlite":  # Half-made changes reach the file, as those of a large job do.
            cursor.connection.execute("PRAGMA cache_size = 1")
        if statement in sql:
            os.kill(os.getpid(), signal.SIGKILL)

    sys.argv = ["tallycam", *command]
    main()


def limit_file_size(limit_bytes, *command):
    """Runs a command, for which no file can grow past a limit."""
    sys.dont_write_bytecode = True
    resource.setrlimit(resource.RLIMIT_FSIZE, (int(limit_bytes),) * 2)
    sys.argv = ["tallycam", *command]
    main()


def add_people():
    """Adds people, and prints how each attempt ended, until it is stopped."""
    site = Site()
    for number in itertools.count():
        try:
            set_person(f"p{number}", add=True, site=site)
            print("added", f"p{number}", flush=True)
        except tallycam.DatabaseUnavailableError:
            print("failed", f"p{number}", flush=True)


def _run_in_eight_processes(work):
    gate, opener = os.pipe()
    for number in range(8):
        if not os.fork():
            try:
                os.close(opener)
                os.read(gate, 1)
                work(number)
                os._exit(0)
            except BaseException:
                traceback.print_exc()
                os._exit(1)
    os.close(opener)
    assert not any([os.wait()[1] for _ in range(8)])  # noqa: C419 - All are waited for.


def write_concurrently(roster, at):
    """Eight processes make the site at once. Eight more, forked while it is open, all make the same changes."""
    import alembic.command  # noqa: F401 - Once, not eight times.

    from tallycam.attendance.schedule.lessons import add_lesson
    from tallycam.store.backends import postgresql  # noqa: F401

    import_roster, check_in = tallycam.import_roster, tallycam.check_in
    _run_in_eight_processes(lambda _: import_roster(roster, course="C"))
    site = Site()
    add_lesson("C", at, site=site)

    def work(number):
        for person in "abc":
            check_in(person, at, course="C", site=site)
            set_person(f"{person}{number}", add=True, site=site)
            with site.writing() as db:
                write_fact(db, "turns", (read_fact(db, "turns") or 0) + 1)
        if number < 2:
            tallycam.forget(f"c{number}", site=site)

    _run_in_eight_processes(work)
    set_person("last", add=True, site=site)


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
