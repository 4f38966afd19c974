"""A PostgreSQL server of the tests' own."""

import itertools
import os
import shutil
import signal
import subprocess
import tempfile
import time
from pathlib import Path
from urllib.parse import quote

import pytest

PASSWORD = "pass@w0rd/%"


def _programs():
    found = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    if found is None:
        pytest.skip("needs PostgreSQL: run .ci/install-postgresql")
    return Path(found).resolve().parent


class Server:
    """It listens only on a socket in its own folder, wants a password, and sorts as English does where it can."""

    def __init__(self):
        self._programs, self._numbers, self._process = _programs(), itertools.count(), None
        self.folder = Path(tempfile.mkdtemp(prefix="tallycam-pg-"))  # A socket's path must be short.
        # PostgreSQL refuses to run as root.
        self._user = {"user": 65534, "group": 65534, "extra_groups": []} if os.geteuid() == 0 else {}
        os.chown(self.folder, self._user.get("user", -1), -1)
        initdb = [self._programs / "initdb", "--no-sync", "-U", "postgres", "-E", "UTF8", "--locale=C", "-D", "data"]
        for locale in (["--locale-provider=icu", "--icu-locale=en"], []):  # The first needs version 15.
            if not subprocess.run([*initdb, *locale], cwd=self.folder, capture_output=True, **self._user).returncode:
                break
        (self.folder / "data/pg_hba.conf").write_text("local all postgres trust\nlocal all all password\n")
        self.start()
        self.run(f"CREATE ROLE tallycam LOGIN PASSWORD '{PASSWORD}'")

    def start(self):
        import psycopg

        options = ["-c", "listen_addresses=", "-c", "fsync=off", "-c", "autovacuum=off"]
        with (self.folder / "log").open("ab") as log:
            command = [self._programs / "postgres", "-D", "data", "-k", self.folder, *options]
            self._process = subprocess.Popen(command, cwd=self.folder, stderr=log, **self._user)
        while self._process.poll() is None:
            try:
                return self.run("SELECT 1")
            except psycopg.OperationalError:
                time.sleep(0.02)
        raise RuntimeError((self.folder / "log").read_text())

    def stop(self):
        """As in a crash: the next start has to recover."""
        self._process.send_signal(signal.SIGQUIT)
        self._process.wait()

    def close(self):
        self.stop()
        shutil.rmtree(self.folder)

    def run(self, statement, url=None):
        """As the superuser, or else in the database at `url`. Gives the rows, if there are any."""
        import psycopg

        with psycopg.connect(url or f"host={self.folder} user=postgres", autocommit=True) as db:
            cursor = db.execute(statement)
            return cursor.fetchall() if cursor.description else None

    def new_database(self, options=""):
        """The URL of an empty database, whose user owns it and has no other rights."""
        name = f"site{next(self._numbers)}"
        self.run(f"CREATE DATABASE {name} OWNER tallycam {options}")
        return f"postgresql://tallycam:{quote(PASSWORD, safe='')}@{quote(str(self.folder), safe='')}/{name}"

    def drop(self, url):
        self.run(f"DROP DATABASE {url.rpartition('/')[2]} WITH (FORCE)")

    def files(self, url):
        """Those of the database's tables and indexes, once all that is in memory has been written."""
        self.run("CHECKPOINT")
        [(number,)] = self.run("SELECT oid FROM pg_database WHERE datname = current_database()", url)
        return list((self.folder / f"data/base/{number}").iterdir())
