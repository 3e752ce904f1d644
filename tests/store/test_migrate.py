import os
import subprocess

from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from store.tables import Base
from tests.deployment import FEWLABEL


def test_the_migrations_build_the_tables_that_the_code_declares(database):
    with database.engine.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), Base.metadata) == []


def test_several_processes_may_migrate_at_once(settings_on_each_database):
    environment = os.environ | {"FEWLABEL_DATABASE_URL": settings_on_each_database.database_url}
    processes = [subprocess.Popen([FEWLABEL, "migrate"], env=environment) for _ in range(3)]
    assert [process.wait() for process in processes] == [0, 0, 0]
