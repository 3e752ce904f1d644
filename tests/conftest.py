"""Real services for the tests, each private and on loopback."""

import gc
import os

# Test processes run side by side; a thread pool in each would only make them wait for one another.
os.environ.setdefault("OMP_NUM_THREADS", "1")
for name in [name for name in os.environ if name.startswith(("FEWLABEL_", "AWS_"))]:
    del os.environ[name]

import pytest  # noqa: E402
from hypothesis import settings  # noqa: E402

from tests import servers  # noqa: E402

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

SLOWEST = ("tests/docs/test_workflows", "tests/core/test_conformance", "tests/cli/")


def pytest_collection_modifyitems(items):
    """Long files start first, so that no process is left alone with one at the end."""
    items.sort(key=lambda item: not item.nodeid.startswith(SLOWEST))


def pytest_collection_finish():
    """The imported libraries live for ever, so the collector need not walk them again."""
    gc.freeze()


@pytest.fixture(scope="session")
def postgres():
    with servers.postgres() as server:
        yield server


@pytest.fixture(scope="session")
def minio(tmp_path_factory):
    with servers.Minio(tmp_path_factory.mktemp("s3")) as server, pytest.MonkeyPatch.context() as patch:
        for name, value in server.variables.items():
            patch.setenv(name, value)
        yield server


@pytest.fixture(params=["sqlite", "postgres"])
def settings_on_each_database(request, tmp_path):
    from store.settings import Settings

    url = {"database_url": request.getfixturevalue("postgres").new_database()} if request.param == "postgres" else {}
    return Settings(home=tmp_path / "home", token="secret", **url)


@pytest.fixture(scope="session")
def service(tmp_path_factory):
    """A client of one `fewlabel serve`, shared by the tests that need work to be done."""
    from tests.deployment import Deployment

    with Deployment(tmp_path_factory.mktemp("serve")) as deployment:
        yield deployment.listen("serve")


@pytest.fixture
def database(settings_on_each_database):
    from store.database import Database
    from store.migrate import migrate

    database = Database(settings_on_each_database.database_url)
    migrate(database)
    yield database
    database.engine.dispose()
