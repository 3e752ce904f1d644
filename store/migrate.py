"""Bringing a database up to date."""

from importlib.resources import files

from alembic import command
from alembic.config import Config

from store.database import Database
from store.datasets import register_builtins


def migrate(database: Database) -> None:
    """Safe to run from several processes at once: env.py takes a lock that lasts until the commit."""
    with database.write() as session:
        config = Config(attributes={"connection": session.connection()})
        config.set_main_option("script_location", str(files("migrations")).replace("%", "%%"))
        command.upgrade(config, "head")
        register_builtins(session)
