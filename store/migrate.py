"""Bringing a database up to date."""

from importlib.resources import files

from alembic import command
from alembic.config import Config
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import func, select
from sqlalchemy.orm import Session

from core.errors import Failure
from store.database import Database
from store.datasets import register_builtins

_SCRIPTS = str(files("migrations"))
_LOCK = 0x6665776C  # Any number that every fewlabel process agrees on.


def revision_of(session: Session) -> str | None:
    """None for a database that fewlabel has not set up."""
    revision = MigrationContext.configure(session.connection()).get_current_revision()
    if revision and revision not in {script.revision for script in ScriptDirectory(_SCRIPTS).walk_revisions()}:
        raise Failure(f"The database (revision {revision}) was written by a newer fewlabel. Upgrade this one.")
    return revision


def is_current(session: Session) -> bool:
    return revision_of(session) == ScriptDirectory(_SCRIPTS).get_current_head()


def migrate(database: Database) -> None:
    """Safe to run from several processes at once: they take turns."""
    database.spend_reserve()  # A server has to start on a full disk, so that users can free it.
    with database.write() as session:
        # On SQLite the write transaction is the lock.
        if database.engine.dialect.name == "postgresql":
            session.execute(select(func.pg_advisory_xact_lock(_LOCK)))
        if not is_current(session):
            upgrade(session, "head")
        register_builtins(session)


def upgrade(session: Session, revision: str) -> None:
    config = Config(attributes={"connection": session.connection()})
    config.set_main_option("script_location", _SCRIPTS.replace("%", "%%"))
    command.upgrade(config, revision)
