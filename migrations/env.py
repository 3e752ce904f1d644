"""Alembic's entry point, for `store.migrate` and for the `alembic` command."""

from alembic import context
from sqlalchemy import Connection, text

from store.database import Database
from store.settings import Settings
from store.tables import Base

_LOCK = 0x6665776C  # Any number that every fewlabel process agrees on.


def upgrade(connection: Connection) -> None:
    # On SQLite the write transaction is the lock.
    if connection.dialect.name == "postgresql":
        connection.execute(text("SELECT pg_advisory_xact_lock(:key)"), {"key": _LOCK})
    context.configure(connection=connection, target_metadata=Base.metadata, transactional_ddl=True)
    context.run_migrations()


if given := context.config.attributes.get("connection"):
    upgrade(given)
else:
    with Database(Settings().database_url).writer.begin() as opened:
        upgrade(opened)
