"""All that differs between SQLite and PostgreSQL."""

import contextlib
import fcntl
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Protocol

import sqlalchemy as sa
from sqlalchemy.ext.compiler import compiles

from proctor.errors import BadInput, NotReady
from proctor.scheduler.storage import tables, vacuum

_MIGRATION_LOCK = int.from_bytes(b"proctor")
_MAX_IDLE_WAL_BYTES = 16 << 20
# Refusals that pass by themselves. Those after the first line are PgBouncer's.
_BUSY = re.compile(
    "the database system is|too many clients|connection slots"
    "|query_wait_timeout|client_login_timeout|no more connections|cannot connect to server"
    "|server login has been failing"
)


class Dialect(Protocol):
    name: str  # for messages
    threads: int
    reader: sa.Engine  # each of its transactions sees one snapshot
    writer: sa.Engine

    def startup_transaction(self) -> contextlib.AbstractContextManager[sa.Connection]:
        """Opens a transaction that only one starting process can be in at a time."""

    def is_transient(self, error: Exception) -> bool:
        """Whether this error on opening the database may go away by itself."""

    def shrink(self) -> bool:
        """Gives some of the room of deleted rows back to the disk. Returns whether to go on."""


class Sqlite:
    threads = 1

    def __init__(self, path: Path) -> None:
        self.name, self._path = str(path), path
        url = sa.URL.create("sqlite", database=str(path))
        self.reader = sa.create_engine(url, connect_args={"timeout": 60})
        sa.event.listen(self.reader, "connect", self._configure)
        sa.event.listen(self.reader, "begin", self._begin)
        self.writer: sa.Engine = self.reader.execution_options(writes=True)

    @contextlib.contextmanager
    def startup_transaction(self) -> Iterator[sa.Connection]:
        # SQLite does not wait for a lock to switch to WAL, so starting processes take turns.
        with self._path.with_suffix(".lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            with self.writer.begin() as connection:
                yield connection

    def is_transient(self, error: Exception) -> bool:
        return False

    def shrink(self) -> bool:
        with contextlib.closing(self.reader.raw_connection()) as pooled:
            connection: Any = pooled.driver_connection
            return vacuum.step(connection)

    @staticmethod
    def _configure(connection: Any, _: object) -> None:
        connection.isolation_level = None  # `_begin` starts transactions, DDL included
        vacuum.prepare(connection)
        for pragma in ("journal_mode = WAL", "synchronous = FULL", "foreign_keys = ON"):
            connection.execute(f"PRAGMA {pragma}")
        connection.execute(f"PRAGMA journal_size_limit = {_MAX_IDLE_WAL_BYTES}")

    @staticmethod
    def _begin(connection: sa.Connection) -> None:
        # A writer takes its lock up front, where it can still wait for another process.
        writes = connection.get_execution_options().get("writes")
        connection.exec_driver_sql("BEGIN IMMEDIATE" if writes else "BEGIN")


class Postgres:
    """Nothing here outlasts a transaction, because PgBouncer may give the next another session."""

    threads = 8

    def __init__(self, url: str, lease_seconds: float) -> None:
        try:
            parts = sa.make_url(url)
            if parts.drivername not in ("postgres", "postgresql") or "@" in (parts.host or ""):
                raise ValueError
        except (ValueError, sa.exc.ArgumentError):
            raise BadInput(
                "PROCTOR_DATABASE_URL must look like postgresql://USER:PASSWORD@HOST:PORT/DATABASE,"
                " with special characters percent-encoded"
            ) from None
        tables.events_by_trial.dialect_kwargs["postgresql_where"] = tables.HAS_TRIAL
        self.name = parts.set(query={}).render_as_string(hide_password=True)
        # Without these, a server that has vanished would hold a thread for many minutes.
        limits = {"connect_timeout": "10", "keepalives_idle": "10", "tcp_user_timeout": "30000"}
        engine = sa.create_engine(
            parts.set(drivername="postgresql+psycopg", query={**limits, **parts.query}),
            pool_size=self.threads,
            pool_pre_ping=True,
            client_encoding="utf8",
            connect_args={"prepare_threshold": None},  # a prepared statement belongs to a session
        )
        self.reader: sa.Engine = engine.execution_options(isolation_level="REPEATABLE READ")
        self.writer: sa.Engine = engine.execution_options(isolation_level="READ COMMITTED")
        # A replica that freezes in mid-write must not keep its runs locked against a takeover.
        _limit_idle_time(self.writer, lease_seconds)
        # Nor may one that freezes in mid-read keep the connections of PgBouncer's pool.
        _limit_idle_time(self.reader, 3 * lease_seconds)

    @contextlib.contextmanager
    def startup_transaction(self) -> Iterator[sa.Connection]:
        with self.writer.begin() as connection:
            connection.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = '5min'")
            if connection.scalar(sa.text("SHOW server_encoding")) not in ("UTF8", "SQL_ASCII"):
                raise NotReady(f"the store {self.name} must be a database in the encoding UTF8")
            connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_MIGRATION_LOCK)))
            yield connection

    def is_transient(self, error: Exception) -> bool:
        is_refusal = "FATAL" in str(error) or "password" in str(error)
        is_busy = bool(_BUSY.search(str(error)))
        return isinstance(error, sa.exc.OperationalError) and (is_busy or not is_refusal)

    def shrink(self) -> bool:
        return False  # autovacuum makes the room free for new rows


def _limit_idle_time(engine: sa.Engine, seconds: float) -> None:
    limit = f"SET LOCAL idle_in_transaction_session_timeout = {round(seconds * 1000)}"
    sa.event.listen(engine, "begin", lambda connection: connection.exec_driver_sql(limit))


class Now(sa.FunctionElement[float]):
    """The database's clock, in seconds. Leases use it, so that replicas need not agree."""

    type = sa.Double()
    inherit_cache = True


@compiles(Now, "sqlite")
def _now_in_sqlite(*_: object, **__: object) -> str:
    return "((julianday('now') - 2440587.5) * 86400)"


@compiles(Now, "postgresql")
def _now_in_postgres(*_: object, **__: object) -> str:
    return "date_part('epoch', clock_timestamp())"


class Contains(sa.FunctionElement[bool]):
    """Whether the first bytes, with ASCII in lower case, contain the second."""

    type = sa.Boolean()
    inherit_cache = True


@compiles(Contains, "sqlite")
def _contains_in_sqlite(element: Contains, compiler: Any, **options: object) -> str:
    whole, part = (compiler.process(each, **options) for each in element.clauses)
    return f"(instr(lower({whole}), lower({part})) > 0)"


@compiles(Contains, "postgresql")
def _contains_in_postgres(element: Contains, compiler: Any, **options: object) -> str:
    whole, part = (compiler.process(each, **options) for each in element.clauses)
    text, word = (f"encode({each}, 'escape')" for each in (whole, part))
    # Escapes are made of digits, so a word with no letters is looked for in the bytes.
    return (
        f"(CASE WHEN {word} ~ '[a-z]' THEN strpos(lower({text} COLLATE \"C\"), {word}) "
        f"ELSE position({part} IN {whole}) END > 0)"
    )
