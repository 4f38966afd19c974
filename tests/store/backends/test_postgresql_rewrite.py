"""Replacing a PostgreSQL table with its copy, which must never lose a row."""

import itertools
import random
from contextlib import suppress

import psycopg
import pytest
from sqlalchemy import Column, Integer, MetaData, Table

from tallycam.store.backends import postgresql_rewrite
from tallycam.store.backends.postgresql_rewrite import TableInUseError, rewrite_tables

pytestmark = [pytest.mark.slow, pytest.mark.parametrize("database", ["postgresql"], indirect=True)]
NOTES = Table("notes", MetaData(), *(Column(name, Integer, primary_key=True) for name in ("owner_id", "number")))
COLUMNS = """
    owner_id int REFERENCES owners ON DELETE CASCADE, number int, word text UNIQUE, more text,
    other_id int REFERENCES owners ON DELETE SET NULL, PRIMARY KEY (owner_id, number)
"""


@pytest.fixture
def writer(database, monkeypatch):
    """`expected` is never rewritten, and gets every change that `notes` gets."""
    monkeypatch.setattr(postgresql_rewrite, "MAX_VACUUM_BYTES", 0)
    monkeypatch.setattr(postgresql_rewrite, "PAUSE_S", 0)
    with psycopg.connect(database.url, autocommit=True) as db:
        db.execute("CREATE TABLE owners (id int PRIMARY KEY); INSERT INTO owners SELECT generate_series(0, 9)")
        for name in ("notes", "expected"):
            db.execute(f"CREATE TABLE {name} ({COLUMNS})")
            db.execute(f"INSERT INTO {name} SELECT n % 10, n, n, n, n % 7 FROM generate_series(1, 200) n")
        yield db


def rewrite(url, before_statement=lambda _: None):
    class Connection(psycopg.Connection):
        def execute(self, statement, *arguments):
            before_statement(statement)
            return super().execute(statement, *arguments)

    with Connection.connect(url, autocommit=True) as connection:
        rewrite_tables(connection, [NOTES])


def change_rows(db, chance):
    owner, other, number = chance.randrange(10), chance.randrange(10), chance.randrange(10**9)
    first = f"(SELECT min(word) FROM {{0}} WHERE owner_id = {owner})"
    statement = chance.choice(
        [
            *[f"INSERT INTO {{0}} VALUES ({owner}, {number}, {number}, repeat('x', {number % 9000}), {other})"] * 3,
            f"UPDATE {{0}} SET more = {number} WHERE owner_id = {owner}",
            f"UPDATE {{0}} SET owner_id = {other} WHERE word = {first}",
            f"DELETE FROM {{0}} WHERE word = {first}",
            f"DELETE FROM owners WHERE id = {owner}; INSERT INTO owners VALUES ({owner})",
        ]
    )
    db.execute("; ".join(statement.format(name) for name in ("notes", "expected")))


def assert_whole(db):
    notes, expected = (db.execute(f"SELECT * FROM {name} ORDER BY 1, 2").fetchall() for name in ("notes", "expected"))
    assert notes == expected != []


class KilledError(BaseException):
    """Nothing handles it, so nothing is tidied."""


def test_no_row_is_lost_whichever_statement_is_the_last_and_whatever_is_written_before_each(database, writer):
    chance, [before] = random.Random(1), writer.execute("SELECT 'notes'::regclass::oid")
    for last in itertools.count(1):
        numbers = itertools.count()

        def write_or_stop(_, last=last, numbers=numbers):
            if next(numbers) >= last:
                raise KilledError
            change_rows(writer, chance)

        with suppress(KilledError):
            rewrite(database.url, write_or_stop)
            break
        change_rows(writer, chance)  # with whatever the rewrite has left behind
        assert_whole(writer)
    assert_whole(writer)
    assert last > 20 and writer.execute("SELECT 'notes'::regclass::oid").fetchone() != before
    assert not writer.execute("SELECT FROM pg_class WHERE relname ~ 'rewrite_|_rewrite$' AND oid > 16383").fetchall()


def test_a_second_rewrite_cannot_put_its_empty_copy_in_the_way_of_the_first(database, writer, monkeypatch):
    def stop_before_copying(statement):
        if statement.startswith("INSERT"):
            raise KilledError

    def start_second(statement):
        if statement.startswith("SELECT pg_current_xact_id"):
            with monkeypatch.context() as patch, suppress(TableInUseError, KilledError):
                patch.setattr(postgresql_rewrite, "LOCK_WAIT_S", 0.1)
                rewrite(database.url, stop_before_copying)

    rewrite(database.url, start_second)
    assert_whole(writer)


def test_an_earlier_reader_of_another_role_never_sees_an_empty_table(database, writer, monkeypatch):
    monkeypatch.setattr(postgresql_rewrite, "LOCK_WAIT_S", 0.3)
    with psycopg.connect(host=str(database.server.folder), user="postgres", dbname=writer.info.dbname) as reader:
        reader.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; SELECT 1")
        with suppress(TableInUseError):
            rewrite(database.url)
        assert reader.execute("SELECT count(*) FROM notes").fetchone() == (200,)
