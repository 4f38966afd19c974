"""A register on a PostgreSQL server, which several machines may share."""

import atexit
import os
import re
import time
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

import psycopg
from psycopg.abc import Buffer
from psycopg.conninfo import conninfo_to_dict
from psycopg.types.string import StrDumperUnknown
from sqlalchemy import (
    JSON,
    Boolean,
    Column,
    Connection,
    Date,
    Engine,
    LargeBinary,
    Table,
    Text,
    create_engine,
    event,
    exc,
    func,
    select,
    text,
)

from tallycam.errors import DatabaseUnavailableError, TallycamError
from tallycam.messages import Hint, Message
from tallycam.store.backends.postgresql_rewrite import (
    DROP_LEFTOVERS,
    IS_CLIENT,
    WRITE_LOCK,
    TableInUseError,
    rewrite_tables,
)
from tallycam.store.database import LOCK_WAIT_S, PAUSE_S, Database
from tallycam.store.erasure import TO_SCRUB
from tallycam.store.schema import all_tables, personal_tables
from tallycam.store.tables import UtcDateTime

_SCRUB_LOCK = WRITE_LOCK + 1
_SCRUB_WAIT_S = 3

# Each end notices within half a minute that the other has gone. The URL can override these settings.
_KEEPALIVES = {"keepalives_idle": 10, "keepalives_interval": 5, "keepalives_count": 4, "tcp_user_timeout": 30_000}
_DEFAULTS = {"connect_timeout": 10, "application_name": "tallycam", **_KEEPALIVES}
_SESSION = f"""
    SET lock_timeout = '{LOCK_WAIT_S}s'; SET jit = off; SET default_transaction_isolation = 'read committed';
    SET tcp_keepalives_idle = 10; SET tcp_keepalives_interval = 5; SET tcp_keepalives_count = 4;
    SET tcp_user_timeout = '30s';
    SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'
"""
_OLDER_THAN_THE_ERASURE = text(f"""
    SELECT count(*) FROM pg_stat_activity, facts WHERE name = :fact AND pid <> pg_backend_pid() AND (
        age(backend_xid) >= age(facts.xmin)
        OR age(backend_xmin) >= age(facts.xmin) AND {IS_CLIENT})
""").bindparams(fact=TO_SCRUB)
_SORTED_BY_LOCALE = text("""
    SELECT table_name, column_name FROM information_schema.columns
    WHERE table_schema = current_schema() AND data_type = 'text' AND collation_name IS NULL
""")


class PostgreSQL(Database):
    def __init__(self, url: str, folder: Path) -> None:
        parameters = _parse_url(url)
        self._folder, self._engine = folder, _engine(url)
        place = ":".join(parameters[part] for part in ("host", "port") if part in parameters) or "this machine"
        self._name = f"the PostgreSQL database {parameters.get('dbname', 'of this user')} on {place}"

    def make_error(self, reason: str) -> DatabaseUnavailableError:
        return DatabaseUnavailableError(self._folder, f"{self._name} {reason}")

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        with self._connected("read") as db:
            yield db.execution_options(isolation_level="REPEATABLE READ", postgresql_readonly=True)

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        with self._connected("written") as db:
            db.execute(select(func.pg_advisory_xact_lock(WRITE_LOCK)))
            yield db
            try:
                db.commit()
            except exc.OperationalError as error:
                if not error.connection_invalidated:
                    raise
                raise self.make_error(
                    "was lost while saving. When it is back, see whether the change was made"
                ) from error

    @contextmanager
    def scrub_lock(self, *, wait: bool) -> Iterator[bool]:
        with self._connected("written") as db:
            db.execution_options(isolation_level="AUTOCOMMIT").detach()  # The lock ends when this connection closes.
            # A statement that waited for the lock would be an older transaction, for which its holder waits in turn.
            while not (is_held := bool(db.scalar(select(func.pg_try_advisory_lock(_SCRUB_LOCK))))) and wait:
                time.sleep(PAUSE_S)
            yield is_held
            if is_held:
                db.execute(select(func.pg_advisory_unlock(_SCRUB_LOCK)))  # Closing would free it a moment too late.

    def scrub(self) -> None:
        blocked = self.make_error("cannot be rewritten while an older transaction is open")
        with self._connected("rewritten") as db:
            connection = _driver(db.execution_options(isolation_level="AUTOCOMMIT"))
            db.detach()  # The rewrite's locks and settings end when this connection closes.
            deadline_s = time.monotonic() + _SCRUB_WAIT_S
            # The rewrite would keep deleted rows that older transactions can still see.
            while db.scalar(_OLDER_THAN_THE_ERASURE):
                if time.monotonic() > deadline_s:
                    raise blocked
                time.sleep(0.02)
            try:
                rewrite_tables(connection, personal_tables())
            except TableInUseError:
                raise blocked from None

    def find_damage(self) -> None:
        """The server checks its own files."""

    def dump(self, db: Connection, table: Table) -> Generator[Sequence[object]]:
        batch_rows = 20 if any(isinstance(column.type, LargeBinary) for column in table.c) else 5000
        with _driver(db).cursor(f"dump of {table.name}") as cursor:
            cursor.execute(f'SELECT {", ".join(map(_as_in_sqlite, table.c))} FROM "{table.name}"')
            while rows := cursor.fetchmany(batch_rows):
                yield from rows

    def load(self, db: Connection, into: Table, rows: Iterable[Sequence[object]]) -> None:
        names = ", ".join(f'"{column.name}"' for column in into.c)
        with _driver(db).cursor() as cursor, cursor.copy(f'COPY "{into.name}" ({names}) FROM STDIN') as copy:
            for row in rows:
                copy.write_row(row)
        if (key := into.autoincrement_column) is not None:
            # The sequence skips both the loaded ids and those that the table had before.
            counter = db.scalar(select(func.pg_get_serial_sequence(into.name, key.name)))
            highest = func.greatest(func.max(key), text(f"(SELECT last_value FROM {counter} WHERE is_called)"))
            db.execute(select(func.setval(text(f"'{counter}'"), highest)))

    def _upgrade(self, db: Connection) -> None:
        if (encoding := db.scalar(text("SHOW server_encoding"))) != "UTF8":
            raise self.make_error(
                Message(
                    f"cannot hold all names in {encoding}.",
                    Hint(cli="Make it with `createdb -E UTF8 -T template0`"),
                )
            )
        db.exec_driver_sql(DROP_LEFTOVERS)  # An interrupted rewrite's trigger would not fit the new columns.
        super()._upgrade(db)
        # Text sorts and folds case as in SQLite, whatever the server's locale.
        for table_name, column in db.execute(_SORTED_BY_LOCALE).all():
            if table_name in {table.name for table in all_tables()}:
                db.exec_driver_sql(f'ALTER TABLE "{table_name}" ALTER "{column}" TYPE text COLLATE "C"')
        # The planner's statistics quote values, and are beyond the reach of erasure.
        for table in personal_tables():
            if quoted := [column.name for column in table.c if isinstance(column.type, Text | LargeBinary)]:
                changes = ", ".join(f'ALTER "{name}" SET STATISTICS 0' for name in quoted)
                db.exec_driver_sql(f'ALTER TABLE "{table.name}" {changes}')

    @contextmanager
    def _connected(self, action: str) -> Iterator[Connection]:
        try:
            with self._engine.connect() as db:
                yield db
        except exc.IntegrityError:
            raise
        except exc.TimeoutError as error:
            raise self.make_error(f"cannot be {action}: it is too busy. Nothing was changed") from error
        except (exc.DBAPIError, psycopg.Error) as error:
            cause = error.orig if isinstance(error, exc.DBAPIError) else error
            if not isinstance(cause, psycopg.Error):  # The error comes from another database.
                raise
            reason = str(cause).partition("\n")[0].rstrip(".")  # The later lines may quote a row.
            if isinstance(cause, psycopg.errors.DiskFull):  # The server may say no more than how little it wrote.
                reason = "its disk is full"
            if isinstance(cause, psycopg.DataError):
                raise TallycamError(f"A value cannot be used: {reason}. Nothing was changed.") from error
            raise self.make_error(f"cannot be {action}: {reason}. Nothing was changed") from error


