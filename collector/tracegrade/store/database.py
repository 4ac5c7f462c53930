"""Connections and transactions, and all that differs between SQLite and PostgreSQL."""

from __future__ import annotations

import logging
import sqlite3
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import lru_cache
from operator import itemgetter
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

import sqlalchemy as sa
from sqlalchemy import exc
from sqlalchemy.sql.compiler import SQLCompiler

from tracegrade.errors import InputError
from tracegrade.store.file_modes import create_private

T = TypeVar("T")
Connection: TypeAlias = sa.Connection
"""What `Database.writing` yields. Code outside the store only passes it on, to join writes in one transaction."""

STALL_SECONDS = 10
_BUSY_SECONDS = 8
_OLDEST_SQLITE = (3, 35)  # The first with RETURNING.
_VALUES_PER_QUERY = 5000
# A replica that stalls must not keep its locks. LOCAL, as a pooler shares the session with other clients.
_LIMIT_STALLS = f"SET LOCAL idle_in_transaction_session_timeout = '{STALL_SECONDS}s'"
# sqlite3 searches each value of these types for an adapter, which takes longer than to bind it. These change nothing.
sqlite3.register_adapter(bytes, bytes.__bytes__)
sqlite3.register_adapter(bool, int)
sqlite3.register_adapter(type(None), dict[None, None]().get)


class StoreUnavailableError(Exception):
    """The store cannot be used just now. Trying again may succeed."""


class Database:
    """A pool of connections to a SQLite or PostgreSQL store."""

    def __init__(self, url: str, *, durable: bool = True) -> None:
        """Unless `durable`, a power cut may undo the last commits, each whole. That suits work that can be redone."""
        self.url = _parsed(url)
        self.is_sqlite = self.url.get_backend_name() == "sqlite"
        self._durable = durable
        if self.is_sqlite:
            _require_recent_sqlite()
            # The connection that was used last is the likeliest to have the pages and the statements at hand.
            self._engine = sa.create_engine(
                self.url, hide_parameters=True, pool_use_lifo=True, connect_args={"timeout": _BUSY_SECONDS}
            )
            sa.event.listen(self._engine, "do_connect", lambda *_: create_private(Path(self.url.database or "")))
            sa.event.listen(self._engine, "connect", self._prepare_sqlite)
            self._reader = self._engine
        else:
            # Silence the warning that psycopg logs with every failed batch. Callers log an outage once.
            logging.getLogger("psycopg").setLevel(logging.ERROR)
            settings = {"connect_timeout": 5, "tcp_user_timeout": 15_000, "application_name": "tracegrade"}
            settings = {key: value for key, value in settings.items() if key not in self.url.query}
            self._engine = sa.create_engine(
                self.url.set(drivername="postgresql+psycopg"),
                hide_parameters=True,
                pool_pre_ping=True,
                # Prepare no statements: a pooler such as PgBouncer may give each transaction another session.
                connect_args={**settings, "prepare_threshold": None},
            )
            # Read outside a transaction, so that a slow reader holds no lock and none of a pooler's connections.
            self._reader = self._engine.execution_options(isolation_level="AUTOCOMMIT")

    @property
    def name(self) -> str:
        """The URL without its secrets."""
        return self.url.set(query={}).render_as_string(hide_password=True)

    @property
    def path(self) -> Path | None:
        return Path(self.url.database) if self.is_sqlite and self.url.database else None

    @contextmanager
    def reading(self) -> Iterator[sa.Connection]:
        with _translated_errors(), self._reader.connect() as connection:
            yield connection

    @contextmanager
    def streaming(self) -> Iterator[sa.Connection]:
        """For a query with `yield_per`. PostgreSQL keeps a cursor only within a transaction."""
        with _translated_errors(), self._engine.connect() as connection:
            if not self.is_sqlite:
                connection.exec_driver_sql(_LIMIT_STALLS)
            yield connection

    @contextmanager
    def writing(self) -> Iterator[sa.Connection]:
        """A transaction, committed when the block ends."""
        with _translated_errors(), self._engine.begin() as connection:
            if self.is_sqlite:
                # A transaction that reads first and asks for the lock later fails at once if it is taken.
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            else:
                connection.exec_driver_sql(_LIMIT_STALLS)
            yield connection

    def insert(self, table: sa.Table) -> Any:
        """Return an INSERT that takes an ON CONFLICT clause."""
        if self.is_sqlite:
            from sqlalchemy.dialects import sqlite

            return sqlite.insert(table)
        from sqlalchemy.dialects import postgresql

        return postgresql.insert(table)

    def upsert(self, table: sa.Table, keep: Sequence[str] = ()) -> Any:
        """Return an INSERT that replaces the row with the same key, all but the columns to `keep`."""
        insert = self.insert(table)
        return insert.on_conflict_do_update(
            index_elements=table.primary_key.columns,
            set_={c.name: insert.excluded[c.name] for c in table.columns if not (c.primary_key or c.name in keep)},
        )

    def contains(self, text: sa.ColumnElement[str], part: str) -> sa.ColumnElement[bool]:
        """Unlike LIKE, this has no wildcards and treats case alike in both databases."""
        position = sa.func.instr(text, part) if self.is_sqlite else sa.func.strpos(text, part)
        return position > 0

    def run_sqlite_script(self, connection: sa.Connection, script: str) -> None:
        """For pragmas that work in steps, of which a plain execute() takes only the first."""
        driver = connection.connection.driver_connection
        assert isinstance(driver, sqlite3.Connection)
        driver.executescript(script)

    def close(self) -> None:
        self._engine.dispose()

    def _prepare_sqlite(self, connection: sqlite3.Connection, _: object) -> None:
        connection.isolation_level = None
        if connection.execute("PRAGMA page_count").fetchone()[0] == 0:
            # Most rows take between 2 and 3 KB, and so would each fill a page of the usual 4 KB.
            connection.execute("PRAGMA page_size = 8192")
            connection.execute("PRAGMA auto_vacuum = INCREMENTAL")
        connection.execute("PRAGMA journal_mode = WAL")
        connection.execute(f"PRAGMA synchronous = {'FULL' if self._durable else 'NORMAL'}")
        connection.execute("PRAGMA wal_autocheckpoint = 4000")
        connection.execute("PRAGMA journal_size_limit = 67108864")
        connection.execute("PRAGMA cache_size = -4000")
        connection.execute("PRAGMA secure_delete = ON")
        connection.execute("PRAGMA temp_store = MEMORY")


