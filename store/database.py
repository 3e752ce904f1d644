"""Connections and transactions, alike on Postgres and SQLite."""

import sqlite3
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, Engine, create_engine, event, make_url
from sqlalchemy.engine import ExceptionContext
from sqlalchemy.exc import InterfaceError, OperationalError, TimeoutError
from sqlalchemy.orm import Session, sessionmaker

# The database is away or busy; the same statement may work later.
Unreachable = (OperationalError, InterfaceError, TimeoutError)
# Postgres ended an idle transaction, or has become a standby. psycopg counts both as internal errors.
_NEEDS_NEW_CONNECTION = ("25P03", "25006")


class Database:
    def __init__(self, url: str) -> None:
        if url.startswith("sqlite"):
            self.engine = reader = _sqlite(url)
        else:
            self.engine = _postgres(url)
            reader = self.engine.execution_options(isolation_level="REPEATABLE READ")
        self.writer = self.engine.execution_options(writes=True)
        self._reading = sessionmaker(reader, expire_on_commit=False)
        self._writing = sessionmaker(self.writer, expire_on_commit=False)

    def read(self) -> AbstractContextManager[Session]:
        """One snapshot: every query in the block sees the same rows."""
        return self._reading.begin()

    def write(self) -> AbstractContextManager[Session]:
        """One transaction, committed when the block ends."""
        return self._writing.begin()


def _postgres(url: str) -> Engine:
    # A frozen process must not hold row locks for ever, nor a dead link a thread. What the URL sets comes first.
    given = make_url(url).query
    limits = {"connect_timeout": "5", "tcp_user_timeout": "30000", **given}
    limits["options"] = f"-c idle_in_transaction_session_timeout=60s {given.get('options', '')}"
    engine = create_engine(make_url(url).set(query=limits), pool_pre_ping=True, pool_size=10)

    @event.listens_for(engine, "handle_error")
    def as_outage(context: ExceptionContext) -> OperationalError | None:
        if getattr(context.original_exception, "sqlstate", None) not in _NEEDS_NEW_CONNECTION:
            return None
        context.is_disconnect = True
        return OperationalError(context.statement, None, context.original_exception)

    return engine


def _sqlite(url: str) -> Engine:
    Path(make_url(url).database or "").parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    engine = create_engine(url, pool_size=10, connect_args={"timeout": 30, "isolation_level": None})

    @event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, _: Any) -> None:
        connection.execute("PRAGMA journal_mode = WAL")
        connection.execute("PRAGMA foreign_keys = ON")

    @event.listens_for(engine, "begin")
    def begin(connection: Connection) -> None:
        # A transaction that reads first cannot wait for the write lock later; it fails at once.
        connection.exec_driver_sql("BEGIN IMMEDIATE" if connection.get_execution_options().get("writes") else "BEGIN")

    return engine