def _driver(db: Connection) -> Any:
    return db.connection.driver_connection


def _as_in_sqlite(column: Column[Any]) -> str:
    forms = {
        UtcDateTime: "to_char({}, 'YYYY-MM-DD HH24:MI:SS.US')",
        Date: "to_char({}, 'YYYY-MM-DD')",
        JSON: "{}::text",
        Boolean: "{}::int",
    }
    return forms.get(type(column.type), "{}").format(f'"{column.name}"')


def _parse_url(url: str) -> dict[str, Any]:
    """A mistyped URL can put parts of its password in other fields, so the error never quotes it."""
    url, has_scheme = re.subn(r"^postgres(ql)?(\+psycopg2?)?://", "postgresql://", url)
    with suppress(psycopg.Error, ValueError):
        parameters: dict[str, Any] = conninfo_to_dict(url) if has_scheme else {"port": "none"}
        host, name, port = (parameters.get(part, "") for part in ("host", "dbname", "port"))
        if "@" not in host + name and re.fullmatch("[0-9,]*", port):
            return parameters
    raise TallycamError(
        "The database's URL must look like postgresql://USER:PASSWORD@HOST:5432/NAME. "
        "In a password, write @ as %40, / as %2F and % as %25."
    )


class _WithoutNul(StrDumperUnknown):
    """PostgreSQL's text cannot hold NUL, which a search or a sign-in may well be sent."""

    def dump(self, obj: str) -> Buffer | None:
        return super().dump(obj.replace("\0", "\N{REPLACEMENT CHARACTER}"))


@cache
def _engine(url: str) -> Engine:
    """Return one connection pool per process, however often the site is opened."""
    engine = create_engine(
        "postgresql+psycopg://",
        # A prepared statement would eventually get a generic plan, which ignores its values.
        connect_args=_DEFAULTS | _parse_url(url) | {"client_encoding": "utf8", "prepare_threshold": None},
        pool_pre_ping=True,
        pool_size=5,
        max_overflow=25,
        pool_timeout=LOCK_WAIT_S,
        hide_parameters=True,
        use_native_hstore=False,
    )

    @event.listens_for(engine, "connect", insert=True)
    def configure(connection: psycopg.Connection[Any], _record: object) -> None:
        connection.adapters.register_dumper(str, _WithoutNul)
        connection.execute(_SESSION)
        connection.commit()

    os.register_at_fork(after_in_child=lambda: engine.dispose(close=False))
    atexit.register(engine.dispose)
    return engine
