"""Rewriting a PostgreSQL table into new files, which hold no deleted row, while writers hardly wait.

VACUUM FULL locks a table for as long as it takes, so it is used for small tables only. A large table is copied while
a trigger notes the rows that change. The copy is then brought up to date, and takes the table's place.
"""

import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

import psycopg
from sqlalchemy import Table

from tallycam.store.database import LOCK_WAIT_S, PAUSE_S

WRITE_LOCK = 0x7A11CA01  # the advisory lock that every writer takes
_REWRITE_LOCK = WRITE_LOCK + 2
MAX_VACUUM_BYTES = 8 * 2**20  # With its indexes, such a table is rewritten in about 0.1 s.
_COPY, _CHANGED, _TRIGGER = "tallycam_rewrite", "tallycam_rewrite_changed", "tallycam_rewrite_trigger"
_TABLE_WAIT_MS = 100  # Writers queue behind a statement that waits for a table, so it soon gives up and tries again.
DROP_LEFTOVERS = f"DROP FUNCTION IF EXISTS {_TRIGGER} CASCADE; DROP TABLE IF EXISTS {_COPY}, {_CHANGED}"

# The copy would lose references to the table, and whatever the server's owner has attached to it.
_SHOULD_COPY = """
    SELECT pg_total_relation_size(oid) > %(max_bytes)s AND NOT relrowsecurity AND reltablespace = 0
        AND has_schema_privilege(relnamespace, 'CREATE')
        AND NOT EXISTS (SELECT FROM pg_constraint WHERE confrelid = pg_class.oid)
        AND NOT EXISTS (SELECT FROM pg_trigger WHERE tgrelid = pg_class.oid AND NOT tgisinternal)
        AND NOT EXISTS (SELECT FROM pg_attribute WHERE attrelid = pg_class.oid AND attacl IS NOT NULL)
        AND NOT EXISTS (SELECT FROM pg_depend WHERE refobjid = pg_class.oid AND classid = 'pg_rewrite'::regclass)
        AND NOT EXISTS (SELECT FROM pg_publication)
    FROM pg_class WHERE oid = %(table)s::regclass
"""
_INDEXES = """
    SELECT indexrelid::regclass::text, indisunique, substring(pg_get_indexdef(indexrelid) FROM ' USING .*'),
        CASE contype WHEN 'p' THEN 'PRIMARY KEY' WHEN 'u' THEN 'UNIQUE' END
    FROM pg_index LEFT JOIN pg_constraint ON conindid = indexrelid AND conrelid = indrelid WHERE indrelid = %s::regclass
"""
_FOREIGN_KEYS = """
    SELECT quote_ident(conname), replace(pg_get_constraintdef(oid), ' NOT VALID', '')
    FROM pg_constraint WHERE conrelid = %s::regclass AND contype = 'f'
"""
# Each row is a statement that gives the copy something that `CREATE TABLE ... LIKE` leaves out.
_SETTINGS = f"""
    SELECT format('ALTER TABLE {_COPY} OWNER TO %%s', relowner::regrole) FROM pg_class WHERE oid = %(table)s::regclass
    UNION ALL SELECT format('ALTER TABLE {_COPY} SET (%%s)', array_to_string(reloptions, ', '))
    FROM pg_class WHERE oid = %(table)s::regclass AND reloptions IS NOT NULL
    UNION ALL SELECT format('ALTER TABLE {_COPY} ALTER %%I SET STATISTICS %%s', attname, attstattarget)
    FROM pg_attribute WHERE attrelid = %(table)s::regclass AND attnum > 0 AND attstattarget >= 0 AND NOT attisdropped
    UNION ALL SELECT format('GRANT %%s ON {_COPY} TO %%s', privilege_type,
        CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END)
    FROM pg_class, aclexplode(relacl) WHERE oid = %(table)s::regclass
"""
# For a query of `pg_stat_activity`, which hides the type of another role's session. Autovacuum has no role.
IS_CLIENT = """
    datname = current_database() AND usesysid IS NOT NULL AND coalesce(backend_type = 'client backend', true)
"""
_OLDER_SNAPSHOTS = f"""
    SELECT count(*) FROM pg_stat_activity
    WHERE pid <> pg_backend_pid() AND age(backend_xmin) >= age(%s::xid) AND {IS_CLIENT}
"""


class TableInUseError(Exception):
    """A transaction that stays open keeps a table from being rewritten."""


def rewrite_tables(connection: psycopg.Connection[Any], tables: Iterable[Table]) -> None:
    """The connection must be in autocommit mode, and must be closed afterwards."""
    # The scrub lock is lost if the server ends its idle connection, and two rewrites would swap in each other's copy.
    _retry(lambda: connection.execute("SELECT pg_try_advisory_lock(%s)", (_REWRITE_LOCK,)).fetchone() == (True,))
    rewriter = _TableRewriter(connection)
    rewriter.drop_leftovers()
    try:
        for table in tables:
            rewriter.rewrite(table)
    except psycopg.Error:
        with suppress(psycopg.Error):  # The copy may be what has filled the disk.
            rewriter.drop_leftovers()
        raise


