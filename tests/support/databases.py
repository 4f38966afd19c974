"""Running a test on either database."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

BOTH = ["sqlite", pytest.param("postgresql", marks=pytest.mark.slow)]
only_sqlite = pytest.mark.parametrize("database", ["sqlite"], indirect=True)


class Database:
    """Where the test's default site keeps its register: on a `server` at `url`, or else in SQLite."""

    def __init__(self, site, server=None, url=None):
        self.site, self.server, self.url = site, server, url

    def copy_site(self, folder):
        """Make the default site a copy of the SQLite site in `folder`."""
        from tallycam.store.backends.postgresql import PostgreSQL
        from tallycam.store.backends.sqlite import SQLite
        from tallycam.store.snapshot import replace_rows

        shutil.copytree(folder, self.site, ignore=self.url and shutil.ignore_patterns("tallycam.db"))
        if self.url:
            database = PostgreSQL(self.url, self.site)
            with database.migrating() as (db, _):
                db.exec_driver_sql("SELECT setval(oid, 1, false) FROM pg_class WHERE relkind = 'S'")
                replace_rows(database, db, SQLite(folder / "tallycam.db"))

    def run(self, statement):
        """Gives its rows, without opening the site."""
        if self.url:
            return self.server.run(statement, self.url)
        with closing(sqlite3.connect(self.site / "tallycam.db", 60)) as db, db:
            return db.execute(statement).fetchall()

    def rows(self):
        """Those of every table, by its name, and alike from either database."""
        from tallycam.store.schema import all_tables
        from tallycam.store.site import Site

        with Site(self.site).reading() as db:
            return {table.name: db.execute(table.select().order_by(*table.primary_key)).all() for table in all_tables()}

    def content(self):
        """Every byte that the site's folder and its database hold."""
        paths = [*self.site.iterdir(), *(self.server.files(self.url) if self.url else ())]
        return b"".join(path.read_bytes() for path in filter(Path.is_file, paths))
