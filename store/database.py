"""Connections, transactions and time, alike on Postgres and SQLite."""

import os
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from copy import copy
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Self

from sqlalchemy import (
    Connection,
    DateTime,
    Dialect,
    Engine,
    Float,
    TypeDecorator,
    create_engine,
    event,
    literal,
    make_url,
)
from sqlalchemy.engine import ExceptionContext
from sqlalchemy.exc import InterfaceError, OperationalError, ProgrammingError, TimeoutError
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.orm import Session
from sqlalchemy.sql.compiler import SQLCompiler
from sqlalchemy.sql.functions import FunctionElement

from core.errors import Failure

# The database is away or busy; the same statement may work later.
Unreachable = (OperationalError, InterfaceError, TimeoutError)
# Postgres ended an idle transaction, or has become a standby. psycopg counts both as internal errors.
_NEEDS_NEW_CONNECTION = ("25P03", "25006")
# Postgres's classes of errors for a statement past a limit, or refused by a routine. psycopg counts them as outages.
_WRONG_STATEMENT = ("54", "2F", "38", "39")
_OLDEST_SQLITE = (3, 35)  # for RETURNING
_RESERVE_BYTES = 2**23


def outage_cause(error: Exception, otherwise: str = "The database is unreachable") -> str:
    """For a user, what one of `Unreachable` means."""
    original = getattr(error, "orig", None)
    if _sqlite_code(original) == sqlite3.SQLITE_FULL or getattr(original, "sqlstate", None) == "53100":
        return "The database's disk is full; deleting a job or a dataset frees space"
    if _sqlite_code(original) == sqlite3.SQLITE_IOERR:
        return "The database's disk is full or has failed"
    return otherwise


def _sqlite_code(error: BaseException | None) -> int:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF


class Database:
    def __init__(self, url: str) -> None:
        self.file = Path(make_url(url).database or "") if url.startswith("sqlite") else None
        if self.file:
            self.engine = reader = _sqlite(url, self.file)
        else:
            self.engine = _postgres(url)
            reader = self.engine.execution_options(isolation_level="REPEATABLE READ")
        self.writer = self.engine.execution_options(writes=True)
        self._reader, self._info = reader, dict[str, str]()

    def seen_by(self, caller: str) -> Self:
        """The same database, in whose sessions `lookup.find` finds only what `caller` may see."""
        view = copy(self)
        view._info = {"caller": caller}
        return view

    def read(self) -> AbstractContextManager[Session]:
        """One snapshot: every query in the block sees the same rows."""
        return self._transaction(self._reader)

    def write(self) -> AbstractContextManager[Session]:
        """One transaction, committed when the block ends."""
        return self._transaction(self.writer)

    @contextmanager
    def _transaction(self, engine: Engine) -> Iterator[Session]:
        with Session(engine, expire_on_commit=False, info=self._info) as session, session.begin():
            yield session

    def keep_reserve(self) -> None:
        """Even to delete rows SQLite has to write its log, so a file holds some of the disk for that day."""
        if self.file and shutil.disk_usage(self.file.parent).free > 2 * _RESERVE_BYTES:
            with suppress(OSError), Path(f"{self.file}-reserve").open("ab") as reserve:
                # Random, or a file system that compresses would set nothing aside.
                reserve.write(os.urandom(max(0, _RESERVE_BYTES - reserve.tell())))

    def spend_reserve(self) -> None:
        """If the disk is nearly full."""
        if self.file and shutil.disk_usage(self.file.parent).free < _RESERVE_BYTES:
            Path(f"{self.file}-reserve").unlink(missing_ok=True)


def _postgres(url: str) -> Engine:
    # A frozen process must not hold row locks for ever, nor a dead link a thread. What the URL sets comes first.
    given = make_url(url).query
    limits = {"connect_timeout": "5", "tcp_user_timeout": "30000", **given}
    limits["options"] = f"-c idle_in_transaction_session_timeout=60s {given.get('options', '')}"
    engine = create_engine(make_url(url).set(query=limits), pool_pre_ping=True, pool_size=10)

    @event.listens_for(engine, "handle_error")
    def classify(context: ExceptionContext) -> Exception | None:
        state = getattr(context.original_exception, "sqlstate", None) or ""
        if state.startswith(_WRONG_STATEMENT):
            return ProgrammingError(context.statement, None, context.original_exception)
        if state not in _NEEDS_NEW_CONNECTION:
            return None
        context.is_disconnect = True
        return OperationalError(context.statement, None, context.original_exception)

    return engine


def _sqlite(url: str, file: Path) -> Engine:
    if sqlite3.sqlite_version_info < _OLDEST_SQLITE:
        raise Failure(
            f"This Python has SQLite {sqlite3.sqlite_version}, and fewlabel needs 3.35 or later. "
            "Use another build of Python, or set FEWLABEL_DATABASE_URL to a Postgres database."
        )
    file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    engine = create_engine(url, pool_size=10, connect_args={"timeout": 30, "isolation_level": None})

    @event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, _: Any) -> None:
        connection.execute("PRAGMA journal_mode = WAL")
        connection.execute("PRAGMA foreign_keys = ON")

    @event.listens_for(engine, "begin")
    def begin(connection: Connection) -> None:
        # A transaction that reads first cannot wait for the write lock later; it fails at once.
        connection.exec_driver_sql("BEGIN IMMEDIATE" if connection.get_execution_options().get("writes") else "BEGIN")

    @event.listens_for(engine, "handle_error")
    def classify(context: ExceptionContext) -> Exception | None:
        # Python's driver raises for a wrong statement what it raises for a locked file or a full disk.
        wrong = _sqlite_code(context.original_exception) == sqlite3.SQLITE_ERROR
        return ProgrammingError(context.statement, None, context.original_exception) if wrong else None

    return engine


class Timestamp(TypeDecorator[datetime]):
    """Always in UTC, also on SQLite, which drops time zones."""

    impl = DateTime(timezone=True)
    cache_ok = True

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and (value.astimezone(UTC) if value.tzinfo else value.replace(tzinfo=UTC))


class _Now(FunctionElement[datetime]):
    type = Timestamp()
    inherit_cache = True


def now(plus_seconds: float = 0) -> _Now:
    """As the database tells it, so that leases never depend on two hosts agreeing about the time."""
    return _Now(literal(plus_seconds, Float))


@compiles(_Now, "postgresql")
def _postgres_now(element: _Now, compiler: SQLCompiler, **options: Any) -> str:
    return f"(clock_timestamp() + make_interval(secs => {compiler.process(element.clauses, **options)}))"


@compiles(_Now, "sqlite")
def _sqlite_now(element: _Now, compiler: SQLCompiler, **options: Any) -> str:
    seconds = compiler.process(element.clauses, **options)
    return f"strftime('%Y-%m-%d %H:%M:%f', 'now', printf('%f seconds', {seconds}))"