class _TableRewriter:
    def __init__(self, connection: psycopg.Connection[Any]) -> None:
        self._connection = connection

    def drop_leftovers(self) -> None:
        self._run_between_writers(DROP_LEFTOVERS)

    def rewrite(self, table: Table) -> None:
        name = f'"{table.name}"'
        if self._query(_SHOULD_COPY, {"table": name, "max_bytes": MAX_VACUUM_BYTES}) == [(True,)]:
            self._replace_with_copy(table, name)
        else:
            self._run_between_writers(f"VACUUM FULL {name}")

    def _replace_with_copy(self, table: Table, name: str) -> None:
        key_columns = [f'"{column.name}"' for column in table.primary_key]
        key, old_key, new_key = (", ".join(row + column for column in key_columns) for row in ("", "OLD.", "NEW."))
        self._query(f"CREATE TABLE {_COPY} (LIKE {name} INCLUDING ALL EXCLUDING INDEXES)")
        for (statement,) in self._query(_SETTINGS, {"table": name}):
            self._query(statement)
        self._run_between_writers(
            f"CREATE TABLE {_CHANGED} AS SELECT {key} FROM {name} WITH NO DATA",
            _define_trigger(f"INSERT INTO {_CHANGED} VALUES ({old_key}), ({new_key})"),
            f"CREATE TRIGGER {_TRIGGER} AFTER INSERT OR UPDATE OR DELETE ON {name} "
            f"FOR EACH ROW EXECUTE FUNCTION {_TRIGGER}()",
        )
        self._query(f"INSERT INTO {_COPY} SELECT * FROM {name}")
        renames = self._copy_indexes(name)
        self._query(f"VACUUM ANALYZE {_COPY}")
        is_changed = f"({key}) IN (SELECT * FROM {_CHANGED})"
        catch_up = (
            f"DELETE FROM {_COPY} WHERE {is_changed}; INSERT INTO {_COPY} SELECT * FROM {name} WHERE {is_changed}; "
            f"DELETE FROM {_CHANGED}"
        )
        self._query(f"ANALYZE {_CHANGED}")
        with self._connection.transaction():  # Most of the changes are copied without the lock.
            self._query("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
            self._query(catch_up)
        mirror = (
            f"DELETE FROM {_COPY} WHERE ({key}) = ({old_key}); INSERT INTO {_COPY} SELECT NEW.* WHERE TG_OP <> 'DELETE'"
        )
        # The table's lock also stops other programs, which do not take the write lock.
        self._run_between_writers(f"LOCK TABLE {name} IN SHARE MODE", catch_up, _define_trigger(mirror))
        # A reader that began before this point would see the copy as it was then, without the latest rows.
        [(transaction,)] = self._query("SELECT pg_current_xact_id()::xid::text")
        _retry(lambda: self._query(_OLDER_SNAPSHOTS, (transaction,)) == [(0,)])
        self._swap(table, name, renames)

    def _copy_indexes(self, name: str) -> list[str]:
        """Returns the statements that give the copy's indexes their final names."""
        renames = []
        for number, (index, is_unique, definition, constraint) in enumerate(self._query(_INDEXES, (name,))):
            draft = f"{_COPY}_{number}"
            self._query(f"CREATE {'UNIQUE' * is_unique} INDEX {draft} ON {_COPY}{definition}")
            renames.append(
                f"ALTER TABLE {name} ADD CONSTRAINT {index} {constraint} USING INDEX {draft}"
                if constraint
                else f"ALTER INDEX {draft} RENAME TO {index}"
            )
        return renames

    def _swap(self, table: Table, name: str, renames: list[str]) -> None:
        foreign_keys, keep_sequence = self._query(_FOREIGN_KEYS, (name,)), []
        if (column := table.autoincrement_column) is not None:
            [(sequence,)] = self._query("SELECT pg_get_serial_sequence(%s, %s)", (name, column.name))
            keep_sequence = [f'ALTER SEQUENCE {sequence} OWNED BY {_COPY}."{column.name}"']
        self._run_between_writers(
            *keep_sequence,
            f"DROP TABLE {name}",
            f"ALTER TABLE {_COPY} RENAME TO {name}",
            *renames,
            *(f"ALTER TABLE {name} ADD CONSTRAINT {key} {definition} NOT VALID" for key, definition in foreign_keys),
            DROP_LEFTOVERS,
        )
        for key, _ in foreign_keys:  # They are enforced already, and checking the older rows blocks nobody.
            self._query(f"ALTER TABLE {name} VALIDATE CONSTRAINT {key}")

    def _run_between_writers(self, *statements: str) -> None:
        """Run them as one transaction under the write lock, which goes to the waiting writers before the next step."""

        def attempt() -> bool:
            self._query("SELECT pg_advisory_lock(%s)", (WRITE_LOCK,))
            try:
                self._query(f"SET lock_timeout = {_TABLE_WAIT_MS}")
                self._query("; ".join(statements))
            except (psycopg.errors.LockNotAvailable, psycopg.errors.DeadlockDetected):
                return False
            finally:
                self._query(f"SET lock_timeout = '{LOCK_WAIT_S}s'; SELECT pg_advisory_unlock({WRITE_LOCK})")
            return True

        started_s = time.monotonic()
        _retry(attempt)
        time.sleep(min(time.monotonic() - started_s, PAUSE_S))  # A writer reads first, and must not meet every step.

    def _query(self, statement: str, parameters: Any = None) -> list[Any]:
        cursor = self._connection.execute(statement, parameters)
        return cursor.fetchall() if cursor.description else []


def _define_trigger(body: str) -> str:
    return (
        f"CREATE OR REPLACE FUNCTION {_TRIGGER}() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER "
        f"SET search_path FROM CURRENT AS $$ BEGIN {body}; RETURN NULL; END $$"
    )


def _retry(attempt: Callable[[], bool]) -> None:
    deadline_s = time.monotonic() + LOCK_WAIT_S
    while not attempt():
        if time.monotonic() > deadline_s:
            raise TableInUseError
        time.sleep(PAUSE_S)
