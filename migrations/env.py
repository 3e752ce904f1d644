"""Alembic's entry point, for `store.migrate`, which holds the lock, and for `alembic revision`."""

from alembic import context
from sqlalchemy import Connection

from store.database import Database
from store.settings import Settings
from store.tables import Base


def upgrade(connection: Connection) -> None:
    context.configure(connection=connection, target_metadata=Base.metadata, transactional_ddl=True)
    context.run_migrations()


if given := context.config.attributes.get("connection"):
    upgrade(given)
else:
    with Database(Settings().database_url).writer.begin() as opened:
        upgrade(opened)
