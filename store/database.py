"""Connections and transactions, alike on Postgres and SQLite."""

import sqlite3
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, Engine, create_engine, event, make_url
from sqlalchemy.exc import InterfaceError, OperationalError, TimeoutError
from sqlalchemy.orm import Session, sessionmaker

# The database is away or busy; the same statement may work later.
Unreachable = (OperationalError, InterfaceError, TimeoutError)


class Database:
    def __init__(self, url: str) -> None:
        self.engine = _sqlite(url) if url.startswith("sqlite") else _postgres(url)
        self.writer = self.engine.execution_options(writes=True)
        self._reading = sessionmaker(self.engine, expire_on_commit=False)
        self._writing = sessionmaker(self.writer, expire_on_commit=False)

    def read(self) -> AbstractContextManager[Session]:
        return self._reading.begin()

    def write(self) -> AbstractContextManager[Session]:
        """One transaction, committed when the block ends."""
        return self._writing.begin()


def _postgres(url: str) -> Engine:
    # A frozen process must not hold row locks for ever, nor a dead link a thread.
    limits = {
        "connect_timeout": 5,
        "tcp_user_timeout": 30_000,
        "options": "-c idle_in_transaction_session_timeout=60s",
    }
    return create_engine(url, pool_pre_ping=True, pool_size=10, connect_args=limits)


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