class _AsGiven(sa.types.TypeEngine[Any]):
    """A type that passes values to the driver as they are. The column's own type would wrap each one."""


def among(column: sa.ColumnElement[Any], name: str) -> sa.ColumnElement[bool]:
    """Return an IN clause whose list is the parameter `name`. SQLAlchemy is slow to inspect a literal list."""
    return column.in_(sa.bindparam(name, expanding=True, type_=_AsGiven()))


def execute_many(connection: sa.Connection, statement: sa.UpdateBase, rows: Sequence[Mapping[str, Any]]) -> int:
    """Run a statement for each of the rows, if there are any. Returns how many rows of the table changed.

    Build the statement once, without `among`, and give every row the same keys.
    """
    if not rows:
        return 0
    if connection.dialect.name != "sqlite":
        return connection.execute(statement, rows, execution_options={"preserve_rowcount": True}).rowcount
    # SQLAlchemy takes as long over a row's values as SQLite takes to write them, and numbers and bytes bind as is.
    sql, constants, values_of = _compiled(statement, connection.dialect, tuple(rows[0]))
    whole = [{**constants, **row} for row in rows] if constants else rows
    return connection.exec_driver_sql(sql, list(map(values_of, whole))).rowcount


@lru_cache(maxsize=64)
def _compiled(
    statement: sa.ClauseElement, dialect: sa.Dialect, names: tuple[str, ...]
) -> tuple[str, Mapping[str, Any], Callable[[Mapping[str, Any]], tuple[Any, ...]]]:
    """Return the statement's SQL, the values that it holds itself, and a function that puts all values in order."""
    compiled = statement.compile(dialect=dialect, column_keys=list(names))
    assert isinstance(compiled, SQLCompiler)
    order = compiled.positiontup or []
    constants = {name: compiled.binds[name].value for name in order if not compiled.binds[name].required}
    return compiled.string, constants, itemgetter(*order) if len(order) > 1 else lambda row: (row[order[0]],)


def in_slices(values: Sequence[T]) -> Iterator[Sequence[T]]:
    """Split values for an IN clause, as both databases limit a statement's parameters."""
    for start in range(0, len(values), _VALUES_PER_QUERY):
        yield values[start : start + _VALUES_PER_QUERY]


def _require_recent_sqlite() -> None:
    if sqlite3.sqlite_version_info < _OLDEST_SQLITE:
        raise InputError(
            f"this Python has SQLite {sqlite3.sqlite_version}, and tracegrade needs "
            f"{'.'.join(map(str, _OLDEST_SQLITE))} or newer; use a Python that brings its own, such as uv's or "
            "conda-forge's, or the Docker image, or give the service a postgresql:// store"
        )


def _parsed(url: str) -> sa.URL:
    advice = "the store must be sqlite:///PATH or postgresql://USER@HOST/DATABASE"
    try:
        parsed = sa.make_url(url)
    except (exc.ArgumentError, ValueError):
        raise InputError(advice) from None
    backend = parsed.get_backend_name()
    if backend in ("postgres", "postgresql"):
        if "@" in f"{parsed.host}{parsed.database}":  # The rest of the password would be shown as their names.
            raise InputError("write an @ in the store's password as %40")
        return parsed.set(drivername="postgresql")
    if backend != "sqlite" or parsed.host or parsed.database in (None, "", ":memory:"):
        raise InputError(advice)
    return parsed.set(drivername="sqlite", database=str(Path(parsed.database or "").expanduser().absolute()))


@contextmanager
def _translated_errors() -> Iterator[None]:
    try:
        yield
    except (exc.IntegrityError, exc.DataError):
        raise  # The same data would fail again.
    except (exc.DBAPIError, exc.TimeoutError, sqlite3.Error) as error:
        cause = str(getattr(error, "orig", error)).strip().partition("\n")[0]
        raise StoreUnavailableError(cause) from error
